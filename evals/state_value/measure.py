"""One episode under every intervention and baseline."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from evals.coding_continuation.baselines import BASELINES, written_out
from evals.coding_continuation.episode import Episode
from evals.coding_continuation.replay import Replayed, replayed
from evals.coding_continuation.scorer import Score, score
from evals.coding_continuation.suites import budget_of
from evals.faults import collected_warnings
from evals.messages import tokens_in
from evals.state_value.interventions import BASE, BUDGETS, GROUPS, Options
from stateplane import StatePlaneContextPolicy

BLOCK, WINDOW, CONTROL = "stateplane_block", "stateplane_window", "wrong_episode"
NOTHING, FULL = "no_context", "full_transcript"

_AMPLE = 1_000_000


class Shown(NamedTuple):
    text: str
    tokens: float
    score: Score
    # The ids of the context's lines, and how many more the budget kept out.
    lines: tuple[str, ...] = ()
    left_out: int = 0


class Line(NamedTuple):
    """A candidate, and the change in fidelity that it makes."""

    id: str
    group: str
    tokens: int
    heuristic_score: float
    required: bool
    features: dict[str, float]
    # Taken out of a context that holds every line.
    left_out: float
    # Taken out of the context at the episode's budget, or added to it if it was not there.
    at_budget: float
    # As the only line.
    alone: float
    # The places, among the episode's needs, of those that it meets alone.
    meets: list[int]


class Measured(NamedTuple):
    episode: Episode
    shown: dict[str, Shown]
    lines: list[Line]
    warnings: list[str]


def at(condition: str, budget: int) -> str:
    return f"{condition}@{budget}"


def judged(text: str, episode: Episode) -> Shown:
    return Shown(text, tokens_in(text), score(f"{text}\n{episode.request}", episode.answers))


def measure(interventions: Mapping[str, Options], episode: Episode) -> Measured:
    with collected_warnings() as warnings, replayed(episode) as replay:
        shown = {name: context(replay, options) for name, options in interventions.items()}
        for budget in BUDGETS:
            block, window = replay.block(budget), replay.window(budget)
            shown[at(BLOCK, budget)] = judged(block, episode)
            shown[at(WINDOW, budget)] = judged(window or block, episode)
        lines = list(_lines(replay, shown[BASE]))
    for name, baseline in BASELINES.items():
        for budget in BUDGETS:
            text = baseline(episode.messages, episode.request, budget)
            shown[at(name, budget)] = judged(text, episode)
    shown[NOTHING] = judged("", episode)
    shown[FULL] = judged(written_out(episode.messages), episode)
    return Measured(episode, shown, lines, warnings)


def context(replay: Replayed, options: Options) -> Shown:
    episode = replay.episode
    policy = StatePlaneContextPolicy(**{"token_budget": budget_of(episode), **options})
    block = replay.session.context(episode.request, policy)
    return judged(block.text, episode)._replace(
        lines=tuple(item.id for item in block.receipt.included),
        left_out=sum(item.reason == "budget" for item in block.receipt.excluded),
    )


def add_controls(measured: list[Measured]) -> None:
    """Score each episode on the context of the next one in its own family."""
    for one in measured:
        family = [other for other in measured if other.episode.family == one.episode.family]
        other = family[(one.episode.number + 1) % len(family)]
        for budget in BUDGETS:
            text = other.shown[at(BLOCK, budget)].text
            one.shown[at(CONTROL, budget)] = judged(text, one.episode)


def _lines(replay: Replayed, base: Shown) -> Iterator[Line]:
    episode = replay.episode
    policy = StatePlaneContextPolicy(include_groups=GROUPS, token_budget=_AMPLE)
    whole = replay.session.context(episode.request, policy)

    def fidelity(text: str) -> float:
        return judged(text, episode).score.fidelity

    def less(text: str, line: str) -> str:
        return f"{text}\n".replace(f"- {line}\n", "", 1)

    of_all, of_nothing = fidelity(whole.text), fidelity("")
    default = StatePlaneContextPolicy(token_budget=budget_of(episode))
    chosen = replay.session.context(episode.request, default).receipt.included
    in_base = {item.id: item.text for item in chosen}
    for item in whole.receipt.included:
        if item.id in in_base:
            at_budget = base.score.fidelity - fidelity(less(base.text, in_base[item.id]))
        else:
            at_budget = fidelity(f"{base.text}\n{item.text}") - base.score.fidelity
        alone = judged(item.text, episode).score
        yield Line(
            *(item.id, item.group, item.tokens, item.score or 0, item.reason == "required"),
            features=item.features,
            left_out=of_all - fidelity(less(whole.text, item.text)),
            at_budget=at_budget,
            alone=alone.fidelity - of_nothing,
            meets=[n for n, need in enumerate(episode.answers.needs) if need not in alone.missing],
        )
