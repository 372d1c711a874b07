"""What a reported run, or a deleted file, proves about the failures that we know."""

from collections.abc import Sequence

from stateplane_core.events.payloads import (
    FileChanged,
    Payload,
    TestFailure,
    TestsRan,
    TestsRemoved,
)
from stateplane_core.state.ledger import WorkspaceLedger


def settle_reported_run(
    space: WorkspaceLedger,
    *,
    command: str,
    exit_code: int | None,
    framework: str,
    failures: Sequence[TestFailure],
    passed: Sequence[str] | None,
) -> TestsRan:
    if passed is None:
        targets = tuple(word for word in command.split()[1:] if word[0] != "-") or ("",)
        ran = exit_code == 0 or (exit_code == 1 and failures)
        passed = [test for test in space.open_failures if ran and test.startswith(targets)]
    return TestsRan(
        command=command,
        framework=framework,
        exit_code=exit_code,
        failures=tuple(failures),
        passed=tuple(passed),
    )


def failures_of_deleted_files(
    space: WorkspaceLedger, changes: Sequence[FileChanged]
) -> list[Payload]:
    deleted = {change.path for change in changes if change.change == "deleted"}
    gone = tuple(test for test in space.open_failures if test.partition("::")[0] in deleted)
    return [TestsRemoved(test_ids=gone)] if gone else []
