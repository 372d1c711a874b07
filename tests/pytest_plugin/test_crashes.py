import signal
import sqlite3
import time
from contextlib import closing

import pytest

from stateplane import StatePlaneSession
from stateplane_core.recording.runs.plugin import RunNotes
from stateplane_core.session import engine_of
from tests.pytest_plugin.project import FAILING, PASSING, XDIST, ids, our_lines

IMPORTS = "import ctypes, os, resource, signal, time, pytest\n"
ENDINGS = {
    "segfault": "resource.setrlimit(resource.RLIMIT_CORE, (0, 0)); ctypes.string_at(0)",
    "kill": "os.kill(os.getpid(), signal.SIGKILL)",
    "exit": "os._exit(0)",
    "timeout": "time.sleep(60)",
    "ctrl-c": "raise KeyboardInterrupt",
    "pytest.exit": "pytest.exit('enough', returncode=0)",
}
WAITING = """
    import pathlib, time
    def test_it(): assert 0
    def test_waits():
        pathlib.Path("started").touch()
        while not pathlib.Path("go").exists(): time.sleep(0.01)
"""


def wait_until_started(project, process):
    while not (project.root / "started").exists():
        assert process.poll() is None
        time.sleep(0.01)


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_run_that_dies_keeps_its_finished_results(project, ending):
    mark = "@pytest.mark.timeout(0.2, method='thread')\n" if ending == "timeout" else ""
    tests = f"{FAILING}{mark}def test_dies(): {ENDINGS[ending]}\ndef test_after(): assert 0"
    project.write({"test_a.py": IMPORTS + tests})
    project.pytest("-p", "timeout")
    state = project.state()
    assert ids(state.open_failures) == ["test_a.py::test_it"]
    [run] = state.test_runs
    assert (run.finished, run.running) == (False, "test_a.py::test_dies")
    assert project.state().event == state.event


def test_the_next_run_records_a_dead_one_first_and_in_its_own_workspace(project):
    project.write({"test_a.py": FAILING + "def test_dies(): __import__('os')._exit(1)"})
    project.pytest(env={"STATEPLANE_WORKSPACE_ID": "other"})
    project.pytest()
    project.write({"test_a.py": PASSING})
    assert "0 new, 1 fixed, 0 still open" in project.pytest().stdout
    assert project.open_failures(workspace="other") == ["test_a.py::test_it"]


def test_notes_that_outlive_their_record_count_once_and_damaged_ones_are_a_gap(project):
    project.write({"test_a.py": FAILING + "def test_dies(): __import__('os')._exit(1)"})
    project.pytest()
    [notes] = project.root.glob(".git/stateplane/*.pending/*")
    content = notes.read_bytes()
    notes.write_bytes(content + b'["passed", "cut sho')
    recorded = project.state()
    notes.write_bytes(content)
    assert project.state() == recorded
    assert (len(recorded.open_failures), recorded.gaps) == (1, [])
    notes.write_bytes(b"\0\0\0\n")
    assert len(project.state().gaps) == 1
    assert not notes.exists()


def test_a_crashed_worker_leaves_its_test_open(project):
    project.write({"sub/test_a.py": PASSING + "def test_dies(): __import__('os')._exit(1)"})
    project.pytest(*XDIST, cwd="sub")
    assert project.open_failures() == ["sub/test_a.py::test_dies"]
    assert project.last_run().finished


def test_a_live_run_is_left_alone(project):
    project.write({"test_a.py": WAITING})
    with project.start() as process:
        try:
            wait_until_started(project, process)
            assert project.open_failures() == []
        finally:
            process.send_signal(signal.SIGTERM)
    assert project.open_failures() == ["test_a.py::test_it"]


def test_a_store_that_is_locked_at_the_end_gets_the_run_later(project):
    impatient = "from stateplane_core.store import sqlite_file\nsqlite_file.LOCK_WAIT_SECONDS = 0.1"
    project.write({"test_a.py": WAITING, "conftest.py": impatient})
    with project.start() as process:
        wait_until_started(project, process)
        with closing(sqlite3.connect(project.store)) as holder:
            holder.execute("BEGIN IMMEDIATE")
            (project.root / "go").touch()
            output, _ = process.communicate()
    assert process.returncode == 1
    assert output.splitlines()[-1].startswith("stateplane: this run was kept for later: ")
    assert project.open_failures() == ["test_a.py::test_it"]
    assert (project.last_run().finished, project.last_run().exit_code) == (True, 1)


