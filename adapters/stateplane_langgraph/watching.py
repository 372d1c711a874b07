"""Recording tools as they run.

A callback sees what a transcript does not: the arguments after a human's edit, an output before
middleware shortens it, and the tools of sub-agents.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.tracers.context import register_configure_hook
from langgraph.errors import GraphBubbleUp

from stateplane_core.session import StatePlaneSession, host_of
from stateplane_core.transcript.items import Call, Result
from stateplane_langgraph.actors import tools_origin
from stateplane_langgraph.messages import MESSAGES
from stateplane_langgraph.updates import messages_in


class ToolWatcher(BaseCallbackHandler):
    """For one run of a node or a tool. In async runs LangChain calls it on a worker thread."""

    ignore_chain = ignore_llm = ignore_chat_model = True
    ignore_retriever = ignore_retry = ignore_custom_event = True

    def __init__(self, session: StatePlaneSession) -> None:
        self._session = session
        self._origin = tools_origin()
        self._outer = _watcher.get()
        self._running: dict[UUID, Call] = {}
        self._recorded: set[str] = set()

    @contextmanager
    def watching(self, *, wired: bool) -> Iterator[None]:
        token = _watcher.set(self)
        try:
            with host_of(self._session).wired() if wired else nullcontext():
                yield
        finally:
            _watcher.reset(token)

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
            self._running[run_id] = Call(call_id, serialized["name"], arguments)

    def on_tool_end(self, output: Any, *, run_id: UUID, **_: Any) -> None:
        if call := self._running.pop(run_id, None):
            self._record_results([call], output)

    def on_tool_error(self, error: BaseException, *, run_id: UUID, **_: Any) -> None:
        call = self._running.pop(run_id, None)
        if call and isinstance(error, Exception) and not isinstance(error, GraphBubbleUp):
            self._record(call, Result(call.id, f"{type(error).__name__}: {error}", failed=True))

    def missed(self, calls: Iterable[Call]) -> list[Call]:
        return [call for call in calls if call.id and call.id not in self._recorded]

    def record_missed(self, calls: Iterable[Call], output: object) -> None:
        """For results that no LangChain tool gave: a refusal, or a plain function's."""
        self._record_results(self.missed(calls), output)

    def _record_results(self, calls: list[Call], output: object) -> None:
        if not calls:
            return
        with host_of(self._session).guarded():
            items = map(MESSAGES.read, messages_in(output))
            results = {result.call_id: result for item in items for result in item.results}
            for call in calls:
                if call.id in results:
                    self._record(call, results[call.id])

    def _record(self, call: Call, result: Result) -> None:
        host_of(self._session).record(call.answered(result), self._origin)
        watcher: ToolWatcher | None = self
        while watcher:
            if watcher._session is self._session:
                watcher._recorded.add(call.id)
            watcher = watcher._outer


_watcher: ContextVar[ToolWatcher | None] = ContextVar("stateplane_tool_watcher", default=None)
# Not inherited, so that a sub-agent with a session of its own records there alone.
register_configure_hook(_watcher, inheritable=False)
