"""Train the ranker of passages on all the runs, and score it on runs that it did not see."""

import argparse
import json
import math
import sys
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

from evals import artifacts, parallel
from evals.artifacts import Row, bullets, page
from evals.command import exit_code, versions_of
from evals.errors import EvalError
from evals.intervals import Sample, interval
from evals.real_traces.needs import UNASKABLE
from evals.real_traces.replay import Job, Replayed, replay_each
from evals.real_traces.traces import Trace, labelled_traces
from evals.scorecard.figures import figures, figures_table, shares_lost, with_interval
from evals.scorecard.options import PRICES, labelled_runs_parser

PROGRAM = "python -m evals.passages.run"
BOTH, BY_HAND = "labels and hindsight", "hand-set"
_FOLDS = 4
# The ranking that needs no training: worth in proportion to size, falling with age.
_BY_AGE = {"bias": math.log(0.015), "size": 1.0, "age": -1.0}
# Set once by judgement: remarks, then edits and commands, then briefs, the files that the agent
# still names, and passages with rare names that it has lately used.
_BY_HAND = {
    "size": 1.0,
    "age": -0.3,
    "briefs": 2.0,
    "idle": -0.7,
    "names_lately": 1.0,
    "changed": -1.0,
    "repeated": -1.0,
}
_HAND_BIASES = {"said": -2.0, "wrote": -3.0, "called": -4.0}
_OTHER_HAND_BIAS = -5.0


def main(argv: Sequence[str] | None = None) -> int:
    parser = labelled_runs_parser(PROGRAM, __doc__)
    parser.add_argument(
        "--weights", type=Path, metavar="FILE", help="default: selector.json in --out"
    )
    return exit_code(parser, _run, argv)


def _run(options: argparse.Namespace) -> None:
    weights = options.weights or options.out / "selector.json"
    for folder in (options.out, weights.parent):
        artifacts.check_writable(folder)
    versions = versions_of("scikit-learn")
    # These need numpy, which comes with scikit-learn.
    from evals.passages.rows import rows_of
    from evals.passages.training import RECIPES, selector_from

    traces = labelled_traces(options.traces, options.needs)
    labelled = [trace for trace in traces if trace.needs]
    if len(labelled) < 2:
        raise EvalError("one labelled run cannot both train and score. Label at least two.")
    rows = parallel.each("reading runs", rows_of, traces)
    for trace, own in zip(traces, rows, strict=True):
        if trace.needs and not own.kinds:
            raise EvalError(f"{trace.name} is too short to learn from. Take its labels out.")
    folds = _folds(traces)
    held_out = {
        fold: selector_from([r for r, f in zip(rows, folds, strict=True) if f != fold], RECIPES)
        for fold in range(min(_FOLDS, len(labelled)))
    }
    jobs = [
        Job(trace, _policies(held_out[fold]), with_peers=False)
        for trace, fold in zip(traces, folds, strict=True)
        if trace.needs
    ]
    runs = replay_each(jobs)
    scores = {
        name: figures(runs, name, PRICES[0]._replace(read=policy["cache_read_price"]))
        for name, policy in jobs[0].policies.items()
    }
    files = {"scores.json": artifacts.as_json(scores), "report.md": _report(traces, runs, scores)}
    artifacts.write(options.out, files, {"command": PROGRAM, "versions": versions})
    # A line for each kind of text.
    text = json.dumps(selector_from(rows, RECIPES)).replace('}, "', '},\n"')
    artifacts.write_texts(weights.parent, {weights.name: f"{text}\n"})
    print(artifacts.findings_in(files["report.md"]), f"Written to {options.out}", sep="\n")


def _folds(traces: Sequence[Trace]) -> list[int]:
    """Labelled runs are dealt out in turn, and so are the others."""
    marks = [bool(trace.needs) for trace in traces]
    return [marks[:at].count(mark) % _FOLDS for at, mark in enumerate(marks)]


def _policies(selector: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    uses = selector["passages"]
    rankings = {
        BOTH: uses,
        "`needed` alone": {"needed": _scaled(uses["needed"], 1.4)},
        "`reused` alone": {"reused": _scaled(uses["reused"], 3.7)},
        BY_HAND: {
            "needed": {
                kind: {**_BY_HAND, "bias": _HAND_BIASES.get(kind, _OTHER_HAND_BIAS)}
                for kind in uses["needed"]
            }
        },
        "newest first": {"needed": dict.fromkeys(uses["needed"], _BY_AGE)},
    }
    usual, cheap = (prices.read for prices in PRICES)
    policies = {
        name: {"selector": {**selector, "passages": own}, "cache_read_price": usual}
        for name, own in rankings.items()
    }
    return policies | {f"{BOTH}, reads at {cheap}": {**policies[BOTH], "cache_read_price": cheap}}


def _scaled(weights: Mapping[str, Mapping[str, float]], times: float) -> dict[str, Any]:
    """One use must be worth as much as both together, or it would only keep less."""
    return {kind: {**own, "bias": own["bias"] + math.log(times)} for kind, own in weights.items()}


def _against_hand(runs: Sequence[Replayed], kinds: Collection[str]) -> str:
    ours, theirs = (
        shares_lost((run.usages[name] for run in runs), kinds) for name in (BOTH, BY_HAND)
    )
    gaps = [Sample(str(at), a - b) for at, (a, b) in enumerate(zip(ours, theirs, strict=True))]
    return interval(gaps, seed=0).shown(100, 1) if gaps else "no such need"


def _report(traces: Sequence[Trace], runs: Sequence[Replayed], scores: Mapping[str, Row]) -> str:
    ours = scores[BOTH]
    rivals = {name: row for name, row in scores.items() if not name.startswith(BOTH)}
    findings = [
        f"On held-out runs the ranker forgets {with_interval(ours)}, loses {ours['code']:.1%} of "
        f"code, and is billed {ours['billed']:.2f}.",
        "Against the hand-set ranking, in points, with 95% intervals by run: forgot "
        f"{_against_hand(runs, UNASKABLE)}, code lost {_against_hand(runs, ['code'])}.",
        *(
            f"{lead}: {'; '.join(n for n in rivals if rivals[n][column] < ours[column]) or 'none'}."
            for lead, column in (
                ("Forgets less", "forgot"),
                ("Loses less code", "code"),
                ("Cheaper", "billed"),
            )
        ),
    ]
    return page(
        "# The ranker of passages",
        f"Trained on {len(traces)} runs, {sum(bool(trace.needs) for trace in traces)} of them "
        "labelled. Each labelled run is replayed with weights that saw no run of its fold. "
        "The method is in docs/selector.md.",
        "## Findings",
        bullets(findings),
        figures_table("Ranking", scores.items()),
    )


if __name__ == "__main__":
    sys.exit(main())
