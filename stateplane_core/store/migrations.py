"""The store's tables, as named steps. A store's format version is the number of steps it has had.

A released step never changes: add another. Steps that a store lacks run in one transaction.
"""

from typing import NamedTuple

from stateplane_core.errors import StoreError


class Migration(NamedTuple):
    name: str
    sqlite: tuple[str, ...]
    postgres: tuple[str, ...]


MIGRATIONS = [
    Migration(
        "first_tables",
        sqlite=(
            """CREATE TABLE migrations (version INTEGER PRIMARY KEY, name TEXT NOT NULL)""",
            """CREATE TABLE sessions (
                id INTEGER PRIMARY KEY,
                name TEXT NOT NULL UNIQUE,
                head INTEGER NOT NULL DEFAULT 0,
                head_hash TEXT NOT NULL DEFAULT ''
            )""",
            """CREATE TABLE events (
                session INTEGER NOT NULL,
                number INTEGER NOT NULL,
                body TEXT NOT NULL,
                hash TEXT NOT NULL,
                PRIMARY KEY (session, number)
            )""",
            """CREATE TABLE lookups (
                session INTEGER NOT NULL,
                key INTEGER NOT NULL,
                number INTEGER NOT NULL,
                PRIMARY KEY (session, key)
            ) WITHOUT ROWID""",
            """CREATE TABLE blobs (
                id INTEGER PRIMARY KEY,
                session INTEGER NOT NULL,
                hash TEXT NOT NULL,
                number INTEGER NOT NULL,
                searchable INTEGER NOT NULL,
                data BLOB NOT NULL,
                UNIQUE (session, hash)
            )""",
            """CREATE VIRTUAL TABLE blob_terms USING fts5 (
                terms, content='', detail=none, columnsize=0, tokenize="ascii tokenchars '_'"
            )""",
            """CREATE TABLE snapshots (
                session INTEGER NOT NULL,
                number INTEGER NOT NULL,
                data BLOB NOT NULL,
                PRIMARY KEY (session, number)
            )""",
        ),
        postgres=(),
    ),
]


def missing_steps(version: int, label: str) -> list[tuple[int, Migration]]:
    """The steps that a store at this version lacks, each with the version that it leads to."""
    if version > len(MIGRATIONS):
        raise StoreError(
            f"{label} was written by a newer StatePlane (format {version}; "
            f"this one reads up to {len(MIGRATIONS)}). Upgrade StatePlane."
        )
    return list(enumerate(MIGRATIONS, 1))[version:]
