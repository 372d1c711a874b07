"""From the change in score and tokens when a group is left out, to that group's label."""

from collections.abc import Collection, Mapping, Sequence
from typing import Literal, NamedTuple

from evals.artifacts import Row, table
from evals.intervals import Interval, Sample, interval
from evals.state_value.interventions import GROUPS, with_it, without

Label = Literal["helpful", "harmful", "neutral", "too_expensive", "unknown"]


class Outcome(NamedTuple):
    score: float
    tokens: float


class Trial(NamedTuple):
    """One episode or run, under each intervention."""

    family: str
    outcomes: Mapping[str, Outcome]
    # The groups that had a line to offer.
    exercised: Collection[str]
    weight: float = 1.0


class Thresholds(NamedTuple):
    effect: float
    token_share: float

    def explained(self, score: str, tokens: str) -> str:
        return (
            f"A group is `helpful` if it adds at least {self.effect} of {score} and its 95% "
            "interval is above zero, and `harmful` if it takes that much away and the interval is "
            f"below zero. Any other group is `too_expensive` if it accounts for at least "
            f"{self.token_share:.0%} of the {tokens}, and else `neutral`. A group that had no line "
            "to offer, or whose ablation was not run, is `unknown`."
        )


class GroupValue(NamedTuple):
    group: str
    label: Label
    # Of those that exercise it. The figures below cover only these.
    episodes: int = 0
    families: int = 0
    # With the group, less without it.
    effect: Interval | None = None
    token_delta: float | None = None
    token_share: float | None = None

    def row(self) -> Row:
        mean, low, high = self.effect or (None, None, None)
        return {**self._asdict(), "effect": mean, "effect_low": low, "effect_high": high}


def label_for(effect: Interval, token_share: float, thresholds: Thresholds) -> Label:
    if effect.mean >= thresholds.effect and effect.low > 0:
        return "helpful"
    if effect.mean <= -thresholds.effect and effect.high < 0:
        return "harmful"
    return "too_expensive" if token_share >= thresholds.token_share else "neutral"


def group_values(trials: Sequence[Trial], thresholds: Thresholds, seed: int) -> list[GroupValue]:
    return [_value(group, trials, thresholds, seed) for group in GROUPS]


def difference(trials: Sequence[Trial], one: str, other: str, seed: int) -> Interval:
    samples = (
        Sample(trial.family, trial.outcomes[one].score - trial.outcomes[other].score, trial.weight)
        for trial in trials
    )
    return interval(samples, seed)


def labels_line(values: Sequence[GroupValue]) -> str:
    by_label: dict[str, list[str]] = {}
    for value in values:
        by_label.setdefault(value.label, []).append(f"`{value.group}`")
    parts = (f"**{label}**: {', '.join(groups)}" for label, groups in sorted(by_label.items()))
    return f"Groups. {'; '.join(parts)}."


def labels_table(values: Sequence[GroupValue], unit: str, score: str) -> str:
    header = ["Group", "Label", unit, f"{score} added (95% interval)", "Tokens added", "Share"]
    rows = [
        [f"`{v.group}`", v.label, v.episodes, "", "", ""]
        if v.effect is None
        else [
            *(f"`{v.group}`", v.label, v.episodes, v.effect.shown()),
            *(f"{v.token_delta:+,.0f}", f"{v.token_share:+.1%}"),
        ]
        for v in values
    ]
    return table(header, rows)


def _value(group: str, trials: Sequence[Trial], thresholds: Thresholds, seed: int) -> GroupValue:
    on, off = with_it(group), without(group)
    trials = [trial for trial in trials if group in trial.exercised and off in trial.outcomes]
    if not trials:
        return GroupValue(group, "unknown")
    effect = difference(trials, on, off, seed)
    tokens = sum(trial.outcomes[on].tokens for trial in trials)
    added = tokens - sum(trial.outcomes[off].tokens for trial in trials)
    label = label_for(effect, added / tokens, thresholds)
    families = len({trial.family for trial in trials})
    return GroupValue(
        group, label, len(trials), families, effect, added / len(trials), added / tokens
    )
