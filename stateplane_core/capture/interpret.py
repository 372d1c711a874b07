"""What a reading means for the files, tests and errors that the ledger knows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from stateplane_core.capture.reading import Reading
from stateplane_core.capture.verdicts import failures_of_deleted_files
from stateplane_core.events.payloads import FileChanged, Payload
from stateplane_core.state.ledger import Ledger


@dataclass(frozen=True)
class Interpretation:
    payloads: list[Payload]
    claims: tuple[int, ...] = ()


def interpret(
    reading: Reading,
    ledger: Ledger,
    workspace_id: str,
    disk_changes: Sequence[FileChanged],
    workspace: Any,
) -> Interpretation:
    changes = [*disk_changes, *reading.edits]
    gone = failures_of_deleted_files(ledger.workspace(workspace_id), changes)
    return Interpretation([*changes, *gone])
