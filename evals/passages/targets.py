"""What each passage of a run turned out to be worth to the steps after a given one."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from evals.messages import Message, text_of
from evals.real_traces.needs import Need, as_read
from stateplane_core.window.thinning.passages import Passage
from stateplane_core.window.thinning.past import Part, PastStep

# Two come from the labels. The others are hindsight: the agent went on to use a passage's names
# in an edit, a call or a remark, or typed one of its lines.
TARGETS = ("unaskable", "code", "edit_names", "call_names", "said_names", "lines")

# About the steps from one cut to the next.
_HORIZON = 35
# A name or a line that stands in more passages than this would be shown anyway.
_MOST_HOLDERS = 11
_PIECE, _STRIDE, _LEAST_SHARE = 30, 10, 0.15

Worths = dict[str, Counter[Passage]]


class Targets:
    def __init__(
        self, steps: Sequence[PastStep], messages: Sequence[Message], needs: Sequence[Need]
    ) -> None:
        self._steps = steps
        self._step_of = {p: s.index for s in steps for part in s.parts for p in part.passages}
        self._holders: dict[str, list[Passage]] = defaultdict(list)
        for passage in self._step_of:
            for key in sorted(passage.names | passage.lines):
                self._holders[key].append(passage)
        self._used = [list(_used_in(step)) for step in steps]
        self._read = {passage: as_read(passage.text) for passage in self._step_of if needs}
        self._needs = [self._located(need, messages) for need in needs]

    def after(self, now: int) -> Worths:
        """Of the passages before step `now`. Those that could stand in for each other share."""
        worths: Worths = {target: Counter() for target in TARGETS}
        coming = self._steps[now : now + _HORIZON]
        for need, shares in self._needs:
            due = sum(need.is_due(step.step.start) for step in coming) / _HORIZON
            old = {
                passage: share for passage, share in shares.items() if self._step_of[passage] < now
            }
            for passage, share in old.items():
                worth = due * share**0.5 / max(1, sum(old.values()))
                worths["code" if need.kind == "code" else "unaskable"][passage] += worth
        for step in coming:
            for target, keys in self._used[step.index]:
                old_keys = [key for key in keys if self._step_of[self._holders[key][0]] < now]
                for key in old_keys:
                    holders = [p for p in self._holders[key] if self._step_of[p] < step.index]
                    for passage in holders if len(holders) <= _MOST_HOLDERS else ():
                        worths[target][passage] += len(holders) ** -1.5 * len(old_keys) ** -0.6
        return worths

    def _located(
        self, need: Need, messages: Sequence[Message]
    ) -> tuple[Need, dict[Passage, float]]:
        """The need until a message that always stays meets it, and each passage's share of it."""
        optional = {at for s in self._steps if not s.step.is_answer for at in s.step.positions}
        staying = (at for at in range(len(messages)) if at not in optional)
        met = next((at for at in staying if need.is_in(as_read(text_of(messages[at])))), need.until)
        shares = {}
        for passage, read in self._read.items():
            positions = self._steps[self._step_of[passage]].step.positions
            parts = [_share(quote, read) for at, quote in need.quotes if at in positions]
            if (share := max([need.is_in(read), *parts])) > _LEAST_SHARE:
                shares[passage] = share
        return need._replace(until=min(need.until, met)), shares


def _share(quote: str, read: str) -> float:
    """A quotation may run from one passage into the next."""
    pieces = [quote[at : at + _PIECE] for at in range(0, max(1, len(quote) - _PIECE), _STRIDE)]
    return sum(piece in read for piece in pieces) / len(pieces)


def _used_in(step: PastStep) -> Iterator[tuple[str, list[str]]]:
    own = [part for part in step.parts if part.is_fixed or part.place]
    edits = [part for part in own if part.deed and part.deed.writes]
    yield "edit_names", _names_in([part for part in edits if part.kind != "replaced"])
    yield "call_names", _names_in([part for part in own if part.deed and part not in edits])
    yield "said_names", _names_in([part for part in own if part.kind == "said"])
    yield (
        "lines",
        sorted({line for part in own if part.deed for p in part.passages for line in p.lines}),
    )


def _names_in(parts: Sequence[Part]) -> list[str]:
    return sorted({name for part in parts for passage in part.passages for name in passage.names})
