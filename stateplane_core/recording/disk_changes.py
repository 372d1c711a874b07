"""Recording what has changed on disk since the log last looked."""

from collections.abc import Sequence

from stateplane_core.events.envelope import NOBODY, Origin
from stateplane_core.events.payloads import FileChanged, Payload
from stateplane_core.log.journal import Journal
from stateplane_core.state.ledger import Ledger
from stateplane_core.workspace import Workspace


class DiskCheck:
    """A look at the disk, taken before the write so that git does not hold up other writers."""

    def __init__(self, journal: Journal, workspace: Workspace) -> None:
        self._workspace = workspace
        self._workspace_id = journal.workspace_id
        with journal.lock:
            self._compared_with = journal.ledger().workspace(self._workspace_id).disk.event
        self._scan = workspace.scan()

    def payloads(self, ledger: Ledger) -> list[Payload]:
        disk = ledger.workspace(self._workspace_id).disk
        if disk.event != self._compared_with:
            # Another writer looked later than we did, and our scan would read as a revert.
            self._compared_with, self._scan = disk.event, self._workspace.scan()
        return self._workspace.changes(disk, self._scan)


def sync_disk(
    journal: Journal, workspace: Workspace, origin: Origin = NOBODY, then: Sequence[Payload] = ()
) -> int:
    check = DiskCheck(journal, workspace)

    def build(ledger: Ledger) -> list[Payload]:
        seen = check.payloads(ledger)
        patches = [payload for payload in seen if isinstance(payload, FileChanged)]
        if not any(patch.change in ("deleted", "renamed") for patch in patches):
            return [*seen, *then]
        # Imported late: it brings in the shell parser, which a pytest run has no other use for.
        from stateplane_core.recording.runs.verdicts import failures_of_deleted_files

        gone = failures_of_deleted_files(ledger.workspace(journal.workspace_id), patches)
        return [*seen, *gone, *then]

    return journal.write(build, origin)
