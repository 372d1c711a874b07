"""A step as it is first sent: mended, screened, and clipped if oversized."""

import sys
from collections.abc import Sequence
from typing import NamedTuple
from weakref import WeakKeyDictionary

from stateplane_core.base.text import mend
from stateplane_core.safety.storable import MAX_TEXT_CHARS
from stateplane_core.state.records import recall_id
from stateplane_core.transcript.steps import Exchange, Step
from stateplane_core.window.thinning.clipping import caps_for, clip, shared_cap
from stateplane_core.window.thinning.inputs import Settings, Sources


class WholeStep(NamedTuple):
    tokens: int
    # The text for each of its exchanges, and that text's tokens. None is the host's own.
    results: tuple[str | None, ...]
    sizes: tuple[int, ...]


class WholeSteps:
    def __init__(self, sources: Sources, settings: Settings) -> None:
        self._sources = sources
        self._clips = settings.ceiling < sys.maxsize
        self._caps = caps_for(settings.ceiling, settings.history_tokens)
        self._known: WeakKeyDictionary[Step, tuple[tuple[int, int], WholeStep]] = (
            WeakKeyDictionary()
        )

    def of(self, step: Step) -> WholeStep:
        # The newest step may still gain results, and the provider's count of its reasoning.
        extent = len(step.positions), step.own_tokens
        known = self._known.get(step)
        if known is None or known[0] != extent:
            known = self._known[step] = extent, self._show(step)
        return known[1]

    def _show(self, step: Step) -> WholeStep:
        results, sizes = list[str | None](), list[int]()
        for exchange, cap in zip(step.exchanges, self._caps_of(step), strict=True):
            text = exchange.result.text if exchange.result.is_fixed else self._text(exchange, cap)
            is_same = text == exchange.result.text
            results.append(None if is_same else text)
            sizes.append(exchange.tokens if is_same else self._sources.count(text))
        return WholeStep(step.own_tokens + sum(sizes), tuple(results), tuple(sizes))

    def _caps_of(self, step: Step) -> Sequence[int]:
        if step.must_stay or not self._clips:
            return [each.tokens for each in step.exchanges]
        log = self._caps.log
        sizes = [log if e.tokens > log and self._is_log(e) else e.tokens for e in step.exchanges]
        shared = shared_cap(sizes, self._caps.single)
        return [min(size, shared) for size in sizes]

    def _is_log(self, exchange: Exchange) -> bool:
        reading = self._sources.reading(exchange)
        return reading.kind in ("shell", "search") and not reading.viewed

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
