"""Tool results as a model is shown them: mended, screened, and cut if oversized."""

from collections.abc import Callable, Sequence
from typing import NamedTuple
from weakref import WeakKeyDictionary

from stateplane_core.base.text import mend
from stateplane_core.capture.reading import Reading
from stateplane_core.context.policy import StatePlaneContextPolicy
from stateplane_core.context.tokens import counter
from stateplane_core.safety.screening import mask
from stateplane_core.safety.storable import MAX_TEXT_CHARS
from stateplane_core.state.records import recall_id
from stateplane_core.transcript.steps import Exchange, Step
from stateplane_core.window.clipping import clip, log_cap, output_cap

_LOGS = ("shell", "search")


class ShownStep(NamedTuple):
    items: int
    tokens: int
    # New text for the results of each item that cannot be sent as it is.
    edits: dict[int, list[str]]


class Outputs:
    """Valid for one set of released risks."""

    def __init__(
        self,
        policy: StatePlaneContextPolicy,
        released: frozenset[str],
        read: Callable[[Exchange], Reading],
        event_of: Callable[[Exchange], int | None],
    ) -> None:
        self.released = released
        self._policy = policy
        self._read = read
        self._event_of = event_of
        self._count = counter(policy.tokenizer)
        self._shown: WeakKeyDictionary[Step, ShownStep] = WeakKeyDictionary()

    def of(self, step: Step) -> ShownStep:
        shown = self._shown.get(step)
        if shown is None or shown.items != len(step.positions):
            shown = self._shown[step] = self._show(step)
        return shown

    def _show(self, step: Step) -> ShownStep:
        tokens, changed = step.own_tokens, set()
        texts: dict[int, list[str]] = {}
        for exchange, cap in zip(step.exchanges, self._caps(step), strict=True):
            text = self._text(exchange, cap)
            texts.setdefault(exchange.position, []).append(text)
            if text == exchange.result.text:
                tokens += exchange.tokens
            else:
                tokens += self._count(text)
                changed.add(exchange.position)
        return ShownStep(len(step.positions), tokens, {at: texts[at] for at in changed})

    def _caps(self, step: Step) -> Sequence[int | None]:
        history = self._policy.history_tokens
        if history is None:
            return [None] * len(step.exchanges)
        most = log_cap(history)
        sizes = [
            most if each.tokens > most and self._read(each).kind in _LOGS else each.tokens
            for each in step.exchanges
        ]
        shared = output_cap(sizes, history)
        return [min(size, shared) for size in sizes]

    def _text(self, exchange: Exchange, cap: int | None) -> str:
        text = mend(exchange.result.text)
        if len(text) > MAX_TEXT_CHARS:
            # Screening all of it would take several times its size in memory.
            return self._screened(exchange, self._clipped(exchange, text, cap))
        return self._clipped(exchange, self._screened(exchange, text), cap)

    def _screened(self, exchange: Exchange, text: str) -> str:
        masked = mask(text, self.released) if self._policy.screen else text
        # An agent that rewrites a source file from a masked view would delete the line.
        return text if masked is text or self._read(exchange).shows_source else masked

    def _clipped(self, exchange: Exchange, text: str, cap: int | None) -> str:
        if cap is None or exchange.tokens <= cap:
            return text
        event = self._event_of(exchange)
        chars = len(exchange.result.text) * cap // exchange.tokens
        return clip(text, chars, recall_id(event) if event else None)
