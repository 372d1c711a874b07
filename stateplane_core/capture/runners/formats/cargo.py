"""`cargo test` and `cargo nextest`. A unit is a test binary."""

import re
from itertools import takewhile

from stateplane_core.capture.console.report import Fault, Totals
from stateplane_core.capture.runners.formats.lines import blocks, figures, message_of
from stateplane_core.capture.runners.results import OWN_LIBRARY, Results, Test

_BINARY = re.compile(
    r" ++(?:Running (?:unittests )?(?P<source>\S++) \(\S*[/\\](?P<name>\w++)-\w++(?:\.exe)?\)"
    r"|Doc-tests (?P<documented>\S++))$"
)
_LISTED = re.compile(
    r"test (\S.*?)(?: - should panic| - compile(?: fail)?)? \.\.\. (ok|FAILED|ignored)\b"
)
_DETAIL = re.compile(r"---- (.+) stdout ----$")
_END = re.compile(r"failures:$|successes:$|test result: ")
_PANIC = re.compile(r"thread '([^']*+)' (?:\(\d++\) )?panicked at (?:'(.*)', )?(\S+?:\d++):\d++:?$")
_AFTER_MESSAGE = re.compile(
    r"note: (?:run with|Some details)|stack backtrace:|thread '|test \S++ \.\.\."
)
_NO_PANIC = re.compile(r"note: (test did not panic as expected)(?: at (\S+?:\d++):\d++)?")
_RERUN = re.compile(
    r"error: (?:doc)?test failed, to rerun pass `(?:-p (\S++) )?--(\w++)(?: (\S+))?`"
)
# An example is named by its line, which any edit above it moves.
_EXAMPLE_LINE = re.compile(r" ?\(line \d++\)(?: - compile(?: fail)?)?$")
_NEXTEST = re.compile(
    r" *+(?:TRY \d++ )?(PASS|FAIL|SKIP|SIG[A-Z]++|ABORT|TIMEOUT|LEAK) \[[^\]]*+\] "
    r"(?:\([^)]*+\) )?(\S++) ++(\S++)$"
)
_SUMMARY = re.compile(r" ++Summary \[[^\]]*+\] ++(\d++/)?\d++ tests? run: ")


def read(lines: list[str]) -> Results:
    results = Results()
    if any(_SUMMARY.match(line) or _NEXTEST.match(line) for line in lines):
        _read_nextest(lines, results)
        return results
    binary, start = None, 0
    for at, line in enumerate(lines):
        if found := _BINARY.match(line):
            _read_binary(binary, lines[start:at], [], results)
            binary, start = found, at + 1
        elif line.startswith("test result: "):
            _read_binary(binary, lines[start : at + 1], lines[at + 1 : at + 4], results)
            binary, start = None, at + 1
        elif line.startswith("  process didn't exit successfully: ") and "/deps/" in line:
            results.error = f"a test binary died {line.rpartition('` ')[2]}"
    _read_binary(binary, lines[start:], [], results)
    # The binaries after a failing one do not run.
    results.stopped = results.is_red or any(line.startswith("error: ") for line in lines[start:])
    results.unit_count = len(results.entered) or None
    return results


def _read_binary(
    binary: re.Match[str] | None, lines: list[str], below: list[str], results: Results
) -> None:
    unit = _unit(binary, below)
    if unit and (binary or lines):
        results.entered.add(unit)
    panics = _panics(lines)
    faults = {head[1]: _fault(body) for head, body in blocks(lines, _DETAIL, _END)}
    failed = dict.fromkeys(faults) if "successes:" not in lines else {}
    is_list = False
    for line in lines:
        if listed := _LISTED.match(line):
            test = Test(unit, _EXAMPLE_LINE.sub("", listed[1]))
            if listed[2] == "FAILED":
                failed[listed[1]] = None
            elif listed[2] == "ok":
                results.succeed(test)
            else:
                results.skipped.add(test)
        elif is_list and line.startswith("    "):
            failed[line.strip()] = None
        is_list = line == "failures:" or (is_list and line.startswith("    "))
    for name in failed:
        fault = faults.get(name) or panics.get(name, Fault())
        _fail(Test(unit, _EXAMPLE_LINE.sub("", name)), fault, results)
    if lines and (line := lines[-1]).startswith("test result: "):
        kinds = ("passed", "failed", "ignored", "filtered")
        totals = Totals(*(figures(line, kind) for kind in kinds))
        results.count(totals, line if any(totals[:2]) or not results.summary else results.summary)
        is_library = any(each.endswith("to rerun pass `--lib`") for each in below)
        if (unit or is_library) and len(failed) >= totals.failed:
            results.finished[unit or OWN_LIBRARY] = totals.skipped


