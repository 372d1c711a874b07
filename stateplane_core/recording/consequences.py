"""What a reading means for the files, tests and errors that the ledger knows."""

import os
from collections.abc import Sequence
from pathlib import Path

from stateplane_core.capture.paths import Paths
from stateplane_core.capture.reading import CommandResult, ConsoleRun, Reading
from stateplane_core.capture.runners.sightings import ToolRun
from stateplane_core.capture.shell.corrections import is_corrected_by
from stateplane_core.capture.shell.identity import (
    ANY_TEST_COMMAND,
    INLINE_PYTHON,
    Identity,
    identity_of,
    is_same,
    may_retry,
)
from stateplane_core.events.payloads import (
    CommandFailed,
    FileChanged,
    Payload,
    TestsRan,
)
from stateplane_core.recording.claimed_edits import edits_by_script, names_file, unconfirmed
from stateplane_core.recording.disk_changes import failures_of_deleted_files, removed_paths
from stateplane_core.recording.runs.checks import cleared, is_about_removed_file
from stateplane_core.recording.runs.console import (
    from_repository_root,
    needs_more,
    plugin_run_for,
    settle_console_run,
    shell_folder,
)
from stateplane_core.recording.runs.places import Places
from stateplane_core.recording.runs.runners import settle_tool_run
from stateplane_core.recording.runs.unseen import passed_unseen
from stateplane_core.state.ledger import Ledger, WorkspaceLedger
from stateplane_core.state.reducer import apply_to_workspace
from stateplane_core.workspace.pytest_config import Project
from stateplane_core.workspace.watcher import Workspace

# Each claim is compared with every known file. Past this many, only the disk is believed.
_MOST_CLAIMS = 1000
_SUMMARY_FIELDS = {"summary", "summary_kind", "script_edits"}


def interpret(
    reading: Reading,
    ledger: Ledger,
    workspace_id: str,
    disk_changes: Sequence[FileChanged],
    workspace: Workspace | None,
) -> tuple[list[Payload], dict[int, str]]:
    """The payloads, and the events of the plugin's runs that this call showed again."""
    if not reading.facts and not disk_changes:
        return [], {}
    outcome = _Consequences(ledger, workspace_id, workspace)
    outcome.started_event = reading.started_event
    # A change on disk takes the place of the first claim that names it. The rest come first.
    claims = [(at, h) for at, h in enumerate(reading.facts) if isinstance(h, FileChanged)]
    dropped = {at for at, _ in claims[_MOST_CLAIMS:]}
    claims = claims[:_MOST_CLAIMS]
    on_disk: dict[int, list[FileChanged]] = {}
    for change in disk_changes:
        at, claim = next((c for c in claims if names_file(c[1], change)), (-1, change))
        if claim.summary and not change.summary:
            change = change.model_copy(update=claim.model_dump(include=_SUMMARY_FIELDS))
        on_disk.setdefault(at, []).append(change)
    outcome.add_patches(on_disk.get(-1, []))
    for at, fact in enumerate(reading.facts):
        outcome.is_last = at == len(reading.facts) - 1
        if isinstance(fact, FileChanged):
            if at not in dropped:
                outcome.add_claim(fact, on_disk.get(at, []))
        elif isinstance(fact, ConsoleRun):
            outcome.add_run(fact)
        elif isinstance(fact, ToolRun):
            outcome.add_tool_run(fact)
        else:
            outcome.add_result(fact)
    return outcome.payloads, outcome.claims


