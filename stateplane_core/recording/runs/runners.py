"""A run of one of the runners in the table becomes an event."""

from collections.abc import Sequence
from dataclasses import replace

from stateplane_core.base.text import counted, shorten
from stateplane_core.capture.console.report import Fault
from stateplane_core.capture.runners.results import WITHIN, Results, Test, sum_of
from stateplane_core.capture.runners.sightings import Tested, ToolRun
from stateplane_core.events.payloads import Payload, TestFailure, TestsRan
from stateplane_core.recording.runs.checks import outdated_errors, settle_checks
from stateplane_core.recording.runs.console import with_folder
from stateplane_core.recording.runs.places import Places, is_same_path
from stateplane_core.recording.runs.runner_proof import Known, Proof, marks_of
from stateplane_core.state.ledger import WorkspaceLedger

_LONGEST_NAME = 1000


def settle_tool_run(
    space: WorkspaceLedger, run: ToolRun, places: Places, root: str | None
) -> list[Payload]:
    """One run for each runner, however many packages it ran in."""
    if any(places.has_wandered(part.section, _files(part)) for part in run.tested):
        run = replace(run, command=with_folder(run.command, places.earlier))
    payloads = [*outdated_errors(space, run, root), *settle_checks(space, run, places, root)]
    for name in dict.fromkeys(each.runner.name for each in run.tested):
        own = [each for each in run.tested if each.runner.name == name]
        payloads.append(_settled(space, run, own, places))
    return payloads


def _settled(
    space: WorkspaceLedger, run: ToolRun, parts: Sequence[Tested], places: Places
) -> TestsRan:
    runner = parts[0].runner
    known = Known(space, runner)
    failures: dict[str, TestFailure] = {}
    verdicts: dict[str, str] = {}
    flaky: list[str] = []
    for part in parts:
        folder = places.folder(part.section, _files(part))
        part = replace(part, results=_placed(part, folder, places))
        for test, fault in part.results.failures.items():
            # A cut-off output may show a suite's own line without the member that failed.
            if not known.is_ambiguous(test) and (any(fault) or not known.is_suite(test)):
                failure = _failure(test, known.id_for(test, failures), fault, part, known)
                failures.setdefault(failure.test_id, failure)
        flaky += [known.id_for(test) for test in sorted(part.results.flaky)]
        verdicts |= Proof(space, run, part, folder, places, known).verdicts()

    def having(verdict: str) -> tuple[str, ...]:
        return tuple(t for t, each in verdicts.items() if each == verdict and t not in failures)

    results = [part.results for part in parts]
    counts = [each.totals for each in results if each.totals]
    totals = sum_of(counts) if counts else None
    # Where a pipe hides the exit code, a runner without totals has still said that it passed.
    is_hidden = run.exit_code is None and not run.is_red and all(e.is_green for e in results)
    return TestsRan(
        command=run.command,
        framework=runner.name,
        source="console",
        exit_code=0 if is_hidden else run.exit_code,
        failures=tuple(failures.values()),
        passed=having("passed"),
        skipped=having("skipped"),
        gone=having("gone"),
        flaky=tuple(flaky),
        passed_count=totals.passed if totals else None,
        failed_count=totals.failed if totals else None,
        finished=run.finished,
        error=_error(run, results),
        left_out=marks_of(run, parts[-1], totals),
    )


def _files(part: Tested) -> list[str]:
    units = [*(test.unit for test in part.results.failures), *sorted(part.results.entered)]
    return units if part.runner.unit == "file" else []


def _error(run: ToolRun, results: list[Results]) -> str | None:
    """What is wrong besides the failures that it names."""
    for each in results:
        if each.error:
            return shorten(each.error, _LONGEST_NAME)
        if each.totals and each.named_failures < each.totals.failed > len(each.failures):
            failed = counted(each.totals.failed, "failure")
            return f"it counts {failed}, and its output names {len(each.failures):,}"
        if each.hides_failures and not each.failures:
            return "it counts a failing file that its output does not name"
    if any(each.failures for each in results):
        return None
    if run.has_errors:
        return "its tests did not fail, but a build or a check did"
    return run.outcome if run.is_red or run.reason else None


def _placed(part: Tested, folder: str, places: Places) -> Results:
    """With every path from the repository's root."""
    results, kind = part.results, part.runner.unit
    spelled: dict[str, str] = {"": ""}

    def unit(printed: str) -> str:
        if kind == "file" and printed not in spelled:
            spelled[printed] = places.file(printed, folder)
        return spelled.get(printed, printed)

    def test(each: Test) -> Test:
        return Test(unit(each.unit), each.name)

    def file(printed: str, of: Test) -> str:
        if kind == "package":
            return places.in_package(printed, of.unit, folder)
        return (places.on_class_path if kind == "class" else places.file)(printed, folder)

    def fault(each: Fault, of: Test) -> Fault:
        if not each.location:
            return each
        printed, _, line = each.location.rpartition(":")
        return each._replace(location=f"{file(printed, of)}:{line}")

    return replace(
        results,
        failures={test(t): fault(each, t) for t, each in results.failures.items()},
        passed=set(map(test, results.passed)),
        skipped=set(map(test, results.skipped)),
        failed_within=set(map(test, results.failed_within)),
        files={t: file(printed, t) for t, printed in results.files.items()},
        finished={unit(name): skips for name, skips in results.finished.items()},
        entered=set(map(unit, results.entered)),
        silent=set(map(unit, results.silent)),
    )


def _failure(test: Test, test_id: str, fault: Fault, part: Tested, known: Known) -> TestFailure:
    file = part.results.files.get(test) or (
        known.test_of(test_id).unit if part.runner.unit == "file" else None
    )
    if before := known.open.get(test_id):
        file = before.file or file
        if not fault.message and not fault.error_type:
            # A cut-off run shows that it still fails, and not why.
            fault = Fault(before.error_type, before.message, before.location)
    printed, _, line = (fault.location or "").rpartition(":")
    if file and printed and is_same_path(printed, file):
        fault = fault._replace(location=f"{file}:{line}")
    within = part.runner.within
    name = test.name if within == "/" else test.name.rpartition(within)[2].removeprefix(WITHIN)
    return TestFailure(test_id=test_id, file=file or None, name=name or None, **fault._asdict())