def _unit(binary: re.Match[str] | None, below: list[str]) -> str:
    if binary and binary["documented"]:
        return f"doc/{binary['documented']}".replace("-", "_")
    if binary:
        if "Running unittests " not in binary.string:
            return f"test/{binary['name']}"
        is_program = binary["source"].endswith("main.rs") or "bin/" in binary["source"]
        return f"bin/{binary['name']}" if is_program else binary["name"]
    rerun = next(filter(None, map(_RERUN.match, below)), None)
    name = rerun and (rerun[3] or rerun[1])
    if not rerun or not name:
        return ""
    return (name if rerun[2] == "lib" else f"{rerun[2]}/{name}").replace("-", "_")


def _fail(test: Test, fault: Fault, results: Results) -> None:
    results.fail(test, fault)
    file = (fault.location or "").rpartition(":")[0]
    # A panic may be far from the test. Its file is the test's only if the module path agrees.
    stem = file.removesuffix(".rs").removesuffix("/mod").rpartition("/")[2]
    modules = [name for name in test.name.split("::")[:-1] if name not in ("tests", "test")]
    if stem in (modules[-1:] or ["lib", "main", test.unit.rpartition("/")[2]]) and file:
        results.files[test] = file


def _fault(body: list[str]) -> Fault:
    if note := next(filter(None, map(_NO_PANIC.match, body)), None):
        return Fault("", note[1], note[2])
    if panics := _panics(body):
        return next(iter(panics.values()))
    start = next((at for at, line in enumerate(body) if line.lower().startswith("error")), 0)
    return Fault("", message_of(body[start:]))


def _panics(lines: list[str]) -> dict[str, Fault]:
    """By thread, which is named after its test."""
    return {
        head[1]: Fault("", head[2] or message_of(body), head[3])
        for head, body in blocks(lines, _PANIC, _AFTER_MESSAGE)
    }


def _read_nextest(lines: list[str], results: Results) -> None:
    listing = list(takewhile(lambda line: not _SUMMARY.match(line), lines))
    for head, body in blocks(lines, _NEXTEST, _SUMMARY):
        crate, _, target = head[2].replace("-", "_").partition("::")
        test = Test(f"test/{target}" if target and "/" not in target else target or crate, head[3])
        results.entered.add(test.unit)
        if head[1] in ("PASS", "LEAK"):
            results.succeed(test)
            if "TRY" in head.string[:20] and test in results.failures:
                del results.failures[test]
                results.flaky.add(test)
        elif head[1] == "SKIP":
            results.skipped.add(test)
        elif test not in results.failures:
            panics = _panics([line.removeprefix("    ") for line in body])
            other = Fault("", "" if head[1] == "FAIL" else head[1])
            _fail(test, next(iter(panics.values()), other), results)
    results.named_failures = len(results.failures)
    for summary in filter(None, map(_SUMMARY.match, lines[len(listing) :])):
        line = summary.string
        counts = figures(line, "passed"), figures(line, "failed", "timed")
        results.count(Totals(*counts, deselected=figures(line, "skipped")), line)
        results.stopped |= bool(summary[1])
        results.unit_count = len(results.entered) if results.passed else None