def test_a_store_that_cannot_be_opened_keeps_a_green_run_green_and_gets_it_later(project):
    project.write({"test_a.py": FAILING})
    project.pytest()
    project.write({"test_a.py": PASSING})
    content = project.store.read_bytes()
    project.store.write_text("not a database")
    result = project.pytest("-Werror")
    assert result.returncode == 0
    [line] = our_lines(result)
    assert "kept for later" in line and "not a StatePlane store" in line
    project.store.write_bytes(content)
    assert ids(project.state().resolved_failures) == ["test_a.py::test_it"]


@pytest.mark.parametrize("store", ["test_a.py/state.db", "mysql://me:hunter2@localhost/db"])
def test_a_store_that_cannot_exist_is_one_line(project, store):
    project.write({"test_a.py": PASSING})
    result = project.pytest("-Werror", f"--stateplane-db={store}")
    assert result.returncode == 0
    [line] = our_lines(result)
    assert line.startswith("stateplane: this run was not recorded: ")
    assert "hunter2" not in line


def test_tests_that_patch_what_we_use_are_recorded_all_the_same(project):
    tests = """
        import os, pytest
        from unittest import mock
        @pytest.mark.parametrize("name", [
            "time.time", "builtins.open", "os.write", "sqlite3.connect", "json.dumps", "os.getcwd"
        ])
        def test_patched(monkeypatch, name):
            monkeypatch.setattr(name, mock.Mock(return_value="/" if "cwd" in name else 0))
            raise ValueError(name)
        def test_elsewhere(tmp_path):
            os.chdir(tmp_path)
            [os.environ.pop(name) for name in list(os.environ) if name != "PYTEST_CURRENT_TEST"]
            raise ValueError
    """
    project.write({"test_a.py": tests})
    result = project.pytest("-Werror", "--tb=no")
    assert our_lines(result) == ["stateplane: 7 new, 0 fixed, 0 still open (session x, event 3)"]
    assert {place for _, _, place in project.causes().values()} == {"test_a.py:8", "test_a.py:12"}


def test_a_forked_child_that_runs_on_records_nothing(project):
    test = """
        import os
        def test_it():
            child = os.fork()
            assert child
            os.waitpid(child, 0)
    """
    project.write({"test_a.py": test})
    assert project.pytest().returncode == 0
    assert (project.open_failures(), project.last_run().passed) == ([], 1)


def test_a_late_pass_does_not_close_a_newer_failure(project):
    project.write({"test_a.py": PASSING, ".stateplane/state.db": "not a database"})
    project.pytest()
    project.store.unlink()
    [notes] = project.root.glob(".git/stateplane/*.pending/*")
    held_back = notes.rename(project.store.with_name("held back"))
    project.write({"test_a.py": FAILING})
    project.pytest()
    held_back.rename(notes)
    assert (project.open_failures(), project.last_run().passed) == (["test_a.py::test_it"], 1)


def test_a_late_failure_does_not_undo_a_newer_pass(project):
    project.write({"test_it.py": FAILING})
    project.pytest()
    late = RunNotes()
    late.add("run", "key", "default", "pytest", time.time())
    late.add("failed", {"test_id": "test_it.py::test_it"})
    project.write({"test_it.py": PASSING})
    project.pytest()
    with StatePlaneSession.local(project.store, session_id="x", workspace=None) as session:
        late.record(engine_of(session).journal)
    assert project.open_failures() == [] and len(project.state().test_runs) == 3


def test_a_flood_of_failures_is_kept_whole_with_shorter_messages(project):
    test = """
        import pytest
        @pytest.mark.parametrize("n", range(1100))
        def test_it(n): raise ValueError("word " * 100)
    """
    project.write({"test_a.py": test})
    project.pytest("--tb=no", "-rN")
    lengths = [len(failure.message) for failure in project.state().open_failures]
    assert lengths == [499] * 1000 + [300] * 100