class _Consequences:
    """The payloads so far, and the workspace as they leave it: each step sees the ones before."""

    def __init__(self, ledger: Ledger, workspace_id: str, workspace: Workspace | None) -> None:
        self.payloads: list[Payload] = []
        self.claims: dict[int, str] = {}
        self.is_last = False
        self.started_event: int | None = None
        self._ledger, self._workspace = ledger, workspace
        self._space = ledger.workspace(workspace_id).draft()
        self._root = workspace.root.as_posix() if workspace else None

    def add_patches(self, patches: Sequence[FileChanged]) -> None:
        for patch in patches:
            self._add(patch)
        self._forget_removed(patches)

    def add_claim(self, claim: FileChanged, on_disk: list[FileChanged]) -> None:
        self.add_patches(on_disk)
        workspace = self._workspace
        if not on_disk and not (workspace and (claim.path == "." or workspace.watches(claim.path))):
            self.add_patches(unconfirmed(claim, self._space))
        elif workspace and claim.change in ("deleted", "renamed"):
            # A file that came and went between two looks at the disk is no patch, yet it is gone.
            reported = self._only_reported()
            self._forget_removed(
                [
                    patch
                    for patch in unconfirmed(claim, self._space)
                    if not workspace.exists(path := patch.old_path or patch.path)
                    and path not in reported
                ]
            )

    def add_run(self, run: ConsoleRun) -> None:
        workspace, space = self._workspace, self._space
        root, repository = (
            (workspace.root, workspace.repository_root) if workspace else (None, None)
        )
        earlier = "." if run.command.startswith("cd /") else shell_folder(space, run.paths)
        run = from_repository_root(run, root, repository, earlier)
        if run.finished:
            self._clear(ANY_TEST_COMMAND)
            self._clear(identity_of(run.command, self._root))
        if known := plugin_run_for(run, space, self._ledger.usage.last_prompt_event):
            self.claims[known.event] = run.command if needs_more(run.command) else ""
            space.test_runs[known.started_event] = known.model_copy(update={"claimed": True})
        elif _says_something(run):
            project = Project(repository) if repository else None
            folder = Paths().spell(earlier, self._folder()) if earlier != "." else "."
            ran = settle_console_run(space, run, project, folder)
            if run.is_unseen:
                ran = ran.model_copy(update={"passed": passed_unseen(space, run, project, folder)})
            self._add(ran)

    def add_tool_run(self, run: ToolRun) -> None:
        if self._workspace and _is_another_checkout(run.cwd, self._workspace):
            return
        earlier = "." if run.command.startswith("cd /") else shell_folder(self._space, run.paths)
        places = Places(run, self._space, self._workspace, earlier)
        for payload in settle_tool_run(self._space, run, places, self._root):
            self._add(payload)

    def add_result(self, result: CommandResult) -> None:
        identity = identity_of(result.command, self._root)
        spared = [result.command] if result.fault else []
        if identity == INLINE_PYTHON and not result.fault:
            errors = self._space.command_errors.values()
            spared = [error.command for error in errors if not may_retry(error, result.command)]
        self._clear(identity, spared, with_files=not result.fault)
        for error in list(self._space.command_errors.values()) if not result.fault else ():
            if is_corrected_by(error, result.command, self._root):
                self._add(cleared(error))
        if fault := result.fault:
            self._add(CommandFailed(command=result.command, **fault._asdict()))
        elif not self._workspace and ".py" in result.command:
            for claim in edits_by_script(result.command, self._space, self._root):
                self.add_claim(claim, [])

    def _clear(
        self, identity: Identity, spared: Sequence[str] = (), *, with_files: bool = False
    ) -> None:
        for error in list(self._space.command_errors.values()):
            is_spared = error.command in spared or (error.file and not with_files)
            if not is_spared and is_same(identity_of(error.command, self._root), identity):
                self._add(cleared(error))

    def _forget_removed(self, patches: Sequence[FileChanged]) -> None:
        if not (removed := removed_paths(patches)):
            return
        for payload in failures_of_deleted_files(self._space, patches):
            self._add(payload)
        for error in list(self._space.command_errors.values()):
            if is_about_removed_file(error, removed, self._folder(), self._root):
                self._add(cleared(error))

    def _only_reported(self) -> set[str]:
        """Files that an imported report names, and that may never have been here."""
        folder = f"{self._folder()}/"
        failures = self._space.open_failures.values()
        return {f.file.removeprefix(folder) for f in failures if f.file and f.source == "junit"}

    def _folder(self) -> str:
        """The workspace's place in its repository."""
        workspace = self._workspace
        return (
            workspace.root.relative_to(workspace.repository_root).as_posix() if workspace else "."
        )

    def _add(self, payload: Payload) -> None:
        if self.started_event and isinstance(payload, TestsRan):
            payload = _as_of(self.started_event, payload, self._space)
        self.payloads.append(payload)
        # Folding a large run costs as much as recording it.
        if not (self.is_last and isinstance(payload, TestsRan)):
            apply_to_workspace(self._space, payload, (), self._ledger.event + len(self.payloads))


def _as_of(started: int, run: TestsRan, space: WorkspaceLedger) -> TestsRan:
    """A slow run's failure is old news if a later run has passed the test."""
    closed = {**space.resolved_failures, **space.gone_failures}
    failures = [
        each
        for each in run.failures
        if each.test_id not in closed or closed[each.test_id].event < started
    ]
    return run.model_copy(update={"started_event": started, "failures": tuple(failures)})


def _is_another_checkout(cwd: str, workspace: Workspace) -> bool:
    """Its tests may have the very names of ours. A folder that is not here may be a container's."""
    folder = os.path.realpath(workspace.root / cwd) if "\0" not in cwd else ""
    ours = workspace.repository_root.resolve()
    is_related = Path(folder).is_relative_to(ours) or ours.is_relative_to(folder)
    return os.path.isdir(folder) and not is_related


def _says_something(run: ConsoleRun) -> bool:
    report = run.report
    has_results = report.totals or report.failures or report.passed or report.skipped
    return bool(has_results) or not run.finished or run.exit_code == 0
