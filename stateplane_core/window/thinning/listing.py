"""The steps that a cut leaves out: the lines that stand for them, and why they went."""

from collections.abc import Callable, Collection, Sequence

from stateplane_core.base.text import one_line
from stateplane_core.window.thinning.changes import Changes
from stateplane_core.window.thinning.deeds import Deed
from stateplane_core.window.thinning.outcome import ListedSteps, WhyListed
from stateplane_core.window.thinning.past import PastStep

_ACTION_CHARS = 110
_OUTCOME_CHARS = 70
_IDS_PER_LINE = 3


def lines_for(
    steps: Sequence[PastStep], budget: int, count: Callable[[str], int]
) -> tuple[list[str], int]:
    """The newest that fit, oldest first, and their tokens. Like calls share a line."""
    alike: dict[str, list[Deed]] = {}
    for step in reversed(steps):
        # The state has the plan and the decisions that stand. Older ones would mislead.
        for deed in reversed(step.deeds):
            if deed.reading.kind != "plan" and not deed.reading.branch_payloads:
                alike.setdefault(_likeness(deed), []).append(deed)
    lines, tokens = list[str](), 0
    for deeds in alike.values():
        line = _line(deeds)
        size = count(line) + 2
        if tokens + size > budget:
            break
        lines.append(line)
        tokens += size
    return lines[::-1], tokens


def _likeness(deed: Deed) -> str:
    return _action(deed) if deed.reading.kind in ("view", "edit") else deed.identity


def _action(deed: Deed) -> str:
    reading = deed.reading
    if reading.kind == "view" and len(reading.viewed) == 1 and not reading.failed:
        return f"read {one_line(reading.viewed[0])}"
    action = one_line(reading.summary, _ACTION_CHARS)
    return f"{action} (failed)" if reading.failed else action


def _line(newest_first: Sequence[Deed]) -> str:
    newest = newest_first[0]
    ids = " ".join(
        filter(None, (deed.recall_id for deed in reversed(newest_first[:_IDS_PER_LINE])))
    )
    line = f"[{ids}] {_action(newest)}" if ids else _action(newest)
    # What a view or a search showed may be outdated by now.
    if newest.reading.outcome and (
        newest.reading.failed or newest.reading.kind in ("shell", "other")
    ):
        line += f" -> {one_line(newest.reading.outcome, _OUTCOME_CHARS)}"
    return line


def runs_of(
    gone: Sequence[PastStep], kept: Collection[int], end: int, changes: Changes
) -> list[ListedSteps]:
    """All the steps before `end` that are not kept. Those that went for one reason share a run."""
    reasons = {step.index: _why(step, changes) for step in gone}
    spans: list[tuple[int, int, WhyListed]] = []
    start = 0
    for index in [*sorted([*reasons, *kept]), end]:
        if start < index:
            spans.append((start, index, "listed_before"))
        if reason := reasons.get(index):
            goes_on = bool(spans) and spans[-1][1:] == (index, reason)
            spans.append((spans.pop()[0] if goes_on else index, index + 1, reason))
        start = index + 1
    return [ListedSteps(start=start, end=end, reason=reason) for start, end, reason in spans]


def _why(step: PastStep, changes: Changes) -> WhyListed:
    if step.deeds and all(map(changes.repeat_of, step.deeds)):
        return "repeated"
    if step.deeds and all(changes.since(deed, deed.files) for deed in step.deeds):
        return "outdated"
    return "outranked"
