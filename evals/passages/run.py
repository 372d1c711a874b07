"""Train the ranker of passages on all the runs, and score it on runs that it did not see."""

import argparse
import json
import math
import sys
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, get_args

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
from stateplane_core.context.passage_signs import TextKind

PROGRAM = "python -m evals.passages.run"
LEARNED, BY_HAND = "learned", "hand-set"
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
# Taken off every bias, which brings its bill near the learned ranking's.
_LESS = math.log(3)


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
    kinds = get_args(TextKind)
    by_hand = {
        kind: {**_BY_HAND, "bias": _HAND_BIASES.get(kind, _OTHER_HAND_BIAS)} for kind in kinds
    }
    frugal = {kind: {**own, "bias": own["bias"] - _LESS} for kind, own in by_hand.items()}
    rankings = {
        LEARNED: selector["passages"],
        BY_HAND: {"needed": frugal},
        f"{BY_HAND}, keeping more": {"needed": by_hand},
        "newest first": {"needed": dict.fromkeys(kinds, _BY_AGE)},
    }
    usual, cheap = (prices.read for prices in PRICES)
    policies = {
        name: {"selector": {**selector, "passages": own}, "cache_read_price": usual}
        for name, own in rankings.items()
    }
    return policies | {
        f"{LEARNED}, reads at {cheap}": {**policies[LEARNED], "cache_read_price": cheap}
    }


def _against_hand(runs: Sequence[Replayed], kinds: Collection[str]) -> str:
    ours, theirs = (
        shares_lost((run.usages[name] for run in runs), kinds) for name in (LEARNED, BY_HAND)
    )
    gaps = [Sample(str(at), a - b) for at, (a, b) in enumerate(zip(ours, theirs, strict=True))]
    return interval(gaps, seed=0).shown(100, 1) if gaps else "no such need"


def _report(traces: Sequence[Trace], runs: Sequence[Replayed], scores: Mapping[str, Row]) -> str:
    ours = scores[LEARNED]
    rivals = {name: row for name, row in scores.items() if not name.startswith(LEARNED)}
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
