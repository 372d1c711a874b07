"""Jest."""

import re

from stateplane_core.capture.console.report import Fault, Totals
from stateplane_core.capture.runners.formats.javascript import fault_in, file_of_test
from stateplane_core.capture.runners.formats.lines import blocks, figures, indent_of, untimed
from stateplane_core.capture.runners.results import WITHIN, Outline, Results, Test

# A project's name may stand before the file.
_FILE = re.compile(r" ?(PASS|FAIL) ++(?:\S++ ++)??(\S+\.[cm]?[jt]sx?)(?: \([^)]*+\))?$")
_DETAIL = re.compile(r"  ● (.++)")
_END = re.compile(r" ?(?:PASS|FAIL) |Test Suites: |Summary of all failing tests$")
_LISTED = re.compile(r"( ++)(?:([✓√])|([✕\u00d7])|○ skipped|✎ todo) (.++)")
_NO_TEST = re.compile(r"Console$|Validation |Deprecation |Cannot log after|process\.exit called")
_SUITES = re.compile(r"Test Suites: .*?(?:(?<!\d)(\d{1,9}) of )?(?<!\d)(\d{1,9}) total$")
_UNLOADED = "Test suite failed to run"


def read(lines: list[str]) -> Results:
    results = Results()
    # After a long run it prints each failure a second time.
    repeat = next((at for at, line in enumerate(lines) if line.startswith("Summary of all")), None)
    _read_files(lines[:repeat], results)
    if repeat is not None:
        named, results.named_failures = results.named_failures, 0
        _read_files(lines[repeat:], results)
        results.named_failures = max(named, results.named_failures)
    for line in lines:
        if line.startswith("Tests: ") and line.endswith(" total"):
            counts = (("passed",), ("failed",), ("skipped", "todo"))
            results.count(Totals(*(figures(line, *words) for words in counts)), line)
        elif suites := _SUITES.match(line):
            ran = int(suites[1] or suites[2])
            results.unit_count = (results.unit_count or 0) + ran
            results.stopped |= ran + figures(line, "skipped") < int(suites[2])
            failing = {test.unit for test in results.failures}
            if figures(line, "failed") > len(failing):
                results.stopped = results.hides_failures = True
        elif line.startswith("Jest: ") and "threshold" in line:
            results.error = line
    if results.names_all_failures:
        results.finished |= dict.fromkeys(results.entered)
    return results


def _read_files(lines: list[str], results: Results) -> None:
    file, start = "", 0
    for at, line in enumerate(lines):
        if header := _FILE.match(line):
            _read_file(file, lines[start:at], results)
            file, start = header[2], at + 1
            results.entered.add(file)
            if header[1] == "PASS":
                results.finished[file] = None
    _read_file(file, lines[start:], results)


def _read_file(file: str, lines: list[str], results: Results) -> None:
    outline = Outline()
    for line in lines if file else ():
        if not line.startswith("  ") or _DETAIL.match(line):
            break
        if listed := _LISTED.match(line):
            test = Test(file, outline.name(len(listed[1]), untimed(listed[4])))
            if listed[2]:
                results.succeed(test)
            elif listed[3]:
                results.fail(test, Fault(), counted=False)
            else:
                results.skipped.add(test)
        else:
            outline.enter(indent_of(line), line.strip())
    # Failures below a file that passed have lost their own heading to a filter.
    file = "" if file in results.finished else file
    for head, body in blocks(lines, _DETAIL, _END):
        if not _NO_TEST.match(head[1]) and not head[1].startswith(" "):
            name = "" if head[1] == _UNLOADED else head[1].replace(" \u203a ", WITHIN)
            if file or name:
                test = Test(file or _file_in_stack(body), name)
                results.fail(test, fault_in(body), counted=bool(name))


def _file_in_stack(body: list[str]) -> str:
    """Where `| tail` has cut off the heading."""
    file = file_of_test(body)
    return file if re.search(r"\.(?:test|spec)\.\w++$", file) else ""
