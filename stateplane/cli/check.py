"""The gate for CI."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from stateplane.cli.invocation import Invocation, unknown_workspace
from stateplane.cli.pull_request import check_against
from stateplane.cli.terminal import Line, Result, heading, section
from stateplane.report.rows import row_of
from stateplane_core.base.errors import InvalidInputError
from stateplane_core.base.text import counted
from stateplane_core.context.candidates import went_wrong
from stateplane_core.log.journal import Journal
from stateplane_core.recording.disk_changes import DiskCheck
from stateplane_core.state.ledger import Ledger, WorkspaceLedger
from stateplane_core.state.records import State
from stateplane_core.state.reducer import apply_to_workspace
from stateplane_core.state.view import view
from stateplane_core.workspace.watcher import Workspace


def check(call: Invocation) -> Result:
    if call.arguments.base:
        if call.arguments.strict:
            raise InvalidInputError("check: --base reads no test runs, so it takes no --strict")
        return check_against(call.arguments.base)
    journal = call.existing().settled()
    if problem := unknown_workspace(journal):
        # An empty workspace has no failures, so a mistyped id would pass.
        raise InvalidInputError(problem)
    disk = journal.ledger().workspace(journal.workspace_id).disk
    root = call.workspace_root(disk) if disk.event else None
    call.point_out_rules(journal)
    ledger = _with_the_disk(journal, root) if root else journal.ledger()
    state = view(ledger, journal.workspace_id)
    is_untested = call.arguments.strict and not _is_tested(ledger.workspace(state.workspace))
    counts = {"open failure": len(state.open_failures), "protected path": len(state.violations)}
    faults = " and ".join(counted(count, noun) for noun, count in counts.items() if count)
    causes = [f"{faults}{' changed' if state.violations else ''}"] if faults else []
    causes += ["no finished test run follows the last edit"] if is_untested else []
    data = {
        "ok": not causes,
        "open_failures": state.open_failures,
        "violations": state.violations,
        "last_run": state.test_runs[-1] if state.test_runs else None,
        "disk_checked": root is not None,
    }
    lines = _lines(journal.session_id, state, fails=bool(causes), saw_disk=root is not None)
    return Result(data, lines, f"check failed: {'; '.join(causes)}" if causes else None)


def _is_tested(space: WorkspaceLedger) -> bool:
    last_edit = next(reversed(space.patches), 0)
    runs = space.test_runs.values()
    return any(run.started_event > last_edit and not went_wrong(run) for run in runs)


def _with_the_disk(journal: Journal, root: Path) -> Ledger:
    """The ledger as if the disk's changes were recorded. They are not: this may be a clone."""
    workspace = Workspace(root, ignore=[Path(journal.store.label)])
    look, ledger = DiskCheck(journal, workspace), journal.ledger()
    space = ledger.workspace(journal.workspace_id).draft()
    for number, payload in enumerate(look.payloads(ledger), ledger.event + 1):
        apply_to_workspace(space, payload, ledger.constraints.values(), number)
    return replace(ledger, workspaces={journal.workspace_id: space})


def _lines(session: str, state: State, *, fails: bool, saw_disk: bool) -> Iterator[Line]:
    if fails:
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
