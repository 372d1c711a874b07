"""Interrupts, restarts, time travel, and agents side by side."""

import operator
import threading
from typing import Annotated, TypedDict

import pytest
from langchain_core.messages import HumanMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command, Send, interrupt

from examples.fix_a_bug.scripted_server import call
from stateplane_langgraph import wrap_graph
from tests.chat import blocks, extends, logged, text_of
from tests.langgraph_adapter import agents
from tests.langgraph_adapter.agents import (
    DONE,
    MAIN_WAYS,
    SMALL_HISTORY,
    busy,
    decide,
    sent,
    shell,
    task,
    thread,
)

pytestmark = pytest.mark.filterwarnings("error:stateplane")


def nested(model, tools, session, **options):
    builder = StateGraph(MessagesState)
    builder.add_node("coder", agents.with_middleware(model, tools, session))
    return builder.add_edge(START, "coder").compile(**options)


@pytest.mark.parametrize("way", [*MAIN_WAYS, nested])
def test_an_interrupt_is_no_failure_and_a_sibling_run_again_counts_once(serve, open_session, way):
    @tool
    def ask() -> str:
        """Ask the user."""
        return interrupt("May I?")

    model, server = serve([[*busy(1)[0], call("ask")], DONE])
    session = open_session()
    graph = way(model, [shell, ask], session, checkpointer=InMemorySaver())

    graph.invoke(task(), thread())
    assert agents.summaries(session) == ["ls folder0"]
    graph.invoke(Command(resume="Yes."), thread())

    assert [action.failed for action in session.state().actions] == [False, False]
    assert len(agents.calls_logged(session)) == 2
    assert extends(sent(server)[1], sent(server)[0])


@pytest.mark.parametrize("way", MAIN_WAYS)
def test_a_restart_at_every_step_sends_the_same_prompts(serve, open_session, tmp_path, way):
    turns = [*busy(3), decide("Keep the flag"), *busy(4, 3), DONE]
    model, steady = serve(turns)
    way(model, [shell], open_session("steady", history_tokens=SMALL_HISTORY)).invoke(
        task(), thread()
    )

    model, restarted = serve(turns)
    for given in [task(), *[None] * (len(turns) - 1)]:
        with (
            SqliteSaver.from_conn_string(str(tmp_path / "checkpoints.db")) as saver,
            open_session("restarted", history_tokens=SMALL_HISTORY) as session,
        ):
            graph = way(model, [shell], session, checkpointer=saver, interrupt_after=["tools"])
            graph.invoke(given, thread())

    assert agents.was_cut(steady)
    assert restarted.requests == steady.requests


@pytest.mark.parametrize("way", MAIN_WAYS)
def test_time_travel_forgets_decisions_and_tells_of_edits(serve, open_session, project, way):
    edit = [call("edit_file", path="pricing.py", old_string="ity > B", new_string="ity >= B")]
    model, server = serve([decide("Early"), decide("Late"), edit, DONE, decide("Other"), DONE])
    session = open_session(workspace=project.root)
    graph = way(model, [project.edit_file], session, checkpointer=InMemorySaver())
    graph.invoke(task(), thread())
    history = graph.get_state_history(thread())
    past = next(saved for saved in history if len(saved.values["messages"]) == 3)

    graph.invoke(None, past.config)

    after = sent(server)[4]
    assert extends(after, sent(server)[1][:-1])
    assert after[-1]["content"].startswith(sent(server)[1][-1]["content"])
    assert "Late" not in text_of(after)
    assert "still on disk: pricing.py" in blocks(after)[-1]
    assert agents.decisions(session) == ["Early", "Other"]


@pytest.mark.parametrize("way", [*MAIN_WAYS, agents.wrapped_model_node])
def test_a_provider_that_reuses_one_call_id_loses_no_call(serve, open_session, way):
    commands = ["ls a", "ls b", "ls b", "ls a"]
    turns = [[{**call("shell", command=command), "call_id": "call_0"}] for command in commands]
    session = open_session()

    way(serve([*turns, DONE])[0], [shell], session).invoke(task())

    assert agents.calls_logged(session) == commands


