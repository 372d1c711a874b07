"""The reply to a node's model call, whatever the node makes of it."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import BaseMessage
from langchain_core.outputs import LLMResult
from langchain_core.tracers.context import register_configure_hook


class ReplyListener(BaseCallbackHandler):
    """A node may also ask a model something short, so the call must be as long as the prompt."""

    ignore_chain = ignore_agent = ignore_retriever = ignore_retry = ignore_custom_event = True
    run_inline = True

    def __init__(self, messages: int) -> None:
        self.reply: BaseMessage | None = None
        self._messages = messages
        self._calls: set[UUID] = set()

    @contextmanager
    def listening(self) -> Iterator[None]:
        token = _listener.set(self)
        try:
            yield
        finally:
            _listener.reset(token)

    def on_chat_model_start(
        self, serialized: Any, messages: list[list[BaseMessage]], *, run_id: UUID, **_: Any
    ) -> None:
        if any(len(request) >= self._messages for request in messages):
            self._calls.add(run_id)

    def on_llm_end(self, response: LLMResult, *, run_id: UUID, **_: Any) -> None:
        if run_id in self._calls and self.reply is None:
            replies = (getattr(one, "message", None) for row in response.generations for one in row)
            self.reply = next(replies, None)


_listener: ContextVar[ReplyListener | None] = ContextVar("stateplane_reply", default=None)
register_configure_hook(_listener, inheritable=False)
