"""A deadline on every wait for the server.

libpq and psycopg have none once connected, and a server that has stalled cannot be asked to keep
one. So a thread shuts the socket of a connection that is overdue, which ends the wait.
"""

import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import psycopg

DEADLINE_SECONDS = 10.0

_TICK_SECONDS = 0.25


class Stalled(psycopg.OperationalError):
    pass


class Connection(psycopg.Connection[Any]):
    is_behind_pooler = False
    _extra_seconds = 0.0

    @contextmanager
    def allowing(self, extra_seconds: float) -> Iterator[None]:
        usual = self._extra_seconds
        self._extra_seconds += extra_seconds
        try:
            yield
        finally:
            self._extra_seconds = usual

    def wait(self, *arguments: Any, **options: Any) -> Any:
        seconds = DEADLINE_SECONDS + self._extra_seconds
        _due[self] = due = time.monotonic() + seconds
        try:
            _watch()
            return super().wait(*arguments, **options)
        except psycopg.OperationalError:
            if time.monotonic() < due:
                raise
            raise Stalled(f"no answer in {seconds:.0f} seconds") from None
        finally:
            _due.pop(self, None)


_due: dict[Connection, float] = {}
_watcher: threading.Thread | None = None


def forget_parents_waits() -> None:
    """After a fork. Shutting an inherited socket would shut it for the parent too."""
    global _watcher
    _due.clear()
    _watcher = None


def _watch() -> None:
    global _watcher
    if not _watcher:
        _watcher = threading.Thread(target=_end_overdue, name="stateplane-deadline", daemon=True)
        try:
            _watcher.start()
        except RuntimeError:
            # Python refuses new threads while it exits.
            _watcher = None


def _end_overdue() -> None:
    # A user's tests may patch these.
    sleep, now = time.sleep, time.monotonic
    while True:
        sleep(_TICK_SECONDS)
        for connection, due in _due.copy().items():
            if due < now():
                with (
                    suppress(OSError, psycopg.Error),
                    socket.socket(fileno=socket.dup(connection.fileno())) as line,
                ):
                    line.shutdown(socket.SHUT_RDWR)
