"""What reaches the provider, through every way in."""

import json

import pytest
from langchain.agents import create_agent
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver

from examples.fix_a_bug.scripted_server import call, think
from examples.fix_a_bug.turns import TURNS
from stateplane_langgraph import wrap_graph
from tests.chat import blocks, extends
from tests.langgraph_adapter import agents
from tests.langgraph_adapter.agents import (
    DONE,
    MAIN_WAYS,
    SMALL_HISTORY,
    WAYS,
    busy,
    sent,
    shell,
    task,
    thread,
)

FAILING = "test_pricing.py::test_bulk_order"


@pytest.mark.parametrize(
    ("way", "run", "responses"),
    [
        (agents.with_middleware, agents.invoke, False),
        (agents.with_middleware, agents.astream, True),
        (agents.wrapped_builder, agents.stream, True),
        (agents.wrapped_agent, agents.ainvoke, False),
    ],
)
def test_a_failure_is_in_the_next_request_and_then_shows_as_fixed(
    serve, open_session, project, way, run, responses
):
    model, server = serve([[think(), *turn] for turn in TURNS], use_responses_api=responses)
    session = open_session(workspace=project.root)

    run(way(model, [project.shell, project.edit_file], session), task())

    newest = [request["input" if responses else "messages"][-1] for request in server.requests]
    assert newest[1].get("role", "tool") == "tool"
    told = [(each.get("output") or each["content"]).partition("STATEPLANE ")[2] for each in newest]
    assert told[1].startswith("UPDATE")
    assert f"{FAILING} failed: assert 1000 == 900" in told[1]
    assert f"Fixed: {FAILING}" in told[-1]
    state = session.state()
    assert [(f.test_id, f.times_failed) for f in state.resolved_failures] == [(FAILING, 1)]
    # The plugin saw each run from inside, and the tool's output did not count it again.
    assert [run.source for run in state.test_runs] == ["plugin"] * len(state.test_runs) != []
    assert [file.path for file in state.touched_files] == ["pricing.py"]


@pytest.mark.parametrize("run", [agents.invoke, agents.ainvoke, agents.stream, agents.astream])
@pytest.mark.parametrize("way", WAYS)
def test_old_steps_leave_the_request_and_stay_in_the_graph(serve, open_session, way, run):
    model, server = serve([*busy(6), DONE])
    session, saver = open_session(history_tokens=SMALL_HISTORY), InMemorySaver()
    graph = way(model, [shell], session, checkpointer=saver)

    output = run(graph, task(), thread())

    last = sent(server)[-1]
    assert blocks(last, "CONTEXT") and agents.was_cut(server)
    assert json.dumps(last).count(" from ls ") < 6 * 20
    assert last[0] == {"role": "user", "content": "Fix it."}
    assert extends(sent(server)[1], sent(server)[0])
    assert len(graph.get_state(thread()).values["messages"]) == 14
    assert "STATEPLANE" not in repr(output) + agents.everything_in(saver)
    assert agents.calls_logged(session) == [f"ls folder{step}" for step in range(6)]


def test_a_cut_keeps_reasoning_items_with_their_calls(serve, open_session):
    turns = [[think(), *first, *second] for first, second in zip(busy(5), busy(5, 5), strict=True)]
    model, server = serve([*turns, DONE], use_responses_api=True)

    agents.with_middleware(model, [shell], open_session(history_tokens=900)).invoke(task())

    kinds = [item.get("type") for item in server.requests[-1]["input"]]
    assert (
        kinds.count("reasoning")
        and server.requests[-1]["input"][:5] != server.requests[1]["input"][:5]
    )
    assert kinds.count("function_call") == 2 * kinds.count("reasoning")
    assert "stateplane-" not in json.dumps(server.requests[-1]["input"])


@pytest.mark.parametrize("per_thread", [False, True])
def test_observe_only_changes_no_request(serve, open_session, per_thread):
    session = open_session(history_tokens=SMALL_HISTORY, observe_only=True)
    model, bare = serve([*busy(12), DONE])
    create_agent(model, [shell]).invoke(task(), thread())
    model, observed = serve([*busy(12), DONE])

    source = (lambda _: session) if per_thread else session
    agents.with_middleware(model, [shell], source).invoke(task(), thread())

    assert observed.requests == bare.requests
    assert session.state().usage.sent_tokens < session.state().usage.full_tokens


def test_observe_only_changes_no_request_of_a_wrapped_graph(serve, open_session):
    session = open_session(history_tokens=SMALL_HISTORY, observe_only=True)
    model, bare = serve([*busy(5), DONE])
    create_agent(model, [shell]).invoke(task())
    model, observed = serve([*busy(5), DONE])

    agents.wrapped_agent(model, [shell], session).invoke(task())

    assert observed.requests == bare.requests
    assert session.state().usage.prompts == 6


@pytest.mark.parametrize("way", MAIN_WAYS)
def test_images_pass_whole_while_the_text_beside_them_is_cut(serve, open_session, way):
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64," + "QUJD" * 20_000}}

    @tool
    def screenshot() -> list:
        """Look at the page."""
        return [{"type": "text", "text": "a line of the page\n" * 5_000}, image]

    model, server = serve([[call("screenshot")], DONE])
    question = [{"type": "text", "text": "Why?"}, image]

    result = way(model, [screenshot], open_session()).invoke(task(question))

    last = sent(server)[-1]
    text, picture = next(message for message in last if message["role"] == "tool")["content"]
    assert last[0]["content"] == question
    assert picture == image
    assert len(text["text"]) < 80_000
    assert result["messages"][2].content[0]["text"] == "a line of the page\n" * 5_000


def test_wrapping_twice_is_the_same_as_wrapping_once(serve, open_session):
    model, once = serve([*busy(6), DONE])
    session = open_session("once", history_tokens=SMALL_HISTORY)
    agents.with_middleware(model, [shell], session).invoke(task())
    model, twice = serve([*busy(6), DONE])
    session = open_session("twice", history_tokens=SMALL_HISTORY)

    wrap_graph(agents.with_middleware(model, [shell], session), session).invoke(task())

    assert twice.requests == once.requests
    assert session.state().usage.prompts == 7
