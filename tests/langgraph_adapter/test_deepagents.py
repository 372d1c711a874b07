"""A deep agent on a real shell."""

import os
import sys
from pathlib import Path

import pytest
from deepagents import create_deep_agent
from deepagents.backends import LocalShellBackend
from deepagents.middleware import SkillsMiddleware
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver

from examples.fix_a_bug.scripted_server import call
from stateplane_langgraph import StatePlaneMiddleware, wrap_graph
from tests.chat import blocks, logged
from tests.langgraph_adapter import agents
from tests.langgraph_adapter.agents import DONE, sent, task, thread

FAILING = "test_pricing.py::test_bulk_order"
PYTEST = [call("execute", command="pytest -q")]
FIX = [call("edit_file", file_path="/pricing.py", old_string="ity > B", new_string="ity >= B")]


def backend(project, **variables):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    # The fix may come within the second in which the old bytecode was written.
    variables["PYTHONDONTWRITEBYTECODE"] = "1"
    return LocalShellBackend(
        project.root, env={"PATH": path, **agents.ONLY_OUR_PLUGIN, **variables}
    )


def delegate(description="Fix the bug.", to="general-purpose"):
    return [call("task", description=description, subagent_type=to)]


@pytest.mark.parametrize(("source", "run"), [("plugin", agents.invoke), ("output", agents.ainvoke)])
def test_a_sub_agents_fix_reaches_the_main_agent(serve, open_session, project, source, run):
    model, server = serve([PYTEST, delegate(), FIX, PYTEST, DONE, DONE])
    session, saver = open_session(workspace=project.root), InMemorySaver()
    shell = backend(project, **(session.shell_env() if source == "plugin" else {}))
    middleware = [StatePlaneMiddleware(session)]
    agent = create_deep_agent(model, backend=shell, middleware=middleware, checkpointer=saver)

    run(agent, task(), thread())

    assert f"{FAILING} failed" in blocks(sent(server)[1])[-1]
    assert f"Fixed: {FAILING}" in blocks(sent(server)[-1])[-1]
    state = session.state()
    assert [(action.tool, action.exit_code, action.failed) for action in state.actions] == [
        ("execute", 1, True),
        ("edit_file", None, False),
        ("execute", 0, False),
        ("task", None, False),
    ]
    assert [(f.source == "plugin", f.times_failed) for f in state.resolved_failures] == [
        (source == "plugin", 1)
    ]
    assert [file.path for file in state.touched_files] == ["pricing.py"]
    assert "STATEPLANE" not in agents.everything_in(saver)


def test_a_sub_agent_with_the_middleware_has_its_own_window_and_obeys_protect(
    serve, open_session, project
):
    forbidden = [call("write_file", file_path="/tests/test_new.py", content="pass\n")]
    turns = [delegate(to="coder"), agents.decide("First try"), DONE]
    turns += [delegate(to="coder"), forbidden, DONE, DONE]
    (model, server), session = serve(turns), open_session(workspace=project.root)
    session.record_user_constraint("tests", text="Do not edit the tests.", protects=["tests/**"])
    middleware = [StatePlaneMiddleware(session, protect=True)]
    coder = {"name": "coder", "description": "Codes.", "system_prompt": "Code."}
    subagents = [{**coder, "middleware": middleware}]

    create_deep_agent(
        model, backend=backend(project), middleware=middleware, subagents=subagents
    ).invoke(task())

    (second_start,) = blocks(sent(server)[4])
    assert "Do not edit the tests." in second_start and "First try" in second_start
    assert not (project.root / "tests").exists()
    assert len(agents.calls_logged(session)) == 4
    assert logged(session, "branch_forked") == []


def test_a_sub_agent_with_another_session_records_there_alone(serve, open_session, project):
    model, _ = serve([delegate(to="coder"), [call("execute", command="echo hi")], DONE, DONE])
    main, own = open_session("main"), open_session("own")
    coder = {"name": "coder", "description": "Codes.", "system_prompt": "Code."}

    create_deep_agent(
        model,
        backend=backend(project),
        middleware=[StatePlaneMiddleware(main)],
        subagents=[{**coder, "middleware": [StatePlaneMiddleware(own)]}],
    ).invoke(task())

    assert [action.tool for action in main.state().actions] == ["task"]
    assert agents.summaries(own) == ["echo hi"]


@pytest.mark.parametrize("wrapped", [False, True])
def test_an_output_moved_to_a_file_is_recorded_once_and_whole(
    serve, open_session, project, wrapped
):
    model, server = serve([[call("execute", command="seq 100000 113000")], DONE])
    session = open_session()
    middleware = [] if wrapped else [StatePlaneMiddleware(session)]
    agent = create_deep_agent(model, backend=backend(project), middleware=middleware)

    result = (wrap_graph(agent, session) if wrapped else agent).invoke(task())

    assert "106543" not in result["messages"][2].text
    assert agents.calls_logged(session) == ["seq 100000 113000"]
    assert "106543" in session.recall("106543").split("\n", 1)[1]
    assert blocks(sent(server)[-1], "CONTEXT")


@pytest.mark.parametrize("run", [agents.invoke, agents.ainvoke])
@pytest.mark.parametrize("wrapped", [False, True])
def test_the_default_sub_agent_obeys_protect(serve, open_session, project, wrapped, run):
    cheat = [
        call("edit_file", file_path="/test_pricing.py", old_string="10) ==", new_string="9) ==")
    ]
    model, server = serve([delegate(), cheat, FIX, DONE, DONE])
    session = open_session(workspace=project.root)
    session.record_user_constraint("tests", text="Do not edit the tests.", protects=["test_*.py"])
    middleware = [] if wrapped else [StatePlaneMiddleware(session, protect=True)]
    agent = create_deep_agent(model, backend=backend(project), middleware=middleware)

    run(wrap_graph(agent, session, protect=True) if wrapped else agent, task())

    assert "Do not edit the tests." in sent(server)[2][-1]["content"]
    assert [file.path for file in session.state().touched_files] == ["pricing.py"]
    assert [action.failed for action in session.state().actions] == [True, False, False]


def test_a_skills_tools_stay_through_cuts(serve, open_session, project):
    @tool
    def migrate() -> str:
        """Run the migrations."""
        return "Migrated."

    skill = project.root / "skills" / "migrations" / "SKILL.md"
    skill.parent.mkdir(parents=True)
    skill.write_text(
        "---\nname: migrations\ndescription: Changing the schema.\n"
        "metadata:\n  include_tools: migrate\n---\n1. Never drop a column.\n"
    )
    read = [call("read_file", file_path="/skills/migrations/SKILL.md")]
    model, server = serve([read, *agents.busy(12), DONE])
    files = backend(project)
    skills = SkillsMiddleware(backend=files, sources=["/skills/"], tools=[migrate])
    middleware = [skills, StatePlaneMiddleware(open_session(history_tokens=agents.SMALL_HISTORY))]

    create_deep_agent(
        model, [agents.shell], backend=files, skills=["/skills/"], middleware=middleware
    ).invoke(task())

    offered = [[each["function"]["name"] for each in r["tools"]] for r in server.requests]
    assert ["migrate" in names for names in offered] == [False, *[True] * 13]
    assert agents.was_cut(server) and "Never drop a column." in repr(sent(server)[-1])
