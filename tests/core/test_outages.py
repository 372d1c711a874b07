"""The host comes first: a store that fails warns once, and loses nothing."""

import json
import os
import sqlite3
import warnings
from contextlib import closing, contextmanager

import pytest

from stateplane import StatePlaneError, ToolCall
from stateplane_core.base.text import fingerprint
from stateplane_core.log import outbox
from stateplane_core.session import host_of
from stateplane_core.workspace import environment
from tests.chat import Chat, bare, blocks, extends


@contextmanager
def failing_writes(tmp_path):
    with closing(sqlite3.connect(tmp_path / ".stateplane" / "state.db")) as database:
        database.execute(
            "CREATE TRIGGER outage BEFORE INSERT ON events BEGIN SELECT RAISE(FAIL, 'down'); END"
        )
        yield
        database.execute("DROP TRIGGER outage")


def summaries(session):
    return [action.summary for action in session.state().actions]


def test_the_agent_goes_on_and_its_calls_are_written_later(open_session, tmp_path):
    chat = Chat(open_session())
    chat.shell("echo 0")
    with failing_writes(tmp_path), pytest.warns(RuntimeWarning, match="down") as warned:
        chat.shell("echo 1")
        chat.shell("echo 2")
        assert extends(chat.send(), chat.requests[0]) and bare(chat.send()) == chat.messages
        with pytest.raises(StatePlaneError):
            chat.session.record_goal("Direct calls raise")
    assert len(warned) == 1
    assert blocks(chat.send())
    assert summaries(chat.session) == ["echo 0", "echo 1", "echo 2"]


def test_a_later_process_writes_what_this_one_could_not(open_session, tmp_path):
    session = open_session()
    with failing_writes(tmp_path), warnings.catch_warnings():
        warnings.simplefilter("error")
        host_of(session).record(ToolCall("bash", {"command": "echo"}, "hi"))
        session.close()
    assert summaries(open_session()) == ["echo"]
    assert summaries(open_session()) == ["echo"]


def test_calls_that_could_not_be_kept_are_reported_as_a_gap(open_session, tmp_path, monkeypatch):
    monkeypatch.setattr(outbox, "_MOST_IN_MEMORY", 1)
    session = open_session()
    (tmp_path / ".stateplane" / "state.db.pending").write_text("a file where the folder should be")
    with failing_writes(tmp_path), pytest.warns(RuntimeWarning):
        for id in "abc":
            host_of(session).record(ToolCall("bash", {"command": id}))
    assert summaries(session) == ["a"]
    assert "2 tool calls lost" in session.context().text


def test_wiring_never_crosses_sessions_and_is_undone(open_session, tmp_path, monkeypatch):
    monkeypatch.setenv("STATEPLANE_SESSION", "the user's")
    first = open_session("a", workspace=tmp_path, workspace_id="tree")
    second = open_session("b", workspace=tmp_path)
    with host_of(first).wired():
        assert first.shell_env().items() <= os.environ.items()
        assert open_session("c").state().workspace == "default"
        with host_of(second).wired():
            assert environment.SESSION not in os.environ
        assert os.environ[environment.SESSION] == "a"
    assert os.environ[environment.SESSION] == "the user's"
    assert environment.DB not in os.environ


def test_a_call_that_the_first_release_kept_is_still_written(open_session, tmp_path):
    open_session().close()
    folder = tmp_path / ".stateplane" / "state.db.pending" / f"calls-{fingerprint('s', 'default')}"
    folder.mkdir(parents=True)
    call = {"name": "bash", "arguments": {"command": "echo"}, "output": "hi", "call_id": "c"}
    kept = {"call": call, "key": "k", "origin": [None, None, None]}
    (folder / "00000000000000000001-k.json").write_text(json.dumps(kept))
    assert summaries(open_session()) == ["echo"]
    assert not list(folder.iterdir())
