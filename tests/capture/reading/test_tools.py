"""The tools that we know, and teaching StatePlane others."""

import re
import sys
import warnings
from pathlib import Path

import pytest

from stateplane import StatePlaneError, StatePlaneSession, ToolCall, hookimpl
from stateplane_core.recording import hook
from stateplane_core.recording.hook import Reader
from tests.capture.reading.sandbox import changes_in, open_ids, read
from tests.shared_data import REPOSITORY

PATCH = "*** Begin Patch\n*** Update File: a.py\n@@\n-x\n+y\n*** End Patch\n"
FAILING = "F\nFAILED tests/test_a.py::test_a - assert 0\n1 failed in 0.01s"
EDITS = [
    ("Edit", {"file_path": "/p/a.py", "old_string": "x\n", "new_string": "y\n"}),
    ("MultiEdit", {"file_path": "a.py", "edits": [{"old_string": "x\n", "new_string": "y\n"}]}),
    ("edit", {"path": "a.py", "oldText": "x\n", "newText": "y\n"}),
    ("edit_file", {"file_path": "/a.py", "old_string": "x\n", "new_string": "y\n"}),
    (
        "str_replace_editor",
        {"command": "str_replace", "path": "a.py", "old_str": "x\n", "new_str": "y\n"},
    ),
    ("apply_patch", {"input": PATCH}),
    ("apply_patch", {"type": "update_file", "path": "a.py", "diff": "@@\n-x\n+y\n"}),
    ("mcp__mine__swap", {"filename": "./a.py", "old": "x\n", "new": "y\n"}),
]


@pytest.mark.parametrize(("name", "arguments"), EDITS)
def test_every_editor_gives_the_same_edit(name, arguments):
    reading = read(name, arguments, root=Path("/p"))
    assert (reading.kind, reading.summary, reading.current_file) == ("edit", "edit a.py", "a.py")
    assert changes_in(reading) == [("a.py", "modified")]
    assert [(w.path, w.old, w.new, w.whole) for w in reading.written] == [
        ("a.py", "x\n", "y\n", False)
    ]


@pytest.mark.parametrize(
    ("output", "worked"),
    [
        ("Updated file src/error.py", True),
        ("The file a.py has been edited. Here is a snippet:\n1 raise Error('failed')", True),
        ('{"ok": true, "error": null}', True),
        ("<tool_use_error>String to replace not found in file.</tool_use_error>", False),
        ("OBSERVATION:\nERROR:\nNo replacement was performed", False),
        ("No replacement was performed, old_str `x` did not appear verbatim in a.py.", False),
        ("Could not find the exact text in a.py.", False),
        ("Found 2 occurrences of the text in a.py.", False),
        ("apply_patch verification failed: Failed to find expected lines", False),
        ("Exit code: 1\nWall time: 0 seconds\nOutput:\nno", False),
        ("An error occurred while running the tool. Please try again.", False),
    ],
)
def test_a_failed_edit_is_an_attempt(output, worked):
    reading = read(*EDITS[2], output)
    assert (bool(reading.edits), bool(reading.written)) == (worked, worked)
    assert reading.failed_edits == (() if worked else ("a.py",))


@pytest.mark.parametrize(
    ("name", "arguments", "kind", "summary"),
    [
        ("Read", {"file_path": "a.py", "offset": 10, "limit": 81}, "view", "read a.py:10-90"),
        ("str_replace_editor", {"command": "view", "path": "/testbed/a.py"}, "view", "read a.py"),
        ("write_file", {"path": "a.py", "content": ""}, "edit", "write a.py"),
        ("delete", {"file_path": "/a.py"}, "edit", "delete a.py"),
        ("move_file", {"source": "a.py", "destination": "b.py"}, "edit", "move to b.py"),
        ("Grep", {"pattern": "x", "path": "src"}, "search", "search x in src"),
        ("ls", {"path": "src"}, "search", "list src"),
        ("run_shell", {"cmd": "make"}, "shell", "make"),
        ("execute", {"command": "cat a.py"}, "view", "cat a.py"),
        ("shell", {"command": ["bash", "-lc", "rg x"]}, "search", "bash -lc 'rg x'"),
        ("shell", {"commands": ["make", "ls"]}, "shell", "make; ls"),
        ("run_tests", {"path": "tests"}, "shell", "run_tests tests"),
        ("run_sql", {"command": "rm a.py"}, "other", "run_sql command=rm a.py"),
        ("read_url", {"path": "a.py"}, "other", "read_url path=a.py"),
        ("create_issue", {"path": "a", "text": "b"}, "other", "create_issue path=a text=b"),
    ],
)
def test_tools_are_known_by_name_and_shape(name, arguments, kind, summary):
    reading = read(name, arguments)
    assert (reading.kind, reading.summary) == (kind, summary)


def test_only_source_files_count_as_source():
    shown = {
        path: read("read", {"path": path}, "x").shows_source for path in ("a.py", "a.md", "a.csv")
    }
    assert shown == {"a.py": True, "a.md": False, "a.csv": False}
    assert read("read", {"path": "a.py"}, "Error: no such file").viewed == ()


