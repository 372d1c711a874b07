"""One pytest run's console output, at any verbosity, whole or in part."""

import re
from collections import Counter

from stateplane_core.capture.console.errors import fault_from, traceback_in
from stateplane_core.capture.console.pytest_failures import (
    Section,
    conftest_in,
    fault_in,
    sections,
    summary_lines,
)
from stateplane_core.capture.console.pytest_progress import Progress, read_progress
from stateplane_core.capture.console.pytest_runs import HEADER, SUMMARY
from stateplane_core.capture.console.report import Fault, Report, Totals, count_letters
from stateplane_core.capture.runs.ids import name_of
from stateplane_core.capture.wrappers import CUT

_SUMMARY = re.compile(f"^{SUMMARY}", re.M)
_HEADER = re.compile(HEADER, re.M)
_SHORT_SUMMARY = re.compile(r"^=++ short test summary info =++$", re.M)
_AFTER_PROGRESS = re.compile(r"^(?:=++ (?!test session)[^=\n]++=++$|_++ \S.* _++$|!!!)", re.M)
_STOPPED = re.compile(
    r"^(?:!++ .* !++$|INTERNALERROR>|ERROR: (?:file or directory )?not found)", re.M
)
_GAVE_UP = re.compile(r"^!++ stopping after \d++ failures !++$", re.M)
_REORDERS = re.compile(r"^(?:plugins: .*(?:django|order|random|depend)|run-last-failure: )", re.M)
_TRACEBACK_PART = re.compile(
    r"^(?:_++ \S.* _++|-++ Captured .*|=++ (?:FAILURES|ERRORS) =++)$", re.M
)
_COLLECTED = re.compile(r"collected (\d{1,9}) items?|^\d++ workers? \[(\d{1,9}) items?\]", re.M)
_SKIPPED_FILES = re.compile(r"collected \d++ items? (?:/ \d++ \w++ ){0,3}?/ (\d{1,9}) skipped")
_ROOTDIR = re.compile(r"^rootdir: ([^,\n]++)", re.M)
_TESTPATHS = re.compile(r"^(?:rootdir: .*, )?testpaths: (.++)", re.M)
_OBJECTION = re.compile(r"^(?:FAIL Required test coverage|ERROR: Coverage failure: ).*+", re.M)
_CONFTEST = re.compile(r"^ImportError while loading conftest '(.++)(?<='\.)", re.M)
_PLUGIN = re.compile(r"^stateplane: .*\bevent (\d{1,12})\)", re.M)
_CRASH_LINE = re.compile(r"^(/[^\n:]{1,500}+:\d++): (.++)", re.M)
_TEST_FILE = re.compile(r"(?:^|/)(?:tests?(?:_[^/]*)?|[^/]*_test)\.py$")
_HEADER_SIZE = 2000
_FAILING = ("FAILED", "ERROR", "SUBFAIL", "SUBFAILED")


