"""Beside other middleware, on either side of it."""

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import (
    ClearToolUsesEdit,
    ContextEditingMiddleware,
    HumanInTheLoopMiddleware,
    ModelRetryMiddleware,
    SummarizationMiddleware,
    dynamic_prompt,
    wrap_model_call,
    wrap_tool_call,
)
from langchain_core.messages import ToolMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from examples.fix_a_bug.scripted_server import call, say
from stateplane_langgraph import StatePlaneMiddleware, wrap_graph
from tests.chat import blocks, extends, logged, text_of
from tests.langgraph_adapter import agents
from tests.langgraph_adapter.agents import DONE, SMALL_HISTORY, busy, sent, shell, task, thread

pytestmark = pytest.mark.filterwarnings("error:stateplane")


@pytest.fixture(params=["ours first", "ours last", "wrap_graph"])
def beside(request):
    def build(model, tools, session, theirs, **options):
        if request.param == "wrap_graph":
            tools = [*tools, *agents.stateplane_tools(session)]
            return wrap_graph(create_agent(model, tools, middleware=theirs, **options), session)
        ours = [StatePlaneMiddleware(session)]
        middleware = ours + theirs if request.param == "ours first" else theirs + ours
        return create_agent(model, tools, middleware=middleware, **options)

    return build


def test_a_changing_system_prompt_and_a_rewritten_result(serve, open_session, beside):
    prompts = iter(range(99))

    @dynamic_prompt
    def numbered(request):
        return f"Call {next(prompts)}."

    @wrap_tool_call
    def shortened(request, handler):
        return ToolMessage(handler(request).text[:300], tool_call_id=request.tool_call["id"])

    model, server = serve([*busy(9), DONE])
    session = open_session(history_tokens=SMALL_HISTORY)

    beside(model, [shell], session, [numbered, shortened]).invoke(task())

    assert [request[0]["content"] for request in sent(server)] == [f"Call {n}." for n in range(10)]
    assert extends(sent(server)[1][1:], sent(server)[0][1:])
    assert agents.calls_logged(session) == [f"ls folder{step}" for step in range(9)]
    first = f"out-{logged(session, 'tool_called')[0].number}"
    assert agents.was_cut(server)
    assert "line 19 from ls folder0" in session.recall(first)


def test_a_retried_model_call_is_one_prompt(serve, open_session, beside):
    failures = [ConnectionError("dropped")]

    @wrap_model_call
    def flaky(request, handler):
        response = handler(request)
        if failures:
            raise failures.pop()
        return response

    (model, server), session = serve([DONE, DONE]), open_session()
    beside(model, [], session, [ModelRetryMiddleware(initial_delay=0), flaky]).invoke(task())

    assert server.requests[0] == server.requests[1]
    assert session.state().usage.prompts == 1


def test_state_outlives_a_summary(serve, open_session, beside):
    model, server = serve([agents.decide("Keep the flag"), *busy(7), DONE])
    summariser, summarised = serve(lambda request: [say("Some folders were listed.")])
    summaries = SummarizationMiddleware(summariser, trigger=("messages", 8), keep=("messages", 2))
    session = open_session()
    session.record_user_constraint("tests", text="Do not edit the tests.")

    beside(model, [shell], session, [summaries]).invoke(task())

    last = sent(server)[-1]
    assert "Some folders were listed." in last[0]["content"]
    rules, facts = blocks(last, "CONTEXT")
    assert "Do not edit the tests." in rules and "Keep the flag" in facts
    assert "STATEPLANE" not in repr(summarised.requests)
    assert len(agents.calls_logged(session)) == 8
    assert logged(session, "branch_forked") == []
    assert not any(
        "summary" in e.payload.cut.query for e in logged(session, "prompt_sent") if e.payload.cut
    )


@pytest.mark.parametrize("keep", [0, 1])
def test_cleared_results_are_recorded_once_and_whole(serve, open_session, beside, keep, request):
    pairs = [[*first, *second] for first, second in zip(busy(4), busy(4, 4), strict=True)]
    model, server = serve([agents.decide("Keep the flag"), *pairs, DONE])
    clearing = ContextEditingMiddleware(edits=[ClearToolUsesEdit(trigger=300, keep=keep)])
    session = open_session()
    session.record_user_constraint("tests", text="Do not edit the tests.")

    beside(model, [shell], session, [clearing]).invoke(task())

    assert "[cleared]" in text_of(sent(server)[-1])
    told = "".join(blocks(sent(server)[-1]))
    assert "Do not edit the tests." in told
    # What clears a result after us clears the facts at its end.
    assert "Keep the flag" in told or "ours last" not in request.node.name
    assert sorted(agents.calls_logged(session)[1:]) == [f"ls folder{step}" for step in range(8)]
    assert "[cleared]" not in [action.outcome for action in session.state().actions]
    assert logged(session, "branch_forked") == []


@pytest.mark.parametrize("mode", ["batched", "per_call"])
@pytest.mark.parametrize("decision", ["approve", "edit", "reject"])
def test_what_is_recorded_is_what_the_human_let_run(serve, open_session, beside, decision, mode):
    def write_file(path: str, content: str) -> str:
        """Write a file."""
        return "Written."

    model, server = serve([[call("write_file", path="asked.py", content="x = 1\n")], DONE])
    review = HumanInTheLoopMiddleware({"write_file": True}, interrupt_mode=mode)
    session = open_session()
    agent = beside(model, [write_file], session, [review], checkpointer=InMemorySaver())
    answer = {"type": decision}
    if decision == "edit":
        arguments = {"path": "edited.py", "content": "x = 2\n"}
        answer["edited_action"] = {"name": "write_file", "args": arguments}

    agent.invoke(task(), thread())
    assert agents.calls_logged(session) == []
    agent.invoke(Command(resume={"decisions": [answer]} if mode == "batched" else answer), thread())

    written = {"approve": ["asked.py"], "edit": ["edited.py"], "reject": []}[decision]
    assert [file.path for file in session.state().touched_files] == written
    assert [action.failed for action in session.state().actions] == [decision == "reject"]
    assert len(agents.calls_logged(session)) == 1
    assert extends(sent(server)[1], sent(server)[0])
