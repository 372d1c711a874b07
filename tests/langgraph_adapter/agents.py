"""Agents of each shape, ways to run them, and what to look at afterwards."""

import asyncio
import warnings

from langchain.agents import create_agent
from langchain_core.tools import tool
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, create_react_agent, tools_condition

from examples.fix_a_bug.scripted_server import call, say
from stateplane_langgraph import StatePlaneMiddleware, stateplane_tools, wrap_graph, wrap_node
from tests.chat import blocks, logged

DONE = [say("Done.")]
# A few steps of `shell` below.
SMALL_HISTORY = 500
# The development environment's other plugins would be most of each pytest run's time.
ONLY_OUR_PLUGIN = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTEST_PLUGINS": "stateplane_pytest"}


@tool
def shell(command: str) -> str:
    """Run a command."""
    return "\n".join(f"line {number} from {command}" for number in range(20))


def busy(steps, first=0):
    return [[call("shell", command=f"ls folder{first + step}")] for step in range(steps)]


def decide(title):
    return [call("stateplane_record_decision", title=title)]


def task(text="Fix it."):
    return {"messages": [{"role": "user", "content": text}]}


def thread(name="t"):
    return {"configurable": {"thread_id": name}}


def loop(node, tools_node, state=MessagesState):
    builder = StateGraph(state)
    builder.add_node("think", node)
    builder.add_node("tools", tools_node)
    builder.add_edge(START, "think")
    builder.add_conditional_edges("think", tools_condition)
    builder.add_edge("tools", "think")
    return builder


def model_node(model, tools=()):
    bound = model.bind_tools(tools) if tools else model

    def think(state):
        return {"messages": [bound.invoke(state["messages"])]}

    return think


def with_middleware(model, tools, session, protect=False, **options):
    middleware = [StatePlaneMiddleware(session, protect=protect)]
    return create_agent(model, tools, middleware=middleware, **options)


def wrapped_builder(model, tools, session, protect=False, **options):
    tools = [*tools, *stateplane_tools(session)]
    builder = loop(model_node(model, tools), ToolNode(tools))
    return wrap_graph(builder, session, protect=protect).compile(**options)


def wrapped_agent(model, tools, session, protect=False, **options):
    agent = create_agent(model, [*tools, *stateplane_tools(session)], **options)
    return wrap_graph(agent, session, protect=protect)


def react_agent(model, tools, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)
        return create_react_agent(model, tools, **options)


def wrapped_react_agent(model, tools, session, protect=False, **options):
    agent = react_agent(model, [*tools, *stateplane_tools(session)], **options)
    return wrap_graph(agent, session, protect=protect)


def wrapped_nodes(model, tools, session, **options):
    tools = [*tools, *stateplane_tools(session)]
    nodes = (wrap_node(node, session) for node in (model_node(model, tools), ToolNode(tools)))
    return loop(*nodes).compile(**options)


def wrapped_model_node(model, tools, session, **options):
    return loop(wrap_node(model_node(model, tools), session), ToolNode(tools)).compile(**options)


MAIN_WAYS = [with_middleware, wrapped_builder]
WAYS = [*MAIN_WAYS, wrapped_agent, wrapped_react_agent, wrapped_nodes]


def invoke(graph, given, config=None):
    return graph.invoke(given, config)


def ainvoke(graph, given, config=None):
    return asyncio.run(graph.ainvoke(given, config))


_STREAMS = {"stream_mode": ["messages", "updates", "values"], "subgraphs": True}


def stream(graph, given, config=None):
    return list(graph.stream(given, config, **_STREAMS))


def astream(graph, given, config=None):
    async def collect():
        return [chunk async for chunk in graph.astream(given, config, **_STREAMS)]

    return asyncio.run(collect())


def sent(server):
    return [request["messages"] for request in server.requests]


def was_cut(server):
    """A cut in a tool loop puts the whole context after a result."""
    results = [
        message for request in sent(server) for message in request if message["role"] == "tool"
    ]
    return bool(blocks(results, "CONTEXT"))


def summaries(session):
    return [action.summary for action in session.state().actions]


def decisions(session):
    return [decision.title for decision in session.state().decisions]


def calls_logged(session):
    return [event.payload.summary for event in logged(session, "tool_called")]


def everything_in(checkpointer):
    return repr([(saved.checkpoint, saved.pending_writes) for saved in checkpointer.list(None)])
