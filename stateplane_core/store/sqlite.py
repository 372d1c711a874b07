"""The store in one SQLite file."""

import sqlite3
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, cast

from stateplane_core.errors import StoreError
from stateplane_core.events.stored import StoredEvent
from stateplane_core.store.packing import compress, expand, key_hash
from stateplane_core.store.protocol import Batch, Blob
from stateplane_core.store.sql import SqlStore
from stateplane_core.store.sqlite_connection import SharedConnection
from stateplane_core.store.terms import ANY, index_terms

_Packed = list[tuple[Blob, bytes, set[str]]]


class SqliteStore(SqlStore):
    def __init__(self, path: Path, *, create: bool) -> None:
        self.label = str(path)
        self._file = SharedConnection(path, create=create)

    def append(self, session: str, after: int, build: Callable[[list[StoredEvent]], Batch]) -> None:
        # The lock covers the whole file, so the slow work is first tried without it.
        missed = self._missed(session, after)
        after += len(missed)
        batch = build(missed)
        if not batch.events and self.head(session)[0] == after:
            return
        blobs = _packed(batch)
        with self._file.writing() as connection:
            if missed := self._missed(session, after):
                batch = build(missed)
                blobs = _packed(batch)
            if batch.events:
                self._write(connection, session, batch, blobs)

    def delete_session(self, session: str) -> None:
        with self._file.writing() as connection:
            if (owner := self._id(session)) is None:
                return
            _delete_blobs(connection, owner, None)
            for table in ("events", "lookups", "snapshots"):
                connection.execute(f"DELETE FROM {table} WHERE session = ?", (owner,))
            connection.execute("DELETE FROM sessions WHERE id = ?", (owner,))
        self._shrink()

    def prune(self, session: str, before: int) -> int:
        with self._file.writing() as connection:
            owner = self._id(session)
            count = 0 if owner is None else _delete_blobs(connection, owner, before)
        if count:
            self._shrink()
        return count

    def close(self) -> None:
        self._file.close()

    def _rows(self, sql: str, *parameters: object) -> list[Any]:
        return self._file.rows(sql.replace("@", ""), parameters)

    def _candidates(self, session: str, terms: Sequence[str]) -> list[str]:
        if (owner := self._id(session)) is None:
            return []
        every = " AND ".join(f'"{owner}_{term}"*' for term in terms)
        rows = self._rows(
            "SELECT hash FROM blob_terms CROSS JOIN blobs ON blobs.id = blob_terms.rowid"
            " WHERE blob_terms MATCH ? AND session = ? ORDER BY number DESC, hash",
            f'"{owner}_{ANY}" OR ({every})',
            owner,
        )
        return [hash for (hash,) in rows]

    def _id(self, session: str) -> int | None:
        rows = self._rows("SELECT id FROM sessions WHERE name = ?", session)
        return rows[0][0] if rows else None

    def _write(
        self, connection: sqlite3.Connection, session: str, batch: Batch, blobs: _Packed
    ) -> None:
        select = "SELECT id, head_hash FROM sessions WHERE name = ?"
        if not (row := connection.execute(select, (session,)).fetchone()):
            self.create_session(session)
            row = connection.execute(select, (session,)).fetchone()
        owner, head_hash = row
        self._check_follows(session, batch, head_hash)
        last = batch.events[-1]
        connection.execute(
            "UPDATE sessions SET head = ?, head_hash = ? WHERE id = ?",
            (last.number, last.hash, owner),
        )
        connection.executemany(
            "INSERT INTO events (session, number, body, hash) VALUES (?, ?, ?, ?)",
            [(owner, *event) for event in batch.events],
        )
        connection.executemany(
            "INSERT OR REPLACE INTO lookups (session, key, number) VALUES (?, ?, ?)",
            [(owner, key_hash(key), number) for key, number in batch.keys.items()],
        )
        for blob, data, terms in blobs:
            _write_blob(connection, owner, blob, data, terms)

    def _shrink(self) -> None:
        # What was deleted is overwritten already. This gives the space back and empties the
        # write-ahead log, unless the disk is full or another process is in the way.
        for statement in ("VACUUM", "PRAGMA wal_checkpoint(TRUNCATE)"):
            with suppress(StoreError):
                self._rows(statement)


def _packed(batch: Batch) -> _Packed:
    return [
        (blob, compress(blob.text), index_terms(blob.text) if blob.searchable else set())
        for blob in batch.blobs
    ]


def _write_blob(
    connection: sqlite3.Connection, owner: int, blob: Blob, data: bytes, terms: set[str]
) -> None:
    row, indexed = connection.execute(
        "SELECT id, searchable FROM blobs WHERE session = ? AND hash = ?", (owner, blob.hash)
    ).fetchone() or (None, False)
    if row is None:
        cursor = connection.execute(
            "INSERT INTO blobs (session, hash, number, searchable, data) VALUES (?, ?, ?, ?, ?)",
            (owner, blob.hash, blob.number, blob.searchable, data),
        )
        row = cast(int, cursor.lastrowid)
    else:
        connection.execute(
            "UPDATE blobs SET number = ?, searchable = ? WHERE id = ?",
            (blob.number, indexed or blob.searchable, row),
        )
    if blob.searchable and not indexed:
        _index(connection, row, owner, terms)


def _delete_blobs(connection: sqlite3.Connection, owner: int, before: int | None) -> int:
    chosen = "FROM blobs WHERE session = :owner AND (:before IS NULL OR number < :before)"
    choice = {"owner": owner, "before": before}
    damaged = False
    for row, data in connection.execute(f"SELECT id, data {chosen} AND searchable", choice):
        if (text := expand(data)) is None:
            damaged = True
            break
        # An index without content must be told the terms that it is to forget.
        connection.execute(
            "INSERT INTO blob_terms (blob_terms, rowid, terms) VALUES ('delete', ?, ?)",
            (row, _owned(owner, index_terms(text))),
        )
    count = connection.execute(f"DELETE {chosen}", choice).rowcount
    if damaged:
        _rebuild_index(connection)
    if count:
        # Until its segments are merged, the index still spells out the forgotten terms.
        connection.execute("INSERT INTO blob_terms (blob_terms) VALUES ('optimize')")
    return count


def _rebuild_index(connection: sqlite3.Connection) -> None:
    connection.execute("INSERT INTO blob_terms (blob_terms) VALUES ('delete-all')")
    for row, owner, data in connection.execute(
        "SELECT id, session, data FROM blobs WHERE searchable"
    ):
        _index(connection, row, owner, index_terms(expand(data) or ""))


def _index(connection: sqlite3.Connection, row: int, owner: int, terms: Iterable[str]) -> None:
    connection.execute(
        "INSERT INTO blob_terms (rowid, terms) VALUES (?, ?)", (row, _owned(owner, terms))
    )


def _owned(owner: int, terms: Iterable[str]) -> str:
    """Each session has terms of its own, so a search never reads another's part of the index."""
    return f" {owner}_".join(["", *terms])
