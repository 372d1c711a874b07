"""`go test`. A package's own line comes after its tests."""

import json
import re
from contextlib import suppress

from stateplane_core.capture.console.report import Fault, Totals
from stateplane_core.capture.runners.formats.lines import indent_of, message_of
from stateplane_core.capture.runners.results import DEEPEST_SUITE, Results, Test

_PACKAGE = re.compile(r"(ok|FAIL|\?) *+[\t ](\S++)[\t ]++(\d[\d.]*+s.*+|\(cached\).*+|\[.*+)")
_RESULT = re.compile(r" *+--- (PASS|FAIL|SKIP): (\S++) \(")
_RUNNING = re.compile(r"=== (?:RUN|CONT|NAME) ++(\S++)")
_LOGGED = re.compile(r" {4,}+([\w.-]+\.go):(\d++):(?: (.*+))?$")
_PANIC = re.compile(r"(?:panic|fatal error): (.*?)(?: \[recovered.*+)?$")
_FRAME = re.compile(r"\t(\S+\.go):(\d++)")
_LIBRARY = re.compile(r"/src/(?:testing|runtime|time|sync|reflect|internal)/|/pkg/mod/|^_testmain")
_TIMED_OUT = re.compile(r"\t\t(\S++) \([^)]++\)$")
_MOST_LINES = 40


def read(lines: list[str]) -> Results:
    results, start = Results(), 0
    lines = _without_json(lines)
    is_red = False
    for at, line in enumerate(lines):
        is_red = is_red or line.startswith(("FAIL", "panic: ", "--- FAIL"))
        if package := _PACKAGE.match(line):
            _read_package(package[2], package[1], package[3], lines[start:at], results)
            start = at + 1
            results.summary = " ".join(line.split())
    _read_package("", "", "", lines[start:], results)
    # With any failure, the last line is FAIL.
    results.is_green = bool(results.finished) and not is_red
    results.stopped, results.unit_count = not results.is_green, len(results.entered)
    if results.passed and results.entered and not results.error:
        results.totals = Totals(len(results.passed), len(results.failures), len(results.skipped))
    return results


def _read_package(unit: str, mark: str, note: str, lines: list[str], results: Results) -> None:
    if mark == "ok" and any(line.startswith("--- FAIL") for line in lines):
        # A filter has taken out the line of the package that these belong to.
        _read_package("", "", "", lines, results)
        lines = []
    logs: dict[str, list[str]] = {}
    failed: dict[str, None] = {}
    current, panic = "", None
    for at, line in enumerate(lines):
        if result := _RESULT.match(line):
            current = result[2]
            # With -v a log comes first, and `| tail` may have cut its heading off.
            logs.setdefault(current, logs.pop("", []))
            if result[1] == "FAIL":
                failed[current] = None
            elif result[1] == "PASS":
                results.succeed(Test(unit, current))
            else:
                results.skipped.add(Test(unit, current))
        elif running := _RUNNING.match(line):
            current = running[1]
        elif mark != "ok" and _PANIC.match(line):
            panic = lines[at:]
            break
        elif line.startswith("    "):
            logs.setdefault(current, []).append(line)
    faults = {name: _logged(logs.get(name, [])) for name in failed}
    files = {name: (fault.location or "").partition(":")[0] for name, fault in faults.items()}
    if panic:
        fault, file = _panicked(panic)
        names = [found[1] for found in map(_TIMED_OUT.match, panic[:_MOST_LINES]) if found]
        for name in names or ([current] if current in failed else []):
            faults[name], files[name] = fault, file
    parents = {name.rsplit("/", n)[0] for name in faults if "/" in name for n in _levels(name)}
    if not unit and current in faults and not any(faults[current]):
        # The output is cut off before its subtests, if it has any.
        parents.add(current)
    for name, fault in faults.items():
        if name in parents:
            results.failed_within.add(Test(unit, name))
        else:
            results.fail(Test(unit, name), fault)
            if files[name].endswith("_test.go"):
                results.files[Test(unit, name)] = files[name]
    if unit and mark != "?" and not note.startswith("["):
        results.entered.add(unit)
        if mark == "FAIL" and not faults:
            why = _panicked(panic)[0].message if panic else "the output names no failing test"
            results.error = results.error or f"{unit} failed: {why}"
        # Only a test binary that reaches its end prints a bare FAIL.
        elif "[no tests to run]" not in note and (mark == "ok" or ("FAIL" in lines and not panic)):
            results.finished[unit] = 0


def _levels(name: str) -> range:
    return range(1, min(name.count("/"), DEEPEST_SUITE) + 1)


def _logged(lines: list[str]) -> Fault:
    """t.Log and t.Error look alike, so all of it is the message, and the last gives the place."""
    marks = [(at, found) for at, found in enumerate(map(_LOGGED.match, lines)) if found]
    marks = [(at, found) for at, found in marks if indent_of(lines[at]) == indent_of(lines[0])]
    if not marks:
        return Fault("", message_of(lines[:_MOST_LINES]))
    # A long log must not push the failure itself out.
    for first, _ in marks[-3:]:
        shown = lines[first : first + _MOST_LINES]
        texts = [(found[3] or "") if (found := _LOGGED.match(s)) else s for s in shown]
        message = message_of(
            [t for t in texts if not t.strip().startswith(("Error Trace:", "Test:"))]
        )
        if not message.endswith("…"):
            break
    last = marks[-1][1]
    return Fault("", " ".join(message.split("\t")), f"{last[1]}:{last[2]}")


def _panicked(lines: list[str]) -> tuple[Fault, str]:
    frames = [f for f in map(_FRAME.match, lines) if f and not _LIBRARY.search(f[1])]
    panic = _PANIC.match(lines[0])
    place = f"{frames[0][1]}:{frames[0][2]}" if frames else None
    file = next((frame[1] for frame in frames if frame[1].endswith("_test.go")), "")
    return Fault("panic", message_of([panic[1] if panic else ""]), place), file


def _without_json(lines: list[str]) -> list[str]:
    """With -json, each line is an event, and packages take turns."""
    packages: dict[str, list[str]] = {}
    for line in lines:
        with suppress(ValueError, KeyError, TypeError, RecursionError):
            if line.startswith('{"Time"'):
                event = json.loads(line)
                packages.setdefault(event["Package"], []).append(str(event["Output"]))
    return "".join(map("".join, packages.values())).split("\n") if packages else lines
