"""The FTS5 index of a SQLite store's texts.

Indexing a text in its own commit doubles the cost of an append, so texts wait until there are a
few. `indexed.blob` is the id of the last blob taken in; a search reads the later ones directly.
"""

import sqlite3
from collections.abc import Iterable, Sequence

from stateplane_core.store.packing import expand
from stateplane_core.store.sqlite_connection import SharedConnection
from stateplane_core.store.terms import ANY, index_terms, is_candidate

_MOST_WAITING = 32
_LARGEST_WAITING = 20_000
_WAITING = "FROM blobs WHERE id > (SELECT blob FROM indexed)"


def catch_up_if_due(connection: sqlite3.Connection, largest_new: int) -> None:
    [(count,)] = connection.execute("SELECT (SELECT max(id) FROM blobs) - blob FROM indexed")
    if count >= _MOST_WAITING or largest_new > _LARGEST_WAITING:
        _catch_up(connection)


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


def delete_blobs(connection: sqlite3.Connection, where: str, parameters: Sequence[object]) -> int:
    """Delete these blobs and every trace of them in the index, and count them."""
    _catch_up(connection)
    damaged = False
    select = f"SELECT id, session, data FROM blobs WHERE {where} AND searchable"
    for row, owner, data in connection.execute(select, parameters):
        if (text := expand(data)) is None:
            damaged = True
            break
        # An index without content must be told the terms that it is to forget.
        connection.execute(
            "INSERT INTO blob_terms (blob_terms, rowid, terms) VALUES ('delete', ?, ?)",
            (row, _owned(owner, index_terms(text))),
        )
    count = connection.execute(f"DELETE FROM blobs WHERE {where}", parameters).rowcount
    if damaged:
        connection.execute("INSERT INTO blob_terms (blob_terms) VALUES ('delete-all')")
        connection.execute("UPDATE indexed SET blob = 0")
    # The ids of the newest blobs may be used again, so the mark must move back too.
    _catch_up(connection)
    if count:
        # Until its segments are merged, the index still spells out the forgotten terms.
        connection.execute("INSERT INTO blob_terms (blob_terms) VALUES ('optimize')")
    return count


def _catch_up(connection: sqlite3.Connection) -> None:
    select = f"SELECT id, session, data {_WAITING} AND searchable"
    for row, owner, data in connection.execute(select):
        terms = _owned(owner, index_terms(expand(data) or ""))
        connection.execute("INSERT INTO blob_terms (rowid, terms) VALUES (?, ?)", (row, terms))
    connection.execute("UPDATE indexed SET blob = (SELECT coalesce(max(id), 0) FROM blobs)")


def _owned(owner: int, terms: Iterable[str]) -> str:
    """Each session has terms of its own, so a search never reads another's part of the index."""
    return f" {owner}_".join(["", *terms])
