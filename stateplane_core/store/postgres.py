"""The store in a PostgreSQL database, shared by many machines."""

import json
from base64 import b64encode
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

from stateplane_core.base.errors import StoreError
from stateplane_core.events.stored import StoredEvent
from stateplane_core.store.migrations import missing_steps
from stateplane_core.store.packing import compress, key_hash
from stateplane_core.store.postgres_pool import pool_for
from stateplane_core.store.protocol import Batch
from stateplane_core.store.sql import SESSION_ID, SqlStore
from stateplane_core.store.terms import ANY, index_terms

_MIGRATION_LOCK = int.from_bytes(b"StatePln", "big")
_to_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode

# The parts of one statement, which does nothing unless the log ends where the writer believes, and
# so is safe to send twice. Rows travel as JSON, which the client makes far faster than arrays.
_MOVE_HEAD = """WITH moved AS (
    UPDATE @sessions SET head = ?, head_hash = ?
    WHERE name = ? AND head = ? AND head_hash = coalesce(?, head_hash)
    RETURNING id, head, head_hash
)"""
_ADD_EARLIER_EVENTS = """, events AS (
    INSERT INTO @events (session, number, body, hash)
    SELECT id, number, body, hash
    FROM moved, json_to_recordset(?::json) AS _ (number bigint, body text, hash text)
)"""
_ADD_LOOKUPS = """, lookups AS (
    INSERT INTO @lookups (session, key, number)
    SELECT id, key::bigint, value::bigint FROM moved, json_each_text(?::json)
    ON CONFLICT (session, key) DO UPDATE SET number = excluded.number
)"""
_ADD_BLOBS = """, blobs AS (
    INSERT INTO @blobs AS kept (session, hash, number, searchable, terms, data)
    SELECT id, hash, number, terms IS NOT NULL,
        array_to_tsvector(string_to_array(terms, ' ')), decode(data, 'base64')
    FROM moved, json_to_recordset(?::json) AS _ (hash text, number bigint, terms text, data text)
    ON CONFLICT (session, hash) DO UPDATE SET
        number = excluded.number,
        searchable = kept.searchable OR excluded.searchable,
        terms = coalesce(kept.terms, excluded.terms)
)"""
_ADD_LAST_EVENT = """
    INSERT INTO @events (session, number, body, hash) SELECT id, head, ?, head_hash FROM moved
"""


