"""A wrapped node: what it is given, and what is made of its output."""

import asyncio
import functools
import inspect
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from typing import Any, NamedTuple

from langchain_core.runnables import Runnable, RunnableConfig
from langgraph.errors import GraphInterrupt

from stateplane_core.adapter_api import Call, Host, InvalidInputError, host_of
from stateplane_langgraph._internals import untraced_node
from stateplane_langgraph.history_restorer import HistoryRestorer
from stateplane_langgraph.messages import MESSAGES, is_message, unanswered_calls
from stateplane_langgraph.model_calls import (
    already_prepared,
    prepare,
    record_reply,
    without_session,
)
from stateplane_langgraph.reading import call_from
from stateplane_langgraph.replies import ReplyListener
from stateplane_langgraph.sessions import Sessions
from stateplane_langgraph.state_messages import fields_of, messages_in, with_fields
from stateplane_langgraph.tool_calls import ToolRecorder


class NodeRole(NamedTuple):
    calls_model: bool
    # It may run commands even when it is given no tool call to answer.
    runs_commands: bool
    # The words in its code, to choose by when the state holds several conversations.
    words: frozenset[str] = frozenset()
    model_limit: int | None = None
    # Whether its tools' sub-agents are kept from protected paths.
    protects: bool = False


def wrapped_runnable(
    node: Runnable[Any, Any], sessions: Sessions, role: NodeRole
) -> Runnable[Any, Any]:
    # LangGraph finds a node's subgraph through these closures.
    def invoke(state: Any, config: RunnableConfig) -> Any:
        return _run(lambda given: node.invoke(given, config), state, sessions, role)

    async def ainvoke(state: Any, config: RunnableConfig) -> Any:
        return await _arun(lambda given: node.ainvoke(given, config), state, sessions, role)

    return untraced_node(node, invoke, ainvoke)


def wrapped_function(
    node: Callable[..., Any], sessions: Sessions, role: NodeRole
) -> Callable[..., Any]:
    """LangGraph reads the signature for what to inject, the input's schema and the next nodes."""

    def call(state: Any, /, *args: Any, **kwargs: Any) -> Any:
        return _run(lambda given: node(given, *args, **kwargs), state, sessions, role)

    async def acall(state: Any, /, *args: Any, **kwargs: Any) -> Any:
        return await _arun(lambda given: node(given, *args, **kwargs), state, sessions, role)

    is_object = not inspect.isroutine(node) and inspect.ismethod(node.__call__)  # type: ignore[operator]
    described = node.__call__ if is_object else node  # type: ignore[operator]
    is_async = inspect.iscoroutinefunction(node) or inspect.iscoroutinefunction(node.__call__)  # type: ignore[operator]
    wrapper = functools.wraps(described)(acall if is_async else call)
    wrapper.__name__ = getattr(node, "__name__", type(node).__name__)
    return wrapper


def _run(call: Callable[[Any], Any], state: Any, sessions: Sessions, role: NodeRole) -> Any:
    if (session := sessions.current()) is None:
        given, restored = _without_session(state, sessions, role)
        return restored(call(given))
    run = NodeRun(host_of(session), role, state)
    with run.running():
        output = call(run.state)
    return run.finish(output)


async def _arun(
    call: Callable[[Any], Awaitable[Any]], state: Any, sessions: Sessions, role: NodeRole
) -> Any:
    if (session := await sessions.acurrent()) is None:
        given, restored = _without_session(state, sessions, role)
        return restored(await call(given))
    run = await asyncio.to_thread(NodeRun, host_of(session), role, state)
    with run.running():
        output = await call(run.state)
    return await asyncio.to_thread(run.finish, output)


def _without_session(
    state: Any, sessions: Sessions, role: NodeRole
) -> tuple[Any, Callable[[Any], Any]]:
    """The state to give the node, and what undoes that in its output."""
    if role.calls_model and not sessions.observed_last:
        conversations = _conversations(state)
        with suppress(InvalidInputError):
            key = _conversation_key(conversations, role.words)
            sent = without_session(conversations[key])
            return _with_messages(state, key, sent), HistoryRestorer(
                conversations[key], sent
            ).restored
    return state, lambda output: output


def _with_messages(state: Any, key: str | None, messages: list[Any]) -> Any:
    return messages if key is None else with_fields(state, {key: messages})


