"""The real-traces report. Every figure and verdict in it is computed."""

from collections.abc import Collection, Iterator, Sequence
from statistics import median

from evals.artifacts import Row, bullets, page, table
from evals.chart import Axis, Series, chart, ticks_up_to
from evals.intervals import Interval
from evals.real_traces.measures import Prices
from evals.real_traces.replay import FULL, Replayed
from evals.state_value.interventions import BASE, INTERVENTIONS
from evals.state_value.labels import GroupValue, Thresholds, labels_line, labels_table
from evals.state_value.results import CHART


def report(
    runs: Sequence[Replayed],
    scores: Sequence[Row],
    ours: Collection[str],
    groups: Sequence[GroupValue],
    thresholds: Thresholds,
    prices: Prices,
) -> str:
    return page(
        "# State Value Lab: real runs",
        f"{len(runs)} recorded runs, {sum(run.steps for run in runs):,} model calls. The agents' "
        "actions are replayed, so this measures what a model could see, and no solve rate was "
        "measured. Tokens and bills are shares of what the full transcript takes. Cached input "
        f"costs {prices.read:g} of the plain price, and other input {prices.write:g}. A step is "
        "blind if it reused a name, path or line of code that its prompt no longer showed. "
        "Brackets hold 95% bootstrap intervals by run. The method is in docs/evals.md.",
        "## Findings",
        bullets([*_findings(runs, scores, ours, prices), labels_line(groups)]),
        f"![Blind steps against the bill]({CHART})",
        "## StatePlane and its peers",
        scores_table(_headline(scores, ours), "the default"),
        "The summariser is a stand-in, so its row's blind steps say little about a real one. What "
        "it reads is counted at the plain price.",
        "## Groups",
        "Sight is the share of steps that are not blind, and tokens are those billed in one run. "
        + thresholds.explained("sight", "bill"),
        labels_table(groups, "Runs", "Sight"),
        "## Interventions",
        scores_table([row for row in scores if row["name"] in INTERVENTIONS], f"`{BASE}`"),
        "## Runs, and whose they are",
        _runs_table(runs, prices),
    )


def cost_chart(scores: Sequence[Row], ours: Collection[str]) -> str:
    rows = _headline(scores, ours)
    series = [
        Series(row["name"], [(row["billed"], row["blind"])], row["name"].startswith("StatePlane"))
        for row in rows
    ]
    bills = [row["billed"] for row in rows]
    doublings = [2.0**power for power in range(-6, 8)]
    ticks = [tick for tick in doublings if min(bills) / 2 <= tick <= max(bills) * 2]
    return chart(
        "Blind steps against the bill: lower left is better",
        Axis("Bill for input, as a share of the full transcript's", ticks, logarithmic=True),
        Axis("Blind steps", ticks_up_to(max(row["blind"] for row in rows)), "{:.1%}"),
        series,
    )


def scores_table(rows: Sequence[Row], base: str) -> str:
    header = ["Prompt", "Sent", "Billed", "Billed, longest prefix", "Peak", "Blind"]
    lines = (
        [
            row["name"],
            *(f"{row[name]:.2f}" for name in ("sent", "billed", "billed_longest_prefix")),
            *(f"{row['peak']:,}", f"{row['blind']:.1%}"),
            *(delta(row, "billed").shown(digits=2), delta(row, "blind").shown(100, 1)),
        ]
        for row in rows
    )
    return table([*header, f"Billed, against {base}", "Blind, in points"], lines)


def delta(row: Row, measure: str) -> Interval:
    return Interval(*(row[f"{measure}_delta{end}"] for end in ("", "_low", "_high")))


def _headline(scores: Sequence[Row], ours: Collection[str]) -> list[Row]:
    settings = [
        {**row, "name": f"StatePlane, {'default' if row['name'] == BASE else row['name']}"}
        for row in scores
        if row["name"] == BASE or (row["name"] in ours and row["name"] not in INTERVENTIONS)
    ]
    return [*settings, *(row for row in scores if row["name"] not in ours)]


def _findings(
    runs: Sequence[Replayed], scores: Sequence[Row], ours: Collection[str], prices: Prices
) -> Iterator[str]:
    rows = {row["name"]: row for row in scores}
    base = rows[BASE]
    yield (
        f"By default StatePlane sends **{base['sent']:.2f}** of the tokens and is billed "
        f"**{base['billed']:.2f}** ({base['billed_longest_prefix']:.2f} with longest-prefix "
        f"caching). **{base['blind']:.1%}** of steps are blind. Its largest request has "
        f"{base['peak']:,} tokens, against {rows[FULL]['peak']:,}."
    )
    if not any(run.usages[FULL].steps_that_reuse for run in runs):
        yield "**No step reused anything from earlier messages**, so none could be blind."
    bills = [_bill(run, prices) for run in runs]
    yield (
        f"Long runs weigh most in these totals. The median run is billed {median(bills):.2f}, and "
        f"{sum(bill > 1 for bill in bills)} of the {len(runs)} cost more than the full transcript."
    )
    peers = [row for name, row in rows.items() if name not in ours and name != FULL]
    for lead, found in (
        ("Cheaper", [row for row in peers if row["billed"] < base["billed"]]),
        ("Blind less often", [row for row in peers if row["blind"] < base["blind"]]),
    ):
        named = (f"{r['name']} (billed {r['billed']:.2f}, blind {r['blind']:.1%})" for r in found)
        yield f"{lead} than StatePlane: {'; '.join(named) or 'no peer'}."
    if warned := sum(bool(run.warnings) for run in runs):
        yield f"**StatePlane warned in {warned} runs.** See failures.json."


def _bill(run: Replayed, prices: Prices) -> float:
    return run.usages[BASE].billed(prices) / run.usages[FULL].billed(prices)


def _runs_table(runs: Sequence[Replayed], prices: Prices) -> str:
    rows = (
        [
            *(run.trace.name, run.steps, f"{_bill(run, prices):.2f}"),
            *(f"{run.usages[BASE].blind:.1%}", run.trace.model, run.trace.source),
        ]
        for run in runs
    )
    return table(["Run", "Steps", "Billed", "Blind", "Model", "Source"], rows)
