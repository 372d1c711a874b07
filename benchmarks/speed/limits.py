"""Inputs far past the usual size, each in a process of its own under a memory cap."""

import math
import sys

from benchmarks.speed.bench import Bench, Trial
from benchmarks.speed.processes import capped

_CAP_MEGABYTES = 1_000
_TRIALS = {
    "failures": "50,000 failures in one `record_test_run`, then the context",
    "console": "50,000 failures in pytest's output, then the next prompt",
    "plugin": "A pytest run of 50,000 failing tests, recorded",
    "bare": "The same run without the plugin",
    "output": "A 100 MB output, then the next prompt and a recall",
    "line": "A 100 MB output with no space or line break, likewise",
    "nesting": "Arguments nested 100,000 deep",
}


def measure(bench: Bench) -> list[Trial]:
    return [_trial(bench, name, work) for name, work in _TRIALS.items()]


def _trial(bench: Bench, name: str, work: str) -> Trial:
    folder = bench.folder(f"limit-{name}")
    try:
        output, seconds, peak = capped(
            bench, folder, _CAP_MEGABYTES, "benchmarks.speed.floods", name
        )
    except RuntimeError as error:
        # The other rows take too long to lose them to this one.
        print(error, file=sys.stderr)
        return Trial(work, "Failed", math.nan, math.nan, _CAP_MEGABYTES, is_met=False)
    return Trial(work, output.splitlines()[-1], seconds, peak, _CAP_MEGABYTES, is_met=True)
