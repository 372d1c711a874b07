"""The rows that a selector is trained on. `line` numbers the candidates of one episode."""

from collections.abc import Iterator, Sequence

from evals.artifacts import Row
from evals.coding_continuation.suites import BUDGETS, budget_of
from evals.state_value.interventions import BASE, INTERVENTIONS
from evals.state_value.labels import GroupValue
from evals.state_value.measure import Line, Measured

TRAINING_ROWS, TARGETS, TELEMETRY = "training_rows.jsonl", "targets_v2.jsonl", "telemetry.jsonl"
FEATURES_V1 = ("request_match", "failure_match", "recency", "place")
ADDED_IN_V2 = ("crowding", "prior", "length")


def is_exported(one: Measured) -> bool:
    """One episode of each family at each budget, which keeps the files small enough for git."""
    return one.episode.number < len(BUDGETS)


def training_rows(one: Measured, values: Sequence[GroupValue]) -> Iterator[Row]:
    best = one.shown[_best_intervention(one)]
    groups = {value.group: value for value in values}
    for number, line in enumerate(one.lines):
        value = groups[line.group]
        yield {
            "episode": one.episode.id,
            "line": number,
            "group": line.group,
            "features": _features(line, FEATURES_V1),
            "token_cost": line.tokens,
            "selected_in_base": line.id in one.shown[BASE].lines,
            "selected_in_best": line.id in best.lines,
            "group_label": value.label,
            "delta_fidelity": value.effect and value.effect.mean,
            "delta_tokens": value.token_delta and round(value.token_delta),
        }


def target_rows(one: Measured) -> Iterator[Row]:
    for number, line in enumerate(one.lines):
        effects = {
            name: getattr(line, name) for name in ("left_out", "at_budget", "alone", "meets")
        }
        yield {"episode": one.episode.id, "line": number, **effects}


def telemetry_row(one: Measured, *, with_lines: bool) -> Row:
    """The figures are in the order of `conditions` in metadata.json."""
    row = {
        "episode": one.episode.id,
        "family": one.episode.family,
        "budget": budget_of(one.episode),
        "fidelity": [round(shown.score.fidelity, 3) for shown in one.shown.values()],
        "tokens": [round(shown.tokens) for shown in one.shown.values()],
    }
    if not with_lines:
        return row
    lines = [
        {"heuristic": round(line.heuristic_score, 2), **_features(line, ADDED_IN_V2)}
        | ({"required": True} if line.required else {})
        for line in one.lines
    ]
    return {**row, "needs": [need.kind for need in one.episode.answers.needs], "lines": lines}


def _features(line: Line, names: Sequence[str]) -> dict[str, float]:
    return {name: round(line.features[name], 3) for name in names}


def _best_intervention(one: Measured) -> str:
    """Of those at the episode's own budget, the highest fidelity in the fewest tokens."""
    names = [n for n in INTERVENTIONS if n in one.shown and "token_budget" not in INTERVENTIONS[n]]
    return max(names, key=lambda name: (one.shown[name].score.fidelity, -one.shown[name].tokens))
