"""A child that is forked beside other threads finds no lock held."""

import os
import signal
import subprocess
import sys
import threading

import pytest

from stateplane_core.base import locks
from stateplane_core.workspace.watcher import Workspace

pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")

# The first call of a process imports modules, and each has a lock of its own while it loads.
BESIDE_AN_IMPORT = """
import os, signal, sys, threading, time
from stateplane import StatePlaneSession

session = StatePlaneSession.local("state.db", workspace=None)
importing = threading.Event()

def slow_import(event, arguments):
    is_ours = event == "exec" and getattr(arguments[0], "co_filename", "").endswith("prompter.py")
    if is_ours and not importing.is_set():
        importing.set()
        time.sleep(0.2)

sys.addaudithook(slow_import)
ask = lambda: session.prepare_messages([{"role": "user", "content": "Go."}])
threading.Thread(target=ask).start()
assert importing.wait(60)
if not (child := os.fork()):
    signal.alarm(30)
    ask()
    os._exit(0)
sys.exit(os.waitpid(child, 0)[1])
"""


def works_in_a_child(work):
    if not (child := os.fork()):
        try:
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.alarm(30)
            work()
            os._exit(0)
        finally:
            os._exit(1)
    return os.waitpid(child, 0)[1] == 0


def test_a_fork_waits_for_a_thread_that_is_importing(tmp_path):
    subprocess.run([sys.executable, "-c", BESIDE_AN_IMPORT], cwd=tmp_path, check=True)


def test_children_forked_beside_busy_threads_can_all_write(open_session, tmp_path):
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    session, done = open_session(workspace=tmp_path), threading.Event()

    def work():
        session.record_tool_call("bash", {"command": "make"}, "built")
        session.prepare_messages([{"role": "user", "content": "Go."}])

    def keep_working():
        while not done.is_set():
            work()

    threads = [threading.Thread(target=keep_working) for _ in range(2)]
    for thread in threads:
        thread.start()
    try:
        assert all(works_in_a_child(work) for _ in range(5))
    finally:
        done.set()
        for thread in threads:
            thread.join()


def test_a_lock_that_is_held_too_long_is_free_in_the_child(monkeypatch):
    monkeypatch.setattr(locks, "FORK_WAIT_SECONDS", 0)
    lock, meeting = locks.Lock(), threading.Barrier(2)

    def hold():
        with lock:
            meeting.wait()
            meeting.wait()

    def take():
        with lock:
            assert lock.was_abandoned

    threading.Thread(target=hold).start()
    meeting.wait()
    worked = works_in_a_child(take)
    meeting.wait()
    assert worked


def test_a_child_goes_on_although_the_fork_came_in_a_slow_look(open_session, tmp_path, monkeypatch):
    session, meeting, parent = open_session(workspace=tmp_path), threading.Barrier(2), os.getpid()
    scan, waits = Workspace._scan, [meeting.wait, meeting.wait]

    def slow_scan(*arguments):
        while waits and os.getpid() == parent:
            waits.pop()()
        return scan(*arguments)

    def work():
        session.prepare_messages(said)

    call = {"id": "1", "type": "function", "function": {"name": "bash", "arguments": "{}"}}
    said = [
        {"role": "user", "content": "Go."},
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": "built"},
    ]
    monkeypatch.setattr(locks, "FORK_WAIT_SECONDS", 0)
    monkeypatch.setattr(Workspace, "_scan", slow_scan)
    (thread := threading.Thread(target=work)).start()
    meeting.wait(30)
    worked = works_in_a_child(work)
    meeting.wait()
    thread.join()
    assert worked


def test_a_thread_may_fork_while_it_holds_a_lock():
    with (lock := locks.Lock()):
        assert works_in_a_child(lock.__exit__)
