"""What only a server can do wrong."""

import itertools
import random
import signal
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import pytest

from stateplane_core.base.errors import StoreError
from stateplane_core.log.verification import verify
from stateplane_core.store import open_store
from tests.store.stores import journal, record, run_sql

psycopg = pytest.importorskip("psycopg")

from stateplane_core.store import postgres_deadline, postgres_pool  # noqa: E402

# Only the request that carries the event holds this.
APPEND = b"tool_called"


@pytest.fixture
def target(postgres):
    return postgres.new_schema()


class Relay:
    """Carries connections to the test's server, and can cut one, or hold back all answers."""

    def __init__(self, port):
        self.server_port = port
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.port = self.listener.getsockname()[1]
        self.cut_at = None
        self.deliver = False
        self.requests = 0
        self.is_mute = False
        threading.Thread(target=self.accept, daemon=True).start()

    def accept(self):
        with suppress(OSError):
            while True:
                client, _ = self.listener.accept()
                server = socket.create_connection(("127.0.0.1", self.server_port))
                for end in (client, server):
                    end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                for carry in (self.carry_requests, self.carry_answers):
                    threading.Thread(target=carry, args=(client, server), daemon=True).start()

    def carry_requests(self, client, server):
        with suppress(OSError), client:
            while data := client.recv(1 << 16):
                self.requests += 1
                if self.cut_at and self.cut_at in data:
                    self.cut_at = None
                    client.shutdown(socket.SHUT_RDWR)
                    if self.deliver:
                        server.sendall(data)
                    break
                server.sendall(data)
        with suppress(OSError):
            server.shutdown(socket.SHUT_WR)

    def carry_answers(self, client, server):
        with server:
            while data := server.recv(1 << 16):
                with suppress(OSError):
                    client.sendall(b"" if self.is_mute else data)


@pytest.fixture
def relayed(postgres, target):
    relay = Relay(postgres.port)
    url = target.replace(f":{postgres.port}/", f":{relay.port}/")
    with relay.listener, closing(open_store(url, create=True)) as store:
        yield relay, store
        relay.listener.shutdown(socket.SHUT_RDWR)


@pytest.mark.parametrize("delivered", [False, True], ids=["request lost", "answer lost"])
@pytest.mark.parametrize(
    ("behind", "message"),
    [(False, APPEND), (True, APPEND), (True, b"FOR NO KEY"), (True, b"COMMIT")],
)
def test_a_dropped_connection_loses_and_doubles_nothing(store, relayed, behind, message, delivered):
    relay, far = relayed
    record(log := journal(far), "first")
    if behind:
        record(journal(store), "another writer's")
    relay.cut_at, relay.deliver = message, delivered
    assert record(log, "in doubt") == 2 + behind
    assert relay.cut_at is None
    assert record(log, "last") == 3 + behind
    assert verify(store, "s") == (3 + behind, [])


def test_a_silent_server_fails_each_call_and_the_store_recovers(relayed, monkeypatch):
    relay, far = relayed
    record(log := journal(far), "first")
    with monkeypatch.context() as patch:
        patch.setattr(postgres_deadline, "DEADLINE_SECONDS", 0.2)
        relay.is_mute = True
        with pytest.raises(StoreError, match="is not answering: no answer in"):
            record(log, "written, but not acknowledged")
        with pytest.raises(StoreError, match="is still not answering"):
            log.ledger()
    relay.is_mute = False
    monkeypatch.setattr(postgres_pool, "_PROBE_SECONDS", 30)
    far._pool._probed_at -= 30
    assert record(log, "last") == 3
    assert verify(far, "s") == (3, [])


def test_an_uncontended_append_is_one_round_trip(relayed):
    relay, far = relayed
    log = journal(far)
    for number in range(10):
        record(log, f"until the statement is prepared {number}")
    before = relay.requests
    record(log, "measured")
    assert relay.requests - before == 1


def test_appends_go_on_after_the_prepared_statements_are_dropped(store):
    record(log := journal(store), "first")
    store._rows("DEALLOCATE ALL")
    record(log, "second")
    assert verify(store, "s") == (2, [])


def test_an_append_that_fails_only_at_its_commit_is_not_acknowledged(store, target):
    record(log := journal(store), "first")
    run_sql(target, "ALTER TABLE @events ADD UNIQUE (session) DEFERRABLE INITIALLY DEFERRED")
    with pytest.raises(StoreError, match="duplicate key"):
        record(log, "second")
    assert verify(store, "s") == (1, [])


def test_a_large_append_that_waits_for_a_lock_lets_other_threads_run(store, target):
    record(log := journal(store), "first")
    with psycopg.connect(target) as holder, ThreadPoolExecutor(1) as thread:
        holder.execute("SELECT 1 FROM stateplane_sessions FOR UPDATE")
        appended = thread.submit(record, log, random.Random(0).randbytes(6_000_000).hex())
        while not (appended.done() or run_sql(target, "SELECT 1 FROM pg_locks WHERE NOT granted")):
            pass
        holder.rollback()
        assert appended.result() == 2