class NodeRun:
    """Making one and finishing it may wait for the store."""

    def __init__(self, host: Host, role: NodeRole, state: Any) -> None:
        self.state = state
        self._host = host
        self._role = role
        self._recorder = ToolRecorder(host, protect=role.protects)
        self._given: list[Sequence[Any]] = []
        self._waiting: list[Call] = []
        self._restorer: HistoryRestorer | None = None
        self._prompt: int | None = None
        self._listener: ReplyListener | None = None
        with self._host.guarded():
            self._begin(_conversations(state))

    @contextmanager
    def running(self) -> Iterator[None]:
        with (
            self._recorder.recording(wired=self._role.runs_commands or bool(self._waiting)),
            already_prepared(self._host) if self._restorer else nullcontext(),
            self._listener.listening() if self._listener else nullcontext(),
        ):
            try:
                yield
            except GraphInterrupt as interrupt:
                # Its value goes into the checkpoint too.
                interrupt.args = self._restored(interrupt.args)
                raise

    def finish(self, output: Any) -> Any:
        output = self._restored(output)
        with self._host.guarded():
            given = {id(message) for messages in self._given for message in messages}
            new = [message for message in messages_in(output) if id(message) not in given]
            self._recorder.record_missed([*self._waiting, *self._calls_made_in(new)], output)
            if self._listener:
                self._record_reply(new, self._listener.reply)
        return output

    def _begin(self, conversations: Mapping[str | None, Sequence[Any]]) -> None:
        self._given = [tuple(messages) for messages in conversations.values()]
        if self._role.calls_model:
            key = _conversation_key(conversations, self._role.words)
            transcript = conversations[key]
            # No model can be sent a call without its result, so this node is here to answer it.
            # `create_agent` answers a call whose arguments are not JSON in the model's own node.
            calls = unanswered_calls(transcript)
            self._waiting = [call for call in calls if isinstance(call.arguments, Mapping)]
            if not self._waiting:
                sent, self._prompt = prepare(self._host, transcript, self._role.model_limit)
                self._restorer = HistoryRestorer(transcript, sent)
                self._listener = ReplyListener(len(sent)) if self._prompt else None
                self.state = _with_messages(self.state, key, sent)
        else:
            self._waiting = _sent_calls(self.state) or [
                call for messages in self._given for call in unanswered_calls(messages)
            ]

    def _restored(self, output: Any) -> Any:
        with self._host.guarded():
            return self._restorer.restored(output) if self._restorer else output
        return output

    def _record_reply(self, new: Sequence[Any], heard: object) -> None:
        """A node may call a client that we cannot hear, or keep the reply out of its messages."""
        own = [message for message in new if MESSAGES.read(message).role == "assistant"]
        reply = own[-1:] or ([heard] if heard else [])
        record_reply(self._host, self._prompt, reply, getattr(heard, "usage_metadata", None))

    def _calls_made_in(self, new: Sequence[Any]) -> list[Call]:
        """For a node that both calls the model and runs its tools."""
        items = list(map(MESSAGES.read, new))
        answered = {result.call_id for item in items for result in item.results}
        calls = [call for item in items for call in item.calls if call.id in answered]
        if not calls:
            return []
        old = (MESSAGES.read(message) for messages in self._given for message in messages)
        known = {call.id for item in old for call in item.calls}
        return [call for call in calls if call.id not in known]


def _conversations(state: Any) -> dict[str | None, Sequence[Any]]:
    """The state's lists of messages by key. None is the key of a state that is itself a list."""
    parts: Mapping[Any, Any] = {None: state} if isinstance(state, list) else fields_of(state)
    return {
        key: value
        for key, value in parts.items()
        if isinstance(value, (list, tuple))
        and (any(map(is_message, (*value[:1], *value[-1:]))) or key == "messages")
    }


def _conversation_key(
    conversations: Mapping[str | None, Sequence[Any]], words: frozenset[str]
) -> str | None:
    # `create_react_agent` sends this in place of the messages.
    if "llm_input_messages" in conversations:
        return "llm_input_messages"
    keys: list[str | None] = [key for key in conversations if key in words]
    keys = keys or list(conversations)
    if "messages" in keys:
        return "messages"
    if len(keys) == 1:
        return keys[0]
    found = f"several ({', '.join(map(str, keys))})" if keys else "none"
    raise InvalidInputError(
        f"a model node's state needs one list of messages, and has {found}. "
        'Name the list that goes to the model "messages"'
    )


def _sent_calls(state: Any) -> list[Call]:
    """`Send` gives a tools node its calls in place of a state."""
    parts = state if isinstance(state, list) else [state, fields_of(state).get("tool_call")]
    dicts = (part for part in parts if isinstance(part, dict))
    return [call_from(part) for part in dicts if part.get("type") == "tool_call"]
