"""Nodes of every form, and states of every form. The graph stores what it would without us."""

import asyncio
import copy
import functools
import operator
from dataclasses import dataclass, field
from typing import Annotated, Literal, TypedDict

import pytest
from langchain_core.messages import (
    AnyMessage,
    RemoveMessage,
    SystemMessage,
    convert_to_messages,
    convert_to_openai_messages,
)
from langchain_core.runnables import RunnableConfig, RunnableLambda
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import END, START, MessagesState, StateGraph, add_messages
from langgraph.graph.message import REMOVE_ALL_MESSAGES
from langgraph.runtime import Runtime
from langgraph.store.base import BaseStore
from langgraph.store.memory import InMemoryStore
from langgraph.types import Command, Overwrite, Send, StreamWriter, interrupt
from pydantic import BaseModel

from stateplane_langgraph import wrap_graph, wrap_node
from tests.chat import assistant, blocks, tool
from tests.langgraph_adapter import agents
from tests.langgraph_adapter.agents import DONE, SMALL_HISTORY, sent, task, thread

pytestmark = pytest.mark.filterwarnings("error:stateplane")


class Plain(TypedDict):
    messages: list


class Appended(TypedDict):
    messages: Annotated[list, operator.add]


class Model(BaseModel):
    messages: Annotated[list[AnyMessage], add_messages]


class PlainModel(BaseModel):
    messages: list[AnyMessage]
    role: str = "assistant"


@dataclass(frozen=True)
class Record:
    messages: list = field(default_factory=list)


def history():
    """Two requests, steps to drop around the second, and a newest result that must be cut."""
    messages = [{"role": "user", "content": "First."}]
    for step in range(8):
        output = f"an entry of folder {step}\n" * (3_000 if step == 7 else 30)
        asked = assistant((f"c{step}", "shell", {"command": f"ls {step}"}), content="")
        messages += [asked, tool(f"c{step}", output)]
        if step == 3:
            messages += [
                {"role": "assistant", "content": "Done."},
                {"role": "user", "content": "Go."},
            ]
    return messages


def one_node(state, node):
    return StateGraph(state).add_node("model", node).add_edge(START, "model")


def appended_in_place(state, reply):
    state.messages.append(reply)
    return state


RETURNS = {
    "reply alone": (Appended, lambda state, reply: {"messages": [reply]}),
    "input too": (MessagesState, lambda state, reply: {"messages": [*state["messages"], reply]}),
    "no reducer": (Plain, lambda state, reply: {"messages": [*state["messages"], reply]}),
    "copies": (
        Plain,
        lambda state, reply: {"messages": [*copy.deepcopy(state["messages"]), reply]},
    ),
    "converted": (
        Plain,
        lambda state, reply: {"messages": convert_to_openai_messages([*state["messages"], reply])},
    ),
    "system first": (
        Plain,
        lambda state, reply: {"messages": [SystemMessage("Hi"), *state["messages"], reply]},
    ),
    "merged": (Plain, lambda state, reply: {"messages": add_messages(state["messages"], [reply])}),
    "command": (
        Plain,
        lambda state, reply: Command(update={"messages": [*state["messages"], reply]}),
    ),
    "commands": (
        Plain,
        lambda state, reply: [Command(update=[("messages", [*state["messages"], reply])])],
    ),
    "overwrite": (
        MessagesState,
        lambda state, reply: {"messages": Overwrite([*state["messages"], reply])},
    ),
    "remove all": (
        MessagesState,
        lambda state, reply: {
            "messages": [RemoveMessage(REMOVE_ALL_MESSAGES), *state["messages"], reply]
        },
    ),
    "pydantic": (Model, lambda state, reply: Model(messages=[*state.messages, reply])),
    "pydantic in place": (PlainModel, appended_in_place),
    "dataclass": (Record, lambda state, reply: Record([*state.messages, reply])),
    "list": (Annotated[list, add_messages], lambda state, reply: [*state, reply]),
}


