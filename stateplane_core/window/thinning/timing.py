"""When a cut pays, and how much it keeps.

Each call pays rent, at the price of a cache read, on the tokens that a cut would drop. A cut pays
once to write the rest to the cache again. It is due when the rent so far has passed that price,
which needs no guess about how long the run will last.
"""

import math
from bisect import bisect_right

from stateplane_core.transcript.transcript import Transcript
from stateplane_core.window.thinning.inputs import Room, Settings
from stateplane_core.window.thinning.outcome import Due, Thinning
from stateplane_core.window.thinning.whole import WholeSteps

# These were chosen on the scorecard; see docs/evals.md.
_LEAST_KEPT, _MOST_KEPT = 14_000, 36_000
_SHARE_OF_OLD, _SHARE_OF_NEW = 0.8, 0.45
# The ranker seldom finds enough that is worth all of the allowance.
_USUALLY_FILLED = 0.7
_RECENT_TOKENS = 4_000
# A cut costs some memory as well as money, so the rent must reach this many times its price.
_PATIENCE = 1.5
# The most that a first cut may add to the bill so far, should the run end straight after it.
_RISK = 0.085
_FEWEST_DROPPED = 4_000
_LEAST_WORTH = 4.2e-5
# From one cut to the next.
_USUAL_CALLS = 30


def recent_tokens(settings: Settings, room: Room) -> int:
    """What it leaves to the steps that stay word for word. The newest stays at any size."""
    history = settings.history_tokens
    return (
        min(_RECENT_TOKENS, room.for_steps // 10)
        if history is None
        else min(history, room.for_steps) // 10
    )


class Meter:
    """Reads each step once. It holds nothing that the transcript and the last cut do not give."""

    def __init__(self, last: Thinning, settings: Settings, whole: WholeSteps) -> None:
        self.last = last
        self._settings = settings
        self._whole = whole
        # The steps since the cut, but for the newest, which may yet grow.
        self._next = last.first_recent
        self._recent = 0
        # What all the steps took at each call since the cut, and the running total of that.
        self._sent: list[int] = []
        self._totals = [0]

    def due(self, transcript: Transcript, room: Room) -> Due | None:
        steps, last = transcript.steps, self.last
        later = range(len(steps) - 1, last.first_recent, -1)
        if len(steps) <= last.steps or not any(steps[index].can_start_window for index in later):
            return None
        self._catch_up(transcript)
        newest = self._whole.of(steps[-1]).tokens
        # Where no cut can meet the ceiling, one on every call would only lose the cache.
        can_help = max(newest, last.tokens) <= room.for_steps or self._recent >= _FEWEST_DROPPED
        if last.tokens + self._recent + newest > room.for_steps and can_help:
            return "ceiling"
        history = self._settings.history_tokens
        if history is not None and self._recent + newest > history:
            return "history"
        return "pays" if self._pays(transcript, room) else None

    def allowance(self, transcript: Transcript, room: Room) -> int:
        """The most that a cut now would leave to the old steps."""
        self._catch_up(transcript)
        # The ceiling does not wait until a cut is affordable. The answers are memory too.
        least = max(_LEAST_KEPT - room.rewritten // 2, _LEAST_KEPT // 2)
        return int(min(self._wanted(room), max(least, self._affordable(transcript, room))))

    def _catch_up(self, transcript: Transcript) -> None:
        for index in range(self._next, len(transcript.steps) - 1):
            self._recent += self._whole.of(transcript.steps[index]).tokens
            self._next = index + 1
            if self._next >= self.last.steps:
                self._sent.append(self.last.tokens + self._recent)
                self._totals.append(self._totals[-1] + self._sent[-1])

    def _pays(self, transcript: Transcript, room: Room) -> bool:
        read, write = self._settings.read_price, self._settings.write_price
        old = max(int(self._wanted(room) * _USUALLY_FILLED), self.last.tokens)
        after = old + recent_tokens(self._settings, room)
        dropped = self.last.tokens + self._recent - after
        # With no cache a cut is free, and only this keeps it from coming at every call.
        if dropped < max(_FEWEST_DROPPED, after // 2) or old > self._affordable(transcript, room):
            return False
        first = bisect_right(self._sent, after)
        rented = self._totals[-1] - self._totals[first] - after * (len(self._sent) - first)
        return read * rented >= _PATIENCE * (write - read) * (after + room.rewritten)

    def _wanted(self, room: Room) -> int:
        wanted = int(_SHARE_OF_OLD * self.last.tokens + _SHARE_OF_NEW * self._recent)
        most = min(max(wanted, _LEAST_KEPT), _MOST_KEPT, room.for_steps // 2)
        history = self._settings.history_tokens
        return max(0, most if history is None else min(most, history))

    def _affordable(self, transcript: Transcript, room: Room) -> float:
        """What a first cut may keep. Later ones are covered by what the earlier have saved."""
        read, write = self._settings.read_price, self._settings.write_price
        if self.last.first_recent or write <= read:
            return math.inf
        bill = read * self._totals[-1] + write * transcript.tokens
        written = (_RISK * bill + read * self._recent) / write
        return written - room.rewritten - recent_tokens(self._settings, room)


def least_worth(settings: Settings) -> float:
    """A passage worth less than this for each token stays out, even where there is room."""
    usual = Settings()
    rent, usual_rent = (
        each.read_price + each.write_price / _USUAL_CALLS for each in (settings, usual)
    )
    # Cheap reads let more stay. Dear ones are no reason to forget more.
    return _LEAST_WORTH * min(1, rent / usual_rent)
