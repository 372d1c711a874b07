"""Recording tools as they run, and refusing an edit to a path that a rule protects.

A callback sees what a transcript does not: the arguments after a human's edit, an output before
middleware shortens it, and the tools of sub-agents.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import ToolMessage
from langchain_core.tracers.context import register_configure_hook
from langgraph.errors import GraphBubbleUp
from langgraph.prebuilt.tool_node import ToolCallRequest

from stateplane_core.adapter_api import Call, Host, Result, host_of
from stateplane_langgraph._internals import error_for_the_model
from stateplane_langgraph.actors import acting_as, actor_name
from stateplane_langgraph.messages import MESSAGES
from stateplane_langgraph.reading import call_from
from stateplane_langgraph.sessions import Sessions
from stateplane_langgraph.state_messages import messages_in


class ToolRecorder(BaseCallbackHandler):
    """For one run of a node or a tool. In async runs LangChain calls it on a worker thread."""

    ignore_chain = ignore_llm = ignore_chat_model = True
    ignore_retriever = ignore_retry = ignore_custom_event = True

    def __init__(self, host: Host, *, protect: bool = False) -> None:
        self._host = host
        self._actor = actor_name()
        self._outer = outer = _recorder.get()
        self._protected: list[Host] = [*(outer._protected if outer else ()), *[host] * protect]
        # Raising is a callback's only way to stop a tool.
        self.raise_error = bool(self._protected)
        self._running: dict[UUID, Call] = {}
        self._recorded: set[str] = set()

    @contextmanager
    def recording(self, *, wired: bool) -> Iterator[None]:
        token = _recorder.set(self)
        try:
            with self._host.wired() if wired else nullcontext():
                yield
        finally:
            _recorder.reset(token)

    def on_tool_start(
        self,
        serialized: dict[str, Any],
        input_str: str,
        *,
        run_id: UUID,
        inputs: dict[str, Any] | None = None,
        **kwargs: Any,
    ) -> None:
        # Without an id it could not be told from its own result in the transcript.
        if call_id := kwargs.get("tool_call_id"):
            arguments = input_str if inputs is None else inputs
            call = call_from({"id": call_id, "name": serialized.get("name"), "args": arguments})
            self._refuse_if_protected(call)
            self._running[run_id] = call

    def on_tool_end(self, output: Any, *, run_id: UUID, **_: Any) -> None:
        if call := self._running.pop(run_id, None):
            self._record([call], _results_in(output))

    def on_tool_error(self, error: BaseException, *, run_id: UUID, **_: Any) -> None:
        call = self._running.pop(run_id, None)
        if call and isinstance(error, Exception) and not isinstance(error, GraphBubbleUp):
            self._record([call], [Result(call.id, f"{type(error).__name__}: {error}", failed=True)])

    def missed(self, calls: Iterable[Call]) -> list[Call]:
        return [call for call in calls if call.id and call.id not in self._recorded]

    def record_missed(self, calls: Iterable[Call], output: object) -> None:
        """For results that no LangChain tool gave: a refusal, or a plain function's."""
        if missed := self.missed(calls):
            self._record(missed, _results_in(output))

    def _refuse_if_protected(self, call: Call) -> None:
        """No wrapper of ours is around the tools of a sub-agent that a framework made itself."""
        for host in dict.fromkeys(self._protected):
            if reason := host.refusal(call.name, call.arguments):
                self._record([call], [Result(call.id, reason, failed=True)])
                raise error_for_the_model(reason)

    def _record(self, calls: list[Call], results: Iterable[Result]) -> None:
        # Asked for each call, since it may be that of a sub-agent inside our tool.
        recorded = self._host.record_answered(calls, results, acting_as(self._actor))
        recorder: ToolRecorder | None = self
        while recorder:
            if recorder._host is self._host:
                recorder._recorded.update(recorded)
            recorder = recorder._outer


_recorder: ContextVar[ToolRecorder | None] = ContextVar("stateplane_tool_recorder", default=None)
# Not inherited, so that a sub-agent with a session of its own records there alone.
register_configure_hook(_recorder, inheritable=False)


def _results_in(output: object) -> Iterator[Result]:
    """Lazy, so that the messages are read inside the host's guard."""
    for message in messages_in(output):
        yield from MESSAGES.read(message).results


def refusal(sessions: Sessions, request: ToolCallRequest) -> ToolMessage | None:
    session, call = sessions.current(), call_from(request.tool_call)
    if session and (reason := host_of(session).refusal(call.name, call.arguments)):
        return ToolMessage(reason, name=call.name, tool_call_id=call.id, status="error")
    return None
