"""Measure each row of docs/performance.md beside its peer, and print the table."""

import argparse
import sys
import tempfile
import time
from importlib import import_module
from pathlib import Path

from benchmarks.speed import table
from benchmarks.speed.bench import Bench, Row, Trial, Unavailable, cpu_seconds

# Imported on use, so that a row needs only its own peer installed.
JOBS = {
    "plugin-off": "plugin:switched_off",
    "many-tests": "plugin:many_tests",
    "one-test": "plugin:one_test",
    "hooks": "hooks:measure",
    "append": "append:measure",
    "step": "step:measure",
    "late-step": "late_step:measure",
    "long-session": "growth:warm",
    "cold-context": "growth:cold",
    "workspace": "workspace:measure",
    "disk": "disk:measure",
    "upkeep": "upkeep:measure",
    "postgres": "fleet:measure",
    "limits": "limits:measure",
    "long-log": "long_log:measure",
}


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"any of: {', '.join(JOBS)}")
    parser.add_argument(
        "--cpu",
        action="store_true",
        help="count CPU time, for tuning on a busy machine; it leaves out waits for the disk",
    )
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.rows if name not in JOBS]:
        parser.error(f'no row "{unknown[0]}" (there is: {", ".join(JOBS)})')

    results: list[Row | Trial] = []
    skipped = []
    with tempfile.TemporaryDirectory(prefix="stateplane-speed-") as folder:
        bench = Bench(Path(folder), cpu_seconds if arguments.cpu else time.perf_counter)
        for name in arguments.rows or JOBS:
            started = time.monotonic()
            module, function = JOBS[name].split(":")
            try:
                rows = getattr(import_module(f"{__package__}.{module}"), function)(bench)
            except (Unavailable, ModuleNotFoundError) as reason:
                skipped.append(f"Not measured: {name} ({reason}).")
                continue
            results += rows
            took = f"{name}, in {time.monotonic() - started:.0f} s:"
            print(took, *table.tables(rows), sep="\n", end="\n\n", file=sys.stderr)
    print("\n\n".join([*table.tables(results), *skipped, table.machine(cpu=arguments.cpu)]))
    return 1 if skipped or any(result.is_met is False for result in results) else 0


if __name__ == "__main__":
    sys.exit(main())
