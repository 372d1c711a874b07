"""Write every checked-in report, export, chart and selector again."""

import argparse
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from evals.command import Parser, exit_code
from evals.errors import EvalError
from evals.passages import run as passages
from evals.real_traces.traces import labelled_traces, traces_in
from evals.scorecard import run as scorecard
from evals.selector import run as selector
from evals.state_value import run as lab
from stateplane_core.window.thinning.ranker import SHIPPED_SELECTOR

EVALS = Path(__file__).parent


def main(argv: Sequence[str] | None = None) -> int:
    parser = Parser(prog="python -m evals.regenerate", description=__doc__)
    add = parser.add_argument
    runs = "real runs; the lab and the selector of lines read only the first folder"
    add("--traces", type=Path, nargs="+", required=True, metavar="FOLDER", help=runs)
    labels = "their labels; without them, the passages' weights and the scorecard are left alone"
    add("--needs", type=Path, metavar="FOLDER", help=labels)
    return exit_code(parser, _run, argv)


def _run(options: argparse.Namespace) -> None:
    # Bad input is refused before any report is replaced.
    traces_in(options.traces[0])
    if options.needs:
        labelled_traces(options.traces, options.needs)
    for command, out, flags in _commands(options.traces, options.needs):
        if command([f"--out={out}", *flags]):
            raise EvalError(f"{out} and the reports after it were not written again.")


def _commands(
    folders: Sequence[Path], needs: Path | None
) -> Iterator[tuple[Callable[[list[str]], int], Path, list[str]]]:
    if needs:
        labelled = [f"--needs={needs}", *(str(folder.absolute()) for folder in folders)]
        # First, since every other report depends on these weights.
        weights = f"--weights={SHIPPED_SELECTOR}"
        yield passages.main, EVALS / "passages" / "reports", [weights, *labelled]
        yield scorecard.main, EVALS / "scorecard" / "reports", labelled
    reports, suite = EVALS / "state_value" / "reports", "--suite=publish"
    traces = f"--traces={folders[0]}"
    yield lab.main, reports / "publish", [suite, "--export-training-rows"]
    yield lab.main, reports / "real_traces", [suite, "--backend=real_traces", traces]
    yield selector.main, EVALS / "selector" / "reports", [suite, traces]


if __name__ == "__main__":
    sys.exit(main())
