"""A process's connections to one PostgreSQL URL. Every statement goes through `Pool.run`."""

import logging
import os
import sys
import threading
import time
import weakref
from collections.abc import Callable
from contextlib import closing, suppress
from typing import Any, TypeVar

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg_pool import ConnectionPool, PoolClosed, PoolTimeout

from stateplane_core.base.errors import StoreError
from stateplane_core.base.locks import Lock
from stateplane_core.base.text import one_line
from stateplane_core.store.address import malformed_url, split_url
from stateplane_core.store.postgres_deadline import Connection, Stalled, forget_parents_waits

T = TypeVar("T")

POOL_SIZE = 16
RESTART_WAIT_SECONDS = 5.0

_MOST_TRIES = 6
_TRY_SECONDS = 5.0
_PROBE_SECONDS = 0.5
_SILENCE = (Stalled, psycopg.errors.ConnectionTimeout)
# The URL can change these. They bound the wait for a server that vanishes without a word.
_DEFAULTS = {
    "connect_timeout": os.environ.get("PGCONNECT_TIMEOUT", "3"),
    "keepalives_idle": "10",
    "keepalives_interval": "2",
    "tcp_user_timeout": "20000",
    "fallback_application_name": "stateplane",
}
_LOCK_WAIT = "5s"
_WAYS_OUT = {
    "55P03": "Another client holds this session; try again.",
    "42501": "Grant this role the right, or use another.",
    "53100": "Free some disk space on the server.",
}

# With no handler, each lost connection would be printed to the host's stderr.
logging.getLogger("psycopg.pool").addHandler(logging.NullHandler())


class _Connections(ConnectionPool[Connection]):
    def __del__(self) -> None:
        # At exit its threads cannot answer, and it would wait five seconds for each.
        if not sys.is_finalizing():
            super().__del__()


