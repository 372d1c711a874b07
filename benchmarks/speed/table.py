"""Results as Markdown."""

import os
import platform
import re
import sqlite3
import statistics
from collections.abc import Iterator, Sequence
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

from benchmarks.speed.bench import Row, Trial

_VERDICTS = {True: "yes", False: "**no**", None: ""}
_PACKAGES = ("pytest", "pydantic", "openai-agents", "langgraph", "psycopg")


def tables(results: Sequence[Row | Trial]) -> Iterator[str]:
    if rows := [_row(result) for result in results if isinstance(result, Row)]:
        yield _table(["Work", "Peer", "Ours", "Peer's", "Ratio", "Spread", "Target", "Met"], rows)
    if trials := [_trial(result) for result in results if isinstance(result, Trial)]:
        yield _table(["Trial", "Outcome", "Time", "Peak memory", "Cap", "Met"], trials)


def machine(*, cpu: bool) -> str:
    processor = platform.machine()
    with suppress(OSError):
        if named := re.search(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text()):
            processor = named[1]
    versions = [f"Python {platform.python_version()}", f"SQLite {sqlite3.sqlite_version}"]
    for package in _PACKAGES:
        with suppress(PackageNotFoundError):
            versions.append(f"{package} {version(package)}")
    return (
        f"{'CPU' if cpu else 'Wall-clock'} time on {os.cpu_count()} cores of {processor}, "
        f"{platform.system()}; {', '.join(versions)}."
    )


def _table(headings: list[str], rows: list[list[str]]) -> str:
    lines = [f"| {' | '.join(cells)} |" for cells in (headings, *rows)]
    return "\n".join([lines[0], "|---" * len(headings) + "|", *lines[1:]])


def _row(row: Row) -> list[str]:
    spread = target = ""
    if len(row.ratios) > 1:
        low, _, high = statistics.quantiles(row.ratios, method="inclusive")
        spread = f"{low:.2f} to {high:.2f}"
    if row.at_most is not None:
        target = f"≤ {row.at_most:g}"
    elif row.at_least is not None:
        target = f"≥ {row.at_least:g}"
    amounts = [_amount(statistics.median(side), row.unit) for side in (row.ours, row.theirs)]
    return [row.work, row.peer, *amounts, f"{row.ratio:.2f}", spread, target, _VERDICTS[row.is_met]]


def _trial(trial: Trial) -> list[str]:
    return [
        trial.work,
        trial.outcome,
        _amount(trial.seconds, "s"),
        _amount(trial.peak_megabytes, "MB"),
        _amount(trial.cap_megabytes, "MB"),
        _VERDICTS[trial.is_met],
    ]


def _amount(value: float, unit: str) -> str:
    if unit == "s" and value < 1:
        value, unit = value * 1000, "ms"
    return f"{value:,.{0 if value >= 100 else 1 if value >= 10 else 2}f} {unit}"
