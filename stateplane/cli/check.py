"""The gate for CI."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from stateplane.cli.invocation import Invocation, unknown_workspace
from stateplane.cli.terminal import Line, Result, heading, section
from stateplane.report.rows import row_of
from stateplane_core.base.errors import InvalidInputError
from stateplane_core.base.text import counted
from stateplane_core.context.candidates import went_wrong
from stateplane_core.log.journal import Journal
from stateplane_core.recording.disk_changes import DiskCheck
from stateplane_core.state.records import State
from stateplane_core.state.reducer import apply_to_workspace
from stateplane_core.state.view import view
from stateplane_core.workspace.watcher import Workspace


def check(call: Invocation) -> Result:
    journal = call.existing().settled()
    if problem := unknown_workspace(journal):
        # An empty workspace has no failures, so a mistyped id would pass.
        raise InvalidInputError(problem)
    disk = journal.ledger().workspace(journal.workspace_id).disk
    root = call.workspace_root(disk) if disk.event else None
    state = _with_the_disk(journal, root) if root else journal.state()
    counts = {"open failure": len(state.open_failures), "protected path": len(state.violations)}
    faults = " and ".join(counted(count, noun) for noun, count in counts.items() if count)
    data = {
        "ok": not faults,
        "open_failures": state.open_failures,
        "violations": state.violations,
        "last_run": state.test_runs[-1] if state.test_runs else None,
        "disk_checked": root is not None,
    }
    failure = f"check failed: {faults}{' changed' if state.violations else ''}" if faults else None
    return Result(data, _lines(journal.session_id, state, saw_disk=root is not None), failure)


def _with_the_disk(journal: Journal, root: Path) -> State:
    """The state as if the disk's changes were recorded. They are not: this may be a clone."""
    workspace = Workspace(root, ignore=[Path(journal.store.label)])
    look, ledger = DiskCheck(journal, workspace), journal.ledger()
    space = ledger.workspace(journal.workspace_id).draft()
    for number, payload in enumerate(look.payloads(ledger), ledger.event + 1):
        apply_to_workspace(space, payload, ledger.constraints.values(), number)
    return view(replace(ledger, workspaces={journal.workspace_id: space}), journal.workspace_id)


def _lines(session: str, state: State, *, saw_disk: bool) -> Iterator[Line]:
    if state.open_failures or state.violations:
        yield heading(f'Session "{session}" fails the check.', "bad")
    else:
        yield heading(f'Session "{session}" has no open failure and no broken rule.', "good")
    yield from section("Open failures", list(map(row_of, state.open_failures)), "bad")
    yield from section("Broken rules", list(map(row_of, state.violations)), "bad")
    yield from section("Last test run", [row_of(run) for run in state.test_runs[-1:]])
    if caveats := list(_caveats(state, saw_disk=saw_disk)):
        yield ""
        yield from (heading(caveat, "warn") for caveat in caveats)


def _caveats(state: State, *, saw_disk: bool) -> Iterator[str]:
    if not state.test_runs:
        yield "No test run is recorded."
    elif went_wrong(run := state.test_runs[-1]):
        fault = "hit an error" if run.finished else "is unfinished"
        yield f"The last run {fault}, so some tests may have no result."
    elif any(file.event > run.event for file in state.touched_files):
        yield "Files have changed since the last run."
    if not saw_disk and any(rule.protects for rule in state.constraints):
        yield "The session's files are not here, so only recorded edits were checked."
