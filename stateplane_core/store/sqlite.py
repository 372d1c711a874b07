"""The store in one SQLite file."""

import sqlite3
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from stateplane_core.base.errors import StoreError
from stateplane_core.events.stored import StoredEvent
from stateplane_core.store import sqlite_index, sqlite_upkeep
from stateplane_core.store.packing import compress
from stateplane_core.store.records import Batch, Blob
from stateplane_core.store.sql import Store
from stateplane_core.store.sqlite_connection import SharedConnection


class SqliteStore(Store):
    def __init__(self, path: Path, *, create: bool) -> None:
        self.label = str(path)
        self._file = SharedConnection(path, create=create)

    def append(self, session: str, after: int, build: Callable[[list[StoredEvent]], Batch]) -> None:
        # The lock covers the whole file, so the slow work is first tried without it.
        batch = self._hopeful(session, after, build)
        if batch and self._append_if_at(session, after, batch):
            return
        missed = self._missed(session, after)
        after += len(missed)
        if self._append_if_at(session, after, build(missed)):
            return
        with self._file.writing() as connection:
            missed = self._missed(session, after)
            batch = build(missed)
            if batch.events:
                self._write(connection, session, after + len(missed), batch, _compressed(batch))

    def append_all(self, session: str, build: Callable[[list[StoredEvent]], Batch]) -> None:
        sqlite_upkeep.sweep(self._file)
        held = self._missed(session, 0)
        batch = build(held)
        name = session if held else sqlite_upkeep.name_for_import()
        try:
            is_whole = all(
                self._append_if_at(name, piece.events[0].number - 1, piece)
                for piece in sqlite_upkeep.pieces(batch)
            )
            if batch.events and not held:
                is_whole = is_whole and sqlite_upkeep.reveal(self._file, name, session)
        finally:
            if not held:
                with suppress(StoreError):
                    self.delete_session(name)
        if not is_whole:
            raise StoreError(
                f"{self._naming(session)} was written to during the import. Import it again."
            )

    def delete_session(self, session: str) -> None:
        sqlite_upkeep.delete_session(self._file, session)

    def prune(self, session: str, before: int) -> int:
        return sqlite_upkeep.prune(self._file, session, before)

    def finish_deleting(self) -> None:
        sqlite_upkeep.sweep(self._file)

    def close(self) -> None:
        self._file.close()

    def _rows(self, sql: str, *parameters: object) -> list[Any]:
        return self._file.rows(sql.replace("@", ""), parameters)

    def _candidates(self, session: str, terms: Sequence[str]) -> list[str]:
        owner = self._id(session)
        return [] if owner is None else sqlite_index.candidates(self._file, owner, terms)

    def _id(self, session: str) -> int | None:
        rows = self._rows("SELECT id FROM sessions WHERE name = ?", session)
        return rows[0][0] if rows else None

    def _append_if_at(self, session: str, after: int, batch: Batch) -> bool:
        if not batch.events:
            return self.head(session)[0] == after
        blobs = _compressed(batch)
        with self._file.writing() as connection:
            return self._write(connection, session, after, batch, blobs)

    def _write(
        self,
        connection: sqlite3.Connection,
        session: str,
        after: int,
        batch: Batch,
        blobs: list[bytes],
    ) -> bool:
        """Does nothing unless the log ends at `after`."""
        select = "SELECT id, head, head_hash FROM sessions WHERE name = ?"
        if not (row := connection.execute(select, (session,)).fetchone()):
            if after:
                raise self._replaced(session)
            self.create_session(session)
            row = connection.execute(select, (session,)).fetchone()
        owner, head, head_hash = row
        if head != after:
            return False
        if batch.follows not in (None, head_hash):
            raise self._replaced(session)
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
            [(owner, key, number) for key, number in batch.keys.items()],
        )
        for blob, data in zip(batch.blobs, blobs, strict=True):
            _write_blob(connection, owner, blob, data)
        if blobs:
            sqlite_index.catch_up_if_due(connection, max(map(len, blobs)))
        return True


def _compressed(batch: Batch) -> list[bytes]:
    return [compress(blob.text) for blob in batch.blobs]


def _write_blob(connection: sqlite3.Connection, owner: int, blob: Blob, data: bytes) -> None:
    if connection.execute(
        "INSERT INTO blobs (session, hash, number, searchable, data) VALUES (?, ?, ?, ?, ?)"
        " ON CONFLICT (session, hash) DO NOTHING",
        (owner, blob.hash, blob.number, blob.searchable, data),
    ).rowcount:
        return
    known = "WHERE session = ? AND hash = ?"
    connection.execute(f"UPDATE blobs SET number = ? {known}", (blob.number, owner, blob.hash))
    if blob.searchable:
        # A text that becomes searchable needs a new id, or the index would never take it in.
        connection.execute(
            "UPDATE blobs SET searchable = 1, id = (SELECT max(id) + 1 FROM blobs)"
            f" {known} AND NOT searchable",
            (owner, blob.hash),
        )
