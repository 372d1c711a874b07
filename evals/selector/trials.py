"""Learned weights against the heuristic, through the real policy option."""

from collections.abc import Mapping, Sequence
from functools import partial
from statistics import fmean
from typing import Any, NamedTuple

from evals import parallel
from evals.artifacts import Row
from evals.coding_continuation.episode import Episode
from evals.coding_continuation.replay import replayed
from evals.intervals import Interval, Sample, interval
from evals.real_traces.measures import Prices
from evals.real_traces.replay import replay_all
from evals.real_traces.traces import Trace
from evals.selector.training import Weights
from evals.state_value.measure import context
from evals.state_value.real_runs import scores_of

HEURISTIC = "heuristic"
# The default budget seldom binds on real runs, so a tight one is tried as well.
_REAL_BUDGETS: dict[str, dict[str, Any]] = {"default budget": {}, "300": {"token_budget": 300}}


class HeldOut(NamedTuple):
    fidelity: float
    heuristic_fidelity: float
    lead: Interval
    lead_by_family: dict[str, float]


def on_held_out_families(
    episodes: Sequence[Episode], folds: Mapping[str, Mapping[str, Weights]], seed: int
) -> dict[str, HeldOut]:
    """`folds` gives each version's weights for each family."""
    scores = parallel.each("trying selectors", partial(_fidelities, folds), episodes)
    results = {}
    for version in folds:
        leads = [
            Sample(episode.family, score[version] - score[HEURISTIC])
            for episode, score in zip(episodes, scores, strict=True)
        ]
        results[version] = HeldOut(
            fmean(score[version] for score in scores),
            fmean(score[HEURISTIC] for score in scores),
            interval(leads, seed),
            {f: fmean(s.value for s in leads if s.family == f) for f in sorted(folds[version])},
        )
    return results


def on_real_runs(
    traces: list[Trace], selectors: Mapping[str, Weights], seed: int
) -> dict[str, list[Row]]:
    """The scores of the heuristic and of each version, at each budget."""
    rankings = {HEURISTIC: None, **selectors}
    policies = {
        f"{name}, {budget}": {**options, "selector": weights}
        for name, weights in rankings.items()
        for budget, options in _REAL_BUDGETS.items()
    }
    runs = replay_all(traces, policies, with_peers=False)
    return {
        name: [
            scores_of(runs, f"{name}, {budget}", f"{HEURISTIC}, {budget}", Prices(), seed)
            for budget in _REAL_BUDGETS
        ]
        for name in rankings
    }


def _fidelities(folds: Mapping[str, Mapping[str, Weights]], episode: Episode) -> dict[str, float]:
    rankings = {HEURISTIC: None, **{name: own[episode.family] for name, own in folds.items()}}
    with replayed(episode) as replay:
        return {
            name: context(replay, {"selector": weights}).score.fidelity
            for name, weights in rankings.items()
        }
