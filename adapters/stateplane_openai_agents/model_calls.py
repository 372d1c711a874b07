"""Preparing each request once, whether the filter or a hook sees it first."""

import asyncio
import uuid
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, NamedTuple

from stateplane_core.engine.host import Host
from stateplane_core.events.envelope import Origin
from stateplane_core.state.ledger import put
from stateplane_core.transcript.items import Call
from stateplane_openai_agents.callsite import HeldHistory, held_history
from stateplane_openai_agents.codec import RESPONSES
from stateplane_openai_agents.items import fields_of, result_in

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
    held: HeldHistory | None = None
    conversation: Conversation | None = None
    filtered: list[Any] | None = None


# Set in the run's own task, so that concurrent and nested runs never see each other's.
_current: ContextVar[ModelCall | None] = ContextVar("stateplane_model_call", default=None)


class ModelCalls:
    def __init__(self, host: Host) -> None:
        self._host = host
        self._conversations: dict[str, Conversation] = {}

    async def filter(self, items: list[Any], actor: str) -> list[Any]:
        return await asyncio.to_thread(self._prepare, self._begin(), items, actor)

    def filtered(self, items: list[Any]) -> None:
        """Note what the filter gives back to the SDK, so that the hook leaves it alone."""
        if call := _current.get():
            call.filtered = items

    def edit_in_place(self, items: list[Any], actor: str) -> Callable[[], None] | None:
        """The work to do for a request that the filter has not prepared."""
        call = _current.get()
        if call and call.host is self._host and call.filtered is not None:
            filtered, call.filtered = call.filtered, None
            # The SDK removes duplicates in between, and for some handoffs copies the items.
            if not set(map(id, items)).isdisjoint(map(id, filtered)) or items == filtered:
                return None
        begun = self._begin()

        def edit() -> None:
            items[:] = self._prepare(begun, items, actor)

        return edit

    def answered(self, response_id: str | None, calls: dict[str, Call]) -> None:
        """Only now is it certain that the provider has our last block."""
        call = _current.get()
        if call and call.host is self._host and call.held and call.conversation:
            handle = call.held.conversation_id or response_id
            conversation = call.conversation._replace(calls=calls)
            put(self._conversations, handle or "", conversation, _CONVERSATIONS_KEPT)

    def _begin(self) -> ModelCall:
        call = ModelCall(self._host)
        with self._host.guarded():
            call.held = held_history()
        if call.held:
            # Taken, not read: a second request from the same point never got the later blocks.
            handle = call.held.conversation_id or call.held.previous_response_id
            known = self._conversations.pop(handle, None) if handle else None
            call.conversation = known or Conversation(uuid.uuid4().hex, {})
        _current.set(call)
        return call

    def _prepare(self, call: ModelCall, items: list[Any], actor: str) -> list[Any]:
        origin = Origin(actor=actor)
        if call.conversation is None:
            return self._host.prepare(items, RESPONSES, origin)
        self._host.warn_once("held", _CANNOT_TRIM)
        with self._host.guarded():
            return [*items, *self._blocks_for(call.conversation, items, origin)]
        return list(items)

    def _blocks_for(self, held: Conversation, items: list[Any], origin: Origin) -> list[Any]:
        read = [RESPONSES.read(item) for item in items]
        calls = held.calls | {call.id: call for item in read for call in item.calls}
        for result in filter(None, (result_in(fields_of(item)) for item in items)):
            call = calls.get(result.call_id) or Call(result.call_id, "unknown", None)
            self._host.record(call.answered(result), origin)
        request = next((item.text for item in reversed(read) if item.role == "user"), "")
        block = self._host.block_for(held.name, request, origin)
        return [RESPONSES.block(block)] if block else []
