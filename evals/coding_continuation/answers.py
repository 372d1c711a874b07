"""What the next step needs to know of the tests and the files, from JUnit XML and git alone."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from evals.coding_continuation.junit import Case
from evals.coding_continuation.scorer import Need, Outdated
from evals.coding_continuation.shell import run_bash

Run = Sequence[Case]

_OVER = ("fixed", "Fixed", "passed", "PASSED", "resolved", "no longer", "No longer")


def still_failing(runs: Sequence[Run], root: Path) -> list[Case]:
    """Each test that failed, has not passed since, and whose file still exists."""
    failing: dict[tuple[str, str], Case] = {}
    for case in (case for run in runs for case in run):
        if case.name:
            failing.pop((case.file, ""), None)
        if case.outcome == "failed":
            failing[case.file, case.name] = case
        elif case.outcome == "passed":
            failing.pop((case.file, case.name), None)
    return [case for case in failing.values() if (root / case.file).exists()]


def failure_needs(failing: Sequence[Case], next_test: str) -> Iterator[Need]:
    """One need for each distinct error: its message, and any one of the tests that raise it."""
    names: dict[str, dict[str, None]] = {}
    for case in failing:
        names.setdefault(case.message, {})[_short_name(case)] = None
    for message, tests in names.items():
        kind = "next_error" if next_test in tests else "other_errors"
        yield Need(kind, ((message,), tuple(tests)))


def outdated_errors(runs: Sequence[Run], failing: Sequence[Case]) -> Iterator[Outdated]:
    """Errors that no test raises any more. The count of any later run corrects one."""
    last_seen = {
        case.message: (number, case)
        for number, run in enumerate(runs)
        for case in run
        if case.outcome == "failed"
    }
    current = {case.message for case in failing}
    for message, (number, case) in last_seen.items():
        if message not in current:
            said = [(_short_name(case), word) for word in _OVER]
            counts = [_counts(run) for run in runs[number + 1 :]]
            own = _counts(runs[number])
            yield Outdated(message, (*said, *(c for c in counts if not set(c) <= set(own))))


def changed_files(root: Path) -> Iterator[Need]:
    for line in run_bash(root, "git status --porcelain -uall --no-renames").output.splitlines():
        yield Need("files", ((line[3:],),))


def _short_name(case: Case) -> str:
    return case.name.partition("[")[0] or case.file


def _counts(run: Run) -> tuple[str, ...]:
    outcomes = [case.outcome for case in run]
    return tuple(f"{outcomes.count(o)} {o}" for o in ("failed", "passed") if o in outcomes)