def messages_of(state):
    if isinstance(state, list):
        return state
    return state["messages"] if isinstance(state, dict) else state.messages


@pytest.mark.parametrize("case", RETURNS)
def test_the_graph_stores_what_it_would_without_us(serve, open_session, case):
    state_type, returned = RETURNS[case]
    model, server = serve([DONE, DONE])

    def node(state):
        return returned(state, model.invoke(messages_of(state)))

    def run(builder):
        saver, given = InMemorySaver(), convert_to_messages(history())
        graph = builder.compile(checkpointer=saver)
        chunks = agents.stream(graph, given if case == "list" else {"messages": given}, thread())
        assert "stateplane" not in (repr(chunks) + agents.everything_in(saver)).lower()
        return convert_to_openai_messages(messages_of(graph.get_state(thread()).values))

    wrapped = wrap_node(node, open_session(history_tokens=SMALL_HISTORY))
    assert run(one_node(state_type, wrapped)) == run(one_node(state_type, node))
    assert agents.was_cut(server)
    assert len(repr(sent(server)[0])) < len(repr(sent(server)[1])) / 4


def test_dict_messages_reach_the_node_as_dicts(serve, open_session):
    model, server = serve([DONE])

    def node(state):
        reply = model.root_client.chat.completions.create(model="m", messages=state["messages"])
        return {"messages": [*state["messages"], reply.choices[0].message.model_dump()]}

    session = open_session(history_tokens=SMALL_HISTORY)
    result = wrap_graph(one_node(Plain, node), session).compile().invoke({"messages": history()})

    assert result["messages"][:-1] == history()
    assert agents.was_cut(server)
    assert agents.summaries(session) == [f"ls {step}" for step in range(8)]


def test_tuple_messages_reach_the_node_as_tuples(open_session):
    seen = []

    def node(state):
        seen.extend(f"{role}: {text}" for role, text in state["messages"])
        return {"messages": [*state["messages"], ("ai", "Hello.")]}

    given = [("system", "Be brief."), ("ai", "Hello."), ("human", "Again.")]
    result = one_node(Plain, wrap_node(node, open_session())).compile().invoke({"messages": given})

    assert seen[-1].startswith("user: STATEPLANE CONTEXT")
    assert result["messages"] == [*given, ("ai", "Hello.")]


def test_a_reply_that_repeats_an_old_one_is_still_one_message(open_session):
    node = wrap_node(
        lambda state: {"messages": [{"role": "assistant", "content": "Done."}]},
        open_session(history_tokens=SMALL_HISTORY),
    )
    assert node({"messages": history()}) == {
        "messages": [{"role": "assistant", "content": "Done."}]
    }


def test_a_context_that_the_user_pasted_stays_in_the_graphs_state(open_session):
    session = open_session()
    session.record_goal("Ship it")
    pasted = {"role": "user", "content": f"{session.context().text}\n\nNow fix the discount."}
    reply = {"role": "assistant", "content": "Done."}
    node = wrap_node(lambda state: {"messages": [*state["messages"], reply]}, session)
    assert node({"messages": [pasted]}) == {"messages": [pasted, reply]}


def test_sends_interrupts_and_removals_hold_no_block(open_session):
    def node(state):
        interrupt({"shown": state["messages"]})
        removals = [RemoveMessage(message.id) for message in state["messages"][1:]]
        return Command(update={"messages": removals}, goto=Send("next", state))

    received, saver = [], InMemorySaver()
    builder = one_node(MessagesState, wrap_node(node, open_session()))
    builder.add_node("next", lambda state: received.extend(state["messages"]))
    graph = builder.compile(checkpointer=saver)

    paused = graph.invoke(task(), thread())
    graph.invoke(Command(resume=True), thread())

    assert [message.text for message in paused["__interrupt__"][0].value["shown"]] == ["Fix it."]
    assert [message.text for message in received] == ["Fix it."]
    assert "STATEPLANE" not in agents.everything_in(saver)


