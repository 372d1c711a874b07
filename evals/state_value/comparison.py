"""StatePlane against the best baseline at each budget, and where it falls behind."""

from collections.abc import Callable, Sequence
from statistics import fmean
from typing import NamedTuple

from evals.coding_continuation.baselines import BASELINES
from evals.intervals import Interval, Sample, interval
from evals.state_value.interventions import BUDGETS
from evals.state_value.measure import BLOCK, WINDOW, Measured, Shown, at

# A smaller shortfall is not worth a mention.
_NOTABLE = 0.02


class Comparison(NamedTuple):
    ours: str
    budget: int
    fidelity: float
    best_baseline: str
    baseline_fidelity: float
    lead: Interval
    # Over the baseline with the best recall, and without the penalties that favour us.
    recall_lead: Interval
    # By how much the best baseline is ahead, largest first.
    needs_behind: dict[str, float]
    families_behind: dict[str, float]


def mean_of(measured: Sequence[Measured], name: str, value: Callable[[Shown], float]) -> float:
    return fmean(value(one.shown[name]) for one in measured)


def fidelity(shown: Shown) -> float:
    return shown.score.fidelity


def recall(shown: Shown) -> float:
    return shown.score.recall


def recall_by_kind(measured: Sequence[Measured], name: str) -> dict[str, float]:
    scores = [one.shown[name].score.by_kind for one in measured]
    kinds = sorted({kind for by_kind in scores for kind in by_kind})
    return {kind: fmean(by_kind[kind] for by_kind in scores if kind in by_kind) for kind in kinds}


def by_family(measured: Sequence[Measured]) -> dict[str, list[Measured]]:
    families: dict[str, list[Measured]] = {}
    for one in measured:
        families.setdefault(one.episode.family, []).append(one)
    return families


def comparisons(measured: Sequence[Measured], seed: int) -> list[Comparison]:
    return [_compare(measured, ours, b, seed) for b in BUDGETS for ours in (WINDOW, BLOCK)]


def _compare(measured: Sequence[Measured], condition: str, budget: int, seed: int) -> Comparison:
    ours = at(condition, budget)

    def best_by(value: Callable[[Shown], float]) -> str:
        return max(BASELINES, key=lambda name: mean_of(measured, at(name, budget), value))

    def lead_in(value: Callable[[Shown], float]) -> Interval:
        other = at(best_by(value), budget)
        leads = (
            Sample(one.episode.family, value(one.shown[ours]) - value(one.shown[other]))
            for one in measured
        )
        return interval(leads, seed)

    best = at(best_by(fidelity), budget)
    our_kinds = recall_by_kind(measured, ours)
    needs = {kind: met - our_kinds[kind] for kind, met in recall_by_kind(measured, best).items()}
    families = {
        name: mean_of(family, best, fidelity) - mean_of(family, ours, fidelity)
        for name, family in by_family(measured).items()
    }
    return Comparison(
        ours=condition,
        budget=budget,
        fidelity=mean_of(measured, ours, fidelity),
        best_baseline=best_by(fidelity),
        baseline_fidelity=mean_of(measured, best, fidelity),
        lead=lead_in(fidelity),
        recall_lead=lead_in(recall),
        needs_behind=_notable(needs),
        families_behind=_notable(families),
    )


def _notable(gaps: dict[str, float]) -> dict[str, float]:
    largest_first = sorted(gaps.items(), key=lambda item: -item[1])
    return {name: gap for name, gap in largest_first if gap >= _NOTABLE}
