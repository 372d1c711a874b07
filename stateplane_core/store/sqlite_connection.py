"""One connection to a store's file, shared by threads and never carried across a fork."""

import os
import sqlite3
import threading
import time
import weakref
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from stateplane_core.base import locks
from stateplane_core.store import sqlite_file, sqlite_home, work_tree

_everyone: "weakref.WeakSet[SharedConnection]" = weakref.WeakSet()
# Also keeps one thread from connecting to a file that another is still creating.
_joining = threading.RLock()


class SharedConnection:
    def __init__(self, name: Path, *, create: bool) -> None:
        self._name = self._path = name
        self._has_folder = True
        self._create = create
        # A fork waits for this one however long it takes.
        self._lock = threading.RLock()
        self._connection: sqlite3.Connection | None = None
        self._file: tuple[int, int] | None = None
        with locks.busy, _joining:
            _everyone.add(self)
            self.rows("SELECT 1")

    def rows(self, sql: str, parameters: Sequence[object] = ()) -> list[Any]:
        # The clock starts before the lock, so that threads do not wait in series.
        deadline = time.monotonic() + sqlite_file.LOCK_WAIT_SECONDS
        with self._lock:
            try:
                connection = self._connection or self._connect()
                return sqlite_file.patiently(connection, deadline, sql, parameters).fetchall()
            except (sqlite3.Error, OSError, UnicodeError, OverflowError) as error:
                raise sqlite_file.explained(error, self._path) from None

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        """A transaction that holds the file's write lock."""
        deadline = time.monotonic() + sqlite_file.LOCK_WAIT_SECONDS
        with self._lock:
            try:
                # Writes to a deleted file would succeed and be lost.
                if self._file != self._file_now():
                    self.close()
                connection = self._connection or self._connect()
                self._restore_link()
                try:
                    sqlite_file.patiently(connection, deadline, "BEGIN IMMEDIATE")
                    yield connection
                    connection.execute("COMMIT")
                finally:
                    connection.rollback()
            except (sqlite3.Error, UnicodeError, OverflowError) as error:
                raise sqlite_file.explained(error, self._path) from None

    def close(self) -> None:
        """The next use connects again."""
        with self._lock:
            if self._connection and not self._connection.in_transaction:
                connection, self._connection = self._connection, None
                connection.close()

    def __del__(self) -> None:
        with suppress(Exception):
            self.close()

    def _connect(self) -> sqlite3.Connection:
        try:
            # A store in its home stays ours even if the worktree that named it is removed.
            if not self._file or self._path.is_symlink() or not self._path.exists():
                self._path = sqlite_home.settled_file(self._name, create=self._create)
            if not self._create and not self._path.exists():
                raise sqlite_file.missing(self._name)
            try:
                self._connection = sqlite_file.connect(self._path, create=self._create)
            except sqlite3.OperationalError:
                if not self._path.is_symlink():
                    raise
                # Another process moved it home just now.
                self._connection = sqlite_file.connect(self._path.resolve(), create=self._create)
        except OSError as error:
            raise sqlite_file.explained(error, self._path) from None
        self._file = self._file_now()
        return self._connection

    def _restore_link(self) -> None:
        if self._path is not self._name:
            # Only once the whole folder has gone, or we would be in the way of `git clean`.
            had_folder, self._has_folder = self._has_folder, os.path.exists(self._name.parent)
            if had_folder and not self._has_folder:
                work_tree.restore_link(self._name, self._path)
                self._has_folder = os.path.exists(self._name.parent)

    def _file_now(self) -> tuple[int, int] | None:
        try:
            status = os.stat(self._path)
        except OSError:
            return None
        return status.st_dev, status.st_ino


@contextmanager
def _all_closed() -> Iterator[None]:
    # A child inherits SQLite's belief that it holds the file's locks, but not the locks. Even a new
    # connection there would lose its writes when the parent closed the file.
    with _joining, ExitStack() as held:
        for shared in list(_everyone):
            held.enter_context(shared._lock)
            shared.close()
        yield


locks.around_fork.append(_all_closed)
