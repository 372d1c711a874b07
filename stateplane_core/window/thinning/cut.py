"""One cut: what must stay, then what is worth its tokens, then a list of the rest."""

from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache

from stateplane_core.context.passage_signs import TextKind
from stateplane_core.transcript.transcript import Transcript
from stateplane_core.window.thinning.changes import Changes
from stateplane_core.window.thinning.choice import (
    Bundle,
    Offer,
    best_within,
    choose,
    discount_repeats,
)
from stateplane_core.window.thinning.deeds import MOST_CHARS, Deed
from stateplane_core.window.thinning.essentials import AS_ROOM_ALLOWS, essentials
from stateplane_core.window.thinning.inputs import Room, Settings, Sources
from stateplane_core.window.thinning.listing import lines_for, runs_of
from stateplane_core.window.thinning.outcome import Thinning, WhyKept
from stateplane_core.window.thinning.passages import lines_in
from stateplane_core.window.thinning.past import MARKER_TOKENS, PastStep
from stateplane_core.window.thinning.ranker import Ranker
from stateplane_core.window.thinning.roles import Role
from stateplane_core.window.thinning.signs import Attention
from stateplane_core.window.thinning.thinned import Thinned, Writer
from stateplane_core.window.thinning.timing import least_worth

# A step older than this has no second chance, once a cut has left it out.
LOOK_BACK = 150
# Shares of the old steps' tokens: the most for briefs and reports, and the least for the ranker.
_FOR_REPORTS, _FOR_RANKER = 0.2, 0.66
_FEWEST_FOR_LINES, _MOST_FOR_LINES = 200, 400
_MOST_REQUESTS = 30
_REASONS: Mapping[TextKind, WhyKept] = {
    "said": "remark",
    "called": "command",
    "noted": "command",
    "wrote": "edit",
    "replaced": "edit",
}


class Cut:
    """`steps` are those that the last cut kept, and an unbroken run to the transcript's end."""

    def __init__(
        self,
        transcript: Transcript,
        steps: Sequence[PastStep],
        first_recent: int,
        sources: Sources,
        settings: Settings,
    ) -> None:
        self._transcript = transcript
        self._steps = steps
        self._first = first_recent
        self._sources = sources
        self._settings = settings
        self._changes = Changes(steps, sources.disk_changes())

    def make(self, last: Thinning, room: Room, allowed: int, ranker: Ranker) -> Thinning:
        for_lines = (
            max(_FEWEST_FOR_LINES, min(_MOST_FOR_LINES, allowed // 8)) * self._settings.lists_steps
        )
        recent = sum(step.whole.tokens for step in self._steps if step.index >= self._first)
        fixed = sum(
            s.frame_tokens for s in self._steps if s.step.must_stay and s.index < self._first
        )
        free = room.for_steps - recent - fixed - for_lines
        # One large result must not push out for good what is never to be forgotten.
        for_essentials = (room.for_steps - fixed) * 2 // 3
        entire, taken = essentials(
            self._steps, self._first, self._changes, for_essentials, int(allowed * _FOR_REPORTS)
        )
        changed = {each.step: each.changed for each in last.kept}
        seen = [
            step
            for group in _partners(self._steps)
            if group[-1].index >= self._first - LOOK_BACK
            or any(step.index in changed or _stays(step, entire) for step in group)
            for step in group
        ]
        old = [step for step in seen if step.index < self._first and not step.step.is_answer]
        bundles = self._bundles(seen, old, entire, ranker)
        budget = min(max(allowed - taken, int(allowed * _FOR_RANKER)), free - taken)
        thinned = list(
            self._thin(choose(bundles, budget, least_worth(self._settings)), entire, changed)
        )
        kept = {each.kept.step for each in thinned}
        gone = [step for step in old if step.index not in kept]
        lines, line_tokens = lines_for(gone, for_lines, self._sources.count)
        return Thinning(
            first_recent=self._first,
            kept=tuple(each.kept for each in thinned),
            listed=tuple(runs_of(gone, kept, self._first, self._changes)),
            lines=tuple(lines),
            tokens=sum(each.tokens for each in thinned) + line_tokens,
            steps=len(self._transcript.steps),
        )

    def _bundles(
        self,
        seen: Sequence[PastStep],
        old: Sequence[PastStep],
        entire: Mapping[Deed, Role],
        ranker: Ranker,
    ) -> list[Bundle]:
        attention = Attention(self._transcript, seen, self._changes)
        bundles = []
        for group in _partners(old):
            offers = [o for step in group for o in self._offers(step, entire, attention, ranker)]
            frame = sum(step.frame_tokens for step in group)
            bundles.append(
                Bundle(group, frame, offers, any(_stays(step, entire) for step in group))
            )
        sent = [p for s in seen if s.index >= self._first or s.step.is_answer for p in s.parts]
        sent += [part for step in old for part in step.results if part.deed in entire]
        words = (
            self._transcript.items[at].text for at in self._transcript.pinned[-_MOST_REQUESTS:]
        )
        shown = [*(each.lines for part in sent for each in part.passages), *map(_lines_of, words)]
        discount_repeats(bundles, set[str]().union(*shown))
        return bundles

    def _offers(
        self, step: PastStep, entire: Mapping[Deed, Role], attention: Attention, ranker: Ranker
    ) -> Iterator[Offer]:
        for part in step.parts if self._settings.keeps_evidence else ():
            role = entire.get(part.deed) if part.deed else None
            is_settled = role and not (part.place and role in AS_ROOM_ALLOWS)
            # The state has the plan and the decisions that stand. Older ones would mislead.
            if not is_settled and not (part.deed and part.deed.reading.branch_payloads):
                offers = ranker.offers(step, part, attention, self._changes)
                # An output that was clipped when it was first sent must not come back longer.
                as_sent = step.sent_tokens[part.deed] if part in step.results and part.deed else 0
                is_clipped = 0 < as_sent < part.tokens
                yield from best_within(offers, as_sent - MARKER_TOKENS) if is_clipped else offers

    def _thin(
        self,
        chosen: Sequence[Bundle],
        entire: Mapping[Deed, Role],
        changed: Mapping[int, Sequence[str]],
    ) -> Iterator[Thinned]:
        passages = {offer.passage for bundle in chosen for offer in bundle.offers}
        writer = Writer(self._sources, self._changes, passages, entire)
        for bundle in chosen:
            for step in bundle.steps:
                yield writer.thin(step, _reason(step, bundle, entire), changed.get(step.index, ()))


@lru_cache(maxsize=2 * _MOST_REQUESTS)
def _lines_of(words: str) -> frozenset[str]:
    return lines_in(words[:MOST_CHARS])


def _partners(steps: Sequence[PastStep]) -> list[list[PastStep]]:
    """Steps that stay or go together."""
    groups: list[list[PastStep]] = []
    for step in steps:
        if step.step.can_start_window or not groups:
            groups.append([])
        groups[-1].append(step)
    return groups


def _stays(step: PastStep, entire: Mapping[Deed, Role]) -> bool:
    return step.step.must_stay or any(deed in entire for deed in step.deeds)


def _reason(step: PastStep, bundle: Bundle, entire: Mapping[Deed, Role]) -> WhyKept:
    if step.step.must_stay:
        return "provider"
    if role := next((entire[deed] for deed in step.deeds if deed in entire), None):
        return role
    own = [offer for offer in bundle.offers if offer.part in step.parts]
    if not own or bundle.stays:
        return "partner"
    return _REASONS.get(max(own, key=lambda offer: offer.worth).part.kind, "evidence")
