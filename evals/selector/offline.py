"""Judging a ranking from the exports alone, by the needs that its first lines meet."""

from collections.abc import Callable, Sequence
from functools import partial
from statistics import fmean
from typing import NamedTuple

from evals.intervals import Interval, Sample, interval
from evals.selector.rows import Candidate, Exported
from evals.selector.training import Recipe, held_out, predict

# Tokens for lines. Headings are not counted, so this is an estimate of what a block would hold.
BUDGETS = (150, 300, 600)


class Estimate(NamedTuple):
    recall: float
    lead: Interval


def estimate(episodes: Sequence[Exported], recipe: Recipe, seed: int) -> Estimate:
    """On held-out families, with the lead over the heuristic."""
    weights = held_out(episodes, recipe)
    recalls = [_recall(e, partial(predict, weights[e.family])) for e in episodes]
    leads = (
        Sample(episode.family, recall - heuristic_recall([episode]))
        for episode, recall in zip(episodes, recalls, strict=True)
    )
    return Estimate(fmean(recalls), interval(leads, seed))


def heuristic_recall(episodes: Sequence[Exported]) -> float:
    return fmean(_recall(episode, lambda candidate: candidate.heuristic) for episode in episodes)


def _recall(episode: Exported, score: Callable[[Candidate], float]) -> float:
    ranked = sorted(episode.candidates, key=lambda c: (not c.required, -score(c)))
    return fmean(_recall_within(budget, ranked, episode.needs) for budget in BUDGETS)


def _recall_within(left: int, ranked: Sequence[Candidate], needs: Sequence[str]) -> float:
    met: set[int] = set()
    for candidate in ranked:
        if candidate.required or candidate.row.token_cost <= left:
            left -= candidate.row.token_cost
            met.update(candidate.targets.meets)
    return fmean(
        fmean(number in met for number, kind in enumerate(needs) if kind == wanted)
        for wanted in dict.fromkeys(needs)
    )
