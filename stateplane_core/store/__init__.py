"""Where logs are kept: a SQLite file, or a PostgreSQL database."""

import os
from functools import lru_cache
from pathlib import Path

from stateplane_core.base.errors import MissingExtraError
from stateplane_core.base.text import fingerprint
from stateplane_core.store.address import is_postgres, label_of
from stateplane_core.store.protocol import Store

__all__ = ["label_of", "open_store", "pending_folder", "pending_folder_for"]


def open_store(target: str | os.PathLike[str], *, create: bool) -> Store:
    """Open a PostgreSQL URL or a file. Without `create`, a missing store is an error."""
    label = label_of(target)
    if not is_postgres(label):
        from stateplane_core.store.sqlite import SqliteStore

        return SqliteStore(Path(label), create=create)
    try:
        from stateplane_core.store.postgres import PostgresStore
    except ImportError as error:
        raise MissingExtraError.naming("postgres", error) from None
    return PostgresStore(os.fspath(target).strip(), create=create)


def pending_folder(store: Store) -> Path:
    """A local folder, not yet created, for what could not be written to this store."""
    label = store.label
    return pending_folder_for(label) if is_postgres(label) else _beside(label)


def pending_folder_for(target: str | os.PathLike[str]) -> Path:
    """The same folder, for a store that cannot be opened."""
    label = label_of(target)
    if not is_postgres(label):
        return _beside(label)
    cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return Path(cache, "stateplane", "pending", fingerprint(label)).absolute()


# Every call on a session looks there.
@lru_cache(64)
def _beside(file: str) -> Path:
    return Path(f"{file}.pending")
