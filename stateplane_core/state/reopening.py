"""A closed failure is open again once the files are as they were when it failed."""

from collections.abc import Iterable

from stateplane_core.base.text import fingerprint
from stateplane_core.state.ledger import MOST_PATHS, RECENT, SUBFOLDER, WorkspaceLedger, put
from stateplane_core.state.records import Failure, TouchedFile


def note_failing_run(space: WorkspaceLedger, number: int) -> None:
    if tree := _tree(space):
        put(space.trees, number, tree, RECENT)


def note_failure(space: WorkspaceLedger, failure: Failure) -> None:
    file = space.touched_files.get(_file_of(space, failure)) if space.touched_files else None
    if file and file.change != "reverted":
        space.failed_in[failure.test_id] = file.hash
    else:
        space.failed_in.pop(failure.test_id, None)


def note_fixes(space: WorkspaceLedger, test_ids: Iterable[str]) -> None:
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
            note_failing_run(space, number)


def _reopen(space: WorkspaceLedger, failure: Failure) -> None:
    put(space.open_failures, failure.test_id, failure.model_copy(update={"status": "open"}))


def _tree(space: WorkspaceLedger) -> str | None:
    """The watched files that differ from how the session found them. None without a workspace."""
    if not space.disk.event:
        return None
    files = space.touched_files.values()
    known = (file for file in files if file.hash is not None and file.hash != file.original_hash)
    return fingerprint(*sorted(f"{file.path}\n{file.hash}" for file in known))


def _file_of(space: WorkspaceLedger, failure: Failure) -> str:
    # Test ids start from the repository's root, and patches from the workspace.
    path = failure.file or failure.test_id.partition("::")[0]
    return path.removeprefix(f"{space.disk.files.get(SUBFOLDER, '.')}/")
