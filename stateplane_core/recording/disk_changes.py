"""Recording what has changed on disk since the log last looked, and the tests that went with it."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from stateplane_core.capture.paths import Paths, is_absolute, is_temporary
from stateplane_core.capture.runs.ids import file_of, lineage
from stateplane_core.events.envelope import NOBODY, Origin
from stateplane_core.events.payloads import ConstraintSet, FileChanged, Payload, TestsRemoved
from stateplane_core.log.journal import Journal
from stateplane_core.state.ledger import SUBFOLDER, Ledger, WorkspaceLedger
from stateplane_core.state.records import Constraint
from stateplane_core.workspace.rules_file import KEY_PREFIX, RULES_FILE
from stateplane_core.workspace.versions import Texts
from stateplane_core.workspace.watcher import Workspace


class DiskCheck:
    """A look at the disk, taken before the write so that git does not hold up other writers."""

    def __init__(
        self, journal: Journal, workspace: Workspace, protects: Sequence[str] = ()
    ) -> None:
        # What the payloads name, to be stored with them.
        self.texts: dict[str, str] = {}
        self._journal, self._workspace = journal, workspace
        with journal.lock:
            ledger = journal.ledger()
            disk = replace(ledger.workspace(journal.workspace_id).disk)
            self._protects = [*protects, *_globs(ledger.constraints.values())]
        self._compared_with = disk.event
        self._scan = workspace.scan(disk, self._protects)

    def payloads(self, ledger: Ledger) -> list[Payload]:
        space = ledger.workspace(self._journal.workspace_id)
        if space.disk.event != self._compared_with:
            # Another writer looked later than we did, and our scan would read as a revert.
            self._compared_with = space.disk.event
            self._scan = self._workspace.scan(space.disk, self._protects)
        return self._workspace.changes(space, self._scan, Texts(self._journal.blob, self.texts))


def sync_disk(
    journal: Journal, workspace: Workspace, origin: Origin = NOBODY, then: Sequence[Payload] = ()
) -> int:
    rules = (payload for payload in then if isinstance(payload, ConstraintSet))
    check = DiskCheck(journal, workspace, _globs(rules))

    def build(ledger: Ledger) -> list[Payload]:
        seen = check.payloads(ledger)
        patches = [payload for payload in seen if isinstance(payload, FileChanged)]
        gone = failures_of_deleted_files(ledger.workspace(journal.workspace_id), patches)
        return [*seen, *gone, *then]

    return journal.write(build, origin, check.texts)


def _globs(rules: Iterable[Constraint | ConstraintSet]) -> list[str]:
    globs: list[str] = []
    for rule in rules:
        globs += rule.protects
        if rule.key.startswith(KEY_PREFIX):
            # The next session must know of an edit to it, even if git ignores the file.
            globs.append(f"/{RULES_FILE}")
    return globs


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
