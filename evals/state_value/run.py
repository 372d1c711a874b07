"""Measure which groups of state help, hurt or waste tokens. Offline, with no model."""

import argparse
import platform
import sys
from collections.abc import Sequence
from pathlib import Path

from evals import artifacts
from evals.coding_continuation.suites import SUITES
from evals.command import Parser, exit_code, versions_of
from evals.errors import EvalError
from evals.real_traces.measures import Prices
from evals.state_value import continuation, interventions, real_runs
from evals.state_value.results import FORMATS, Results

PROGRAM = "python -m evals.state_value.run"
_PACKAGES = {
    "coding_continuation": ("pytest",),
    "real_traces": ("langchain", "langchain-core", "openai-agents"),
}
_HIGHEST_PRICE = 100
_PRICE_FLAGS = {"read": "cached input", "write": "input that is not cached yet"}


def main(argv: Sequence[str] | None = None) -> int:
    parser = Parser(prog=PROGRAM, description=__doc__)
    add = parser.add_argument
    add("--suite", choices=SUITES, help="default: smoke, but publish (every run) with real_traces")
    add("--backend", choices=_PACKAGES, default="coding_continuation")
    add("--interventions", default="all", metavar="NAMES", help="all, or names with commas between")
    add("--out", type=Path, required=True, metavar="FOLDER")
    for form in FORMATS:
        add(f"--{form}", action="store_true", help=f"write {form}; with no such flag, every format")
    add("--export-training-rows", action="store_true", help="write what a selector is trained on")
    add("--seed", type=int, default=0)
    add("--traces", type=Path, metavar="FOLDER", help="real_traces: OpenAI chat transcripts")
    for name, what in _PRICE_FLAGS.items():
        text = f"real_traces: {what}, over the plain price (default {getattr(Prices(), name)})"
        add(f"--cache-{name}-price", type=_price, metavar="RATIO", help=text)
    return exit_code(parser, _run, argv)


def _price(text: str) -> float:
    try:
        if 0 < float(text) <= _HIGHEST_PRICE:
            return float(text)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(
        f"expected a number above 0, up to {_HIGHEST_PRICE}, got {text!r}"
    )


def _run(options: argparse.Namespace) -> None:
    names = interventions.chosen(options.interventions)
    suite = options.suite or ("publish" if options.backend == "real_traces" else "smoke")
    artifacts.check_writable(options.out)
    versions = {"python": platform.python_version(), **versions_of(*_PACKAGES[options.backend])}
    results = _results(options, suite, names)
    formats = [form for form in FORMATS if getattr(options, form)] or FORMATS
    asked = {"backend": options.backend, "suite": suite, "seed": options.seed}
    metadata = {"command": PROGRAM, **asked, "interventions": names, "versions": versions}
    artifacts.write(options.out, results.files(formats), {**metadata, **results.metadata})
    print(artifacts.findings_in(results.report), f"Written to {options.out}", sep="\n")


def _results(options: argparse.Namespace, suite: str, names: list[str]) -> Results:
    given = {name: getattr(options, f"cache_{name}_price") for name in _PRICE_FLAGS}
    prices = {name: price for name, price in given.items() if price}
    if options.backend == "coding_continuation":
        if options.traces or prices:
            raise EvalError("--traces and the prices are for real runs. Add --backend real_traces.")
        return continuation.run(suite, names, options.seed, export=options.export_training_rows)
    if not options.traces:
        raise EvalError("the real_traces backend has no runs of its own. Pass --traces FOLDER.")
    if options.export_training_rows:
        raise EvalError("real runs have no answers to train on. Leave out --export-training-rows.")
    return real_runs.run(suite, names, options.seed, options.traces, Prices(**prices))


if __name__ == "__main__":
    sys.exit(main())