def read_pytest(text: str, *, only_file: str | None, is_whole: bool, is_filtered: bool) -> Report:
    """`is_whole`: no pipe or time-out took the end. `is_filtered`: a pipe took inner lines."""
    report = Report("pytest")
    has_header = bool(_HEADER.search(text))
    summaries = [line for line in _SUMMARY.finditer(text) if line[0][0] == "=" or not has_header]
    start = summaries[-2].end() if len(summaries) > 1 else 0
    end = summaries[-1].start() if summaries else len(text)
    headings = list(_SHORT_SUMMARY.finditer(text, start, end))
    short_start = headings[-1].start() if headings else end
    progress_end = _AFTER_PROGRESS.search(text, 0, end)
    progress = read_progress(text[: progress_end.start() if progress_end else end])
    last_cut = max((cut.end() for cut in CUT.finditer(text)), default=0)

    if plugin := _PLUGIN.findall(text):
        report.plugin_event = int(plugin[-1])
    report.plugin_kept_it = "\nstateplane: this run was kept for later" in text
    if rootdir := _ROOTDIR.search(text):
        report.rootdir = rootdir[1].strip()
    if testpaths := _TESTPATHS.search(text, 0, _HEADER_SIZE):
        report.testpaths = tuple(testpaths[1].strip().split(", "))
    report.shows_end = is_whole and (not last_cut or (bool(summaries) and last_cut < end))
    if not summaries and not has_header and (conftest := _CONFTEST.search(text)):
        report.failures[conftest[1][:-2]] = fault_in(text[conftest.end() :])
        report.stopped = True
        return report

    if summaries:
        report.summary = summaries[-1][0].strip("= ")
        report.totals = _totals(summaries[-1]["counts"])
    letters = {file: "".join(parts) for file, parts in progress.letters.items()}
    listed = text[short_start if headings else max(start, last_cut) : end]
    # A test may print what looks like a summary line, so only the summary's own part counts.
    is_in_summary = headings or is_filtered
    is_in_summary = is_in_summary or not (_HEADER.search(listed) or _TRACEBACK_PART.search(listed))
    named = _read_summary(report, listed if is_in_summary else "", bool(headings))
    found = list(sections(text[:short_start]))
    named = _read_tracebacks(report, named, found, progress, letters, only_file)
    if all(section.is_error for section in found):
        _read_crash_lines(report, text[:short_start])

    if not summaries and progress.reached_end and report.shows_end and not has_header:
        # With -qq there is no summary line.
        counted = count_letters("".join(letters.values()))
        if not is_filtered and not last_cut and (headings or not progress_end):
            report.totals = counted._replace(failed=max(counted.failed, named))
    report.stopped = bool(_STOPPED.search(text, max(start, short_start if headings else 0)))
    if "INTERNALERROR> " in text:
        report.crash = traceback_in(re.sub(r"(?m)^INTERNALERROR> ?", "", text))
    if not report.failures and (objections := _OBJECTION.findall(text)):
        report.objection = objections[-1][:_HEADER_SIZE]
    if report.totals:
        _check_against_totals(report, report.totals, text, named, letters)
    else:
        report.running = progress.running
    _read_verdicts(report, progress, is_filtered)
    if not is_filtered and not last_cut and _GAVE_UP.search(text, short_start):
        report.reached_end = progress.reached_end and not progress.has_workers
        report.finished_files = _finished_files(report, text)
    return report


def _finished_files(report: Report, text: str) -> set[str]:
    """Files run one after another, unless a plugin or a fixture's parameters mix them."""
    may_mix = _REORDERS.search(text) or any("[" in test for test in report.failures)
    if may_mix or not _ROOTDIR.search(text):
        return set()
    return set(list(report.letters)[:-1]) - {""}


def _totals(counts: str) -> Totals:
    count: Counter[str] = Counter()
    for part in counts.split(", "):
        number, _, word = part.partition(" ")
        count[word] += int(number) if number.isdigit() else 0
    return Totals(
        count["passed"] + count["xpassed"],
        count["failed"] + count["error"] + count["errors"] + count["subtests failed"],
        count["skipped"] + count["xfailed"],
        count["deselected"],
    )


def _read_summary(report: Report, text: str, is_summary: bool) -> int:
    named = 0
    for word, test_id, message in summary_lines(text, is_summary=is_summary):
        if word in _FAILING:
            named += 1
            report.failures.setdefault(test_id, fault_from(message))
        elif word == "RERUN":
            report.rerun.add(test_id)
        elif word in ("SKIPPED", "XFAIL"):
            report.skipped.add(test_id)
        else:
            report.passed.add(test_id)
    return named


def _read_tracebacks(
    report: Report,
    named: int,
    found: list[Section],
    progress: Progress,
    letters: dict[str, str],
    only_file: str | None,
) -> int:
    """Give each failure its error, add those that the summary left out, and count all named."""
    expected = report.totals.failed if report.totals else None
    is_complete = named == expected
    if not is_complete:
        failing = [test_id for test_id, word in progress.verdicts if word in _FAILING]
        named += sum(test_id not in report.failures for test_id in failing)
        report.failures |= {test: Fault() for test in failing if test not in report.failures}
    by_name: dict[str, list[str]] = {}
    for listed in reversed(report.failures):
        by_name.setdefault(name_of(listed) or listed, []).append(listed)
    failing_files = [file for file, marks in letters.items() if file and re.search("[FE]", marks)]
    explained: set[str] = set()
    for section in found:
        test_id = _listed_as(section, by_name)
        if test_id is None and not is_complete:
            test_id = _worked_out(section, failing_files, only_file)
            if test_id and (expected is None or named < expected):
                named += 1
                report.guessed.add(test_id)
                if section.is_collection and test_id not in section.files:
                    report.from_rootdir.add(test_id)
                report.failures.setdefault(test_id, Fault())
        if test_id in report.failures and test_id not in explained and section.fault.message:
            explained.add(test_id)
            report.failures[test_id] = section.fault
        elif test_id in report.failures and test_id not in explained:
            known = report.failures[test_id]
            report.failures[test_id] = known if known.message else section.fault
    return named


