"""The store in a PostgreSQL database, shared by many machines."""

import json
from base64 import b64encode
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from stateplane_core.base.errors import StoreError
from stateplane_core.events.stored import StoredEvent
from stateplane_core.store.migrations import missing_steps
from stateplane_core.store.packing import compress
from stateplane_core.store.postgres_deadline import Connection
from stateplane_core.store.postgres_pool import pool_for
from stateplane_core.store.records import Batch, Index
from stateplane_core.store.sql import SESSION_ID, Store
from stateplane_core.store.terms import ANY, index_terms

T = TypeVar("T")

_MIGRATION_LOCK = int.from_bytes(b"StatePln", "big")
# Added to the deadline of a statement that goes through a whole session, or carries much.
_UPKEEP_SECONDS = 110.0
_SECONDS_FOR_A_CHARACTER = 1e-6

# It does nothing unless the log ends where the writer believes, and so is safe to send twice.
# Rows travel as JSON, which the client makes far faster than arrays.
_APPEND = """WITH moved AS (
    UPDATE @sessions SET head = ?, head_hash = ?
    WHERE name = ? AND head = ? AND head_hash = coalesce(?, head_hash)
    RETURNING id
), events AS (
    INSERT INTO @events (session, number, body, hash)
    SELECT id, number, body, hash
    FROM moved, json_to_recordset(?::json) AS _ (number bigint, body text, hash text)
), lookups AS (
    INSERT INTO @lookups (session, key, number)
    SELECT id, key::bigint, value::bigint FROM moved, json_each_text(?::json)
    ON CONFLICT (session, key) DO UPDATE SET number = excluded.number
), blobs AS (
    INSERT INTO @blobs AS kept (session, hash, number, searchable, terms, data)
    SELECT id, hash, number, terms IS NOT NULL,
        array_to_tsvector(string_to_array(terms, ' ')), decode(data, 'base64')
    FROM moved, json_to_recordset(?::json) AS _ (hash text, number bigint, terms text, data text)
    ON CONFLICT (session, hash) DO UPDATE SET
        number = excluded.number,
        searchable = kept.searchable OR excluded.searchable,
        terms = coalesce(kept.terms, excluded.terms)
) SELECT 1 FROM moved"""


class PostgresStore(Store):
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
                self._upkeep(self._migrate)
        except BaseException:
            self.close()
            raise

    def append(self, session: str, after: int, build: Callable[[list[StoredEvent]], Batch]) -> None:
        batch = self._hopeful(session, after, build)
        if not (batch and self._append_if_at(session, after, batch)):
            self._append_under_lock(session, after, build)

    def delete_session(self, session: str) -> None:
        def delete(connection: Connection) -> None:
            with connection.transaction():
                sql = "DELETE FROM @sessions WHERE name = ? RETURNING id"
                for (owner,) in self._rows(sql, session):
                    for table in ("events", "lookups", "blobs"):
                        self._rows(f"DELETE FROM @{table} WHERE session = ?", owner)

        self._upkeep(delete)

    def prune(self, session: str, before: int) -> int:
        sql = f"DELETE FROM @blobs WHERE session = {SESSION_ID} AND number < ? RETURNING 1"
        return len(self._upkeep(lambda _: self._rows(sql, session, before)))

    def index(self, session: str) -> Index:
        return self._upkeep(lambda _: Store.index(self, session))

    def close(self) -> None:
        self._pool.users.discard(self)
        if not self._pool.users:
            self._pool.close()

    def _rows(self, sql: str, *parameters: object) -> list[Any]:
        sql = sql.replace("@", "stateplane_").replace("?", "%s")
        size = sum(len(value) for value in parameters if isinstance(value, str | bytes))

        def fetch(connection: Connection) -> list[Any]:
            with connection.allowing(size * _SECONDS_FOR_A_CHARACTER):
                cursor = connection.execute(sql, parameters)
            return [] if cursor.rownumber is None else cursor.fetchall()

        return self._pool.run(fetch, only_reads=sql.startswith("SELECT"))

    def _upkeep(self, work: Callable[[Connection], T]) -> T:
        def patiently(connection: Connection) -> T:
            with connection.allowing(_UPKEEP_SECONDS):
                return work(connection)

        return self._pool.run(patiently)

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
        parameters = _append_parameters(session, after, batch)
        sent = 0

        def send(_: Connection) -> bool:
            nonlocal sent
            sent += 1
            written = bool(self._rows(_APPEND, *parameters))
            return written or (sent > 1 and self._has(session, batch.events[-1]))

        return self._pool.run(send)

    def _append_under_lock(
        self, session: str, after: int, build: Callable[[list[StoredEvent]], Batch]
    ) -> None:
        in_doubt: StoredEvent | None = None

        def attempt(connection: Connection) -> None:
            nonlocal after, in_doubt
            with connection.transaction():
                # This also waits for the outcome of an attempt whose connection dropped.
                lock = "SELECT 1 FROM @sessions WHERE name = ? FOR NO KEY UPDATE"
                if not self._rows(lock, session):
                    raise self._replaced(session)
                if in_doubt and self._has(session, in_doubt):
                    return
                missed = self._missed(session, after)
                after += len(missed)
                batch = build(missed)
                if batch.events:
                    if not self._rows(_APPEND, *_append_parameters(session, after, batch)):
                        raise self._replaced(session)
                    in_doubt = batch.events[-1]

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

    def _migrate(self, connection: Connection) -> None:
        with connection.transaction():
            self._rows("SET LOCAL lock_timeout = '60s'")
            self._rows("SELECT pg_advisory_xact_lock(?)", _MIGRATION_LOCK)
            for version, step in missing_steps(self._version(), self.label):
                for statement in step.postgres:
                    connection.execute(statement)
                self._rows("INSERT INTO @migrations VALUES (?, ?)", version, step.name)


def _append_parameters(session: str, after: int, batch: Batch) -> list[object]:
    events = [event._asdict() for event in batch.events]
    blobs = [
        {
            "hash": blob.hash,
            "number": blob.number,
            "terms": " ".join(index_terms(blob.text)) if blob.searchable else None,
            "data": b64encode(compress(blob.text)).decode(),
        }
        for blob in batch.blobs
    ]
    last = batch.events[-1]
    tables = [json.dumps(rows, ensure_ascii=False) for rows in (events, batch.keys, blobs)]
    return [last.number, last.hash, session, after, batch.follows, *tables]
