"""An acknowledged event is never lost, and a failure leaves a valid log."""

import os
import random
import sqlite3
import subprocess
import sys
import tempfile
import textwrap
import threading
from contextlib import closing

import pytest

from stateplane import StatePlaneError, StatePlaneSession
from stateplane_core.log.verification import verify
from stateplane_core.store import open_store, sqlite_file

PRELUDE = """
import os, resource, signal, sys
from stateplane import StatePlaneError, StatePlaneSession

def connect(path=sys.argv[1]):
    return StatePlaneSession.local(path, session_id="s", workspace=None)

def say(*words):
    os.write(1, (" ".join(map(str, words)) + "\\n").encode())

def together(count, work):
    gate, opener = os.pipe()
    for index in range(count):
        if not os.fork():
            try:
                os.close(opener)
                os.read(gate, 1)
                work(index)
            except BaseException as error:
                say("failed", repr(error))
            os._exit(0)
    os.close(opener)
    for _ in range(count):
        os.wait()

# Load and build everything once, before any fork, limit or change of user.
with connect(sys.argv[2]) as session:
    session.record_tool_call("bash", {"command": "ls"}, "output", call_id="warm")
    session.observe("warm")
    session.context()
"""


@pytest.fixture
def path(tmp_path):
    return tmp_path / ".stateplane" / "state.db"


@pytest.fixture
def run(tmp_path):
    """Runs code in another process, and gives the lines that it said."""

    def run(path, code, exit_code=0):
        command = [sys.executable, "-c", PRELUDE + textwrap.dedent(code), path, tmp_path / "warm"]
        done = subprocess.run(command, capture_output=True, text=True, timeout=120)
        assert (done.returncode, done.stderr) == (exit_code, "")
        return done.stdout.splitlines()

    return run


def connect(path):
    return StatePlaneSession.local(path, session_id="s", workspace=None)


def verified_bodies(path):
    with closing(open_store(path, create=False)) as store:
        assert verify(store, "s").problems == []
        bodies = {event.number: event.body for event in store.read("s")}
    with closing(sqlite3.connect(path)) as connection:
        assert connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    return bodies


def test_an_acknowledged_event_survives_kill_9(run, path):
    code = "say(kept.record_goal('ship it')); os.kill(os.getpid(), signal.SIGKILL)"
    assert run(path, f"kept = connect(); {code}", exit_code=-9) == ["1"]
    assert [goal.title for goal in connect(path).state().goals] == ["ship it"]


def test_16_processes_open_one_new_file_at_once(run, path):
    code = """
        for round in range(5):
            together(16, lambda index: say(connect(f"{sys.argv[1]}{round}").observe(str(index))))
    """
    assert sorted(run(path, code)) == sorted([str(number) for number in range(1, 17)] * 5)
    assert [len(verified_bodies(f"{path}{round}")) for round in range(5)] == [16] * 5


def test_8_processes_append_while_another_renders(run, path):
    code = """
        def work(index):
            with connect() as session:
                for step in range(100):
                    if index < 8:
                        say(session.observe(f"<{index}.{step}>"), f"<{index}.{step}>")
                    else:
                        session.context()

        together(9, work)
    """
    acknowledged = dict(line.split(" ", 1) for line in run(path, code))
    bodies = verified_bodies(path)
    assert len(acknowledged) == len(bodies) == 800
    assert all(text in bodies[int(number)] for number, text in acknowledged.items())


def test_writers_killed_in_mid_append_leave_a_valid_log(run, path):
    # Each dies at the start of another of its statements, from the first that creates the store.
    code = """
        import sqlite3
        real_connect = sqlite3.connect

        def work(fatal_statement):
            statements = iter(range(fatal_statement, -1, -1))

            def traced(*arguments, **options):
                connection = real_connect(*arguments, **options)
                connection.set_trace_callback(
                    lambda sql: next(statements) or os.kill(os.getpid(), signal.SIGKILL)
                )
                return connection

            sqlite3.connect = traced
            session = connect()
            for step in range(100):
                name = f"<{fatal_statement}.{step}>"
                say(session.record_tool_call("look", {}, name * 500, call_id=name), name)

        for fatal_statement in range(60):
            together(1, lambda _: work(fatal_statement))
    """
    acknowledged = dict(line.split(" ", 1) for line in run(path, code))
    bodies = verified_bodies(path)
    assert 5 < len(acknowledged) < 500
    assert all(name in bodies[int(number)] for number, name in acknowledged.items())
    with connect(path) as session:
        for number, body in bodies.items():
            assert "pruned" not in session.recall(f"out-{number}"), body
        assert session.observe("carrying on") == len(bodies) + 1


