"""Work on a whole session in a SQLite file, in turns short enough for other writers to wait out.

A session that is half imported or half deleted has a hidden name, so nobody sees a part of one.
"""

import sqlite3
import time
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress

from stateplane_core.base.errors import StoreError
from stateplane_core.store import sqlite_index
from stateplane_core.store.records import Batch, Blob
from stateplane_core.store.sql import HIDDEN
from stateplane_core.store.sqlite_connection import SharedConnection

# Does a little, and says whether there is more to do.
Work = Callable[[sqlite3.Connection], bool]

_TURN_SECONDS = 0.2
# Longer than a waiting writer sleeps between its tries.
_PAUSE_SECONDS = 0.015
_ROWS_AT_ONCE = 500
_EVENTS_IN_A_PIECE = 2_000
_CHARACTERS_IN_A_PIECE = 1_000_000
_LONGEST_IMPORT_SECONDS = 3_600
# VACUUM copies all that is left, in one turn. A larger file keeps its free pages for later use.
_MOST_BYTES_TO_VACUUM = 50_000_000
_OWNER = "(SELECT id FROM sessions WHERE name = ?)"


def delete_session(file: SharedConnection, session: str) -> None:
    with file.writing() as connection:
        connection.execute(
            "UPDATE sessions SET name = ? WHERE name = ?", (_hidden_until(0), session)
        )
    sweep(file)


def prune(file: SharedConnection, session: str, before: int) -> int:
    count = _delete_blobs(file, session, before)
    # Even if none went: a prune that was interrupted may have left their words in the index.
    _clear_traces(file)
    return count


def sweep(file: SharedConnection) -> None:
    """Finish each deletion that was begun, and remove each import that was abandoned."""
    ended = "SELECT name, head FROM sessions WHERE name BETWEEN ? AND ?"
    hidden = file.rows(ended, (HIDDEN, _hidden_until(time.time())))
    for name, head in hidden:
        _delete_blobs(file, name, head + 1)
        for table, key in (("events", "number"), ("lookups", "key"), ("snapshots", "number")):
            _in_turns(file, _deleting(table, key, name))
    if hidden:
        _clear_traces(file)
    for name, _ in hidden:
        file.rows("DELETE FROM sessions WHERE name = ?", (name,))


def name_for_import() -> str:
    return _hidden_until(time.time() + _LONGEST_IMPORT_SECONDS)


def reveal(file: SharedConnection, hidden: str, session: str) -> bool:
    """False if the session has got events of its own meanwhile."""
    with file.writing() as connection:
        connection.execute("DELETE FROM sessions WHERE name = ? AND head = 0", (session,))
        rename = "UPDATE OR IGNORE sessions SET name = ? WHERE name = ?"
        return bool(connection.execute(rename, (session, hidden)).rowcount)


def pieces(batch: Batch) -> Iterator[Batch]:
    """One for each turn, with a pause between them."""
    blobs: dict[int, list[Blob]] = defaultdict(list)
    keys: dict[int, list[int]] = defaultdict(list)
    for blob in batch.blobs:
        blobs[blob.number].append(blob)
    for key, number in batch.keys.items():
        keys[number].append(key)
    start = size = 0
    for end, event in enumerate(batch.events, 1):
        size += len(event.body) + sum(len(blob.text) for blob in blobs[event.number])
        is_full = end - start >= _EVENTS_IN_A_PIECE or size >= _CHARACTERS_IN_A_PIECE
        if is_full or end == len(batch.events):
            if start:
                time.sleep(_PAUSE_SECONDS)
            events = batch.events[start:end]
            yield Batch(
                events,
                [blob for each in events for blob in blobs[each.number]],
                {key: each.number for each in events for key in keys[each.number]},
            )
            start, size = end, 0


def _hidden_until(moment: float) -> str:
    return f"{HIDDEN}{moment:012.0f} {uuid.uuid4().hex}"


def _in_turns(file: SharedConnection, work: Work) -> None:
    while True:
        with file.writing() as connection:
            end = time.monotonic() + _TURN_SECONDS
            while (has_more := work(connection)) and time.monotonic() < end:
                pass
        if not has_more:
            return
        time.sleep(_PAUSE_SECONDS)


def _deleting(table: str, key: str, session: str) -> Work:
    some = f"SELECT {key} FROM {table} WHERE session = {_OWNER} LIMIT {_ROWS_AT_ONCE}"
    delete = f"DELETE FROM {table} WHERE session = {_OWNER} AND {key} IN ({some})"
    return lambda connection: bool(connection.execute(delete, (session, session)).rowcount)


def _delete_blobs(file: SharedConnection, session: str, before: int) -> int:
    old = f"FROM blobs WHERE session = {_OWNER} AND number < ?"
    ids = file.rows(f"SELECT id {old} ORDER BY id DESC", (session, before))
    count = 0

    def delete_one(connection: sqlite3.Connection) -> bool:
        nonlocal count
        # Between two turns a new event may have named it.
        still_old = f"SELECT id {old} AND id = ?"
        for (blob,) in connection.execute(still_old, (session, before, *ids.pop())).fetchall():
            sqlite_index.delete_blob(connection, blob)
            count += 1
        return bool(ids)

    if ids:
        _in_turns(file, delete_one)
    return count


def _clear_traces(file: SharedConnection) -> None:
    _in_turns(file, sqlite_index.catch_up)
    with file.writing() as connection:
        sqlite_index.start_merging(connection)
    _in_turns(file, sqlite_index.merge)
    [(used,)] = file.rows(
        "SELECT (page_count - freelist_count) * page_size"
        " FROM pragma_page_count, pragma_freelist_count, pragma_page_size"
    )
    # What was deleted is overwritten already. This gives the space back and empties the
    # write-ahead log, unless the disk is full or another process is in the way.
    vacuum = ["VACUUM"] if used <= _MOST_BYTES_TO_VACUUM else []
    for statement in (*vacuum, "PRAGMA wal_checkpoint(TRUNCATE)"):
        with suppress(StoreError):
            file.rows(statement)
