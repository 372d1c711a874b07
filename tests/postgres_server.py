"""A private, throw-away PostgreSQL server on loopback, for tests and benchmarks.

    with running_server() as server:
        url = server.new_database()

Tests import the `postgres` fixture, which shares one server among all of them.
"""

import atexit
import functools
import itertools
import os
import pwd
import secrets
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest


class PostgresUnavailable(Exception):
    """The server's programs, or psycopg, are not installed."""


def find_binaries():
    folders = [Path(found).resolve().parent for found in [shutil.which("initdb")] if found]
    if shutil.which("pg_config"):
        answer = subprocess.run(["pg_config", "--bindir"], capture_output=True, text=True)
        folders.append(Path(answer.stdout.strip()))
    debian = Path("/usr/lib/postgresql").glob("*/bin")
    folders += sorted(debian, key=lambda folder: float(folder.parent.name), reverse=True)
    for folder in folders:
        if all((folder / name).exists() for name in ("initdb", "pg_ctl", "postgres")):
            return folder
    raise PostgresUnavailable("PostgreSQL's server programs (initdb, pg_ctl) are not installed")


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def _is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class PostgresServer:
    def __init__(self, binaries, folder):
        self.binaries = binaries
        self.folder = folder
        self.port = free_port()
        self.password = secrets.token_hex(12)
        self._databases = itertools.count(1)
        self._user = {}
        (folder / "password").write_text(self.password)
        if os.geteuid() == 0:
            # PostgreSQL refuses to run as root.
            nobody = pwd.getpwnam("nobody")
            self._user = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
            for path in (folder, folder / "password"):
                os.chown(path, nobody.pw_uid, nobody.pw_gid)
        options = "-U agent -A scram-sha-256 --pwfile=password -E UTF8 --no-locale --no-sync"
        self._run("initdb", *options.split())
        with (folder / "data" / "postgresql.conf").open("a") as settings:
            settings.write(
                f"port = {self.port}\nlisten_addresses = '127.0.0.1'\n"
                "unix_socket_directories = ''\nmax_connections = 200\n"
            )

    def url(self, database="postgres"):
        return f"postgresql://agent:{self.password}@127.0.0.1:{self.port}/{database}"

    def new_database(self):
        """The URL of an empty database."""
        name = f"database_{next(self._databases)}"
        self._execute(f"CREATE DATABASE {name}")
        return self.url(name)

    def new_schema(self):
        """The URL of an empty schema, which is much quicker to make than a database."""
        name = f"schema_{next(self._databases)}"
        self._execute(f"CREATE SCHEMA {name}")
        return f"{self.url()}?options=-csearch_path%3D{name}"

    def start(self):
        self._run("pg_ctl", "start", "--wait", "--log=server.log")

    def stop(self, mode="fast"):
        """`mode="immediate"` is a crash: the next start recovers from the write-ahead log."""
        if (self.folder / "data" / "postmaster.pid").exists():
            self._run("pg_ctl", "stop", "--wait", f"--mode={mode}")

    @contextmanager
    def pooler(self):
        """PgBouncer in transaction mode, with two server connections taken in turn. Its port."""
        if not (program := shutil.which("pgbouncer") or shutil.which("/usr/sbin/pgbouncer")):
            raise PostgresUnavailable("pgbouncer is not installed")
        port = free_port()
        (self.folder / "users").write_text(f'"agent" "{self.password}"\n')
        (self.folder / "pooler.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={self.port}\n[pgbouncer]\n"
            f"listen_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            "auth_type = scram-sha-256\nauth_file = users\nadmin_users = agent\n"
            "pool_mode = transaction\ndefault_pool_size = 2\nserver_round_robin = 1\n"
        )
        with subprocess.Popen([program, "-q", "pooler.ini"], cwd=self.folder, **self._user) as run:
            try:
                while not _is_listening(port):
                    assert run.poll() is None, "pgbouncer did not start"
                    time.sleep(0.01)
                yield port
            finally:
                run.kill()

    def _execute(self, sql):
        import psycopg

        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(sql)

    def _run(self, program, *arguments):
        command = [self.binaries / program, "--pgdata=data", *arguments]
        done = subprocess.run(
            command, cwd=self.folder, capture_output=True, text=True, **self._user
        )
        if done.returncode:
            log = self.folder / "server.log"
            said = log.read_text()[-2000:] if log.exists() else ""
            raise RuntimeError(f"{program} failed:\n{done.stdout}{done.stderr}{said}")


@contextmanager
def running_server():
    """Raises PostgresUnavailable where it cannot run."""
    try:
        import psycopg  # noqa: F401
    except ImportError:
        raise PostgresUnavailable('the "postgres" extra is not installed') from None
    binaries = find_binaries()
    # Not under pytest's folder, which only its owner can enter.
    with tempfile.TemporaryDirectory(prefix="stateplane-postgres-") as folder:
        server = PostgresServer(binaries, Path(folder))
        try:
            server.start()
            yield server
        finally:
            server.stop("immediate")


@functools.cache
def _shared_server():
    # pytest would start one server for each module that imports a session-scoped fixture.
    stack = ExitStack()
    server = stack.enter_context(running_server())
    atexit.register(stack.close)
    return server


@pytest.fixture(scope="session")
def postgres():
    try:
        return _shared_server()
    except PostgresUnavailable as reason:
        go_without(reason)


def go_without(reason):
    if os.environ.get("STATEPLANE_REQUIRE_POSTGRES") == "1":
        pytest.fail(f"STATEPLANE_REQUIRE_POSTGRES=1, but {reason}")
    pytest.skip(str(reason))
