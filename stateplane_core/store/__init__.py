"""Where logs are kept: a SQLite file, or a PostgreSQL database."""

import os
from pathlib import Path

from stateplane_core.base import locations
from stateplane_core.base.errors import MissingExtraError
from stateplane_core.base.text import fingerprint
from stateplane_core.events.envelope import DEFAULT_WORKSPACE
from stateplane_core.store.address import is_postgres, label_of
from stateplane_core.store.sql import Store

__all__ = ["label_of", "open_store", "own_workspace_id", "pending_folders", "steering_mark"]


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


def pending_folders(target: str | os.PathLike[str]) -> list[Path]:
    """Local folders, not yet created, for what could not be written to a store. The best first."""
    label = label_of(target)
    if not is_postgres(label):
        return locations.pending_folders(Path(label))
    cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return [Path(cache, "stateplane", "pending", fingerprint(label)).absolute()]


def steering_mark(target: str | os.PathLike[str]) -> Path:
    """If this file exists, each user's event touches it, so a hook need not open the store."""
    return Path(f"{pending_folders(target)[0]}.steered")


def own_workspace_id(folder: Path | None, target: str | os.PathLike[str]) -> str:
    """The default id of the checkout around the folder, or else around the store's name."""
    label = label_of(target)
    file = None if is_postgres(label) else Path(label)
    start = folder or (file and file.parent)
    return (start and locations.worktree_id(start, file)) or DEFAULT_WORKSPACE
