"""What a reading means for the files, tests and errors that the ledger knows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from stateplane_core.capture.paths import Paths
from stateplane_core.capture.reading import CommandResult, ConsoleRun, Reading
from stateplane_core.capture.shell.identity import (
    ANY_TEST_COMMAND,
    INLINE_PYTHON,
    Identity,
    identity_of,
    is_same,
    is_same_file,
    may_retry,
)
from stateplane_core.events.payloads import (
    CommandCleared,
    CommandFailed,
    FileChanged,
    Payload,
    TestsRan,
    TestsRemoved,
)
from stateplane_core.recording.claimed_edits import edits_by_script, names_file, unconfirmed
from stateplane_core.recording.runs.placing import placed, shell_folder
from stateplane_core.recording.runs.proof import settle_console_run
from stateplane_core.recording.runs.sightings import plugin_run_for
from stateplane_core.recording.runs.verdicts import failures_of_deleted_files, removed_paths
from stateplane_core.state.failures import finish_run, remove_tests
from stateplane_core.state.files import change_file
from stateplane_core.state.ledger import Ledger, WorkspaceLedger
from stateplane_core.state.records import CommandError
from stateplane_core.workspace import Workspace
from stateplane_core.workspace.pytest_config import Project

# Each claim is compared with every known file. Past this many, only the disk is believed.
_MOST_CLAIMS = 1000


@dataclass(frozen=True)
class Interpretation:
    payloads: list[Payload]
    # The events of the plugin's runs that this call showed again.
    claims: tuple[int, ...] = ()


def interpret(
    reading: Reading,
    ledger: Ledger,
    workspace_id: str,
    disk_changes: Sequence[FileChanged],
    workspace: Workspace | None,
) -> Interpretation:
    if not reading.happenings and not disk_changes:
        return Interpretation([])
    story = _Story(ledger, workspace_id, workspace)
    # A change on disk takes the place of the first claim that names it. The rest come first.
    claims = [(at, h) for at, h in enumerate(reading.happenings) if isinstance(h, FileChanged)]
    dropped = {at for at, _ in claims[_MOST_CLAIMS:]}
    claims = claims[:_MOST_CLAIMS]
    on_disk: dict[int, list[FileChanged]] = {}
    for change in disk_changes:
        at, claim = next((c for c in claims if names_file(c[1], change)), (-1, change))
        if claim.summary and not change.summary:
            change = change.model_copy(update={"summary": claim.summary})
        on_disk.setdefault(at, []).append(change)
    story.add_patches(on_disk.get(-1, []))
    for at, happening in enumerate(reading.happenings):
        story.is_last = at == len(reading.happenings) - 1
        if isinstance(happening, FileChanged):
            if at not in dropped:
                story.add_claim(happening, on_disk.get(at, []))
        elif isinstance(happening, ConsoleRun):
            story.add_run(happening)
        else:
            story.add_result(happening)
    return Interpretation(story.payloads, tuple(story.claims))


class _Story:
    """The payloads so far, and the workspace as they leave it: each step sees the ones before."""

    def __init__(self, ledger: Ledger, workspace_id: str, workspace: Workspace | None) -> None:
        self.payloads: list[Payload] = []
        self.claims: list[int] = []
        self.is_last = False
        self._ledger, self._workspace = ledger, workspace
        self._space = _draft(ledger.workspace(workspace_id))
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
        run = placed(run, root, repository, earlier)
        if run.finished:
            self._clear(ANY_TEST_COMMAND)
            self._clear(identity_of(run.command, self._root))
        if known := plugin_run_for(run, space, self._ledger.usage.last_prompt_event):
            self.claims.append(known.event)
            space.test_runs[known.started_event] = known.model_copy(update={"claimed": True})
        elif _says_something(run):
            project = Project(repository) if repository else None
            folder = Paths().spell(earlier, self._folder()) if earlier != "." else "."
            self._add(settle_console_run(space, run, project, folder))

    def add_result(self, result: CommandResult) -> None:
        identity = identity_of(result.command, self._root)
        spared = [result.command] if result.fault else []
        if identity == INLINE_PYTHON and not result.fault:
            errors = self._space.command_errors.values()
            spared = [error.command for error in errors if not may_retry(error, result.command)]
        self._clear(identity, spared)
        if fault := result.fault:
            self._add(CommandFailed(command=result.command, **fault._asdict()))
        elif not self._workspace and ".py" in result.command:
            for claim in edits_by_script(result.command, self._space, self._root):
                self.add_claim(claim, [])

    def _clear(self, identity: Identity, spared: Sequence[str] = ()) -> None:
        for command in list(self._space.command_errors):
            if command not in spared and is_same(identity_of(command, self._root), identity):
                self._add(CommandCleared(command=command))

    def _forget_removed(self, patches: Sequence[FileChanged]) -> None:
        if not (removed := removed_paths(patches)):
            return
        for payload in failures_of_deleted_files(self._space, patches):
            self._add(payload)
        for command in list(self._space.command_errors):
            identity = identity_of(command, self._root)
            files = [identity.script] if identity.script else identity.arguments
            if any(is_same_file(file, path) for file in files for path in removed):
                self._add(CommandCleared(command=command))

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
        self.payloads.append(payload)
        space, number = self._space, self._ledger.event + len(self.payloads)
        match payload:
            case FileChanged():
                change_file(space, payload, (), number)
            # Folding a large run costs as much as recording it.
            case TestsRan() if not self.is_last:
                finish_run(space, payload, number)
            case TestsRemoved():
                remove_tests(space, payload.test_ids, number)
            case CommandFailed():
                error = CommandError(**payload.__dict__, event=number)
                space.command_errors[payload.command] = error
            case CommandCleared():
                del space.command_errors[payload.command]


def _draft(space: WorkspaceLedger) -> WorkspaceLedger:
    draft = replace(space)
    for name, group in vars(space).items():
        if isinstance(group, dict):
            setattr(draft, name, dict(group))
    return draft


def _says_something(run: ConsoleRun) -> bool:
    report = run.report
    has_results = report.totals or report.failures or report.passed or report.skipped
    return bool(has_results) or not run.finished or run.exit_code == 0
