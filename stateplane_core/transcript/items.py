"""The neutral view of a transcript, and what an adapter must supply to get it."""

from collections.abc import Sequence
from typing import Literal, NamedTuple, Protocol, TypeVar

from stateplane_core.capture.call import ToolCall, tool_call

M = TypeVar("M")


class Call(NamedTuple):
    """A tool call as the model's message has it. With its result it is a `ToolCall`."""

    id: str
    name: str
    # A mapping, or the raw text that the model sent.
    arguments: object

    def answered(self, result: "Result", key: str | None = None) -> ToolCall:
        return tool_call(
            self.name,
            self.arguments,
            result.text,
            call_id=self.id or result.call_id,
            exit_code=result.exit_code,
            failed=result.failed,
            key=key,
        )


class Result(NamedTuple):
    call_id: str
    text: str
    exit_code: int | None = None
    failed: bool = False
    # The host may have changed the text since the adapter recorded the call as it ran.
    may_be_rewritten: bool = False


class Item(NamedTuple):
    """One message or item.

    "system" and "user" items are always sent, so use them for any kind that is not understood.
    "assistant" is whatever a model produced; a hosted tool's item has both calls and results.
    "reasoning" is an item that must stay with the one after it.
    """

    role: Literal["system", "user", "assistant", "reasoning", "tool"]
    text: str = ""
    calls: tuple[Call, ...] = ()
    results: tuple[Result, ...] = ()
    # Images, files and other parts that are not text.
    attachments: int = 0


class Codec(Protocol[M]):
    """Reads a framework's messages, and makes the few that we add or change."""

    def plain(self, message: M) -> object:
        """Dicts, lists and scalars that are equal whenever `read` would give the same item.

        It is called on every message of every request, so it must be quick.
        """

    def read(self, message: M) -> Item: ...

    def block(self, text: str) -> M:
        """A user-role message."""

    def with_results(self, message: M, texts: Sequence[str]) -> M:
        """A copy of a "tool" item with new text for each result, and all else as it was."""

    def without_thinking(self, message: M) -> M:
        """The message without thinking blocks that are signed over the history before them."""
