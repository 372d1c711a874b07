"""Facts that release 0.1.0 kept in a summary's words, and that later events state."""

import json

import pytest

from stateplane import StatePlaneSession
from stateplane_core.events.envelope import Event
from stateplane_core.events.payloads import FileChanged
from stateplane_core.events.stored import StoredEvent, decode, encode


def stored_by_the_release(type, **payload):
    event = {"number": 1, "version": 1, "type": type, "authority": "tool", "payload": payload}
    return decode(StoredEvent(1, json.dumps(event), "")).payload


@pytest.mark.parametrize(
    ("summary", "kind", "script_edits"),
    [
        ("+ return total", "line", ()),
        ("git stash", "stash", ()),
        ("git stash pop", "unstash", ()),
        ("a script that edits a.py, b.py", "script", ("a.py", "b.py")),
        ("copied from a.py", "text", ()),
    ],
)
def test_an_old_patch_keeps_its_meaning(summary, kind, script_edits):
    patch = stored_by_the_release("file_changed", path="x.py", summary=summary)
    assert (patch.summary_kind, patch.script_edits) == (kind, script_edits)


@pytest.mark.parametrize(
    ("fields", "kind", "folder"),
    [
        ({"summary": "move to b.py"}, "edit", None),
        ({"summary": "plan 2 steps, 0 done"}, "note", None),
        ({"summary": "cat a.py", "viewed": ["a.py"]}, "read", None),
        ({"summary": "cd src && cd shop; cat a.py", "viewed": ["a.py"]}, None, "src/shop"),
    ],
)
def test_an_old_call_keeps_its_meaning(fields, kind, folder):
    call = stored_by_the_release("tool_called", name="tool", **fields)
    assert (call.kind, call.shell_folder) == (kind, folder)


def test_a_new_summary_is_never_read_for_facts():
    patch = FileChanged(path="x.py", summary="git stash")
    event = Event(number=1, type=patch.type, authority="tool", payload=patch)
    assert decode(encode(event, "")).payload.summary_kind == "text"


def test_a_command_named_like_one_of_our_verbs_keeps_its_result(tmp_path):
    with StatePlaneSession.local(
        path=tmp_path / "state.db", session_id="s", workspace=None
    ) as session:
        session.record_tool_call("bash", {"command": "plan --dry-run"}, "3 to add")
        assert "plan --dry-run -> 3 to add" in session.context().text
