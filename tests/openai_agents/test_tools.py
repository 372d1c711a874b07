"""Every kind of tool is recorded once, with what its items say."""

import asyncio
import json
import shlex
import sys
from pathlib import Path

import pytest
from agents import (
    ApplyPatchTool,
    CodeInterpreterTool,
    CustomTool,
    FileSearchTool,
    HostedMCPTool,
    LocalShellTool,
    MaxTurnsExceeded,
    RunConfig,
    Runner,
    ShellCallOutcome,
    ShellCommandOutput,
    ShellResult,
    ShellTool,
    WebSearchTool,
    function_tool,
)
from agents.mcp import MCPServerStdio
from agents.sandbox import SandboxAgent, SandboxRunConfig
from agents.sandbox.sandboxes.unix_local import UnixLocalSandboxClient

from examples.fix_a_bug.scripted_server import call, say, think
from stateplane_openai_agents import StatePlaneHooks
from tests.openai_agents.rig import (
    FIX,
    TASK,
    Editor,
    blocks,
    custom_call,
    executor_in,
    local_shell_call,
    look,
    looks,
    names,
    outputs,
    patch_call,
    recorded,
    run,
    shell_call,
)

MCP = {"type": "mcp", "server_label": "wiki", "server_url": "https://wiki.invalid"}


def touched(session):
    return [file.path for file in session.state().touched_files]


@pytest.mark.parametrize("with_hooks", [True, False])
def test_each_shell_command_keeps_its_own_exit_code(play, project, open_session, with_hooks):
    session = open_session(workspace=project.root)
    broken = f"{sys.executable} -c 'import pricing; pricing.total(1)'"
    rig = play(shell_call("cat pricing.py", broken, "true", max_output_length=900), say("Done."))
    hooks, agent = StatePlaneHooks(session), rig.agent(ShellTool(executor_in(project.root)))
    run(agent, hooks if with_hooks else None, config=hooks.run_config())

    (called,) = recorded(session)
    assert (called.name, called.exit_code, called.viewed) == ("shell", 1, ("pricing.py",))
    error = session.state().current_error
    assert error.error_type == "TypeError" and "cat" not in error.command
    assert "missing 1 required" in blocks(rig.sent[1])[-1]


def raises(_request):
    raise OSError("no shell here")


def times_out(_request):
    return ShellResult([ShellCommandOutput("building", outcome=ShellCallOutcome("timeout"))])


@pytest.mark.parametrize(
    ("executor", "exit_code"),
    [(raises, None), (times_out, None), (lambda _: "Error 2\nExit code: 2", 2)],
)
def test_a_shell_without_an_exit_code_is_not_taken_to_pass(play, open_session, executor, exit_code):
    session, rig = open_session(), play(shell_call("make"), say("Done."))
    run(rig.agent(ShellTool(executor)), StatePlaneHooks(session))
    assert [(c.exit_code, c.failed) for c in recorded(session)] == [(exit_code, True)]


def test_a_huge_shell_output_is_cut_in_a_copy_that_keeps_its_shape(play, tmp_path, open_session):
    rig = play(shell_call("seq 50000", "false"), say("Done."))
    hooks = StatePlaneHooks(open_session(history_tokens=2_000))
    result = run(rig.agent(ShellTool(executor_in(tmp_path))), hooks)

    (sent,), (kept,) = outputs(rig.sent[1]), outputs(result.to_input_list())
    assert [entry["outcome"]["exit_code"] for entry in sent] == [0, 1]
    assert "\n50000" in sent[0]["stdout"] and "\n25000\n" not in sent[0]["stdout"]
    assert "\n25000\n" in kept[0]["stdout"]


def test_a_local_shell_edit_is_a_patch(play, project, open_session):
    session = open_session(workspace=project.root)
    tool = LocalShellTool(lambda request: project.shell(shlex.join(request.data.action.command)))
    rig = play(local_shell_call("sed", "-i", "s/ > / >= /", "pricing.py"), say("Done."))
    run(rig.agent(tool), StatePlaneHooks(session))
    assert [(c.name, c.summary.split()[0]) for c in recorded(session)] == [("shell", "sed")]
    assert touched(session) == ["pricing.py"]


@pytest.mark.parametrize("with_hooks", [True, False])
def test_a_failed_patch_is_told_from_a_good_one(play, project, open_session, with_hooks):
    # No workspace, so the item's status is all there is to go by.
    session = open_session()
    rig = play(patch_call("missing.py"), patch_call("pricing.py"), say("Done."))
    hooks, agent = StatePlaneHooks(session), rig.agent(ApplyPatchTool(Editor(project.root)))
    run(agent, hooks if with_hooks else None, config=hooks.run_config())
    assert [called.failed for called in recorded(session)] == [True, False]
    assert touched(session) == ["pricing.py"]