@pytest.mark.parametrize("way", [*MAIN_WAYS, agents.wrapped_model_node])
def test_a_replayed_call_with_another_result_is_another_execution(serve, open_session, way):
    outputs = iter(["first result", "second result"])

    def shell(command: str) -> str:
        """Run a command."""
        return next(outputs)

    session = open_session()
    graph = way(serve([*busy(1), DONE, DONE])[0], [shell], session, checkpointer=InMemorySaver())
    graph.invoke(task(), thread())
    past = next(saved for saved in graph.get_state_history(thread()) if saved.next == ("tools",))

    graph.invoke(None, past.config)

    outcomes = [event.payload.outcome for event in logged(session, "tool_called")]
    assert outcomes == ["first result", "second result"]


def test_a_nested_agent_keeps_its_window_across_turns_and_rewinds_with_its_parent(
    serve, open_session
):
    model, server = serve([decide("Early"), DONE, decide("Late"), DONE, DONE])
    session = open_session()
    graph = nested(model, [], session, checkpointer=InMemorySaver())
    graph.invoke(task(), thread())
    after_first_turn = graph.get_state(thread()).config
    graph.invoke(task("Go on."), thread())
    assert extends(sent(server)[2], sent(server)[1])

    graph.invoke(task("Go another way."), after_first_turn)

    assert agents.decisions(session) == ["Early"]


class Jobs(TypedDict):
    messages: Annotated[list, operator.add]


@pytest.mark.parametrize("same_messages", [False, True])
@pytest.mark.parametrize("run", [agents.invoke, agents.ainvoke])
def test_parallel_branches_are_not_rewinds_of_each_other(serve, open_session, run, same_messages):
    titles = iter(["A", "B", "C"])
    together = threading.Barrier(3, timeout=30)

    def shell(command: str) -> str:
        """Run a command."""
        together.wait()
        return "It ran."

    def script(request):
        steps = sum(message["role"] == "tool" for message in request["messages"])
        return decide(next(titles)) if steps == 0 else busy(1)[0] if steps == 1 else DONE

    def fan_out(state):
        own = [[HumanMessage("Fix it.", id=f"own-{branch}")] for branch in range(3)]
        return [Send("worker", state if same_messages else {"messages": m}) for m in own]

    (model, server), session = serve(script), open_session()
    builder = StateGraph(Jobs).add_node("worker", agents.with_middleware(model, [shell], session))
    graph = builder.add_conditional_edges(START, fan_out).compile()

    run(graph, {"messages": [HumanMessage("Fix it.", id="shared")]})

    assert sorted(agents.decisions(session)) == ["A", "B", "C"]
    assert logged(session, "branch_forked") == []
    assert len(agents.calls_logged(session)) == 6
    assert len({event.actor for event in logged(session, "prompt_sent")}) == 3
    requests = sent(server)
    for last in (request for request in requests if "It ran." in text_of(request)):
        assert sum(extends(last, request) for request in requests) >= 3


def test_a_model_node_sent_in_parallel_has_a_window_for_each_branch(serve, open_session):
    (model, server), session = serve(lambda request: DONE), open_session()
    builder = StateGraph(Jobs).add_node("model", agents.model_node(model))
    builder.add_conditional_edges(START, lambda state: [Send("model", state)] * 3)

    result = wrap_graph(builder, session).compile().invoke(task())

    assert len(result["messages"]) == 4
    assert all(blocks(request, "CONTEXT") for request in sent(server))
    assert len({event.actor for event in logged(session, "prompt_sent")}) == 3


@pytest.mark.parametrize("told_apart_by", ["name", "thread"])
def test_two_agents_share_state_and_keep_separate_windows(serve, open_session, told_apart_by):
    session = open_session(history_tokens=SMALL_HISTORY)
    model, server = serve([decide("Keep the flag"), *busy(6), DONE, *busy(1, 6), DONE, DONE])

    def run(who, text):
        name, config = (who, thread()) if told_apart_by == "name" else (None, thread(who))
        agent = agents.with_middleware(model, [shell], session, name=name, checkpointer=savers[who])
        agent.invoke(task(text), config)

    savers = {"coder": InMemorySaver(), "reviewer": InMemorySaver()}
    run("coder", "Fix it.")
    run("reviewer", "Fix it.")
    run("coder", "Thanks.")

    coder_last, reviewer_first, reviewer_last, coder_again = sent(server)[7:]
    assert "Keep the flag" in blocks(reviewer_first, "CONTEXT")[0]
    assert extends(reviewer_last, reviewer_first)
    assert agents.was_cut(server) and extends(coder_again, coder_last)
    assert logged(session, "branch_forked") == []
