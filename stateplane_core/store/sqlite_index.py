"""The FTS5 index of a SQLite store's texts.

Indexing a text in its own commit doubles the cost of an append, so texts wait until there are a
few. `indexed.blob` is the id of the last blob taken in; a search reads the later ones directly.
"""

import sqlite3
from collections.abc import Iterable, Sequence

from stateplane_core.store.packing import expand
from stateplane_core.store.sqlite_connection import SharedConnection
from stateplane_core.store.terms import ANY, index_terms, is_candidate

_MOST_WAITING = 128
_LARGEST_WAITING = 20_000
_BYTES_AT_ONCE = 500_000
_PAGES_AT_ONCE = 100
_MERGE = "INSERT INTO blob_terms (blob_terms, rank) VALUES ('merge', ?)"
_WAITING = "FROM blobs WHERE id > (SELECT blob FROM indexed)"


def catch_up_if_due(connection: sqlite3.Connection, largest_new: int) -> None:
    [(count,)] = connection.execute("SELECT (SELECT max(id) FROM blobs) - blob FROM indexed")
    if count >= _MOST_WAITING or largest_new > _LARGEST_WAITING:
        catch_up(connection)


def candidates(file: SharedConnection, owner: int, terms: Sequence[str]) -> list[str]:
    every = " AND ".join(f'"{owner}_{term}"*' for term in terms)
    rows = file.rows(
        "SELECT number, hash, NULL FROM blob_terms CROSS JOIN blobs ON id = blob_terms.rowid"
        " WHERE blob_terms MATCH ?"
        # The plus keeps the planner from walking all the session's blobs.
        f" UNION ALL SELECT number, hash, data {_WAITING} AND searchable AND +session = ?"
        " ORDER BY number DESC, hash",
        (f'"{owner}_{ANY}" OR ({every})', owner),
    )
    return [hash for _, hash, data in rows if not data or is_candidate(expand(data) or "", terms)]


def catch_up(connection: sqlite3.Connection) -> bool:
    """Take in some of the texts that wait. False if that was all of them."""
    select = f"SELECT id, session, searchable, data {_WAITING} ORDER BY id"
    last, size = None, 0
    for last, owner, searchable, data in connection.execute(select):
        if searchable:
            terms = _owned(owner, index_terms(expand(data) or ""))
            connection.execute("INSERT INTO blob_terms (rowid, terms) VALUES (?, ?)", (last, terms))
            if (size := size + len(data)) > _BYTES_AT_ONCE:
                break
    if last is not None:
        connection.execute("UPDATE indexed SET blob = ?", (last,))
    return size > _BYTES_AT_ONCE


def delete_blob(connection: sqlite3.Connection, blob: int) -> None:
    indexed = "SELECT session, data FROM blobs, indexed WHERE id = ? AND searchable AND id <= blob"
    for owner, data in connection.execute(indexed, (blob,)).fetchall():
        # An index without content must be told the terms that it is to forget.
        if (text := expand(data)) is not None:
            connection.execute(
                "INSERT INTO blob_terms (blob_terms, rowid, terms) VALUES ('delete', ?, ?)",
                (blob, _owned(owner, index_terms(text))),
            )
        else:
            connection.execute("INSERT INTO blob_terms (blob_terms) VALUES ('delete-all')")
            connection.execute("UPDATE indexed SET blob = 0")
    connection.execute("DELETE FROM blobs WHERE id = ?", (blob,))
    # The ids of the newest blobs may be used again, so the mark must move back too.
    connection.execute(
        "UPDATE indexed SET blob = min(blob, (SELECT coalesce(max(id), 0) FROM blobs))"
    )


def start_merging(connection: sqlite3.Connection) -> None:
    """Until all its segments are merged, the index still spells out the forgotten terms."""
    connection.execute(_MERGE, (-_PAGES_AT_ONCE,))


def merge(connection: sqlite3.Connection) -> bool:
    """False once there is nothing left to merge."""
    before = connection.total_changes
    connection.execute(_MERGE, (_PAGES_AT_ONCE,))
    return connection.total_changes - before >= 2


def _owned(owner: int, terms: Iterable[str]) -> str:
    """Each session has terms of its own, so a search never reads another's part of the index."""
    return f" {owner}_".join(["", *terms])
