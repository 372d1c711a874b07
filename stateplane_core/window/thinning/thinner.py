"""The way in: a step's first form, whether a cut is due, and the cut."""

from stateplane_core.state.records import recall_id
from stateplane_core.transcript.steps import Step
from stateplane_core.transcript.transcript import Transcript
from stateplane_core.window.thinning.inputs import Room, Settings, Sources
from stateplane_core.window.thinning.outcome import Due, KeptStep, ListedSteps, Thinning
from stateplane_core.window.thinning.whole import WholeStep, WholeSteps


class Thinner:
    """It holds only caches. Make a new one when the settings or the screening change."""

    def __init__(self, sources: Sources, settings: Settings) -> None:
        self._sources = sources
        self._settings = settings
        self._whole = WholeSteps(sources, settings)

    def whole(self, step: Step) -> WholeStep:
        return self._whole.of(step)

    def due(self, transcript: Transcript, last: Thinning, room: Room) -> Due | None:
        """Why to cut now, if at all. Before the first cut, `last` is `Thinning()`."""
        if self._first_recent(transcript, last) == last.first_recent:
            return None
        recent = sum(self.whole(step).tokens for step in transcript.steps[last.first_recent :])
        history = self._settings.history_tokens
        if last.tokens + recent > room.for_steps:
            return "ceiling"
        if history is not None and recent > history:
            return "history"
        return "pays" if recent > 30_000 else None

    def cut(self, transcript: Transcript, last: Thinning, room: Room) -> Thinning:
        first = self._first_recent(transcript, last)
        left = budget = min(self._settings.history_tokens or 18_000, room.for_steps // 2)
        kept: list[KeptStep] = []
        for index in reversed(range(first)):
            step = transcript.steps[index]
            cost = step.own_tokens + 20 * len(step.exchanges)
            if cost > left or not step.can_start_window:
                break
            left -= cost
            ids = [recall_id(self._sources.event(each) or 0) for each in step.exchanges]
            results = tuple(f'[stateplane: left out; recall "{id}"]' for id in ids)
            kept.insert(0, KeptStep(step=index, form="thinned", reason="remark", results=results))
        end = kept[0].step if kept else first
        listed = (ListedSteps(start=0, end=end, reason="outranked"),) if end else ()
        older = [
            each for step in transcript.steps[max(0, end - 9) : end] for each in step.exchanges
        ]
        return Thinning(
            first_recent=first,
            kept=tuple(kept),
            listed=listed,
            lines=tuple(self._sources.reading(each).summary for each in older),
            tokens=budget - left,
            steps=len(transcript.steps),
        )

    def _first_recent(self, transcript: Transcript, last: Thinning) -> int:
        later = reversed(range(last.first_recent, len(transcript.steps)))
        return next((i for i in later if transcript.steps[i].can_start_window), last.first_recent)