def test_ctrl_c_ends_an_appends_wait_for_a_lock(store, target, request):
    record(log := journal(store), "first")
    # A process started in the background ignores the signal.
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, handler))
    with psycopg.connect(target) as holder:
        holder.execute("SELECT 1 FROM stateplane_sessions FOR UPDATE")
        threading.Timer(0.5, signal.pthread_kill, [threading.get_ident(), signal.SIGINT]).start()
        with pytest.raises(KeyboardInterrupt):
            record(log, "interrupted")
    assert record(log, "last") == 2
    assert verify(store, "s").problems == []


def test_a_server_crash_under_writers_loses_and_doubles_nothing(postgres, store, monkeypatch):
    monkeypatch.setattr(postgres_pool, "RESTART_WAIT_SECONDS", 60)
    writing, restarted = threading.Barrier(5), threading.Event()

    def write(writer):
        log = journal(store, f"s{writer % 2}")
        numbers = [record(log, f"{writer} first")]
        writing.wait()
        while not restarted.is_set():
            numbers.append(record(log, f"{writer} {len(numbers)}"))
        return [*numbers, record(log, f"{writer} last")]

    with ThreadPoolExecutor(4) as threads:
        writers = threads.map(write, range(4))
        try:
            writing.wait(30)
            postgres.stop("immediate")
            postgres.start()
        finally:
            restarted.set()
        acknowledged = list(writers)
    for index in range(2):
        numbers = sorted(acknowledged[index] + acknowledged[index + 2])
        assert numbers == list(range(1, len(numbers) + 1))
        assert verify(store, f"s{index}") == (len(numbers), [])


def test_an_outage_is_a_clear_error_and_the_store_recovers(postgres, store, monkeypatch):
    monkeypatch.setattr(postgres_pool, "RESTART_WAIT_SECONDS", 0.1)
    record(log := journal(store), "before")
    postgres.stop("immediate")
    try:
        with pytest.raises(StoreError, match=r"cannot connect to postgresql://agent@127.*refused"):
            record(log, "during")
    finally:
        postgres.start()
    assert record(log, "after") == 2


def test_64_sessions_share_one_pool_which_closes_with_the_last(target):
    url = f"{target}&application_name=fleet"
    stores = [open_store(url, create=True) for _ in range(64)]

    def write(index):
        log = journal(stores[index], f"s{index}")
        return [record(log, str(number)) for number in range(5)]

    with ThreadPoolExecutor(64) as threads:
        assert list(threads.map(write, range(64))) == [[1, 2, 3, 4, 5]] * 64
    count = "SELECT count(*) FROM pg_stat_activity WHERE application_name = 'fleet'"
    assert 1 <= run_sql(target, count)[0][0] <= postgres_pool.POOL_SIZE
    tries = itertools.count()
    for store in stores:
        assert run_sql(target, count)[0][0]
        store.close()
    while run_sql(target, count)[0][0]:
        assert next(tries) < 500


def test_a_locked_session_holds_up_only_itself_and_not_for_ever(target, monkeypatch):
    monkeypatch.setattr(postgres_pool, "_LOCK_WAIT", "200ms")
    with closing(open_store(target, create=True)) as store:
        locked, free = journal(store, "locked"), journal(store, "free")
        with psycopg.connect(target) as holder:
            holder.execute("SELECT 1 FROM stateplane_sessions WHERE name = 'locked' FOR UPDATE")
            assert record(free, "goes on") == 1
            with pytest.raises(StoreError, match="Another client holds this session"):
                record(locked, "waits")
        assert record(locked, "goes on") == 1


def test_a_process_that_loses_a_connection_and_never_closes_ends_in_silence(target):
    code = """if True:
        import logging, sys
        from stateplane_core.store import open_store
        from tests.store.stores import journal, record, run_sql
        record(log := journal(open_store(sys.argv[1], create=True)), "first")
        [(backend,)] = log.store._rows("SELECT pg_backend_pid()")
        run_sql(sys.argv[1], "SELECT pg_terminate_backend(?, 5000)", backend)
        print(record(log, "second"), flush=True)
        # The pool complains if it has to wait for its threads.
        logging.basicConfig()
    """
    done = subprocess.run([sys.executable, "-c", code, target], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("2\n", "")


def test_a_wrong_password_is_named_but_not_shown(postgres):
    with pytest.raises(StoreError, match="password authentication failed") as caught:
        open_store(postgres.url().replace(postgres.password, "hunter2"), create=True)
    assert "hunter2" not in str(caught.value)


def test_the_label_reaches_the_same_store_given_the_password(postgres, store, monkeypatch):
    record(journal(store), "output")
    assert postgres.password not in store.label
    monkeypatch.setenv("PGPASSWORD", postgres.password)
    with closing(open_store(store.label, create=False)) as again:
        assert again.sessions() == [("s", 1)]


def test_the_store_shares_a_database_with_other_tables(target):
    run_sql(target, "CREATE TABLE events (x integer)")
    with closing(open_store(target, create=True)) as store:
        record(journal(store), "output")
    tables = run_sql(target, "SELECT tablename FROM pg_tables WHERE schemaname = current_schema")
    assert [name for (name,) in tables if not name.startswith("stateplane_")] == ["events"]
