"""What a run that a caller reports proves about the failures that we know."""

from pydantic import StrictInt

from stateplane_core.base.models import Frozen, Name, Text
from stateplane_core.capture.runs.ids import (
    file_of,
    function_of,
    is_doctest,
    is_test_file,
    lineage,
    reach_of,
)
from stateplane_core.capture.runs.scope import Scope
from stateplane_core.events.payloads import TestFailure, TestsRan
from stateplane_core.recording.runs.coverage import runs_by_event, runs_that_saw, scope_in
from stateplane_core.state.ledger import WorkspaceLedger
from stateplane_core.state.records import Failure


class ReportedRun(Frozen):
    command: Text
    exit_code: StrictInt | None
    framework: Name
    failures: tuple[TestFailure, ...]
    passed: tuple[Name, ...] | None


def settle_reported_run(space: WorkspaceLedger, run: ReportedRun) -> TestsRan:
    passed, failed = run.passed, {failure.test_id for failure in run.failures}
    if passed is None:
        resolved = _resolved_by_command(space, run, failed)
    else:
        # A file that could not be collected is well again once one of its tests has a result.
        holders = {holder for test in passed for holder in lineage(test)}
        proven = set(passed)
        resolved = [
            test
            for test in space.open_failures
            if test in proven or (test.endswith(".py") and reach_of(test) in holders)
        ]
    return TestsRan(
        command=run.command,
        framework=run.framework,
        exit_code=run.exit_code,
        failures=run.failures,
        passed=tuple(test for test in resolved if test not in failed),
        error=f"it exited with code {run.exit_code}, but no test failed"
        if run.exit_code and passed and not failed
        else None,
        passed_count=None if passed is None else len(set(passed) - failed),
    )


def _resolved_by_command(space: WorkspaceLedger, run: ReportedRun, failed: set[str]) -> list[str]:
    scope, exit_code = scope_in(run.command), run.exit_code
    if scope and (scope.runs_nothing or scope.is_unpredictable):
        return []
    if failed or exit_code != 0:
        # Any other exit code, or a file that cannot be collected, ends a run early.
        ran_on = exit_code in (1, None) and failed and not any(t.endswith(".py") for t in failed)
        if not ran_on or not scope or 0 < scope.most_failures <= len(failed):
            return []
    runs, words = runs_by_event(space), run.command.split()
    return [
        test
        for test, failure in space.open_failures.items()
        if any(seen.command.split() == words for seen in runs_that_saw(failure, runs) if words)
        or (scope and _is_asked_for(failure, scope, run.framework))
    ]


def _is_asked_for(failure: Failure, scope: Scope, framework: str) -> bool:
    test, file = failure.test_id, failure.file or file_of(failure.test_id)
    if not function_of(test) and test.endswith(".py"):
        holders = {holder for target in scope.targets or () for holder in lineage(target)}
        return reach_of(test) in holders or bool(scope.target_of(test))
    if (scope.keyword or scope.filters) and not scope.surely_selects(test):
        return False
    target = scope.target_of(test if "::" in test else f"{file}::{test}")
    if not target or (is_doctest(test) and not scope.runs_doctests and target != test):
        return False
    if file_of(target) == file:
        return True
    has_no_file = "." not in file
    is_found = is_test_file(file) or (scope.framework != "pytest" and file.endswith(".py"))
    return is_found or (has_no_file and failure.framework == framework)
