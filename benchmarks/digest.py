"""Fit the digest's weights on real runs, and check them on agents that the fit never saw.

    python -m benchmarks.digest ../shared/data/trajectories

Runs are grouped into agents by the part of the file name before its first hyphen.
"""

import argparse
import math
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from operator import mul
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple, get_args
from unittest.mock import patch

from sklearn.linear_model import LogisticRegression

from evals.messages import action_of
from evals.real_traces import measures
from evals.real_traces.traces import traces_in
from stateplane import StatePlaneSession
from stateplane_core.window import digest, excerpts
from stateplane_core.window.passages import names_in
from stateplane_core.window.past_calls import Kind

Run = list[dict[str, Any]]
HORIZON_STEPS = 25


class Example(NamedTuple):
    signs: list[float]
    needed: bool
    weight: float


def first_uses(future: Run) -> dict[str, int]:
    """Names and lines that a later action uses before any later message shows them again."""
    shown: set[str] = set()
    uses: dict[str, int] = {}
    steps = 0
    for message in future:
        steps += message["role"] == "assistant"
        if steps > HORIZON_STEPS:
            break
        action, content = action_of(message), str(message.get("content") or "")
        for fact in names_in(action) | {line.strip(" \t+-") for line in action.splitlines()}:
            if fact not in shown:
                uses.setdefault(fact, steps)
        shown |= names_in(content) | {line.split("\t")[-1].strip() for line in content.splitlines()}
    return uses


def examples_at_cut(pool: excerpts.Pool, visible: str, future: Run) -> list[Example]:
    uses, rows = first_uses(future), []
    for offer in pool.offers:
        for part in offer.passages:
            facts = {name: pool.signs_of_name(name) for name in sorted(part.names)}
            facts |= dict.fromkeys(sorted(part.long_lines), pool.signs_of_line(offer))
            shared = pool.signs_of_offer(offer) | {"defines": part.defines}
            rows += [(fact, shared | signs) for fact, signs in facts.items() if fact not in visible]
    # One step that repeats forty lines should not count as forty steps.
    per_step = Counter(uses[fact] for fact, _ in rows if fact in uses)
    return [
        Example(
            [float(signs.get(sign, 0)) for sign in excerpts.WEIGHTS],
            fact in uses,
            1 / math.sqrt(per_step[uses[fact]]) if fact in uses else 1,
        )
        for fact, signs in rows
    ]


@contextmanager
def new_session() -> Iterator[StatePlaneSession]:
    with (
        tempfile.TemporaryDirectory() as folder,
        StatePlaneSession.local(Path(folder, "state.db"), workspace=None) as session,
    ):
        yield session


def examples_in(run: Run) -> list[Example]:
    examples: list[Example] = []
    position = 0

    def watch(pool: excerpts.Pool, visible: str, budget: int) -> Any:
        examples.extend(examples_at_cut(pool, visible, run[position:]))
        return excerpts.choose(pool, visible, budget)

    with new_session() as session, patch.object(digest, "choose", watch):
        for position, message in enumerate(run):
            if message["role"] == "assistant":
                session.prepare_messages(run[:position])
    return examples


def fit(examples: list[Example]) -> dict[str, float]:
    signs, needed, weights = zip(*examples, strict=True)
    model = LogisticRegression(C=0.1, max_iter=1000).fit(signs, needed, sample_weight=weights)
    fitted = dict(zip(excerpts.WEIGHTS, map(float, model.coef_[0]), strict=True))
    # The fit orders passages. How many pass the least value is a choice of cost, so keep the level.
    changes = [excerpts.WEIGHTS[sign] - weight for sign, weight in fitted.items()]
    shift = fmean(math.fsum(map(mul, changes, own)) for own in signs)
    return {sign: round(w + shift * (sign in get_args(Kind)), 1) for sign, w in fitted.items()}


def usage_with(weights: dict[str, float], runs: list[Run]) -> measures.Usage:
    usages = []
    with patch.dict(excerpts.WEIGHTS, weights):
        for run in runs:
            with new_session() as session:
                usages.append(measures.Run(run).replay(session.prepare_messages))
    return measures.total(usages)


def row(name: str, usage: measures.Usage, full: measures.Usage) -> str:
    prices = measures.Prices()
    sent, billed = usage.sent / full.sent, usage.billed(prices) / full.billed(prices)
    return f"| {name} | {sent:.3f} | {billed:.3f} | {usage.blind:.1%} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("traces", type=Path)
    agents: dict[str, list[Run]] = {}
    for trace in traces_in(parser.parse_args().traces):
        agents.setdefault(trace.name.partition("-")[0], []).append(trace.messages)
    examples = {
        agent: [example for run in runs for example in examples_in(run)]
        for agent, runs in agents.items()
    }
    fitted = fit([example for own in examples.values() for example in own])
    print("Fitted on all agents:", fitted)
    held_out = []
    for agent, runs in agents.items():
        others = [example for other in agents if other != agent for example in examples[other]]
        held_out.append(usage_with(fit(others), runs))
    everything = [run for runs in agents.values() for run in runs]
    full = measures.total(measures.Run(run).replay(list) for run in everything)
    print("| Weights | Tokens sent | Billed | Blind steps |\n|---|---|---|---|")
    print(row("As shipped", usage_with({}, everything), full))
    print(row("Fitted on all agents", usage_with(fitted, everything), full))
    print(row("Fitted on the other agents only", measures.total(held_out), full))


if __name__ == "__main__":
    main()