def test_a_patch_to_several_files_in_one_call(play, project, open_session):
    edits = {"pricing.py": FIX, "pytest.ini": "@@\n [pytest]\n+addopts = -q\n"}
    operations = [{"type": "update_file", "path": p, "diff": d} for p, d in edits.items()]
    session = open_session()
    rig = play(custom_call("apply_patch", json.dumps({"operations": operations})), say("Done."))
    run(rig.agent(ApplyPatchTool(Editor(project.root))), StatePlaneHooks(session))
    assert names(session) == ["apply_patch"]
    assert sorted(touched(session)) == sorted(edits)


def test_a_tool_that_raises_is_a_failed_call(play, open_session):
    @function_tool
    def write_file(path: str, content: str):
        raise PermissionError(path)

    session = open_session()
    unreadable = call("write_file") | {"arguments": '{"path": '}
    rig = play(call("write_file", path="a.py", content="x"), unreadable, say("Done."))
    run(rig.agent(write_file), StatePlaneHooks(session))
    assert [called.failed for called in recorded(session)] == [True, True]
    assert touched(session) == []


@pytest.mark.parametrize(
    "value", [None, 7, {"a": ["b"]}, [], b"\xff", [{"type": "text", "text": "t"}]]
)
def test_any_return_value_counts_once(play, open_session, value):
    session, rig = open_session(), play(call("get"), say("Done."))
    run(rig.agent(function_tool(lambda: value, name_override="get")), StatePlaneHooks(session))
    assert names(session) == ["get"]


def test_mcp_tools_are_recorded_and_guarded(play, project, open_session):
    session = open_session(workspace=project.root)
    session.record_user_constraint("tests", text="Leave the tests.", protects=["test_*.py"])
    rig = play(
        call("read_file", path="pricing.py"),
        call("write_file", path="test_pricing.py", content=""),
        call("write_file", path="notes.txt", content="hello"),
        say("Done."),
    )
    script = str(Path(__file__).with_name("mcp_server.py"))
    command = {"command": sys.executable, "args": [script], "cwd": project.root}

    async def main():
        options = {"client_session_timeout_seconds": 120, "require_approval": lambda *_: False}
        async with MCPServerStdio(command, **options) as server:
            hooks = StatePlaneHooks(session, protect=True)
            await Runner.run(rig.agent(mcp_servers=[server]), TASK, hooks=hooks)

    asyncio.run(main())
    assert [(c.name, c.failed) for c in recorded(session)] == [
        ("read_file", False),
        ("write_file", True),
        ("write_file", False),
    ]
    assert recorded(session)[0].viewed == ("pricing.py",)
    assert touched(session) == ["notes.txt"]


def test_a_sandbox_agents_tools_are_recorded_and_guarded(play, open_session):
    def add(path):
        return custom_call(
            "apply_patch", f"*** Begin Patch\n*** Add File: {path}\n+1\n*** End Patch"
        )

    session = open_session()
    session.record_user_constraint("tests", text="Leave the tests.", protects=["test_*.py"])
    listing = call("exec_command", cmd="ls; exit 3", login=False)
    rig = play(add("a.py"), add("test_a.py"), listing, say("Done."))
    config = RunConfig(sandbox=SandboxRunConfig(client=UnixLocalSandboxClient()))
    hooks = StatePlaneHooks(session, protect=True)
    run(SandboxAgent("boxed", model=rig.model), hooks, config=config)

    assert [(c.name, c.exit_code, c.failed) for c in recorded(session)] == [
        ("apply_patch", None, False),
        ("apply_patch", None, True),
        ("exec_command", 3, True),
    ]
    assert "a.py" in outputs(rig.sent[-1])[-1] and "test_a.py" not in outputs(rig.sent[-1])[-1]
    assert touched(session) == ["a.py"]


HOSTED = [
    {"type": "web_search_call", "action": {"type": "search", "query": "rounding"}},
    {"type": "file_search_call", "queries": ["q"], "results": [{"text": "banker's rounding"}]},
    {
        "type": "code_interpreter_call",
        "code": "print(9)",
        "container_id": "c",
        "outputs": [{"type": "logs", "logs": "nine hundred"}],
    },
    {"type": "mcp_call", "name": "page", "server_label": "wiki", "arguments": "{}", "output": "ok"},
]


