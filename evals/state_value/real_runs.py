"""The lab on the real-traces backend. Its files hold figures and names, and no text of a run."""

from collections.abc import Sequence
from pathlib import Path

from evals.artifacts import Row
from evals.intervals import Interval, Sample, interval
from evals.real_traces.measures import Prices, total
from evals.real_traces.replay import FULL, Replayed, replay_all
from evals.real_traces.traces import traces_in
from evals.state_value import real_runs_report
from evals.state_value.interventions import BASE, INTERVENTIONS
from evals.state_value.labels import Outcome, Thresholds, Trial, group_values
from evals.state_value.results import Results

THRESHOLDS = Thresholds(effect=0.002, token_share=0.01)
# Beside the default, so that the chart shows what the option trades.
HISTORIES = {f"history_tokens={n}": {"history_tokens": n} for n in (8_000, 32_000)}
_SMOKE_RUNS = 3


def run(suite: str, names: Sequence[str], seed: int, folder: Path, prices: Prices) -> Results:
    traces = traces_in(folder)
    if suite == "smoke":
        traces = sorted(traces, key=lambda trace: len(trace.messages))[:_SMOKE_RUNS]
    told = {"cache_read_price": prices.read, "cache_write_price": prices.write}
    chosen = {name: INTERVENTIONS[name] for name in names} | HISTORIES
    policies = {name: {**options, **told} for name, options in chosen.items()}
    runs = replay_all(traces, policies, with_peers=True)
    groups = group_values([_trial(run, prices) for run in runs], THRESHOLDS, seed)
    scores = [scores_of(runs, name, BASE, prices, seed) for name in runs[0].usages]
    size = {"runs": len(runs), "steps": sum(run.steps for run in runs)}
    ours = next(row for row in scores if row["name"] == BASE)
    return Results(
        metadata={**size, "prices": prices, "thresholds": THRESHOLDS},
        summary={**size, "labels": {v.group: v.label for v in groups}, "stateplane": ours},
        groups=groups,
        scores=scores,
        telemetry=[_telemetry(run, name, prices) for run in runs for name in run.usages],
        failures={
            "intervention": BASE,
            "warnings": {run.trace.name: run.warnings for run in runs if run.warnings},
            "blind_steps": {run.trace.name: run.usages[BASE].blind_steps for run in runs},
        },
        report=real_runs_report.report(runs, scores, list(policies), groups, THRESHOLDS, prices),
        chart=real_runs_report.cost_chart(scores, list(policies)),
    )


def scores_of(runs: Sequence[Replayed], name: str, base: str, prices: Prices, seed: int) -> Row:
    """Tokens and bills are shares of the full transcript's. Deltas are against `base`."""
    own, full = (total(run.usages[which] for run in runs) for which in (name, FULL))
    blind, billed = [], []
    for run in runs:
        one, other = run.usages[name], run.usages[base]
        whole_bill = run.usages[FULL].billed(prices)
        extra = (one.billed(prices) - other.billed(prices)) / whole_bill
        blind.append(Sample(run.trace.name, one.blind - other.blind, one.steps_that_reuse))
        billed.append(Sample(run.trace.name, extra, whole_bill))
    by_prefix = own.billed(prices, longest_prefix=True) / full.billed(prices, longest_prefix=True)
    return {
        "name": name,
        "sent": (own.sent + own.aside) / full.sent,
        "billed": own.billed(prices) / full.billed(prices),
        "billed_longest_prefix": by_prefix,
        "peak": round(own.peak),
        "blind": own.blind,
        **_columns("billed_delta", interval(billed, seed)),
        **_columns("blind_delta", interval(blind, seed)),
    }


def _columns(name: str, delta: Interval) -> dict[str, float]:
    return {name: delta.mean, f"{name}_low": delta.low, f"{name}_high": delta.high}


def _trial(run: Replayed, prices: Prices) -> Trial:
    outcomes = {name: Outcome(1 - u.blind, u.billed(prices)) for name, u in run.usages.items()}
    return Trial(run.trace.name, outcomes, run.exercised, run.usages[FULL].steps_that_reuse)


def _telemetry(run: Replayed, name: str, prices: Prices) -> Row:
    usage = run.usages[name]
    return {
        "run": run.trace.name,
        "name": name,
        "sent": round(usage.sent + usage.aside),
        "billed": round(usage.billed(prices)),
        "blind": len(usage.blind_steps),
        "of": usage.steps_that_reuse,
    }
