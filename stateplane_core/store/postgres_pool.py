"""A process's connections to one PostgreSQL URL.

psycopg_pool connects in background threads, so it reports a dead server as a time-out without its
cause, logs each attempt to the host's stderr, and does not survive a fork.
"""

import os
import threading
import time
import weakref
from collections.abc import Callable, Sequence
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

import psycopg
from psycopg.conninfo import conninfo_to_dict

from stateplane_core.base.errors import StoreError
from stateplane_core.base.text import one_line
from stateplane_core.store.address import malformed_url, split_url
from stateplane_core.store.postgres_connection import Connection

T = TypeVar("T")

POOL_SIZE = 16
RESTART_WAIT_SECONDS = 5.0

_TURN_WAIT_SECONDS = 30.0
_MOST_DROPS = 5
# The URL can change these. They bound the wait for a server that vanishes without a word.
_DEFAULTS = {
    "connect_timeout": os.environ.get("PGCONNECT_TIMEOUT", "3"),
    "keepalives_idle": "10",
    "keepalives_interval": "2",
    "tcp_user_timeout": "20000",
    "fallback_application_name": "stateplane",
}
_SETTINGS = """
    SET lock_timeout = '5s';
    SET idle_in_transaction_session_timeout = '60s';
    SET default_transaction_isolation = 'read committed'
"""
# psycopg drops all prepared statements when a migration alters a table.
_STATEMENT_FORGOTTEN = "26000"
_WAYS_OUT = {
    "55P03": "Another client holds this session; try again.",
    "42501": "Grant this role the right, or use another.",
    "53100": "Free some disk space on the server.",
}


class _DroppedError(StoreError):
    """The connection broke, and what was last sent on it may or may not have been done."""


class Pool:
    def __init__(self, url: str) -> None:
        self.label, self._secrets = split_url(url)
        self.users: weakref.WeakSet[object] = weakref.WeakSet()
        self._options: dict[str, Any] = {**_DEFAULTS, **_parsed(url), "client_encoding": "utf8"}
        # A server that has never answered is not restarting, so nobody waits for it.
        self._down_since: float | None = float("-inf")
        self.start_afresh()

    def start_afresh(self) -> None:
        self._idle: list[Connection] = []
        self._held = threading.local()
        self._turns: SimpleQueue[None] = SimpleQueue()
        for _ in range(POOL_SIZE):
            self._turns.put(None)

    def run(self, work: Callable[[], T]) -> T:
        """Call `work` with one connection behind `rows`, and again if that connection drops."""
        if getattr(self._held, "connection", None):
            return work()
        turns = self._turns
        try:
            turns.get(timeout=_TURN_WAIT_SECONDS)
        except Empty:
            raise StoreError(f"{self.label} is too busy: no connection came free") from None
        try:
            for _ in range(_MOST_DROPS):
                try:
                    return self._run_once(work)
                except _DroppedError:
                    # After a restart the others are dead too.
                    self.close_idle()
            return self._run_once(work)
        finally:
            turns.put(None)

    def rows(self, sql: str, parameters: tuple[object, ...] = ()) -> list[Any]:
        """Run a statement, from inside `run`."""
        connection: Connection = self._held.connection
        try:
            cursor = connection.execute(sql, parameters or None)
            returns_rows = cursor.pgresult is not None and cursor.pgresult.nfields
            return cursor.fetchall() if returns_rows else []
        except (psycopg.Error, UnicodeError) as error:
            raise self._explained(error, connection) from None

    def count_changes(self, sql: str, values: Sequence[object]) -> int:
        """`Connection.count_changes`, from inside `run`."""
        connection: Connection = self._held.connection
        try:
            return connection.count_changes(sql, values)
        except (psycopg.Error, UnicodeError) as error:
            raise self._explained(error, connection) from None

    def close_idle(self) -> None:
        with suppress(IndexError):
            while True:
                self._idle.pop().close()

    def __del__(self) -> None:
        with suppress(Exception):
            self.close_idle()

    def _run_once(self, work: Callable[[], T]) -> T:
        idle = self._idle
        connection = self._held.connection = self._take()
        try:
            return work()
        finally:
            self._held.connection = None
            if connection.pgconn.transaction_status == psycopg.pq.TransactionStatus.IDLE:
                idle.append(connection)
            else:
                # This rolls back whatever was left open.
                connection.close()

    def _take(self) -> Connection:
        while True:
            with suppress(IndexError):
                return self._idle.pop()
            try:
                connection = self._connect()
            except (psycopg.Error, UnicodeError) as error:
                cause = self._cause(error)
            else:
                self._down_since = None
                return connection
            # One outage is waited for once, not by every call during it.
            down_since = self._down_since = self._down_since or time.monotonic()
            if time.monotonic() - down_since > RESTART_WAIT_SECONDS:
                raise StoreError(
                    f"cannot connect to {self.label}: {cause}. "
                    "Check the URL, the password and the server."
                )
            time.sleep(0.05)

    def _connect(self) -> Connection:
        connection = Connection.connect(autocommit=True, **self._options)
        try:
            connection.execute(_SETTINGS)
        except BaseException:
            connection.close()
            raise
        return connection

    def _explained(self, error: Exception, connection: Connection) -> StoreError:
        state = getattr(error, "sqlstate", None) or ""
        if connection.closed or state.startswith("57P") or state == _STATEMENT_FORGOTTEN:
            connection.close()
            return _DroppedError(f"lost {self.label}: {self._cause(error)}")
        way_out = _WAYS_OUT.get(state, "")
        message = f"cannot use the store {self.label}: {self._cause(error)}. {way_out}"
        return StoreError(message.rstrip())

    def _cause(self, error: Exception) -> str:
        cause = str(error)
        for secret in self._secrets:
            cause = cause.replace(secret, "***")
        return one_line(cause.partition("\n")[0], 300).rstrip(".")


def _parsed(url: str) -> dict[str, Any]:
    # libpq's complaint may quote the password, so it must not even be our error's context.
    with suppress(psycopg.Error, UnicodeError):
        return conninfo_to_dict(url)
    raise malformed_url()


_pools: weakref.WeakValueDictionary[str, Pool] = weakref.WeakValueDictionary()
_pools_lock = threading.Lock()
_parents_connections: list[Connection] = []


def pool_for(url: str) -> Pool:
    with _pools_lock:
        return _pools.get(url) or _pools.setdefault(url, Pool(url))


def _leave_connections_to_parent() -> None:
    global _pools_lock
    _pools_lock = threading.Lock()
    for pool in list(_pools.values()):
        # Closing one here would end it for the parent too.
        _parents_connections.extend(pool._idle)
        pool.start_afresh()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_leave_connections_to_parent)