def test_each_of_several_commands_has_its_own_output(open_session):
    session = open_session()
    output = f"$ cd sub && pytest -q\n{FAILING}\nexit code: 1\n\n$ rm a.py"
    session.record_tool_call("shell", {"commands": ["cd sub && pytest -q", "rm a.py"]}, output)
    assert open_ids(session) == ["sub/tests/test_a.py::test_a"]
    assert [file.path for file in session.state().touched_files] == ["a.py"]


def test_a_users_own_test_tool_opens_and_closes_failures(open_session):
    session = open_session()
    session.record_tool_call("fetch_ci_log", {}, FAILING.replace("test_a", "test_b"))
    session.record_tool_call("run_tests", {}, FAILING)
    session.record_tool_call("run_tests", {"path": "tests/test_c.py"}, "1 passed in 0.01s")
    session.record_tool_call("run_tests", {"marker": "slow"}, "1 passed in 0.01s")
    assert open_ids(session) == ["tests/test_a.py::test_a"]
    session.record_tool_call("run_tests", {}, "1 passed in 0.01s")
    assert open_ids(session) == []


@pytest.mark.parametrize(
    ("name", "key", "title"),
    [
        ("update_plan", "plan", "step"),
        ("TodoWrite", "todos", "content"),
        ("write_todos", "todos", "content"),
        ("mcp__stateplane__stateplane_update_plan", "subtasks", "title"),
    ],
)
def test_a_plan_comes_from_the_arguments_of_a_call_that_worked(name, key, title):
    arguments = {key: [{title: "Fix", "status": "completed"}, {title: "Test", "status": "pending"}]}
    [plan] = read(name, arguments, "ok").branch_payloads
    assert [(s.title, s.status) for s in plan.subtasks] == [("Fix", "done"), ("Test", "pending")]
    assert read(name, arguments, "Error: no").branch_payloads == ()
    assert read(name, {}, str(arguments)).branch_payloads == ()


def test_a_decision_comes_from_our_own_tool():
    arguments = {"title": "Wrap it", "rationale": "Leaks", "applies_to": ["a.py"], "supersedes": ""}
    [made] = read("stateplane_record_decision", arguments, "ok").branch_payloads
    assert (made.title, made.applies_to, made.supersedes) == ("Wrap it", ("a.py",), None)


@hookimpl
def tidy(call):
    return [call.edited(Path("a.py")), call.deleted("b.py")] if call.name == "tidy" else None


class Planner:
    @hookimpl
    def stateplane_read_tool_call(self, call):
        return call.planned(call.arguments["list"]) if call.name in ("agenda", "bash") else None


def test_a_plugin_is_a_function_or_an_object_and_is_asked_before_our_readers():
    reader = Reader([tidy, Planner()])
    assert changes_in(reader.read(ToolCall("tidy", {}), None)) == [
        ("a.py", "modified"),
        ("b.py", "deleted"),
    ]
    assert reader.read(ToolCall("bash", {"command": "ls", "list": ["a"]}), None).kind == "plan"


@pytest.mark.parametrize("plugin", [Planner(), hookimpl(lambda call: "edited")])
def test_a_faulty_plugin_warns_and_our_readers_take_over(plugin):
    call = ToolCall("bash", {"command": "rm a.py"})
    with pytest.warns(RuntimeWarning, match="plugin could not read a call of bash"):
        assert Reader([plugin]).read(call, None).edits
    with warnings.catch_warnings(action="error"):
        assert Reader([plugin]).read(call, None).edits


@pytest.mark.parametrize("plugin", [lambda call: None, hookimpl(lambda tool: None), Planner, "x"])
def test_what_is_no_plugin_is_refused_at_once(plugin, tmp_path):
    with pytest.raises(StatePlaneError, match="hookimpl"):
        StatePlaneSession.local(tmp_path / "s.db", workspace=None, plugins=[plugin])


def test_an_installed_plugin_is_found_and_a_broken_one_is_left_out(tmp_path, monkeypatch, request):
    info = tmp_path / "mine-1.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Name: mine\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[stateplane]\ngood = my_tools\nbad = nowhere\n")
    (tmp_path / "my_tools.py").write_text(
        "import stateplane\n@stateplane.hookimpl\n"
        "def stateplane_read_tool_call(call): return call.viewed('a.py')\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    hook._installed.cache_clear()
    request.addfinalizer(hook._installed.cache_clear)
    request.addfinalizer(lambda: sys.modules.pop("my_tools", None))
    with pytest.warns(RuntimeWarning, match="installed plugin bad"):
        assert Reader().read(ToolCall("peek", {}), None).viewed == ("a.py",)


def test_the_example_in_the_docs_works(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = (REPOSITORY / "docs/custom-tools.md").read_text()
    exec(re.search(r"```python\n(.*?)```", page, re.S)[1], names := {})
    with names["session"] as session:
        session.record_tool_call("ci_check", {"suite": "tests"}, FAILING)
        assert open_ids(session) == ["tests/test_a.py::test_a"]
        session.record_tool_call("format_module", {"module": "a.py"}, "done")
        session.record_tool_call("ci_check", {"suite": "tests"}, "1 passed in 0.1s")
        assert (open_ids(session), session.state().current_file) == ([], "a.py")
