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
    # The provider runs it, and its result comes in a later turn of the model.
    by_provider: bool = False
    # A program that the provider is running made it, and reads the result.
    by_program: bool = False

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
    # The provider accepts it only as it is.
    is_fixed: bool = False


class Reasoning(NamedTuple):
    """Reasoning that goes back to the model, and so is paid for as input."""

    text: str = ""
    # The length of its signature or ciphertext, which may be all that there is of it.
    sealed_chars: int = 0
    # Claude's is bound to all the messages before it. Gemini's and OpenAI's go with their calls.
    bound_to: Literal["history", "calls"] | None = None


class Item(NamedTuple):
    """One message or item.

    "system" and "user" items are always sent, so use them for any kind that is not understood.
    "assistant" is whatever a model produced; a hosted tool's item has both calls and results.
    "reasoning" is an item that must stay with the one after it.
    A "tool" item's `text` is what the user said beside the results.
    """

    role: Literal["system", "user", "assistant", "reasoning", "tool"]
    text: str = ""
    calls: tuple[Call, ...] = ()
    results: tuple[Result, ...] = ()
    # Images, sounds and files.
    attachments: int = 0
    # The size of any other parts that are not text.
    other_chars: int = 0
    reasoning: Reasoning | None = None
    # The provider offers some tools only while this is in the request.
    loads_tools: bool = False
    # It holds the provider's own summary, which stands for all that came before.
    compacts: bool = False
    # A framework's summary in the user's role.
    by_host: bool = False
    # For the user's message, where the host can travel back in time: an id that stays with it.
    # It tells a rewind to the start from a new conversation that opens with the same words.
    id: str | None = None


class Codec(Protocol[M]):
    """Reads a framework's messages, and makes the few that we add or change."""

    def plain(self, message: M) -> object:
        """Dicts, lists and scalars that are equal whenever `read` would give the same item.

        It is called on every message of every request, so it must be quick.
        """

    def read(self, message: M) -> Item: ...

    def block(self, text: str) -> M:
        """A user-role message."""

    def with_results(self, message: M, texts: Sequence[str | None]) -> M:
        """A copy of a "tool" item with new text for each result. None leaves one as it was."""

    def with_arguments(self, message: M, arguments: Sequence[str | None]) -> M:
        """A copy with a new JSON object for each call's arguments. None leaves one as it was."""

    def without_thinking(self, message: M) -> M:
        """The message without reasoning that is bound to the history before it."""

    def without_attachments(self, message: M) -> M:
        """The message with a note in place of each image, sound and file."""

    def without_results(self, message: M) -> M:
        """The user's words alone, of a "tool" item that has `text`."""
