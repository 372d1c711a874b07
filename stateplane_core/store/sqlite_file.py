"""Making, recognising and upgrading a store's file."""

import os
import random
import sqlite3
import time
from collections.abc import Sequence
from contextlib import closing, suppress
from pathlib import Path

from stateplane_core.base.errors import CorruptLogError, StoreError
from stateplane_core.base.locations import make_private_folder
from stateplane_core.base.text import one_line
from stateplane_core.store.migrations import missing_steps
from stateplane_core.store.work_tree import ignore_folder

APPLICATION_ID = int.from_bytes(b"StPl", "big")
LOCK_WAIT_SECONDS = 5.0

_BUSY = (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_PROTOCOL)
_PAGE_SIZE = 4096
_SETTINGS = (
    f"page_size = {_PAGE_SIZE}",
    "synchronous = FULL",
    "secure_delete = ON",
    # The write-ahead log returns to its usual 4 MB after a large append.
    "journal_size_limit = 4500000",
)
_WAYS_OUT = {
    sqlite3.SQLITE_BUSY: "Another program holds it; stop that program, or try again.",
    sqlite3.SQLITE_FULL: "Free some disk space.",
    sqlite3.SQLITE_IOERR: "Check that the disk is not full or failing.",
    sqlite3.SQLITE_READONLY: "Make the file and its folder writable, or use another path.",
    sqlite3.SQLITE_CANTOPEN: "Check the permissions of the file and its folder.",
}
# Our own generator: waiting must not disturb a host's seeded `random`.
_jitter = random.SystemRandom()


def connect(path: Path, *, create: bool) -> sqlite3.Connection:
    """A connection to a store in this release's format."""
    deadline = time.monotonic() + LOCK_WAIT_SECONDS
    if create:
        create_privately(path)
    if path.is_dir():
        raise StoreError(f"{path} is a folder. Name a file, such as {path / 'state.db'}.")
    version = _peek_version(path, deadline) if path.exists() else 0
    if not version and not create:
        raise missing(path)
    steps = missing_steps(version, str(path))
    if not version:
        # The file may be an empty one that the user made.
        with suppress(OSError):
            path.chmod(0o600)
    # SQLite cannot read in WAL mode where it cannot make its side files.
    frozen = not create and not os.access(path.resolve().parent, os.W_OK) and not _has_wal(path)
    connection = _open(path, "immutable=1" if frozen else "mode=rw")
    try:
        for setting in _SETTINGS:
            patiently(connection, deadline, f"PRAGMA {setting}")
        patiently(connection, deadline, "PRAGMA journal_mode = WAL")
        if steps:
            _migrate(connection, path, deadline)
    except BaseException:
        connection.close()
        raise
    return connection


def patiently(
    connection: sqlite3.Connection, deadline: float, sql: str, parameters: Sequence[object] = ()
) -> sqlite3.Cursor:
    """Run a statement, waiting for locks until the deadline.

    SQLite's own wait does not cover a change of journal mode, and backs off so far that one writer
    among many can starve.
    """
    while True:
        try:
            return connection.execute(sql, parameters)
        except sqlite3.OperationalError as error:
            if _code(error) not in _BUSY or time.monotonic() > deadline:
                raise
        time.sleep(_jitter.uniform(0.0005, 0.01))


def explained(error: Exception, path: Path) -> StoreError:
    code = _code(error)
    if code == sqlite3.SQLITE_NOTADB:
        return _foreign(path)
    if code == sqlite3.SQLITE_CORRUPT:
        return _damaged(path)
    if isinstance(error, OSError):
        cause, way_out = error.strerror, "Check its folder and the disk, or use another path."
    else:
        cause, way_out = one_line(str(error), 200), _WAYS_OUT.get(code, "")
    return StoreError(f"cannot use the store {path}: {cause}. {way_out}".rstrip())


def _code(error: Exception) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def missing(path: Path) -> StoreError:
    return StoreError(f"no store at {path}. Record something first, or name another store.")


def _foreign(path: Path) -> StoreError:
    return StoreError(f"{path} is not a StatePlane store, and was left alone. Use another path.")


def _damaged(path: Path) -> StoreError:
    return CorruptLogError(
        f"{path} is damaged or cut short. Restore a backup, or move it away to start afresh."
    )


def create_privately(path: Path) -> None:
    make_private_folder(path.parent)
    ignore_folder(path.parent)
    # Never open a file that exists: closing it would drop this process's SQLite locks on it.
    with suppress(FileExistsError):
        os.close(os.open(path.resolve(), os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))


def _open(path: Path, mode: str) -> sqlite3.Connection:
    return sqlite3.connect(
        f"{path.as_uri()}?{mode}",
        uri=True,
        timeout=0,
        isolation_level=None,
        check_same_thread=False,
    )


def _has_wal(path: Path) -> bool:
    return os.path.exists(f"{path.resolve()}-wal")


def _peek_version(path: Path, deadline: float, retries: int = 3) -> int:
    """Read the version without writing: an ordinary connection may checkpoint or roll back."""
    try:
        with closing(_open(path, "mode=ro" if _has_wal(path) else "immutable=1")) as connection:
            version = _version(connection, path, deadline)
    except sqlite3.DatabaseError as error:
        if not retries or _code(error) in _BUSY:
            raise
        # An immutable read takes no lock, so a writer that has just arrived can tear it.
        time.sleep(0.02)
        return _peek_version(path, deadline, retries - 1)
    # SQLite takes one stray byte for an empty database, and pads a short last page with zeros.
    ragged = path.stat().st_size % _PAGE_SIZE and not _has_wal(path)
    if not path.is_file() or (ragged and not version):
        raise _foreign(path)
    if ragged:
        raise _damaged(path)
    return version


def _version(connection: sqlite3.Connection, path: Path, deadline: float) -> int:
    """0 for an empty database."""
    [(application, version, tables)] = patiently(
        connection,
        deadline,
        "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_master)"
        " FROM pragma_application_id, pragma_user_version",
    ).fetchall()
    if application != APPLICATION_ID and (application or version or tables):
        raise _foreign(path)
    return int(version)


def _migrate(connection: sqlite3.Connection, path: Path, deadline: float) -> None:
    patiently(connection, deadline, "BEGIN IMMEDIATE")
    # Another process may have got there first.
    for version, step in missing_steps(_version(connection, path, deadline), str(path)):
        for statement in step.sqlite:
            connection.execute(statement)
        connection.execute("INSERT INTO migrations VALUES (?, ?)", (version, step.name))
        connection.execute(f"PRAGMA user_version = {version}")
        connection.execute(f"PRAGMA application_id = {APPLICATION_ID}")
    connection.execute("COMMIT")
