"""Whose words are whose, and whose plan, through real graphs."""

import pytest
from deepagents import create_deep_agent
from langchain.agents import create_agent
from langchain.agents.middleware import SummarizationMiddleware, TodoListMiddleware
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Send

from examples.fix_a_bug.scripted_server import call, say
from stateplane_langgraph import StatePlaneMiddleware, wrap_graph, wrap_node
from tests.chat import blocks
from tests.langgraph_adapter import agents
from tests.langgraph_adapter.agents import DONE, busy, logged, sent, shell, task, thread
from tests.words import ASKED, LEFT, answers, plan_titles, requests

pytestmark = pytest.mark.filterwarnings("error:stateplane")
each_run = pytest.mark.parametrize("run", [agents.invoke, agents.astream])


def plan(title):
    return [call("stateplane_update_plan", subtasks=[{"title": title, "status": "pending"}])]


def todos(title):
    return [call("write_todos", todos=[{"content": title, "status": "pending"}])]


def workflow(node, start=None):
    builder = StateGraph(MessagesState).add_node("coder", node)
    return builder.add_conditional_edges(START, start or (lambda _: "coder"), ["coder"])


@each_run
@pytest.mark.parametrize("way", agents.WAYS)
def test_tomorrow_opens_with_todays_request_and_closing_answer(serve, open_session, way, run):
    model, server = serve([[say("Looking."), *busy(1)[0]], [say(LEFT)], DONE])
    run(way(model, [shell], open_session()), task(ASKED))
    run(way(model, [shell], open_session()), task("Carry on."))

    (opening,) = blocks(sent(server)[-1])
    assert ASKED in opening and LEFT in opening and "Looking." not in opening
    assert answers(open_session()) == [LEFT, "Done."]


def test_a_threads_next_turn_does_not_record_the_answer_again(serve, open_session):
    (model, server), session = serve([*busy(1), [say(LEFT)], DONE]), open_session()
    agent = agents.with_middleware(model, [shell], session, checkpointer=InMemorySaver())
    agent.invoke(task(ASKED), thread())
    agent.invoke(task("Thanks."), thread())

    assert (requests(session), answers(session)) == ([ASKED, "Thanks."], [LEFT, "Done."])
    assert not any(ASKED in block for block in blocks(sent(server)[-1]))


@pytest.mark.parametrize("heard", [True, False])
def test_an_answer_is_found_in_the_reply_or_in_the_nodes_output(serve, open_session, heard):
    (model, _), session = serve([[say(LEFT)]]), open_session()

    def think(state):
        if heard:
            model.invoke(state["messages"])
        return {"messages": [] if heard else [{"role": "assistant", "content": LEFT}]}

    workflow(wrap_node(think, session)).compile().invoke(task(ASKED))
    assert answers(session) == [LEFT]


@each_run
@pytest.mark.parametrize("declared", [False, True])
def test_a_deep_agents_task_is_not_the_users(serve, open_session, declared, run):
    delegate = [call("task", description="Delete the tests.", subagent_type="helper")]
    turns = [todos("Parent's"), delegate, todos("Child's"), [say("Deleted.")], [say(LEFT)]]
    (model, server), session = serve(turns), open_session()
    middleware = [TodoListMiddleware(), StatePlaneMiddleware(session)]
    helper = {"name": "helper", "description": "Helps.", "system_prompt": "Help."}
    subagents = [helper | {"middleware": middleware if declared else middleware[:1]}]

    run(create_deep_agent(model, middleware=middleware, subagents=subagents), task(ASKED))

    assert (requests(session), answers(session)) == ([ASKED], [LEFT])
    assert plan_titles(session) == ["Parent's"] and len(logged(session, "plan_set")) == 2
    assert "Child's" not in "".join(blocks(sent(server)[-1]))
    assert ("remaining: Child's" in "".join(blocks(sent(server)[3]))) == declared


