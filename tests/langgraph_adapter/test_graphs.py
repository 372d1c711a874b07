"""`wrap_graph`: what it finds, what it keeps, and what it refuses."""

import functools
import subprocess
import sys

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import SummarizationMiddleware
from langchain_core.messages import ToolMessage
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.prebuilt import ToolNode
from langgraph.types import interrupt

import stateplane_langgraph
from examples.fix_a_bug.scripted_server import call
from stateplane import StatePlaneError
from stateplane_langgraph import stateplane_tools, wrap_graph, wrap_node
from tests.chat import blocks, logged
from tests.langgraph_adapter import agents
from tests.langgraph_adapter.agents import (
    DONE,
    SMALL_HISTORY,
    busy,
    loop,
    model_node,
    sent,
    shell,
    task,
    thread,
)

pytestmark = pytest.mark.filterwarnings("error:stateplane")


def chain(**nodes):
    builder = StateGraph(MessagesState).add_sequence(list(nodes.items()))
    return builder.add_edge(START, next(iter(nodes)))


def idle(state):
    return None


def test_a_builder_gives_a_builder_and_is_left_alone(serve, open_session):
    model, server = serve([DONE, DONE])
    builder = loop(model_node(model), ToolNode([shell]))

    wrapped = wrap_graph(builder, open_session())
    wrapped.add_node("extra", idle).add_edge(START, "extra")
    wrapped.add_conditional_edges("think", lambda state: "__end__")
    wrapped.compile().invoke(task())
    builder.compile().invoke(task())

    assert type(wrapped) is StateGraph
    assert (list(builder.nodes), len(builder.edges)) == (["think", "tools"], 2)
    assert len(builder.branches["think"]) == 1
    assert [len(blocks(request)) for request in sent(server)] == [1, 0]


def test_a_compiled_graph_keeps_its_checkpointer_interrupts_and_config(serve, open_session):
    model, server = serve([*busy(1), DONE, DONE])
    saver, session = InMemorySaver(), open_session()
    agent = create_agent(model, [shell], checkpointer=saver, interrupt_before=["tools"])

    wrapped = wrap_graph(agent, session)
    wrapped.invoke(task(), thread())
    assert wrapped.get_state(thread()).next == ("tools",)
    wrapped.with_config(tags=["resumed"]).invoke(None, thread())
    agent.invoke(task("Again."), thread())

    assert type(wrapped) is CompiledStateGraph
    assert wrapped.config == agent.config
    assert wrapped.get_graph().draw_mermaid() == agent.get_graph().draw_mermaid()
    assert [len(blocks(request)) for request in sent(server)] == [1, 1, 0]
    assert agents.summaries(session) == ["ls folder0"]


class Agent:
    def __init__(self, model):
        self.llm = model

    def prepare(self, state):
        return None

    def think(self, state):
        return self._ask(state["messages"])

    def _ask(self, messages):
        return {"messages": [self.llm.invoke(messages)]}


def asking(state, model):
    return {"messages": [model.invoke(state["messages"])]}


FOUND = {
    "closure": lambda model: chain(a=idle, b=model_node(model, [shell]), c=idle),
    "method": lambda model: chain(a=Agent(model).prepare, b=Agent(model).think),
    "partial": lambda model: chain(a=idle, b=functools.partial(asking, model=model)),
    "chain": lambda model: chain(
        a=idle,
        b=ChatPromptTemplate([("placeholder", "{messages}")]) | model | (lambda m: {"messages": m}),
    ),
    "summariser": lambda model: create_agent(
        model, middleware=[SummarizationMiddleware(model, trigger=("messages", 99))]
    ),
    "model chosen late": lambda model: agents.react_agent(lambda state, runtime: model, [shell]),
    "pre-model hook": lambda model: agents.react_agent(
        model, [shell], pre_model_hook=lambda state: {"llm_input_messages": state["messages"]}
    ),
}


@pytest.mark.parametrize("case", FOUND)
def test_the_models_node_is_found(serve, open_session, case):
    model, server = serve([DONE])
    session = open_session()

    graph = wrap_graph(FOUND[case](model), session)
    (graph.compile() if isinstance(graph, StateGraph) else graph).invoke(task())

    assert len(blocks(sent(server)[0], "CONTEXT")) == 1
    assert session.state().usage.prompts == 1


@pytest.mark.parametrize(
    ("graph", "found"),
    [(chain(a=idle, chatbot=idle), "chatbot"), (loop(idle, ToolNode([shell])), "think")],
)
def test_a_model_that_cannot_be_seen_is_found_by_its_name_or_its_tools(open_session, graph, found):
    session = open_session()
    wrap_graph(graph, session).compile().invoke(task())
    assert [event.actor for event in logged(session, "prompt_sent")] == [found]


def test_bad_input_gets_an_error_that_names_the_way_out(serve, open_session):
    model, session = serve([])[0], open_session()
    unknown, tools = chain(a=idle, b=idle), loop(idle, ToolNode([shell]))
    inner = create_agent(model)
    attempts = {
        "no node could be seen.*model_nodes.*nodes are: a, b": lambda: wrap_graph(unknown, session),
        r"several nodes.*\(a, b\)": lambda: wrap_graph(
            chain(a=model_node(model), b=model_node(model)), session
        ),
        "no node 'c'.*a, b": lambda: wrap_graph(unknown, session, model_nodes=["c"]),
        "not a list of names": lambda: wrap_graph(unknown, session, model_nodes="a"),
        "'tools' runs tools": lambda: wrap_graph(tools, session, model_nodes=["tools"]),
        "has none.*ToolNode": lambda: wrap_graph(unknown, session, protect=True),
        "got str.*StateGraph": lambda: wrap_graph("graph", session),
        "got int.*function": lambda: wrap_node(3, session),
        "session: got str": lambda: stateplane_tools("name"),
        "Pass that graph": lambda: wrap_node(lambda state: inner.invoke(state), session),
    }
    for message, attempt in attempts.items():
        with pytest.raises(StatePlaneError, match=message):
            attempt()
    assert session.state().event == 0


