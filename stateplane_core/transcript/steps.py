"""The units in which a transcript is kept or dropped."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from stateplane_core.capture.call import ToolCall, tool_call
from stateplane_core.transcript.items import Call, Result


@dataclass(eq=False)
class Exchange:
    """A call with its result. The call is None for a stray result."""

    call: Call | None
    result: Result
    # Which item holds the result, and how many tokens its text has.
    position: int
    tokens: int
    key: str
    # Its event in the log, once that is known.
    event: int | None = None
    # False once a later result has the same call id.
    owns_id: bool = True
    # The host's message ends with a block of ours, which `result` is without.
    had_block: bool = False

    def tool_call(self) -> ToolCall:
        return (self.call or Call("", "unknown", None)).answered(self.result, self.key)

    def arguments(self) -> Mapping[str, Any]:
        return tool_call("", self.call.arguments if self.call else None, "").arguments


@dataclass(eq=False)
class Step:
    """A model's turn with its reasoning, calls and results."""

    positions: list[int]
    # Of what the model produced alone, so it holds even when a host rewrites the results.
    hash: str
    # All but its results' text. The next three are parts of that.
    own_tokens: int = 0
    attachment_tokens: int = 0
    reasoning_tokens: int = 0
    # Reasoning that is bound to the history, and so leaves at the next cut.
    signed_thinking_tokens: int = 0
    has_calls: bool = False
    exchanges: list[Exchange] = field(default_factory=list)
    # False if it stays or goes with the step before, as when it holds that step's result.
    can_start_window: bool = True
    # The provider needs it whole in every request.
    must_stay: bool = False
    # A signature covers its calls, so their arguments cannot be shortened.
    is_signed: bool = False
    # The agent's last word before the user spoke again.
    is_answer: bool = False

    @property
    def start(self) -> int:
        return self.positions[0]

    def is_kept_answer(self, index: int, answers_from: int) -> bool:
        """The answers before that step have given way, unless the provider needs them."""
        return self.is_answer and (index >= answers_from or self.must_stay)
