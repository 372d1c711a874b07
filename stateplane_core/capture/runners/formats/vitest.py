"""Vitest."""

import re
from collections import Counter

from stateplane_core.capture.console.report import Fault, Totals
from stateplane_core.capture.runners.formats.javascript import fault_in
from stateplane_core.capture.runners.formats.lines import blocks, figures, untimed
from stateplane_core.capture.runners.results import WITHIN, Results, Test

# A project's name may stand before the file, between bars or on a colour.
_PATH = r" ++(?:\|[^|]++\| ++|[\w@/-]++ {2})?(?P<file>\S+\.[cm]?[jt]sx?)(?::\d++){0,2}"
_FILE = re.compile(rf" (?P<mark>[✓\u276f↓]){_PATH} ++\((?P<counts>\d++[^)]*+)\)")
_LISTED = re.compile(rf" (?P<mark>[✓\u00d7↓]){_PATH} > (?P<name>.++)")
_DETAIL = re.compile(rf" FAIL{_PATH}(?: > (?P<name>.++)| \[.*+)?$|⎯++ (?P<title>[^⎯]++)⎯")
_END = re.compile("⎯{3}| Test Files ")
_TESTS = re.compile(r" ++Tests {2}(?:no tests|\d.*\((\d{1,9})\))$")
_FILES = re.compile(r" Test Files {2}\d.*\((\d{1,9})\)$")
_KINDS = ("passed", "failed", "skipped", "todo", "expected")


def read(lines: list[str]) -> Results:
    results = Results()
    _read_details(lines, results)
    named = Counter(test.unit for test in results.failures)
    counted_files = 0
    for line in lines:
        if file := _FILE.match(line):
            results.entered.add(file["file"])
            if file["mark"] != "\u276f" or 0 < figures(line, "failed") <= named[file["file"]]:
                results.finished[file["file"]] = figures(file["counts"], "skipped", "todo")
        elif listed := _LISTED.match(line):
            _note(listed, results)
        elif tests := _TESTS.match(line):
            passed, failed = figures(line, "passed"), figures(line, "failed")
            results.count(Totals(passed, failed, figures(line, "skipped", "todo")), line)
            results.stopped |= figures(line, *_KINDS) < int(tests[1] or 0)
        elif files := _FILES.match(line):
            counted_files += int(files[1])
            results.unit_count = counted_files
            results.stopped |= figures(line, *_KINDS) < int(files[1])
            if figures(line, "failed") > len(named):
                results.stopped = results.hides_failures = True
        elif line.startswith("ERROR: Coverage for "):
            results.error = line
    if results.stopped or not results.totals:
        # A file that was cut short by --bail shows only the failures that it reached.
        results.finished = {f: n for f, n in results.finished.items() if not named[f]}
    return results


def _note(listed: re.Match[str], results: Results) -> None:
    test = Test(listed["file"], untimed(listed["name"]))
    results.entered.add(test.unit)
    if listed["mark"] == "✓":
        results.succeed(test)
    elif listed["mark"] == "↓":
        results.skipped.add(test)
    else:
        results.fail(test, Fault(), counted=False)


def _read_details(lines: list[str], results: Results) -> None:
    # Tests that failed with one error are listed above it together.
    waiting: list[Test] = []
    is_suite = False
    for head, body in blocks(lines, _DETAIL, _END):
        fault = fault_in(_without_diff(body))
        if title := head["title"]:
            is_suite = title.startswith("Failed Suites")
            if title.startswith(("Unhandled Rejection", "Uncaught Exception", "Unhandled Error ")):
                results.error = results.error or ": ".join(
                    filter(None, (title.strip(), *fault[:2]))
                )
            continue
        waiting.append(Test(head["file"], (head["name"] or "").replace(" > ", WITHIN)))
        results.named_failures += bool(head["name"]) and not is_suite
        results.fail(waiting[-1], Fault(), counted=False)
        if body:
            for test in waiting:
                results.fail(test, fault, counted=False)
            waiting = []


def _without_diff(body: list[str]) -> list[str]:
    """The first line says what was expected already."""
    start = next((at for at, line in enumerate(body) if line.startswith("- Expected")), None)
    return body[:start] + [line for line in body[start:] if "\u276f" in line] if start else body