@pytest.mark.parametrize("how", ["run", "run_streamed"])
def test_hosted_tools_count_once_even_in_the_last_turn(play, open_session, how):
    hosted = [part for item in HOSTED for part in (think(), item | {"status": "completed"})]
    failing = HOSTED[0] | {"status": "failed"}
    session = open_session(history_tokens=0)
    rig = play([*hosted, *looks(1)], *looks(2), [failing, say("Done.")])
    interpreter = CodeInterpreterTool({"type": "code_interpreter", "container": "c"})
    tools = [WebSearchTool(), FileSearchTool(["v"]), interpreter, HostedMCPTool(MCP), look]
    run(rig.agent(*tools), StatePlaneHooks(session), how=how)

    hosted_names = ["web_search", "vector_store", "code_interpreter", "page"]
    assert names(session) == [*hosted_names, "look", "look", "look", "web_search"]
    assert recorded(session)[-1].failed
    assert "nine hundred" in session.recall("hundred")
    assert "banker's rounding" in session.recall("banker")


def test_a_hosted_mcp_call_stays_with_its_approval(play, open_session):
    asking = {"name": "page", "server_label": "wiki", "arguments": "{}"}
    request = {"type": "mcp_approval_request", "id": "ask", **asking}
    made = {"type": "mcp_call", "approval_request_id": "ask", "output": "ok", **asking}
    session = open_session(history_tokens=0)
    rig = play([think(), request], [made, *looks(1)], *looks(1), say("Done."))
    tool = HostedMCPTool(MCP, on_approval_request=lambda _: {"approve": True})
    run(rig.agent(tool, look), StatePlaneHooks(session))

    kinds = [[i["type"] for i in items if "mcp" in i.get("type", "")] for items in rig.sent]
    assert kinds[2:] == [["mcp_approval_request", "mcp_approval_response", "mcp_call"], []]
    assert names(session) == ["page", "look", "look"]


@pytest.mark.parametrize("how", ["run", "run_streamed"])
def test_the_last_outputs_are_recorded_when_turns_run_out(play, project, open_session, how):
    session = open_session()
    tools = [
        look,
        ShellTool(executor_in(project.root)),
        LocalShellTool(lambda _: "local"),
        ApplyPatchTool(Editor(project.root)),
        CustomTool("sql", "Query.", lambda _, text: f"ran {text}"),
    ]
    last = [shell_call("exit 3"), shell_call("true"), local_shell_call("ls"), patch_call("no.py")]
    rig = play([*last, *looks(1), custom_call("sql", "select 1")])
    with pytest.raises(MaxTurnsExceeded):
        run(rig.agent(*tools), StatePlaneHooks(session), how=how, max_turns=1)

    by_id = sorted(recorded(session), key=lambda called: called.call_id)
    assert [(c.name, c.exit_code, c.failed) for c in by_id] == [
        ("shell", 3, True),
        ("shell", 0, False),
        ("shell", None, False),
        ("apply_patch", None, True),
        ("look", None, False),
        ("sql", None, False),
    ]


def test_the_output_that_stops_a_run_counts_once_when_it_goes_on(play, open_session):
    session, rig = open_session(), play(*looks(1), say("Done."))
    hooks, agent = StatePlaneHooks(session), rig.agent(look, tool_use_behavior="stop_on_first_tool")
    stopped = run(agent, hooks)
    assert names(session) == ["look"]
    run(agent, hooks, stopped.to_input_list())
    assert names(session) == ["look"]


def test_the_model_records_plans_and_recalls(play, open_session):
    session = open_session(history_tokens=0)
    hooks = StatePlaneHooks(session)
    plan = [{"title": "Read", "status": "done"}, {"title": "Mend", "status": "pending"}]
    rig = play(
        call("look", topic="walrus"),
        call("stateplane_record_decision", title="Use cents"),
        call("stateplane_update_plan", subtasks=plan),
        call("stateplane_recall", query="walrus"),
        say("Done."),
    )
    run(rig.agent(look, *hooks.tools()), hooks)
    assert [decision.title for decision in session.state().decisions] == ["Use cents"]
    assert "Mend" in blocks(rig.sent[-1])[-1]
    assert "walrus fact" in outputs(rig.sent[-1])[-1]


@pytest.mark.parametrize(
    ("arguments", "hint"),
    [
        ('{"subtasks": [{"title": "Read", "status": "finished"}]}', "in_progress"),
        ("{}", "subtasks"),
        ('{"subtasks": [', "not valid JSON"),
        ("[1]", "invalid arguments"),
    ],
)
def test_invalid_arguments_come_back_as_an_error(play, open_session, arguments, hint):
    session = open_session()
    hooks = StatePlaneHooks(session)
    rig = play(call("stateplane_update_plan") | {"arguments": arguments}, say("Done."))
    run(rig.agent(*hooks.tools()), hooks)
    (error,) = outputs(rig.sent[1])
    assert error.startswith("Error") and hint in error and "again" in error
    assert session.state().subtasks == []
