"""Write every checked-in report, export, chart and selector again."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from evals.command import Parser, exit_code
from evals.errors import EvalError
from evals.real_traces.traces import traces_in
from evals.selector import run as selector
from evals.state_value import run as lab

EVALS = Path(__file__).parent


def main(argv: Sequence[str] | None = None) -> int:
    parser = Parser(prog="python -m evals.regenerate", description=__doc__)
    parser.add_argument("--traces", type=Path, required=True, metavar="FOLDER", help="real runs")
    return exit_code(parser, _run, argv)


def _run(options: argparse.Namespace) -> None:
    traces_in(options.traces)
    reports, traces = EVALS / "state_value" / "reports", f"--traces={options.traces}"
    for command, out, flags in (
        (lab, reports / "publish", ["--export-training-rows"]),
        (lab, reports / "real_traces", ["--backend=real_traces", traces]),
        (selector, EVALS / "selector" / "reports", [traces]),
    ):
        if command.main(["--suite=publish", f"--out={out}", *flags]):
            raise EvalError(f"{out} and the reports after it were not written again.")


if __name__ == "__main__":
    sys.exit(main())