def test_writers_killed_at_any_moment_lose_nothing_acknowledged(run, path):
    delays = [random.Random(seed).uniform(0.001, 0.05) for seed in range(8)]
    code = f"""
        def work(index):
            session = connect()
            for step in range(100_000):
                say(session.observe(f"<{{index}}.{{step}}>"), f"<{{index}}.{{step}}>")
                if step == 2:
                    # Nothing handles this signal, so it ends the process wherever it is.
                    signal.setitimer(signal.ITIMER_REAL, {delays}[index])

        together(8, work)
    """
    acknowledged = dict(line.split(" ", 1) for line in run(path, code))
    bodies = verified_bodies(path)
    assert 8 * 3 <= len(acknowledged) <= len(bodies) <= len(acknowledged) + 8
    assert all(text in bodies[int(number)] for number, text in acknowledged.items())


@pytest.mark.parametrize("room", [0, 1_000, 20_000, 300_000])
def test_a_full_disk_is_one_clear_error_and_writing_resumes(run, path, room):
    code = f"""
        unlimited = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.setrlimit(resource.RLIMIT_FSIZE, ({room}, unlimited[1]))
        session, last = None, 0
        try:
            session = connect()
            for _ in range(1000):
                last = session.record_tool_call("look", {{}}, os.urandom(3000).hex(" ", 2))
        except StatePlaneError as error:
            say(error)
        resource.setrlimit(resource.RLIMIT_FSIZE, unlimited)
        say((session or connect()).observe("there is room again") - last)
    """
    error, added = run(path, code)
    assert str(path) in error
    assert "disk" in error
    assert added == "1"
    assert "room again" in list(verified_bodies(path).values())[-1]
    assert (path.parent / ".gitignore").read_text() == "*\n"


def test_a_read_only_folder_can_be_read_but_not_written(run):
    code = """
        from stateplane_core.store import open_store
        folder = os.path.dirname(sys.argv[1])
        if os.geteuid() == 0:
            os.chown(folder, 65534, 65534)
            os.setgid(65534)
            os.setuid(65534)
        with connect() as session:
            session.observe("written before")
        os.chmod(folder, 0o500)
        say(open_store(sys.argv[1], create=False).head("s")[0])
        for path in (sys.argv[1], folder + "/new.db", folder + "/new/state.db"):
            try:
                connect(path).observe("refused")
            except StatePlaneError as error:
                say(error)
        os.chmod(folder, 0o700)
    """
    # Not under pytest's folder, which only its owner can enter.
    with tempfile.TemporaryDirectory() as folder:
        events, *errors = run(f"{folder}/state.db", code)
        assert events == "1"
        assert [folder in error and "its folder" in error for error in errors] == [True] * 3
        assert os.listdir(folder) == ["state.db"]
        assert len(verified_bodies(f"{folder}/state.db")) == 1


def test_a_lock_is_waited_for_but_not_for_ever(path, monkeypatch):
    session = connect(path)
    session.record_goal("before")
    with closing(sqlite3.connect(path, isolation_level=None, check_same_thread=False)) as holder:
        holder.execute("BEGIN IMMEDIATE")
        with monkeypatch.context() as patch:
            patch.setattr(sqlite_file, "LOCK_WAIT_SECONDS", 0.1)
            with pytest.raises(StatePlaneError, match=r"state\.db: database is locked\. Another"):
                session.record_goal("refused")
            assert "before" in connect(path).context().text
        (release := threading.Timer(0.1, holder.rollback)).start()
        assert session.record_goal("after") == 2
        release.join()
    assert len(verified_bodies(path)) == 2
