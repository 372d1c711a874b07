"""Maven's Surefire and Failsafe, in the forms of versions 2 and 3. A unit is a class."""

import re
from collections import Counter

from stateplane_core.capture.console.report import Fault, Totals
from stateplane_core.capture.runners.formats.lines import blocks, message_of
from stateplane_core.capture.runners.results import Results, Test, sum_of

_LEVEL = re.compile(r"\[(?:INFO|WARNING|WARN|ERROR)\] ?")
_COUNTS = re.compile(
    r"Tests run: (\d{1,9}), Failures: (\d{1,9}), Errors: (\d{1,9}), Skipped: (\d{1,9})"
    r"(?:, Flakes: \d++)?(, Time elapsed.*?(?: --? in (.++))?)?$"
)
_RUNNING = re.compile(r"Running ([\w.$]++)$")
_DETAIL = re.compile(
    r"(?!Tests run)(?=.*<<<)(\S.*?)(?<! ) ++(?:-- )?Time elapsed: [^<]*+<<< (?:FAILURE|ERROR)!"
)
_END = re.compile(r"Tests run: |Running [\w.$]++$|Results ?:")
_OLD_NAME = re.compile(r"(.+)\(((?:[\w$]++\.)*+[A-Z][\w$]*+)\)$")
_QUALIFIED = re.compile(r"((?:[a-z_]\w*+\.)*+[A-Z][\w$]*+)(?:\.(.++))?$")
_THROWN = re.compile(r"(?:[\w$]++\.)++([A-Z][\w$]*+)(?::\s*+|$)")
_FRAME = re.compile(r"\s++at (?:\S*/)?([\w.$]+)\.[\w$<>]++\(([\w$]++\.\w++):(\d++)\)")
_LIBRARY = re.compile(
    r"(?:javax?|jdk|sun|junit|org\.(?:junit|opentest4j|assertj|hamcrest|mockito|testng))\."
)
_RECAPPED = re.compile(
    r" {2}(?:[\w$]++\.)*?([A-Z][\w$]*+)(?:>[\w$]++)?\.([^\s:>]++)(?::(\d++))?\S*+(?: »)? ?(.*+)"
)


def read(lines: list[str]) -> Results:
    results = Results()
    lines = [line[level.end() :] if (level := _LEVEL.match(line)) else line for line in lines]
    bodies = (body for _, body in blocks(lines, _DETAIL, _END))
    unit = ""
    classes: dict[str, Totals] = {}
    for line in lines:
        if running := _RUNNING.match(line):
            unit = running[1]
        elif counts := _COUNTS.match(line):
            ran, failures, errors, skipped = map(int, counts.groups()[:4])
            totals = Totals(max(ran - failures - errors - skipped, 0), failures + errors, skipped)
            if counts[5]:
                unit = counts[6] or unit
                classes[unit] = totals
            else:
                results.count(totals, line)
        elif head := _DETAIL.match(line):
            body = next(bodies)
            test = _nested(_test(head[1], unit), body)
            results.fail(test, _fault(body, test.unit))
        elif line.startswith(("The forked VM terminated", "Crashed tests:")) or line.endswith(
            " SKIPPED"
        ):
            results.stopped = True
    _read_recap(lines, results)
    named = Counter(test.unit for test in results.failures)
    # Some versions count all of a class's tests under its last nested class.
    results.entered = {*classes, *(name.partition("$")[0] for name in classes)}
    if results.totals == sum_of(classes.values()):
        results.unit_count = len(results.entered)
    results.finished = {
        name: totals.skipped
        for name, totals in classes.items()
        if (totals.passed or totals.failed or totals.skipped) and named[name] >= totals.failed
    }
    for test in results.failures:
        if "." in test.unit:
            results.files[test] = f"{test.unit.partition('$')[0].replace('.', '/')}.java"
    return results


def _test(title: str, unit: str) -> Test:
    if (old := _OLD_NAME.match(title)) and (old[2] == unit or not unit):
        return Test(old[2], old[1])
    named = _QUALIFIED.match(title)
    if named and (named[2] or "." in title or title == unit):
        return Test(named[1], named[2] or "")
    return Test(unit, title)


def _nested(test: Test, body: list[str]) -> Test:
    """Some versions name only the outer class, which would make namesakes one test."""
    method = re.split(r"[^\w$]", test.name)[0]
    frames = (f for f in map(_FRAME.match, body) if f and f".{method}(" in f[0])
    return next((Test(f[1], test.name) for f in frames if f[1].startswith(f"{test.unit}$")), test)


def _fault(body: list[str], unit: str) -> Fault:
    end = next((at for at, line in enumerate(body) if line.lstrip().startswith("at ")), None)
    message = message_of(body[:end])
    frames = [f for f in map(_FRAME.match, body) if f and not _LIBRARY.match(f[1])]
    # The frames of other libraries are told from the project's by its package.
    own = [f for f in frames if f[1].split(".")[:2][:-1] == unit.split(".")[:2][:-1]] or frames
    place = "/".join([*own[0][1].split(".")[:-1], f"{own[0][2]}:{own[0][3]}"]) if own else None
    thrown = _THROWN.match(message)
    return Fault(thrown[1], message[thrown.end() :], place) if thrown else Fault("", message, place)


def _read_recap(lines: list[str], results: Results) -> None:
    """The list at the end, for failures whose details were cut off, and for flaky tests."""
    detailed = {(test.unit.rpartition(".")[2], test.name): test for test in results.failures}
    is_complete, heading = results.names_all_failures, ""
    for line in lines:
        if line.rstrip() in ("Failures:", "Errors:", "Flakes:") or line.startswith("Tests run"):
            heading = line.rstrip()
        elif heading == "Flakes:" and (named := _QUALIFIED.match(line)):
            name = (named[2] or "").removesuffix(f"({named[1]})")
            if results.failures.pop(test := Test(named[1], name), None):
                results.flaky.add(test)
                results.passed.add(test)
        elif heading in ("Failures:", "Errors:") and not is_complete:
            found = _RECAPPED.match(line)
            if found and (found[1], found[2]) not in detailed:
                place = f"{found[1]}.java:{found[3]}" if found[3] else None
                results.fail(Test(found[1], found[2]), Fault("", message_of([found[4]]), place))
