"""Where logs are kept: a SQLite file, or a PostgreSQL database."""

import os
from pathlib import Path

from stateplane_core.base.errors import MissingExtraError
from stateplane_core.base.text import fingerprint
from stateplane_core.store.address import is_postgres, label_of
from stateplane_core.store.sql import Store

__all__ = ["label_of", "open_store", "pending_folder"]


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


def pending_folder(target: str | os.PathLike[str]) -> Path:
    """A local folder, not yet created, for what could not be written to this store."""
    label = label_of(target)
    if not is_postgres(label):
        return Path(f"{label}.pending")
    cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return Path(cache, "stateplane", "pending", fingerprint(label)).absolute()
