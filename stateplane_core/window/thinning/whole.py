"""A step as it is first sent: mended, screened, and clipped if oversized."""

from typing import NamedTuple
from weakref import WeakKeyDictionary

from stateplane_core.base.text import mend
from stateplane_core.safety.storable import MAX_TEXT_CHARS
from stateplane_core.state.records import recall_id
from stateplane_core.transcript.steps import Exchange, Step
from stateplane_core.window.thinning.clipping import clip, output_cap
from stateplane_core.window.thinning.inputs import Settings, Sources


class WholeStep(NamedTuple):
    tokens: int
    # The text for each of its exchanges. None is the host's own.
    results: tuple[str | None, ...]


class WholeSteps:
    def __init__(self, sources: Sources, settings: Settings) -> None:
        self._sources = sources
        self._settings = settings
        self._known: WeakKeyDictionary[Step, tuple[int, WholeStep]] = WeakKeyDictionary()

    def of(self, step: Step) -> WholeStep:
        known = self._known.get(step)
        if known is None or known[0] != len(step.positions):
            known = self._known[step] = len(step.positions), self._show(step)
        return known[1]

    def _show(self, step: Step) -> WholeStep:
        history = self._settings.history_tokens
        cap = output_cap([each.tokens for each in step.exchanges], history or 30_000)
        tokens, results = step.own_tokens, list[str | None]()
        for exchange in step.exchanges:
            text = self._text(exchange, cap)
            is_same = text == exchange.result.text
            tokens += exchange.tokens if is_same else self._sources.count(text)
            results.append(None if is_same else text)
        return WholeStep(tokens, tuple(results))

    def _text(self, exchange: Exchange, cap: int) -> str:
        text, screened = mend(exchange.result.text), self._sources.screened
        if len(text) > MAX_TEXT_CHARS:
            # Screening all of it would take several times its size in memory.
            return screened(exchange, self._clipped(exchange, text, cap))
        return self._clipped(exchange, screened(exchange, text), cap)

    def _clipped(self, exchange: Exchange, text: str, cap: int) -> str:
        if exchange.tokens <= cap:
            return text
        event = self._sources.event(exchange)
        chars = len(exchange.result.text) * cap // exchange.tokens
        return clip(text, chars, recall_id(event) if event else None)
