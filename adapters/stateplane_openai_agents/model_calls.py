"""Preparing each request once, whether the filter or a hook sees it first."""

import asyncio
import inspect
import uuid
from collections import OrderedDict
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from agents import Agent, ModelResponse
from agents.run_config import CallModelData, CallModelInputFilter, ModelInputData

from stateplane_core.adapter_api import Actor, Call, Host
from stateplane_openai_agents import sub_agents
from stateplane_openai_agents._internals import HeldHistory, held_history, model_limit, run_context
from stateplane_openai_agents.codec import ITEMS

# One that falls out gets a whole context again.
_CONVERSATIONS_KEPT = 1_000
_CANNOT_TRIM = (
    "the provider holds this conversation (previous_response_id or conversation_id), so state is "
    "added but nothing can be trimmed. To cut costs, keep the history in a Session of the SDK."
)


class Conversation(NamedTuple):
    """One that the provider holds: our name for it, and the calls that it is waiting on."""

    name: str
    calls: dict[str, Call]


@dataclass
class ModelCall:
    # Two hooks objects on one session may share a run, one as its filter and one as its hooks.
    host: Host
    actor: Actor
    held: HeldHistory | None = None
    conversation: Conversation | None = None
    model_limit: int | None = None
    # The event of its prompt.
    prompt: int | None = None
    # A handoff may fold the user's request into another message, or leave it out.
    has_request: bool = True
    # What the filter gave back to the SDK, which the hook then leaves alone.
    filtered: list[Any] | None = None


# Set in the run's own task, so that concurrent and nested runs never see each other's.
_current: ContextVar[ModelCall | None] = ContextVar("stateplane_model_call", default=None)


class ModelCalls:
    def __init__(self, host: Host) -> None:
        self._host = host
        self._conversations: OrderedDict[str, Conversation] = OrderedDict()
        # For each run, the last prompt that held the user's request.
        self._asked_in: WeakKeyDictionary[object, int | None] = WeakKeyDictionary()

    async def filter(
        self, theirs: CallModelInputFilter | None, data: CallModelData[Any]
    ) -> ModelInputData:
        call = self._begin(data.agent, run_context())
        items = await asyncio.to_thread(self._prepare, call, data.model_data.input)
        request = ModelInputData(items, data.model_data.instructions)
        if theirs:
            changed = theirs(CallModelData(request, data.agent, data.context))
            request = await changed if inspect.isawaitable(changed) else changed
        # The SDK has its own error for a filter that gives anything else.
        if isinstance(request, ModelInputData) and (newest := _current.get()):
            newest.filtered = request.input
        return request

    def edit_in_place(
        self, context: object, agent: Agent[Any], system_prompt: str | None, input_items: list[Any]
    ) -> Callable[[], None] | None:
        """The work to do for a request that the filter has not prepared."""
        call = _current.get()
        if call and call.host is self._host and call.filtered is not None:
            filtered, call.filtered = call.filtered, None
            # The SDK removes duplicates in between, and for some handoffs copies the items.
            shares_items = not set(map(id, input_items)).isdisjoint(map(id, filtered))
            if shares_items or input_items == filtered:
                return None
        begun = self._begin(agent, context)

        def edit() -> None:
            input_items[:] = self._prepare(begun, input_items)

        return edit

    def answered(
        self, context: object, response: ModelResponse, calls: dict[str, Call]
    ) -> Callable[[], None] | None:
        """Only now is it certain that the provider has our last block."""
        call = _current.get()
        if call is None or call.host is not self._host:
            return None
        if call.held and call.conversation:
            handle = call.held.conversation_id or response.response_id
            self._conversations[handle or ""] = call.conversation._replace(calls=calls)
            if len(self._conversations) > _CONVERSATIONS_KEPT:
                self._conversations.popitem(last=False)
        if call.has_request:
            self._asked_in[context] = call.prompt
        return partial(
            self._record, call.prompt, self._asked_in.get(context, call.prompt), response
        )

    def _record(self, prompt: int | None, asked_in: int | None, response: ModelResponse) -> None:
        self._host.record_usage(prompt, response.usage)
        self._host.record_reply(asked_in, response.output, ITEMS)

    def _begin(self, agent: Agent[Any], context: object) -> ModelCall:
        call = ModelCall(self._host, agent.name)
        with self._host.guarded():
            sub_agents.enter(context)
            call.actor = sub_agents.acting_as(agent.name)
            call.held = held_history()
            call.model_limit = model_limit(agent)
        if call.held:
            # Taken, not read: a second request from the same point never got the later blocks.
            handle = call.held.conversation_id or call.held.previous_response_id
            known = self._conversations.pop(handle, None) if handle else None
            call.conversation = known or Conversation(uuid.uuid4().hex, {})
        _current.set(call)
        return call

    def _prepare(self, call: ModelCall, items: list[Any]) -> list[Any]:
        if call.conversation is None:
            with self._host.guarded():
                call.has_request = any(ITEMS.read(item).role == "user" for item in items)
            prompt = self._host.prepare(items, ITEMS, call.actor, model_limit=call.model_limit)
        else:
            self._host.warn_once("held", _CANNOT_TRIM)
            prompt = self._host.prepare_held(items, ITEMS, call.actor, *call.conversation)
        call.prompt = prompt.event
        return prompt.messages
