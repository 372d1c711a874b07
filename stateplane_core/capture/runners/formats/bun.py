"""`bun test`, which prints an error above its test's line."""

import re

from stateplane_core.capture.console.report import Fault, Totals
from stateplane_core.capture.runners.formats.javascript import fault_in, file_of_test
from stateplane_core.capture.runners.formats.lines import untimed
from stateplane_core.capture.runners.results import WITHIN, Results, Test

_FILE = re.compile(r"(?:::group::)?(\S+\.[cm]?[jt]sx?):$")
_LISTED = re.compile(r"(?:(\(pass\)|✓)|(\(fail\)|✗)|\(skip\)|\(todo\)|[»✎]) (.++)")
_COUNT = re.compile(r" ?(\d{1,9}) (pass|fail|skip|todo|filtered out)$")
_KINDS = {"pass": "passed", "fail": "failed", "filtered out": "deselected"}
_RECAP = re.compile(r"\d++ tests? (?:failed|skipped|todo):$")
_ERROR = re.compile(r"(?:error|\w*?(?:Error|Exception)): ")
_HOOK = "(unnamed)"


def read(lines: list[str]) -> Results:
    results = Results()
    file, start, is_recap, is_between_tests = "", 0, False, False
    recapped: list[str] = []
    for at, line in enumerate(lines):
        if header := _FILE.match(line):
            file, start, is_recap = header[1], at + 1, False
            results.entered.add(file)
        elif count := _COUNT.match(line):
            results.count(Totals(**{_KINDS.get(count[2], "skipped"): int(count[1])}), "")
        elif _RECAP.match(line):
            is_recap = True
        elif (listed := _LISTED.match(line)) and is_recap:
            recapped += [untimed(listed[3])] if listed[2] else []
        elif listed:
            test = Test(file, untimed(listed[3]).removesuffix(_HOOK).removesuffix(WITHIN))
            if listed[1]:
                results.succeed(test)
            elif listed[2]:
                above, below = lines[start:at], "".join(lines[at + 1 : at + 2])
                fault = Fault("", below[4:]) if below.startswith("  ^ ") else _fault(above)
                results.fail(test._replace(unit=file or file_of_test(above)), fault)
            else:
                results.skipped.add(test)
            start = at + 1
        elif line == "# Unhandled error between tests":
            is_between_tests, start = True, at + 2
        elif is_between_tests and at >= start and line.startswith("-" * 20):
            results.fail(Test(file or file_of_test(lines[start:at])), _fault(lines[start:at]))
            is_between_tests, start = False, at + 1
        elif line.startswith("Bailed out after "):
            results.stopped = True
    named = {test.name for test in results.failures}
    for name in recapped:
        if name not in named and not name.endswith(_HOOK):
            results.fail(Test("", name), Fault())
    if results.totals:
        results.summary = f"{results.totals.passed} pass, {results.totals.failed} fail"
        if results.names_all_failures and not results.stopped:
            results.finished = dict.fromkeys(results.entered)
    return results


def _fault(above: list[str]) -> Fault:
    # What the test logged comes first, then the source with a caret under it.
    caret = next((at for at, line in enumerate(above) if line.strip() == "^"), 0)
    start = next((at for at in range(caret, len(above)) if _ERROR.match(above[at])), None)
    return Fault() if start is None else fault_in(above[start : start + 400])
