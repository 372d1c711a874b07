"""What a reported run, or a deleted file, proves about the failures that we know."""

from collections.abc import Collection, Sequence

from stateplane_core.capture.paths import Paths, is_absolute, is_temporary
from stateplane_core.capture.runs.ids import (
    file_of,
    function_of,
    is_doctest,
    is_test_file,
    lineage,
    reach_of,
)
from stateplane_core.capture.runs.scope import Scope, scope_of
from stateplane_core.capture.shell.steps import steps_of
from stateplane_core.capture.shell.syntax import parse
from stateplane_core.events.payloads import (
    FileChanged,
    Payload,
    TestFailure,
    TestsRan,
    TestsRemoved,
)
from stateplane_core.state.ledger import SUBFOLDER, WorkspaceLedger
from stateplane_core.state.records import Failure, TestRun


def settle_reported_run(
    space: WorkspaceLedger,
    *,
    command: str,
    exit_code: int | None,
    framework: str,
    failures: Sequence[TestFailure],
    passed: Sequence[str] | None,
) -> TestsRan:
    failed = {failure.test_id for failure in failures}
    if passed is None:
        resolved = _resolved_by_command(space, command, exit_code, framework, failed)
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
        command=command,
        framework=framework,
        exit_code=exit_code,
        failures=tuple(failures),
        passed=tuple(test for test in resolved if test not in failed),
        passed_count=None if passed is None else len(set(passed) - failed),
    )


def failures_of_deleted_files(
    space: WorkspaceLedger, changes: Sequence[FileChanged]
) -> list[Payload]:
    # Patches start from the workspace, and test ids from its repository's root.
    folder = space.disk.files.get(SUBFOLDER, ".")
    deleted = {Paths().spell_test_file(path, folder) for path in removed_paths(changes)}
    # Where the project's root is unknown, a full path ends with the test's own.
    for path in [path for path in deleted if is_absolute(path) and not is_temporary(path)]:
        parts = path.split("/", 50)
        deleted |= {"/".join(parts[at:]) for at in range(2, len(parts) - 1)}
    gone = tuple(
        test
        for test, failure in (space.open_failures.items() if deleted else ())
        if failure.file in deleted
        # A report's ids may be no paths, and its files may be on another machine.
        or (failure.source != "junit" and not deleted.isdisjoint(lineage(file_of(test))))
    )
    return [TestsRemoved(test_ids=gone)] if gone else []


def removed_paths(changes: Sequence[FileChanged]) -> list[str]:
    renamed = [change.old_path for change in changes if change.change == "renamed"]
    return [*(c.path for c in changes if c.change == "deleted"), *filter(None, renamed)]


def scope_in(command: str) -> Scope | None:
    """The scope of a command's one test runner, with paths from the project's root."""
    steps = steps_of(parse(command).commands)
    runners = [(step.cwd, scope) for step in steps if (scope := scope_of(step))]
    if len(runners) != 1 or (cwd := runners[0][0]) is None:
        return None
    return runners[0][1].respelled(lambda test_id: respell(test_id, Paths(), cwd))


def respell(test_id: str, paths: Paths, cwd: str) -> str:
    file, separator, name = test_id.partition("::")
    return paths.spell_test_file(file, cwd) + separator + name


def runs_by_event(space: WorkspaceLedger) -> dict[int, TestRun]:
    return {run.event: run for run in space.test_runs.values()}


def runs_that_saw(failure: Failure, runs: dict[int, TestRun]) -> list[TestRun]:
    """The newest and the first run in which it failed, as far as they are still known."""
    return [runs[event] for event in (failure.event, failure.first_event) if event in runs]


def _resolved_by_command(
    space: WorkspaceLedger,
    command: str,
    exit_code: int | None,
    framework: str,
    failed: Collection[str],
) -> list[str]:
    scope = scope_in(command)
    if scope and (scope.runs_nothing or scope.is_unpredictable):
        return []
    if failed or exit_code != 0:
        # Any other exit code, or a file that cannot be collected, ends a run early.
        ran_on = exit_code in (1, None) and failed and not any(t.endswith(".py") for t in failed)
        if not ran_on or not scope or 0 < scope.most_failures <= len(failed):
            return []
    runs, words = runs_by_event(space), command.split()
    return [
        test
        for test, failure in space.open_failures.items()
        if any(run.command.split() == words for run in runs_that_saw(failure, runs) if words)
        or (scope and _is_asked_for(failure, scope, framework))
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