class Pool:
    def __init__(self, url: str) -> None:
        self.label, self._secrets = split_url(url)
        self.users: weakref.WeakSet[object] = weakref.WeakSet()
        self._options = {**_DEFAULTS, **_parsed(url), "client_encoding": "utf8", "autocommit": True}
        # A server that has never answered is not restarting, so nobody waits for it.
        self._down_since: float | None = float("-inf")
        self._connections: _Connections | None = None
        self._held = threading.local()
        # Unset from a missed deadline until the server is heard from again.
        self._answering = threading.Event()
        self._answering.set()
        self._probed_at = float("-inf")

    def run(self, work: Callable[[Connection], T], *, only_reads: bool = False) -> T:
        """Call `work` with a connection, and again if that connection drops."""
        # A read from inside `work` must not wait for a second connection while it holds a lock.
        if held := getattr(self._held, "connection", None):
            return work(held)
        for _ in range(_MOST_TRIES):
            connections, connection = self._opened(), None
            try:
                with connections.connection() as connection:
                    self._held.connection = connection
                    if connection.is_behind_pooler and not only_reads:
                        # Leaving the block commits it.
                        connection.execute(f"BEGIN; {_settings('LOCAL')}")
                    return work(connection)
            except Stalled as error:
                connections.close(timeout=0)
                raise self._silence(error) from None
            except PoolTimeout:
                self._require_answering()
                self._wait_for_server()
                problem = f"{self.label} is too busy: no connection came free"
            except (psycopg.Error, UnicodeError) as error:
                cause = self._cause(error)
                if not (isinstance(error, PoolClosed) or (connection and connection.broken)):
                    way_out = _WAYS_OUT.get(getattr(error, "sqlstate", ""), "")
                    message = f"cannot use the store {self.label}: {cause}. {way_out}"
                    raise StoreError(message.rstrip()) from None
                # After a restart the others are dead too.
                connections.close(timeout=0)
                problem = f"lost {self.label}: {cause}"
            finally:
                self._held.connection = None
        raise StoreError(problem)

    def close(self) -> None:
        """The next use connects again."""
        if self._connections:
            self._connections.close()

    def _opened(self) -> _Connections:
        self._require_answering()
        if not self._connections or self._connections.closed:
            self._wait_for_server()
        with _lock:
            if not self._connections or self._connections.closed:
                self._connections = _Connections(
                    connection_class=Connection,
                    kwargs=self._options,
                    configure=_configure,
                    min_size=0,
                    max_size=POOL_SIZE,
                    num_workers=1,
                    timeout=_TRY_SECONDS,
                    reconnect_timeout=_TRY_SECONDS,
                    open=True,
                )
            return self._connections

    def _wait_for_server(self) -> None:
        """psycopg_pool would report a wrong password or a dead server as a late, bare time-out."""
        while True:
            try:
                self._ping()
                self._down_since = None
                return
            except _SILENCE as error:
                raise self._silence(error) from None
            except (psycopg.Error, UnicodeError) as error:
                cause = self._cause(error)
            # One outage is waited for once, not by every call during it.
            down_since = self._down_since = self._down_since or time.monotonic()
            if time.monotonic() - down_since > RESTART_WAIT_SECONDS:
                raise StoreError(
                    f"cannot connect to {self.label}: {cause}. "
                    "Check the URL, the password and the server."
                )
            time.sleep(0.05)

    def _ping(self) -> None:
        # A pooler lets clients in while its server is away.
        with closing(Connection.connect(**self._options)) as connection:
            connection.execute("SELECT 1")

    def _silence(self, error: Exception) -> StoreError:
        self._answering.clear()
        return StoreError(f"{self.label} is not answering: {self._cause(error)}. Check the server.")

    def _require_answering(self) -> None:
        """One stall is waited for once. After that, a call gives the server only a moment."""
        if self._answering.is_set():
            return
        if time.monotonic() - self._probed_at >= _PROBE_SECONDS:
            self._probed_at = time.monotonic()
            with suppress(RuntimeError):
                threading.Thread(target=self._probe, name="stateplane-probe", daemon=True).start()
        if not self._answering.wait(_PROBE_SECONDS):
            raise StoreError(f"{self.label} is still not answering. Check the server.")

    def _probe(self) -> None:
        try:
            self._ping()
        except _SILENCE:
            return
        except psycopg.Error:
            # A refusal is an answer too, and the next call will report it.
            pass
        self._answering.set()

    def _cause(self, error: Exception) -> str:
        cause = str(error)
        for secret in self._secrets:
            cause = cause.replace(secret, "***")
        return one_line(cause.partition("\n")[0], 300).rstrip(".")


def _configure(connection: Connection) -> None:
    # A pooler makes up the process id that it tells a client. It may give each transaction another
    # server connection, so nothing may be left on one: no setting, and no prepared statement.
    [(process,)] = connection.execute("SELECT pg_backend_pid()")
    if process == connection.info.backend_pid:
        connection.execute(_settings("SESSION"))
    else:
        connection.is_behind_pooler, connection.prepare_threshold = True, None


def _settings(scope: str) -> str:
    isolation = "transaction_isolation" if scope == "LOCAL" else "default_transaction_isolation"
    return (
        f"SET {scope} {isolation} = 'read committed';"
        f"SET {scope} lock_timeout = '{_LOCK_WAIT}';"
        f"SET {scope} idle_in_transaction_session_timeout = '60s'"
    )


def _parsed(url: str) -> dict[str, Any]:
    # libpq's complaint may quote the password, so it must not even be our error's context.
    with suppress(psycopg.Error, UnicodeError):
        return conninfo_to_dict(url)
    raise malformed_url()


_pools: weakref.WeakValueDictionary[str, Pool] = weakref.WeakValueDictionary()
_lock = Lock()
_parents_connections: list[_Connections | None] = []


def pool_for(url: str) -> Pool:
    with _lock:
        return _pools.get(url) or _pools.setdefault(url, Pool(url))


def _leave_connections_to_parent() -> None:
    forget_parents_waits()
    for pool in list(_pools.values()):
        # Their threads did not come along, and closing them would end them for the parent too.
        _parents_connections.append(pool._connections)
        pool._connections, pool._held = None, threading.local()
        pool._answering = threading.Event()
        pool._answering.set()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_leave_connections_to_parent)