@pytest.mark.parametrize("model_nodes", [None, ["coder"], ["coder:think"], "wrap_node"])
def test_a_subgraph_keeps_no_block_in_its_own_checkpoints(serve, open_session, model_nodes):
    model, server = serve([*busy(6), DONE])
    session, saver = open_session(history_tokens=SMALL_HISTORY), InMemorySaver()
    inner = loop(model_node(model, [shell]), ToolNode([shell])).compile()
    if model_nodes == "wrap_node":
        graph = chain(plan=idle, coder=wrap_node(inner, session)).compile(checkpointer=saver)
    else:
        graph = chain(plan=idle, coder=inner).compile(checkpointer=saver)
        graph = wrap_graph(graph, session, model_nodes=model_nodes)

    chunks = agents.stream(graph, task(), thread())

    assert agents.was_cut(server)
    assert [name for name, _ in graph.get_subgraphs()] == ["coder"]
    assert len(graph.get_state(thread()).values["messages"]) == 14
    assert "STATEPLANE" not in repr(chunks) + agents.everything_in(saver)
    assert len(agents.calls_logged(session)) == 6


def test_a_graph_that_a_node_calls_can_still_be_inspected(open_session):
    inner = chain(wait=lambda state: interrupt("Go on?")).compile()
    builder = chain(model=idle, other=lambda state: inner.invoke(state))
    graph = wrap_graph(builder, open_session()).compile(checkpointer=InMemorySaver())

    graph.invoke(task(), thread())

    assert graph.get_state(thread(), subgraphs=True).tasks[0].state.next == ("wait",)


def plain_tools(state):
    calls = state["messages"][-1].tool_calls
    return {"messages": [ToolMessage("It ran.", tool_call_id=call["id"]) for call in calls]}


def tools_by_arguments(state):
    (asked,) = state["messages"][-1].tool_calls
    return {"messages": [ToolMessage(shell.invoke(asked["args"]), tool_call_id=asked["id"])]}


@pytest.mark.parametrize("run", [agents.invoke, agents.ainvoke])
@pytest.mark.parametrize("tools", [ToolNode([shell]), plain_tools, tools_by_arguments])
@pytest.mark.parametrize("whole_graph", [False, True])
def test_a_graph_that_ends_after_its_tools_records_them(
    serve, open_session, whole_graph, tools, run
):
    model, session = serve(busy(1))[0], open_session()
    if whole_graph:
        builder = wrap_graph(chain(model=model_node(model), act=tools), session)
    else:
        builder = chain(model=wrap_node(model_node(model), session), act=wrap_node(tools, session))

    run(builder.compile(), task())

    assert agents.calls_logged(session) == ["ls folder0"]


def test_a_node_that_asks_and_acts_has_its_calls_recorded(serve, open_session):
    model, session = serve(busy(1))[0], open_session()

    def both(state):
        reply = model.invoke(state["messages"])
        return {"messages": [reply, *plain_tools({"messages": [reply]})["messages"]]}

    wrap_graph(chain(both=both), session).compile().invoke(task())

    assert agents.calls_logged(session) == ["ls folder0"]


@pytest.mark.parametrize("way", [agents.with_middleware, agents.wrapped_react_agent])
def test_a_tool_that_ends_the_agent_is_recorded(serve, open_session, way):
    @tool(return_direct=True)
    def submit() -> str:
        """Hand in the work."""
        return "Submitted."

    model, session = serve([[call("submit")]])[0], open_session()
    way(model, [submit], session).invoke(task())
    assert [action.outcome for action in session.state().actions] == ["Submitted."]


def test_wrapping_only_the_model_records_each_call_at_the_next_request(serve, open_session):
    model, session = serve([*busy(2), DONE])[0], open_session()
    agents.wrapped_model_node(model, [shell], session).invoke(task())
    assert agents.calls_logged(session) == ["ls folder0", "ls folder1"]


def test_the_public_names():
    names = ["StatePlaneMiddleware", "stateplane_tools", "wrap_graph", "wrap_node"]
    assert stateplane_langgraph.__all__ == names


def test_a_missing_framework_names_the_extra():
    program = """
import sys
from stateplane import StatePlaneError

def attempt(missing, statement):
    sys.modules[missing] = None
    try:
        exec(statement)
        print("imported")
    except StatePlaneError as error:
        print(error)
    del sys.modules[missing]

attempt("langgraph", "import stateplane_langgraph")
attempt("langchain", "from stateplane_langgraph import wrap_graph, wrap_node, stateplane_tools")
attempt("langchain", "from stateplane_langgraph import StatePlaneMiddleware")
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    no_langgraph, no_langchain, no_middleware = done.stdout.splitlines()
    assert "stateplane-agents[langgraph]" in no_langgraph
    assert no_langchain == "imported"
    assert "stateplane-agents[langgraph]" in no_middleware