def test_the_node_gets_the_conversation_that_its_code_names(serve, open_session):
    class Two(TypedDict):
        chat: Annotated[list, add_messages]
        notes: Annotated[list, add_messages]

    model, server = serve([DONE])
    node = wrap_node(lambda state: {"chat": [model.invoke(state["chat"])]}, open_session())

    one_node(Two, node).compile().invoke({"chat": ["Fix it."], "notes": ["A note."]})

    assert blocks(sent(server)[0], "CONTEXT")


def test_a_state_without_messages_warns_and_runs(open_session):
    with pytest.warns(RuntimeWarning, match="needs one list of messages, and has none"):
        assert wrap_node(lambda state: state, open_session())({"count": 1}) == {"count": 1}


class Asked(TypedDict):
    messages: Annotated[list, add_messages]


class Whole(Asked):
    seen: dict


def described(state, **more):
    return {"seen": {"keys": list(state), "last": state["messages"][-1].text[:18], **more}}


def injected(
    state: Asked,
    config: RunnableConfig,
    *,
    runtime: Runtime,
    store: BaseStore,
    writer: StreamWriter,
) -> Command[Literal["after"]]:
    writer("written")
    given = [config["configurable"]["thread_id"], runtime.context, store.get(("n",), "k").value]
    return Command(update=described(state, given=given), goto="after")


async def injected_async(
    state: Asked,
    config: RunnableConfig,
    *,
    runtime: Runtime,
    store: BaseStore,
    writer: StreamWriter,
) -> Command[Literal["after"]]:
    return injected(state, config, runtime=runtime, store=store, writer=writer)


class Injected:
    def __call__(
        self, state: Asked, config, *, runtime: Runtime, store: BaseStore, writer: StreamWriter
    ) -> Command[Literal["after"]]:
        return injected(state, config, runtime=runtime, store=store, writer=writer)


@pytest.mark.parametrize("whole_graph", [False, True])
@pytest.mark.parametrize("node", [injected, injected_async, Injected(), Injected().__call__])
def test_a_signature_keeps_its_meaning(open_session, node, whole_graph):
    session, store = open_session(), InMemoryStore()
    store.put(("n",), "k", {"stored": 1})
    builder = one_node(Whole, node if whole_graph else wrap_node(node, session))
    builder.add_node("after", lambda state: None).add_edge("after", END)
    graph = (wrap_graph(builder, session) if whole_graph else builder).compile(store=store)

    async def run():
        given = {**task(), "seen": {}}
        chunks = graph.astream(given, thread(), context="c", stream_mode=["custom", "updates"])
        return [chunk async for _, chunk in chunks]

    seen = {"keys": ["messages"], "last": "STATEPLANE CONTEXT", "given": ["t", "c", {"stored": 1}]}
    assert asyncio.run(run())[:2] == ["written", {"model": {"seen": seen}}]
    assert ("model", "after") in [edge[:2] for edge in graph.get_graph().edges]


def model(state, extra=None):
    return {**described(state), "messages": state["messages"]}


def generated(state):
    yield model(state)


@pytest.mark.parametrize("run", [agents.stream, agents.astream])
@pytest.mark.parametrize(
    "node",
    [
        RunnableLambda(model),
        RunnableLambda(lambda state: state) | model,
        functools.partial(model, extra=1),
        generated,
    ],
    ids=["lambda", "sequence", "partial", "generator"],
)
def test_other_kinds_of_node(open_session, node, run):
    graph = one_node(Whole, wrap_node(node, open_session())).compile()

    chunks = run(graph, task())

    assert chunks[-1][2]["seen"]["last"] == "STATEPLANE CONTEXT"
    assert "Recorded state" not in repr(chunks)


def test_a_wrapped_function_keeps_its_name(open_session):
    assert list(StateGraph(Whole).add_node(wrap_node(model, open_session())).nodes) == ["model"]
