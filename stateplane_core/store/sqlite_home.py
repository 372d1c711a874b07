"""Bringing a checkout's default store to its home in git's folder."""

import os
import sqlite3
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from stateplane_core.base import locations
from stateplane_core.base.errors import StoreError
from stateplane_core.base.warn import warn
from stateplane_core.store import sqlite_file, work_tree

if sys.platform != "win32":
    import fcntl

_HEADS = "SELECT name, head_hash FROM sessions ORDER BY name"
_SIDE_FILES = ("-wal", "-shm")


def settled_file(name: Path, *, create: bool) -> Path:
    """The file to open for this name, once all that can be moved home has been."""
    if not (home := locations.store_home(name)):
        return name
    if unmoved := locations.unmoved_store(name):
        # What is not a store stays, as does any if git's folder is read-only or on another disk.
        with suppress(OSError, sqlite3.Error, StoreError):
            _move(unmoved, home)
        locations.gather_pending(unmoved)
    locations.gather_pending(name)
    file = locations.store_file(name)
    if create and not file.exists():
        try:
            sqlite_file.create_privately(file)
        except OSError:
            # In a sandbox. A linked worktree must not start a store apart from the others.
            own, shared = locations.git_folders(name.parents[1]) or (None, None)
            if own != shared or name.is_symlink() or name.parent.is_symlink():
                raise
            return name
    if home.exists():
        work_tree.restore_link(name, home)
    return file


def _move(old: Path, home: Path) -> None:
    """The files only get new names, so whoever has them open goes on, under the same locks."""
    if sys.platform == "win32" or locations.store_home(old) != home:
        return
    locations.make_private_folder(home.parent)
    with _alone_in(home.parent) as folder:
        if old.is_symlink():
            return
        with closing(sqlite_file.connect(old, create=False)) as source:
            # From its first read, a connection keeps the side files from being deleted.
            heads = source.execute(_HEADS).fetchall()
            if not home.exists() or home.samefile(old):
                _name_also(old, home)
            elif heads != _heads(home):
                _name_also(old, aside := home.with_name(f"found-{time.time_ns()}.db"))
                warn(
                    f"{old} was not this repository's store, and was moved to {aside}. "
                    f"To use it, stop all agents and put it in place of {home}."
                )
            os.fsync(folder)
            # SQLite opens no side file through a link. So one who opened the old name at the last
            # moment is refused, and cannot start a second write-ahead log.
            for suffix in ("", *_SIDE_FILES):
                work_tree.link(Path(f"{old}{suffix}"), Path(f"{home}{suffix}"))


def _name_also(old: Path, new: Path) -> None:
    for suffix in _SIDE_FILES:
        # Left by a move that was cut short.
        Path(f"{new}{suffix}").unlink(missing_ok=True)
        os.link(f"{old}{suffix}", f"{new}{suffix}")
    with suppress(FileExistsError):
        os.link(old, new)


def _heads(file: Path) -> list[object]:
    """They are alike in a copy of the checkout that followed links."""
    with closing(sqlite_file.connect(file, create=False)) as connection:
        return connection.execute(_HEADS).fetchall()


@contextmanager
def _alone_in(folder: Path) -> Iterator[int]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield descriptor
    finally:
        os.close(descriptor)
