"""Fixtures that run a test on both stores, and short ways to write to one."""

import io
import sqlite3
from contextlib import closing

import pytest

from stateplane_core.base.text import fingerprint
from stateplane_core.events.payloads import ToolCalled
from stateplane_core.log.journal import Journal
from stateplane_core.log.transfer import check_export, export_session, import_session
from stateplane_core.store import open_store


@pytest.fixture(params=["sqlite", "postgres"])
def new_target(request, tmp_path_factory):
    """Makes the path or URL of a store that does not exist yet."""
    if request.param == "postgres":
        return request.getfixturevalue("postgres").new_schema
    return lambda: str(tmp_path_factory.mktemp("store") / "state.db")


@pytest.fixture
def target(new_target):
    return new_target()


@pytest.fixture
def store(target):
    with closing(open_store(target, create=True)) as store:
        yield store


def journal(store, session="s"):
    store.create_session(session)
    return Journal(store, session, "default")


def record(journal, *outputs):
    """One tool call for each output, in one batch, each under the key `call:<its hash>`."""
    texts = {fingerprint(output): output for output in outputs}
    calls = [ToolCalled(name="bash", key=hash, evidence=hash) for hash in map(fingerprint, outputs)]
    return journal.write(lambda ledger: calls, blobs=texts)


def key_of(output):
    return f"call:{fingerprint(output)}"


def found(store, *words, session="s", limit=50):
    return [blob.text for blob in store.search(session, words, limit)]


def run_sql(target, sql, *parameters):
    """Reach behind the store's back. `@` marks a table's name."""
    if str(target).startswith("postgresql://"):
        import psycopg

        connection = psycopg.connect(target, autocommit=True)
        sql = sql.replace("@", "stateplane_").replace("?", "%s")
    else:
        connection = sqlite3.connect(target, isolation_level=None)
        sql = sql.replace("@", "")
    with closing(connection):
        cursor = connection.execute(sql, parameters)
        return cursor.fetchall() if cursor.description else []


def exported(store, session="s"):
    export_session(store, session, out := io.StringIO())
    return out.getvalue().splitlines()


def import_lines(store, lines, session=None):
    return import_session(store, check_export(lines), session)
