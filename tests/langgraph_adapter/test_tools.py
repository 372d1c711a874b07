"""The model's own tools, and refusing edits."""

import re

import pytest

from examples.fix_a_bug.scripted_server import call
from tests.chat import blocks, text_of
from tests.langgraph_adapter import agents
from tests.langgraph_adapter.agents import DONE, MAIN_WAYS, SMALL_HISTORY, busy, sent, shell, task


@pytest.mark.parametrize("run", [agents.invoke, agents.ainvoke])
@pytest.mark.parametrize("way", MAIN_WAYS)
def test_decisions_and_the_plan_outlive_a_cut(serve, open_session, way, run):
    plan = [{"title": "Read", "status": "done"}, {"title": "Write the fix", "status": "pending"}]
    planning = [call("stateplane_update_plan", subtasks=plan)]
    model, server = serve([agents.decide("Keep the old flag"), planning, *busy(6), DONE])
    session = open_session(history_tokens=SMALL_HISTORY)

    run(way(model, [shell], session), task())

    offered = {tool["function"]["name"]: tool["function"] for tool in server.requests[0]["tools"]}
    assert offered.keys() - {"shell"} == {
        "stateplane_recall",
        "stateplane_record_decision",
        "stateplane_update_plan",
    }
    assert "in_progress" in repr(offered["stateplane_update_plan"]["parameters"])
    (context,) = blocks(sent(server)[-1], "CONTEXT")
    assert "Keep the old flag" in context and "Write the fix" in context
    assert agents.decisions(session) == ["Keep the old flag"]


def test_a_dropped_output_is_recalled_by_the_id_in_the_prompt(serve, open_session):
    turns = iter(busy(6))

    def script(request):
        if "stateplane_recall" in repr([m.get("tool_calls") for m in request["messages"]]):
            return DONE
        if turn := next(turns, None):
            return turn
        ids = re.findall(r"out-(\d+)", text_of(request["messages"]))
        return [call("stateplane_recall", query=f"out-{min(map(int, ids))}")]

    session = open_session(history_tokens=SMALL_HISTORY)
    result = agents.with_middleware(serve(script)[0], [shell], session).invoke(task())

    assert "line 19 from ls folder0" in result["messages"][-2].text


@pytest.mark.parametrize("run", [agents.invoke, agents.ainvoke])
@pytest.mark.parametrize("way", MAIN_WAYS)
def test_invalid_arguments_come_back_as_an_error_to_act_on(serve, open_session, way, run):
    wrong = [
        call("stateplane_update_plan", subtasks=[{"title": "Read", "status": "nearly"}]),
        call("stateplane_record_decision", rationale="No title."),
        call("stateplane_record_decision", title="A", self="x", func="y"),
        call("stateplane_record_decision", title="B", supersedes="Nothing of the kind"),
    ]
    session = open_session()

    result = run(way(serve([wrong, DONE])[0], [], session), task())

    errors = result["messages"][2:-1]
    assert [error.status for error in errors] == ["error"] * 4
    for error, cause in zip(errors, ["in_progress", "title", "self", "Nothing of"], strict=True):
        assert error.text.startswith("Error") and cause in error.text
    assert (session.state().decisions, session.state().subtasks) == ([], [])


def test_arguments_that_are_not_json_do_not_break_the_requests(serve, open_session):
    broken = {**call("stateplane_record_decision"), "arguments": '{"title": '}
    model, server = serve([[broken, *busy(1)[0]], *busy(6, 1), DONE])
    session = open_session(history_tokens=SMALL_HISTORY)

    result = agents.wrapped_agent(model, [shell], session).invoke(task())

    assert agents.was_cut(server)
    assert all(blocks(request, "CONTEXT") for request in sent(server))
    assert len(result["messages"]) == 17
    assert "STATEPLANE" not in repr(result)
    assert agents.decisions(session) == []


@pytest.mark.parametrize("run", [agents.invoke, agents.ainvoke])
@pytest.mark.parametrize("way", [*MAIN_WAYS, agents.wrapped_agent])
def test_protect_refuses_an_edit_and_says_why(serve, open_session, project, way, run):
    edits = [
        call("edit_file", path="test_pricing.py", old_string="10) == 900", new_string="10)"),
        call("edit_file", path="pricing.py", old_string="ity > B", new_string="ity >= B"),
    ]
    model, server = serve([edits, DONE])
    session = open_session(workspace=project.root)
    session.record_user_constraint("tests", text="Do not edit the tests.", protects=["test_*.py"])

    run(way(model, [project.edit_file], session, protect=True), task())

    refused, made = (message["content"] for message in sent(server)[1] if message["role"] == "tool")
    assert "test_pricing.py was not changed" in refused and "Do not edit the tests." in refused
    assert made.startswith("Edited pricing.py.\n")
    assert "10) == 900" in (project.root / "test_pricing.py").read_text()
    assert [file.path for file in session.state().touched_files] == ["pricing.py"]
    assert len(agents.calls_logged(session)) == 2


def test_without_protect_the_edit_is_made_and_shown_as_a_violation(serve, open_session, project):
    edit = call("edit_file", path="test_pricing.py", old_string="10) == 900", new_string="10)")
    model, server = serve([[edit], DONE])
    session = open_session(workspace=project.root)
    session.record_user_constraint("tests", text="Do not edit the tests.", protects=["test_*.py"])

    agents.with_middleware(model, [project.edit_file], session).invoke(task())

    assert [violation.path for violation in session.state().violations] == ["test_pricing.py"]
    assert "test_pricing.py" in blocks(sent(server)[1], "UPDATE")[0]
