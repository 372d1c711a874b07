"""Taking an item out of the state at the user's word. New evidence brings it back."""

from collections.abc import Iterator
from typing import NamedTuple

from stateplane_core.events.payloads import Dismissed, ItemKind
from stateplane_core.state.ledger import HISTORY, RECENT, Ledger, WorkspaceLedger, put
from stateplane_core.state.records import Dismissal, TouchedFile


class Dismissable(NamedTuple):
    kind: ItemKind
    # In the ledger's group.
    key: str
    # What a user may call it. The first is how it is shown.
    names: tuple[str, ...]


def dismissables(ledger: Ledger, workspace: str) -> Iterator[Dismissable]:
    space = ledger.workspace(workspace)
    for test_id in space.open_failures:
        yield Dismissable("failure", test_id, (test_id,))
    for key, error in space.command_errors.items():
        place = filter(None, (error.file, error.location))
        yield Dismissable("error", key, (*place, error.command) if error.file else (error.command,))
    for key, broken in space.violations.items():
        yield Dismissable("violation", key, (broken.path, f"{broken.key}:{broken.path}"))
    for file in shown_files(space):
        yield Dismissable("file", file.path, (file.path,))
    for risk in ledger.risks.values():
        # Without its record, a released risk would be quarantined again.
        if risk.status != "released":
            yield Dismissable("risk", risk.id, (risk.title, risk.id))


def dismiss(draft: Ledger, space: WorkspaceLedger, item: Dismissed, number: int) -> None:
    match item.kind:
        case "failure":
            if failure := space.open_failures.pop(item.key, None):
                put(space.dismissed_failures, item.key, failure, HISTORY)
        case "error":
            space.command_errors.pop(item.key, None)
        case "violation":
            if broken := space.violations.pop(item.key, None):
                first = space.dismissed_violations.get(item.key, broken)
                put(space.dismissed_violations, item.key, first, HISTORY)
        case "file":
            # Its record stays, so that a further edit is still measured from the original.
            space.hidden_files[item.key] = number
            space.current_file = None if space.current_file == item.key else space.current_file
        case "risk":
            draft.risks.pop(item.key, None)
    put(space.dismissed, number, Dismissal(kind=item.kind, name=item.name, event=number), RECENT)


def shown_files(space: WorkspaceLedger) -> list[TouchedFile]:
    files, hidden = space.touched_files.values(), space.hidden_files
    return [file for file in files if file.event > hidden.get(file.path, 0)]
