"""The lab on the coding-continuation backend."""

from collections.abc import Sequence
from functools import partial

from evals import parallel
from evals.artifacts import Row, as_json_lines
from evals.coding_continuation.suites import episodes_of
from evals.state_value import continuation_report, exports
from evals.state_value.comparison import by_family, comparisons, fidelity, mean_of, recall
from evals.state_value.interventions import BASE, INTERVENTIONS
from evals.state_value.labels import Outcome, Thresholds, Trial, difference, group_values
from evals.state_value.measure import Measured, add_controls, measure
from evals.state_value.results import Results

THRESHOLDS = Thresholds(effect=0.01, token_share=0.05)


def run(suite: str, names: Sequence[str], seed: int, *, export: bool) -> Results:
    episodes = episodes_of(suite, seed)
    work = partial(measure, {name: INTERVENTIONS[name] for name in names})
    measured = parallel.each("measuring episodes", work, episodes)
    add_controls(measured)
    trials = list(map(_trial, measured))
    groups = group_values(trials, THRESHOLDS, seed)
    compared = comparisons(measured, seed)
    conditions = list(measured[0].shown)
    scores = [_scores(measured, trials, name, seed) for name in conditions]
    size = {"episodes": len(measured), "families": len(by_family(measured))}
    exported = [one for one in measured if export and exports.is_exported(one)]
    extras = {
        f"contexts/{one.episode.id}.{BASE}.txt": one.shown[BASE].text + "\n"
        for one in measured
        if one.episode.number == 1
    }
    if export:
        rows = (row for one in exported for row in exports.training_rows(one, groups))
        targets = (row for one in exported for row in exports.target_rows(one))
        extras[exports.TRAINING_ROWS] = as_json_lines(rows)
        extras[exports.TARGETS] = as_json_lines(targets)
    return Results(
        metadata={**size, "thresholds": THRESHOLDS, "conditions": conditions},
        summary={**size, "labels": {v.group: v.label for v in groups}, "comparisons": compared},
        groups=groups,
        scores=scores,
        telemetry=[
            exports.telemetry_row(one, with_lines=export and exports.is_exported(one))
            for one in measured
        ],
        failures=_failures(measured),
        report=continuation_report.report(suite, measured, compared, groups, scores, THRESHOLDS),
        chart=continuation_report.fidelity_chart(measured),
        extras=extras,
    )


def _trial(one: Measured) -> Trial:
    outcomes = {name: Outcome(fidelity(shown), shown.tokens) for name, shown in one.shown.items()}
    return Trial(one.episode.family, outcomes, {line.group for line in one.lines})


def _scores(measured: Sequence[Measured], trials: Sequence[Trial], name: str, seed: int) -> Row:
    row = {
        "name": name,
        "fidelity": mean_of(measured, name, fidelity),
        "recall": mean_of(measured, name, recall),
        "stale": mean_of(measured, name, lambda shown: shown.score.stale),
        "injected_episodes": sum(one.shown[name].score.injected > 0 for one in measured),
        "tokens": mean_of(measured, name, lambda shown: shown.tokens),
    }
    if name not in INTERVENTIONS:
        return row
    delta, low, high = difference(trials, name, BASE, seed)
    return {**row, "delta": delta, "delta_low": low, "delta_high": high}


def _failures(measured: Sequence[Measured]) -> Row:
    """What the base context lacked or should not have held, and any warning from StatePlane."""
    episodes = {}
    for one in measured:
        score = one.shown[BASE].score
        faults = [f"missing {need.kind}: {need.parts[0][0]}" for need in score.missing]
        faults += [kind for kind in ("stale", "injected") if getattr(score, kind)]
        if faults:
            episodes[one.episode.id] = faults
    warnings = {one.episode.id: one.warnings for one in measured if one.warnings}
    return {"intervention": BASE, "warnings": warnings, "episodes": episodes}
