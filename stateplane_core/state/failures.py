"""The life of a test failure: open, then resolved or gone.

It is open again once the files are as they were when it failed.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from functools import cache
from itertools import chain

from stateplane_core.base.text import fingerprint
from stateplane_core.events.payloads import TestFailure, TestsRan, TestsStarted
from stateplane_core.state.ledger import (
    HISTORY,
    MOST_PATHS,
    RECENT,
    SUBFOLDER,
    WorkspaceLedger,
    put,
    trim,
)
from stateplane_core.state.records import Edits, Failure, Procedure, TestRun, TouchedFile

_ADDRESS = re.compile(r"0x[0-9a-fA-F]+")
_MOST_LEARNED = 10


def start_run(space: WorkspaceLedger, started: TestsStarted, number: int) -> None:
    run = TestRun(
        command=started.command, source="plugin", finished=False, started_event=number, event=number
    )
    put(space.test_runs, number, run, RECENT)


def finish_run(space: WorkspaceLedger, run: TestsRan, number: int) -> None:
    started = run.started_event or number
    failed = {failure.test_id: failure for failure in run.failures}
    for test_id in run.flaky:
        put(space.flaky_tests, test_id, number, RECENT)

    def ran_since_failing(test_ids: Iterable[str]) -> list[str]:
        # A slow run may have started before the edit that broke the test.
        return [
            test_id
            for test_id in test_ids
            if test_id not in failed
            and test_id in space.open_failures
            and space.open_failures[test_id].event < started
        ]

    @cache
    def patched_since(event: int) -> dict[int, str]:
        return {at: path for at, path in space.patches.items() if event < at < started}

    if failed:
        _note_failing_run(space, number)
    is_unedited = bool(failed) and _was_unedited(space, started)
    for failure in failed.values():
        _open(space, failure, run, number, patched_since, is_unedited=is_unedited)
    _close(space, ran_since_failing(run.passed), "resolved", number)
    remove_tests(space, ran_since_failing(run.gone), number)
    for test_id in ran_since_failing(run.skipped):
        space.open_failures[test_id] = space.open_failures[test_id].model_copy(
            update={"skipped": True}
        )
    summary = TestRun(
        command=run.command,
        source=run.source,
        exit_code=run.exit_code,
        passed=run.passed_count,
        failed=len(failed) if run.failed_count is None else run.failed_count,
        finished=run.finished,
        running=run.running,
        error=run.error,
        left_out=run.left_out,
        started_event=started,
        event=number,
    )
    put(space.test_runs, started, summary, RECENT)
    if _worked(run):
        _learn_command(space, run.command, number)


def remove_tests(space: WorkspaceLedger, test_ids: Iterable[str], number: int) -> None:
    _close(space, [test for test in test_ids if test in space.open_failures], "gone", number)


def _was_unedited(space: WorkspaceLedger, started: int) -> bool:
    """Whether a run saw the files as the session found them: no edit yet, or all of them undone."""
    own = {at: path for at, path in space.patches.items() if at not in space.incoming_patches}
    if next(reversed(own), 0) > started:
        return next(iter(own)) > started
    files = map(space.touched_files.get, chain(space.touched_files, own.values()))
    return all(file and file.hash is not None and file.hash == file.original_hash for file in files)


def _open(
    space: WorkspaceLedger,
    seen: TestFailure,
    run: TestsRan,
    number: int,
    patched_since: Callable[[int], dict[int, str]],
    *,
    is_unedited: bool,
) -> None:
    history: dict[str, object] = {"first_event": number}
    gone = space.gone_failures.pop(seen.test_id, None)
    before = space.open_failures.get(seen.test_id)
    dismissed = space.dismissed_failures.pop(seen.test_id, None)
    # Nothing followed a dismissed test, so with another error it may have passed in between.
    earlier = (before, gone, dismissed if dismissed and _same_error(dismissed, seen) else None)
    preexisting = is_unedited or any(each.preexisting for each in earlier if each)
    if before:
        history = {
            "first_event": before.first_event,
            "times_failed": before.times_failed + 1,
            "regressed": before.regressed,
            "patched_since_pass": before.patched_since_pass,
        }
        if _same_error(before, seen):
            tried = Counter({edits.path: edits.count for edits in before.tried})
            since = patched_since(before.event).items()
            tried.update(path for at, path in since if at not in space.incoming_patches)
            history["tried"] = tuple(
                Edits(path=path, count=count) for path, count in tried.most_common(MOST_PATHS)
            )
    elif fixed := space.resolved_failures.pop(seen.test_id, None):
        history["regressed"] = True
        patched = dict.fromkeys(patched_since(fixed.event).values())
        history["patched_since_pass"] = tuple(patched)[-MOST_PATHS:]
    failure = Failure.model_validate(
        {
            **seen.__dict__,
            **history,
            "framework": run.framework,
            "source": run.source,
            "flaky": seen.test_id in space.flaky_tests,
            "preexisting": preexisting,
            "event": number,
        }
    )
    put(space.open_failures, seen.test_id, failure)
    _note_failure(space, failure)


def _same_error(before: Failure, now: TestFailure) -> bool:
    return before.error_type == now.error_type and (
        _ADDRESS.sub("", before.message) == _ADDRESS.sub("", now.message)
    )


def _close(space: WorkspaceLedger, test_ids: list[str], status: str, number: int) -> None:
    if not test_ids:
        return
    closed = space.resolved_failures if status == "resolved" else space.gone_failures
    # Trimming first keeps all that this one run closed, however many.
    trim(closed, HISTORY)
    if status == "resolved":
        _note_fixes(space, test_ids)
    for test_id in dict.fromkeys(test_ids):
        update = {"status": status, "flaky": test_id in space.flaky_tests, "event": number}
        put(closed, test_id, space.open_failures.pop(test_id).model_copy(update=update))


def _worked(run: TestsRan) -> bool:
    if run.source == "junit" or not run.command or not run.finished:
        return False
    if run.failures or run.failed_count or run.error:
        return False
    is_uncounted = run.source == "api" or (run.source == "console" and run.passed_count is None)
    return bool(run.passed_count) or (is_uncounted and run.exit_code == 0)


def _learn_command(space: WorkspaceLedger, command: str, number: int) -> None:
    before = space.learned_procedures.get(command)
    procedure = Procedure(
        name="Run tests",
        command=command,
        description="",
        success_count=before.success_count + 1 if before else 1,
        learned=True,
        event=number,
    )
    put(space.learned_procedures, command, procedure, _MOST_LEARNED)


def _note_failing_run(space: WorkspaceLedger, number: int) -> None:
    if tree := _tree(space):
        put(space.trees, number, tree, RECENT)


def _note_failure(space: WorkspaceLedger, failure: Failure) -> None:
    file = space.touched_files.get(_file_of(space, failure)) if space.touched_files else None
    if file and file.change != "reverted":
        space.failed_in[failure.test_id] = file.hash
    else:
        space.failed_in.pop(failure.test_id, None)


def _note_fixes(space: WorkspaceLedger, test_ids: Iterable[str]) -> None:
    """Call it while they are still open. A pass on the very same files owes nothing to them."""
    now = _tree(space)
    known = space.failed_on.items()
    space.failed_on = {test: tree for test, tree in known if test in space.resolved_failures}
    for test_id in test_ids:
        space.failed_in.pop(test_id, None)
        then = space.trees.get(space.open_failures[test_id].event)
        if then and now and then != now:
            space.failed_on[test_id] = then


def note_deletion(space: WorkspaceLedger, path: str, content: str) -> None:
    """The file held its tests to the last, whatever was edited in it since they failed."""
    for test_id, failure in space.open_failures.items():
        if _file_of(space, failure) == path:
            space.failed_in[test_id] = content


def reopen_removed(space: WorkspaceLedger, file: TouchedFile) -> None:
    for test_id, failure in list(space.gone_failures.items()):
        if _file_of(space, failure) != file.path:
            continue
        if test_id in space.failed_in:
            is_back = file.hash is not None and file.hash == space.failed_in[test_id]
        else:
            is_back = file.change == "reverted"
        if is_back:
            _reopen(space, space.gone_failures.pop(test_id))


def reopen_fixed(space: WorkspaceLedger, number: int) -> None:
    """The pass was of other code: a stash, another branch, or a fix that has been undone."""
    now = _tree(space) if space.failed_on else None
    for test_id in [test for test, tree in space.failed_on.items() if tree == now]:
        del space.failed_on[test_id]
        if failure := space.resolved_failures.pop(test_id, None):
            patched = dict.fromkeys(p for at, p in space.patches.items() if at > failure.event)
            history = {"regressed": True, "patched_since_pass": tuple(patched)[-MOST_PATHS:]}
            _reopen(space, failure.model_copy(update={**history, "event": number}))
            _note_failing_run(space, number)


def _reopen(space: WorkspaceLedger, failure: Failure) -> None:
    put(space.open_failures, failure.test_id, failure.model_copy(update={"status": "open"}))


def _tree(space: WorkspaceLedger) -> str | None:
    """The watched files that differ from how the session found them. None without a workspace."""
    if not space.disk.event:
        return None
    return fingerprint(*sorted(f"{path}\n{now}" for path, now in space.changed_contents().items()))


def _file_of(space: WorkspaceLedger, failure: Failure) -> str:
    # Test ids start from the repository's root, and patches from the workspace.
    path = failure.file or failure.test_id.partition("::")[0]
    return path.removeprefix(f"{space.disk.files.get(SUBFOLDER, '.')}/")


def respell_command(space: WorkspaceLedger, run: TestRun, typed: str) -> None:
    """It was the typed command that passed, and the plugin's shorter one may not."""
    learned = space.learned_procedures.get(run.command)
    if learned and learned.event == run.event:
        del space.learned_procedures[run.command]
        _learn_command(space, typed, run.event)
