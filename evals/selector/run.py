"""Validate the lab's exports, train selectors v0 and v1, and compare them with the heuristic."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from evals import artifacts
from evals.coding_continuation.suites import SUITES, episodes_of
from evals.command import Parser, exit_code, versions_of
from evals.errors import EvalError
from evals.real_traces.traces import traces_in
from evals.selector import offline, trials
from evals.selector.report import report, verdict
from evals.selector.rows import joined
from evals.selector.training import VERSIONS, ablations, held_out, train

PROGRAM = "python -m evals.selector.run"
EXPORTS = Path(__file__).parents[1] / "state_value" / "reports" / "publish"


def main(argv: Sequence[str] | None = None) -> int:
    parser = Parser(prog=PROGRAM, description=__doc__)
    add = parser.add_argument
    add("--exports", type=Path, default=EXPORTS, metavar="FOLDER", help="default: those checked in")
    add("--out", type=Path, required=True, metavar="FOLDER")
    add("--suite", choices=SUITES, help="also try the weights on this suite's whole episodes")
    add("--traces", type=Path, metavar="FOLDER", help="also try the weights on these real runs")
    add("--seed", type=int, default=0)
    return exit_code(parser, _run, argv)


def _run(options: argparse.Namespace) -> None:
    artifacts.check_writable(options.out)
    if options.out.resolve() == options.exports.resolve():
        raise EvalError(f"writing to {options.out} would replace the exports. Change --out.")
    versions = versions_of("scikit-learn")
    exported, seed = joined(options.exports), options.seed
    traces = traces_in(options.traces) if options.traces else []
    selectors = {name: train(exported, recipe) for name, recipe in VERSIONS.items()}
    recipes = VERSIONS | ablations()
    estimates = {name: offline.estimate(exported, r, seed) for name, r in recipes.items()}
    tried = {}
    if options.suite:
        episodes = episodes_of(options.suite, seed)
        folds = {
            # The final weights never saw a family that the exports lack.
            name: {e.family: by_family.get(e.family, selectors[name]) for e in episodes}
            for name, by_family in ((n, held_out(exported, r)) for n, r in VERSIONS.items())
        }
        tried = trials.on_held_out_families(episodes, folds, seed)
    real = trials.on_real_runs(traces, selectors, seed) if traces else {}
    verdicts = {name: verdict(tried.get(name), real.get(name, [])) for name in selectors}
    summary = {"verdicts": verdicts, "held_out": tried, "real_runs": real, "estimates": estimates}
    files = {
        "report.md": report(exported, estimates, verdicts, tried, real),
        "summary.json": artifacts.as_json(summary),
        **{f"selector_{name}.json": artifacts.as_json(one) for name, one in selectors.items()},
    }
    metadata = {"command": PROGRAM, "suite": options.suite, "seed": seed, "versions": versions}
    artifacts.write(options.out, files, metadata)
    print(artifacts.findings_in(files["report.md"]), f"Written to {options.out}", sep="\n")


if __name__ == "__main__":
    sys.exit(main())
