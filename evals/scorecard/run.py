"""Score StatePlane and its peers on labelled runs: what they forget, beside what they cost."""

import argparse
import sys
from collections.abc import Mapping, Sequence

from evals import artifacts
from evals.artifacts import Row, bullets, page, table
from evals.chart import Axis, Series, chart, ticks_up_to
from evals.command import exit_code, versions_of
from evals.real_traces.measures import Prices
from evals.real_traces.needs import KINDS
from evals.real_traces.replay import FULL, Replayed, replay_all
from evals.real_traces.traces import labelled_traces
from evals.scorecard.figures import figures, figures_table, with_interval
from evals.scorecard.options import PRICES, labelled_runs_parser

PROGRAM = "python -m evals.scorecard.run"
OURS = "StatePlane"
# The default policy, told only the price.
_POLICIES = {f"{OURS} at {each.read}": {"cache_read_price": each.read} for each in PRICES}

Scores = Mapping[str, Row]


def main(argv: Sequence[str] | None = None) -> int:
    return exit_code(labelled_runs_parser(PROGRAM, __doc__), _run, argv)


def _run(options: argparse.Namespace) -> None:
    artifacts.check_writable(options.out)
    versions = versions_of("langchain", "langchain-core", "openai-agents")
    traces = [trace for trace in labelled_traces(options.traces, options.needs) if trace.needs]
    runs = replay_all(traces, _POLICIES, with_peers=True)
    scores = {prices.read: _scores(runs, prices) for prices in PRICES}
    files = {
        "report.md": _report(runs, scores),
        "scores.json": artifacts.as_json(scores),
        "chart.svg": _chart(scores[PRICES[0].read]),
    }
    artifacts.write(options.out, files, {"command": PROGRAM, "versions": versions})
    print(artifacts.findings_in(files["report.md"]), f"Written to {options.out}", sep="\n")


def _scores(runs: Sequence[Replayed], prices: Prices) -> Scores:
    others = [name for name in runs[0].usages if name not in _POLICIES]
    ours = {OURS: figures(runs, f"{OURS} at {prices.read}", prices)}
    return ours | {name: figures(runs, name, prices) for name in others}


def _report(runs: Sequence[Replayed], scores: Mapping[float, Scores]) -> str:
    findings = [_finding(price, rows) for price, rows in scores.items()]
    if warned := [run.trace.name for run in runs if run.warnings]:
        findings.append(f"**StatePlane warned in {', '.join(warned)}.**")
    usual = scores[PRICES[0].read]
    kinds = [kind for kind in KINDS if kind in usual[OURS]["lost"]]
    by_kind = ([name, *(f"{row['lost'][k]:.1%}" for k in kinds)] for name, row in usual.items())
    return page(
        "# Scorecard",
        f"{len(runs)} recorded runs, {sum(run.steps for run in runs):,} model calls and "
        f"{sum(len(run.trace.needs) for run in runs)} labelled needs. The agents' actions are "
        "replayed, so this measures what a model could see. Bills are shares of the full "
        "transcript's. The method is in docs/evals.md.",
        "## Findings",
        bullets(findings),
        "![What is forgotten, against the bill](chart.svg)",
        *(
            f"## With cache reads at {price}\n\n{figures_table('Prompt', rows.items())}"
            for price, rows in scores.items()
        ),
        f"## Lost by kind, over all runs, with reads at {PRICES[0].read}",
        table(["Prompt", *kinds], by_kind),
        "## Runs, and whose they are",
        table(["Run", "Steps", "Forgot", "Billed", "Model", "Source"], map(_run_row, runs)),
    )


def _finding(price: float, rows: Scores) -> str:
    ours = rows[OURS]
    peers = {name: row for name, row in rows.items() if name not in (OURS, FULL)}
    cheaper = [name for name, row in peers.items() if row["billed"] < ours["billed"]]
    safer = [name for name, row in peers.items() if row["forgot"] < ours["forgot"]]
    return (
        f"With reads at {price}, StatePlane forgets {with_interval(ours)} and is billed "
        f"**{ours['billed']:.2f}**. Cheaper: {'; '.join(cheaper) or 'no peer'}. "
        f"Forgets less: {'; '.join(safer) or 'no peer'}."
    )


def _run_row(run: Replayed) -> list[object]:
    row, trace = figures([run], next(iter(_POLICIES)), PRICES[0]), run.trace
    shares = f"{row['forgot']:.1%}", f"{row['billed']:.2f}"
    return [trace.name, run.steps, *shares, trace.model, trace.source]


def _chart(rows: Scores) -> str:
    series = [Series(name, [(r["billed"], r["forgot"])], name == OURS) for name, r in rows.items()]
    bills = [row["billed"] for row in rows.values()]
    ticks = [2.0**power for power in range(-6, 8) if min(bills) / 2 <= 2**power <= max(bills) * 2]
    return chart(
        "What is forgotten, against the bill: lower left is better",
        Axis("Bill for input, as a share of the full transcript's", ticks, logarithmic=True),
        Axis("Forgot", ticks_up_to(max(row["forgot"] for row in rows.values())), "{:.0%}"),
        series,
    )


if __name__ == "__main__":
    sys.exit(main())
