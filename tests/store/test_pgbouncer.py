"""Through PgBouncer in transaction mode, where each transaction may get another connection."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress

import pytest

from stateplane import StatePlaneSession
from stateplane_core.base.errors import StoreError
from stateplane_core.log.verification import verify
from stateplane_core.store import open_store
from tests.chat import Chat
from tests.postgres_server import PostgresUnavailable, go_without
from tests.store.stores import exported, found, import_lines, journal, record, run_sql

psycopg = pytest.importorskip("psycopg")

from stateplane_core.store import postgres_deadline, postgres_pool  # noqa: E402


@pytest.fixture(scope="module")
def port(postgres):
    with ExitStack() as stack:
        try:
            port = stack.enter_context(postgres.pooler())
        except PostgresUnavailable as reason:
            go_without(reason)
        yield port


@pytest.fixture(scope="module")
def direct(postgres):
    url = postgres.new_database()
    name = url.rpartition("/")[2]
    run_sql(url, f"ALTER DATABASE {name} SET default_transaction_isolation = serializable")
    return url


@pytest.fixture
def target(postgres, direct, port):
    return direct.replace(f":{postgres.port}/", f":{port}/")


@contextmanager
def paused(target):
    """It goes on letting clients in, and holds their statements."""
    address, _, database = target.rpartition("/")
    with psycopg.connect(f"{address}/pgbouncer", autocommit=True) as console:
        console.execute(f"PAUSE {database}")
        try:
            yield
        finally:
            console.execute(f"RESUME {database}")


def test_every_write_arrives_and_nothing_is_left_on_the_servers_connections(store, target):
    def write(writer):
        log = journal(store, f"s{writer % 4}")
        return [record(log, f"output {writer}x{number}.") for number in range(25)]

    with ThreadPoolExecutor(8) as threads:
        assert sum(map(len, threads.map(write, range(8)))) == 200
    assert [verify(store, f"s{index}") for index in range(4)] == [(50, [])] * 4
    left = "SELECT current_setting('lock_timeout'), (SELECT count(*) FROM pg_prepared_statements)"
    assert [run_sql(target, left) for _ in range(2)] == [[("0", 0)]] * 2


def test_upkeep_works(store):
    record(journal(store, "kept"), "old needle", "new needle")
    import_lines(store, exported(store, "kept"), "copy")
    assert store.prune("copy", 2) == 1
    store.delete_session("kept")
    assert found(store, "needle", session="copy") == ["new needle"]
    assert "kept" not in dict(store.sessions())


def test_a_locked_session_is_not_waited_for_for_ever(store, direct, monkeypatch):
    monkeypatch.setattr(postgres_pool, "_LOCK_WAIT", "100ms")
    log = journal(store, "locked")
    with psycopg.connect(direct) as holder:
        holder.execute("SELECT 1 FROM stateplane_sessions WHERE name = 'locked' FOR UPDATE")
        with pytest.raises(StoreError, match="Another client holds this session"):
            record(log, "waits")
    assert record(log, "goes on") == 1


def test_opening_a_stalled_store_fails(target, monkeypatch):
    run_sql(target, "SELECT 1")
    monkeypatch.setattr(postgres_deadline, "DEADLINE_SECONDS", 0.1)
    with paused(target), pytest.raises(StoreError, match="is not answering"):
        open_store(f"{target}?application_name=new", create=True)


def test_in_a_stall_the_agent_goes_on_and_its_calls_wait_on_disk(target, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(postgres_pool, "_PROBE_SECONDS", 0.02)
    url = f"{target}?application_name=agent"
    with closing(StatePlaneSession.connect(url, session_id="agent", workspace=None)) as session:
        chat = Chat(session)
        chat.shell("ls", "a needle")
        with monkeypatch.context() as patch, paused(target):
            patch.setattr(postgres_deadline, "DEADLINE_SECONDS", 0.1)
            with pytest.warns(RuntimeWarning, match="not answering"):
                assert chat.send()[-1] == chat.messages[-1]
            with pytest.raises(StoreError, match="not answering"):
                session.record_goal("Never written")
            assert len(list(tmp_path.rglob("*.call1"))) == 1
        for _ in range(500):
            with suppress(StoreError):
                if "a needle" in session.recall("needle"):
                    break
            time.sleep(0.02)
        assert "a needle" in session.recall("needle")
        assert not session.state().goals