class PostgresStore(SqlStore):
    def __init__(self, url: str, *, create: bool) -> None:
        self._pool = pool_for(url)
        self._pool.users.add(self)
        self.label = self._pool.label
        try:
            version = self._version()
            if not version and not create:
                raise StoreError(
                    f"no store at {self.label}. Record something first, or name another store."
                )
            if missing_steps(version, self.label):
                self._pool.run(self._migrate)
        except BaseException:
            self.close()
            raise

    def append(self, session: str, after: int, build: Callable[[list[StoredEvent]], Batch]) -> None:
        batch = self._hopeful(session, after, build)
        if not (batch and self._append_if_at(session, after, batch)):
            self._append_under_lock(session, after, build)

    def delete_session(self, session: str) -> None:
        def delete() -> None:
            self._rows("BEGIN")
            for (owner,) in self._rows(
                "DELETE FROM @sessions WHERE name = ? RETURNING id", session
            ):
                for table in ("events", "lookups", "blobs"):
                    self._rows(f"DELETE FROM @{table} WHERE session = ?", owner)
            self._rows("COMMIT")

        self._pool.run(delete)

    def prune(self, session: str, before: int) -> int:
        sql = f"DELETE FROM @blobs WHERE session = {SESSION_ID} AND number < ? RETURNING 1"
        return len(self._rows(sql, session, before))

    def close(self) -> None:
        self._pool.users.discard(self)
        if not self._pool.users:
            self._pool.close_idle()

    def _rows(self, sql: str, *parameters: object) -> list[Any]:
        sql = sql.replace("@", "stateplane_").replace("?", "%s")
        return self._pool.run(lambda: self._pool.rows(sql, parameters))

    def _candidates(self, session: str, terms: Sequence[str]) -> list[str]:
        # No GIN index: it would tax every append, and a search reads only one session's vectors.
        every = " & ".join(f"'{term}':*" for term in terms)
        rows = self._rows(
            f"SELECT hash FROM @blobs WHERE session = {SESSION_ID}"
            " AND ts_match_vq(terms, ?::tsquery) ORDER BY number DESC, hash",
            session,
            f"'{ANY}' | ({every})",
        )
        return [hash for (hash,) in rows]

    def _append_if_at(self, session: str, after: int, batch: Batch) -> bool:
        if not batch.events:
            return self.head(session)[0] == after
        if not after:
            self.create_session(session)
        sql, parameters = _append_statement(session, after, batch)
        sent = 0

        def send() -> bool:
            nonlocal sent
            sent += 1
            return bool(self._pool.count_changes(sql, parameters)) or (
                sent > 1 and self._has(session, batch.events[-1])
            )

        return self._pool.run(send)

    def _append_under_lock(
        self, session: str, after: int, build: Callable[[list[StoredEvent]], Batch]
    ) -> None:
        in_doubt: StoredEvent | None = None

        def attempt() -> None:
            nonlocal after, in_doubt
            self._rows("BEGIN")
            # This also waits for the outcome of an attempt whose connection dropped.
            locked = self._rows("SELECT 1 FROM @sessions WHERE name = ? FOR NO KEY UPDATE", session)
            if not locked:
                raise self._replaced(session)
            if not (in_doubt and self._has(session, in_doubt)):
                missed = self._missed(session, after)
                after += len(missed)
                batch = build(missed)
                if batch.events:
                    sql, parameters = _append_statement(session, after, batch)
                    if not self._pool.count_changes(sql, parameters):
                        raise self._replaced(session)
                    in_doubt = batch.events[-1]
            self._rows("COMMIT")

        self._pool.run(attempt)

    def _has(self, session: str, event: StoredEvent) -> bool:
        return event in self.read(session, event.number - 1, event.number)

    def _version(self) -> int:
        # Not to_regclass: its cache can miss a table that another client has just made.
        if not self._rows(
            "SELECT 1 FROM pg_tables"
            " WHERE tablename = '@migrations' AND schemaname = ANY (current_schemas(false))"
        ):
            return 0
        return int(self._rows("SELECT coalesce(max(version), 0) FROM @migrations")[0][0])

    def _migrate(self) -> None:
        self._rows("BEGIN")
        self._rows("SET LOCAL lock_timeout = '60s'")
        self._rows("SELECT pg_advisory_xact_lock(?)", _MIGRATION_LOCK)
        for version, step in missing_steps(self._version(), self.label):
            for statement in step.postgres:
                self._pool.rows(statement)
            self._rows("INSERT INTO @migrations VALUES (?, ?)", version, step.name)
        self._rows("COMMIT")


def _append_statement(session: str, after: int, batch: Batch) -> tuple[str, list[object]]:
    last = batch.events[-1]
    earlier = [event._asdict() for event in batch.events[:-1]]
    lookups = {key_hash(key): number for key, number in batch.keys.items()}
    blobs = [
        {
            "hash": blob.hash,
            "number": blob.number,
            "terms": " ".join(index_terms(blob.text)) if blob.searchable else None,
            "data": b64encode(compress(blob.text)).decode(),
        }
        for blob in batch.blobs
    ]
    sql = _MOVE_HEAD
    parameters: list[object] = [last.number, last.hash, session, after, batch.follows]
    for part, rows in (_ADD_EARLIER_EVENTS, earlier), (_ADD_LOOKUPS, lookups), (_ADD_BLOBS, blobs):
        if rows:
            sql += part
            parameters.append(_to_json(rows))
    return _numbered(sql), [*parameters, last.body]


@cache
def _numbered(parts: str) -> str:
    first, *rest = (parts + _ADD_LAST_EVENT).replace("@", "stateplane_").split("?")
    return first + "".join(f"${number}{text}" for number, text in enumerate(rest, 1))