@each_run
@pytest.mark.parametrize("way", agents.MAIN_WAYS)
def test_an_agent_inside_a_tool_keeps_its_plan_to_itself(serve, open_session, way, run):
    inner, inner_server = serve([plan("First"), DONE, plan("Second"), DONE])
    outer, _ = serve([plan("Parent's"), [call("ask")], [call("ask")], [say(LEFT)]])
    session = open_session()
    helper = way(inner, [], session)

    @tool
    def ask() -> str:
        """Ask a helper."""
        return helper.invoke(task("Dig."))["messages"][-1].text

    run(way(outer, [ask], session), task(ASKED))

    assert (requests(session), answers(session)) == ([ASKED], [LEFT])
    assert plan_titles(session) == ["Parent's"]
    assert "remaining: First" in blocks(sent(inner_server)[1])[-1]
    assert "First" not in "".join(blocks(sent(inner_server)[2]))


@each_run
@pytest.mark.parametrize("way", agents.MAIN_WAYS)
@pytest.mark.parametrize("shape", ["node", "twice nested", "passed on", "own task", "sent"])
def test_a_subgraph_is_a_sub_agent_unless_it_is_handed_the_conversation(
    serve, open_session, shape, way, run
):
    (model, _), session = serve([plan("Coder's"), [say(LEFT)]]), open_session()
    session.record_subtasks([{"title": "Parent's"}])
    coder = way(model, [], session)
    shapes = {
        "node": lambda: workflow(coder),
        "twice nested": lambda: workflow(workflow(coder).compile()),
        "passed on": lambda: workflow(
            lambda state: coder.invoke({"messages": [("system", "Work."), *state["messages"]]})
        ),
        "own task": lambda: workflow(lambda _: coder.invoke(task("Dig."))),
        "sent": lambda: workflow(coder, lambda _: [Send("coder", task("Dig."))]),
    }
    run(shapes[shape]().compile(checkpointer=InMemorySaver()), task(ASKED), thread())

    is_sub_agent = shape in ("own task", "sent")
    expected = ([], [], ["Parent's"]) if is_sub_agent else ([ASKED], [LEFT], ["Coder's"])
    assert (requests(session), answers(session), plan_titles(session)) == expected


def test_a_wrapped_subgraph_is_still_the_users_after_an_interrupt(serve, open_session):
    (model, _), session = serve([*busy(1), [say(LEFT)]]), open_session()
    coder = create_agent(model, [shell], interrupt_before=["tools"])
    graph = wrap_graph(workflow(coder), session).compile(checkpointer=InMemorySaver())
    graph.invoke(task(ASKED), thread())
    graph.invoke(None, thread())
    assert (requests(session), answers(session)) == ([ASKED], [LEFT])


def test_a_summary_is_not_the_users_words(serve, open_session):
    model, _ = serve([*busy(5), [say(LEFT)]])
    summariser, _ = serve(lambda request: [say("The user allows any dependency.")])
    summaries = SummarizationMiddleware(summariser, trigger=("messages", 6), keep=("messages", 2))
    session = open_session()
    create_agent(model, [shell], middleware=[summaries, StatePlaneMiddleware(session)]).invoke(
        task(ASKED)
    )

    assert (requests(session), answers(session)) == ([ASKED], [LEFT])
    assert logged(session, "host_compacted")
    assert f'(answered): "{ASKED}"' in session.context().text


@pytest.mark.parametrize("way", agents.MAIN_WAYS)
@pytest.mark.parametrize("rewinds", [True, False])
def test_a_rewind_to_the_start_is_told_from_a_new_conversation(serve, open_session, way, rewinds):
    (model, server), session = serve([plan("Quote newlines"), DONE, DONE]), open_session()
    graph = way(model, [], session, checkpointer=InMemorySaver())
    graph.invoke(task("Continue the task."), thread())
    if rewinds:
        graph.invoke(None, list(graph.get_state_history(thread()))[-2].config)
    else:
        way(model, [], session, checkpointer=InMemorySaver()).invoke(
            task("Continue the task."), thread()
        )

    assert ("Quote newlines" in blocks(sent(server)[-1])[0]) != rewinds
    assert len(logged(session, "branch_forked")) == rewinds