def _listed_as(section: Section, by_name: dict[str, list[str]]) -> str | None:
    name = section.name
    if section.is_collection:
        # The heading is relative to rootdir, and the summary to the folder that pytest ran in.
        parts = (name if name.endswith(".py") else conftest_in(name)).split("/")[-30:]
        tails = ("/".join(parts[at:]) for at in range(len(parts)))
        name = next((tail for tail in tails if tail in by_name), name)
    candidates = by_name.get(name)
    if not candidates:
        return None
    # Tests of one name in several files are listed in the order of their tracebacks.
    return candidates.pop() if len(candidates) > 1 else candidates[0]


def _worked_out(section: Section, failing_files: list[str], only_file: str | None) -> str | None:
    if section.is_collection:
        if not section.name.endswith(".py"):
            return conftest_in(section.name)
        own = [file for file in section.files if f"/{section.name}".endswith(f"/{file}")]
        return own[0] if own else section.name
    if " " in section.name.partition("[")[0]:
        return None
    files = [only_file] if only_file else failing_files if len(failing_files) == 1 else []
    files = files or [file for file in section.files if _TEST_FILE.search(file)]
    return f"{files[0]}::{section.name}" if files else None


def _read_crash_lines(report: Report, text: str) -> None:
    """--tb=line prints a place and a message for each failure, in order, and no name."""
    crashes = _CRASH_LINE.findall(text)
    unplaced = [(test, known) for test, known in report.failures.items() if not known.location]
    is_one_each, at = len(crashes) == len(unplaced), 0
    for test_id, known in unplaced:
        if at == len(crashes):
            break
        fault = fault_from(crashes[at][1], crashes[at][0])
        start = known.message.removesuffix("...")
        is_named_alike = bool(start) or (known.error_type or None) == fault.error_type
        fits = fault.message.startswith(start) and (is_one_each or is_named_alike)
        if fits:
            report.failures[test_id] = fault
        at += fits or is_one_each


def _check_against_totals(
    report: Report, totals: Totals, text: str, named: int, letters: dict[str, str]
) -> None:
    report.names_all_failures = named == totals.failed
    if (collected := _COLLECTED.search(text)) and sum(totals) < int(collected[1] or collected[2]):
        report.stopped = True
    counted = count_letters("".join(letters.values()))
    # Collection errors and failing subtests are in the totals, and may have no letter.
    skipped_files = int(skips[1]) if (skips := _SKIPPED_FILES.search(text)) else 0
    if counted.passed == totals.passed and counted.skipped + skipped_files == totals.skipped:
        lettered = sum("::" in test_id for test_id in report.failures)
        if (
            totals.failed
            >= counted.failed
            >= (lettered if named >= totals.failed else totals.failed)
        ):
            report.letters = letters


def _read_verdicts(report: Report, progress: Progress, is_filtered: bool) -> None:
    if not report.names_all_failures:
        report.passed = set() if is_filtered else progress.settled
    # A test may print a verdict's word itself, so these count only if the totals bear them out.
    late = progress.late_verdicts
    early = [
        (test, word) for test, word in progress.verdicts if word == "RERUN" or test not in late
    ]
    verdicts = [*early, *late.items()]
    passes = {test for test, word in verdicts if word in ("PASSED", "XPASS")}
    if not report.totals or len(passes - report.failures.keys()) > report.totals.passed:
        verdicts = early
    for test_id, word in verdicts:
        if word == "RERUN":
            report.rerun.add(test_id)
        elif word in ("SKIPPED", "XFAIL"):
            report.skipped.add(test_id)
        elif word in ("PASSED", "XPASS") and report.names_all_failures:
            report.passed.add(test_id)
    report.passed -= report.failures.keys()
    report.lists_all_tests = bool(progress.verdicts and report.letters)
    if progress.has_workers and not progress.verdicts:
        # Workers finish in any order, so a letter's place means nothing.
        report.letters = {}
