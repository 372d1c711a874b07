"""The way in: a step's first form, whether a cut is due, and the cut."""

from functools import cached_property
from weakref import WeakKeyDictionary

from stateplane_core.transcript.steps import Step
from stateplane_core.transcript.transcript import Transcript
from stateplane_core.window.thinning.cut import LOOK_BACK, Cut
from stateplane_core.window.thinning.inputs import Room, Settings, Sources
from stateplane_core.window.thinning.outcome import Due, Thinning
from stateplane_core.window.thinning.past import PastStep
from stateplane_core.window.thinning.ranker import Ranker
from stateplane_core.window.thinning.timing import Meter, recent_tokens
from stateplane_core.window.thinning.whole import WholeStep, WholeSteps


class Thinner:
    """It holds only caches. Make a new one when the settings or the screening change."""

    def __init__(self, sources: Sources, settings: Settings) -> None:
        self._sources = sources
        self._settings = settings
        self._whole = WholeSteps(sources, settings)
        self._meters: WeakKeyDictionary[Transcript, Meter] = WeakKeyDictionary()
        self._pasts: WeakKeyDictionary[Transcript, dict[int, PastStep]] = WeakKeyDictionary()

    def whole(self, step: Step) -> WholeStep:
        return self._whole.of(step)

    def due(self, transcript: Transcript, last: Thinning, room: Room) -> Due | None:
        """Why to cut now, if at all. Before the first cut, `last` is `Thinning()`."""
        return self._meter(transcript, last).due(transcript, room)

    def cut(self, transcript: Transcript, last: Thinning, room: Room) -> Thinning:
        """A cut that comes for another reason, before any is due, leaves every step whole."""
        if not last.first_recent and not self.due(transcript, last, room):
            return Thinning()
        first = self._first_recent(transcript, last, room)
        steps = self._past_steps(transcript, last, first)
        cut = Cut(transcript, steps, first, self._sources, self._settings)
        allowed = self._meter(transcript, last).allowance(transcript, room)
        return cut.make(last, room, allowed, self._ranker)

    @cached_property
    def _ranker(self) -> Ranker:
        return Ranker(self._settings.selector)

    def _meter(self, transcript: Transcript, last: Thinning) -> Meter:
        meter = self._meters.get(transcript)
        if meter is None or (meter.last is not last and meter.last != last):
            meter = self._meters[transcript] = Meter(last, self._settings, self._whole)
        return meter

    def _first_recent(self, transcript: Transcript, last: Thinning, room: Room) -> int:
        left, first = recent_tokens(self._settings, room), None
        # A cut that is due must move on, or it would be due again at the next call.
        for index in range(len(transcript.steps) - 1, last.first_recent, -1):
            step = transcript.steps[index]
            left -= self.whole(step).tokens
            if first is not None and left < 0:
                break
            if step.can_start_window:
                first = index
        return first or last.first_recent

    def _past_steps(self, transcript: Transcript, last: Thinning, first: int) -> list[PastStep]:
        start = min(last.first_recent, farthest_back(transcript, first))
        older = (each.step for each in last.kept if each.step < start)
        known, now = self._pasts.get(transcript, {}), {}
        for index in (*older, *range(start, len(transcript.steps))):
            whole, past = self.whole(transcript.steps[index]), known.get(index)
            is_current = past is not None and past.whole is whole
            now[index] = (
                past if past and is_current else PastStep(transcript, index, whole, self._sources)
            )
        self._pasts[transcript] = now
        return list(now.values())


def farthest_back(transcript: Transcript, first_recent: int) -> int:
    """No cut from now on brings back a step before this one, once it has been left out."""
    start = max(0, first_recent - LOOK_BACK)
    while start and not transcript.steps[start].can_start_window:
        start -= 1
    return start
