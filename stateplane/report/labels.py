"""Rows for the page. The terminal's name rules by their keys, because its commands take those."""

from stateplane.report.event_rows import Entry, entry_of
from stateplane.report.rows import Row, row, row_of
from stateplane_core.base.text import counted
from stateplane_core.context.policy import Group
from stateplane_core.context.receipt import ReceiptItem
from stateplane_core.events import payloads as p
from stateplane_core.events.envelope import Event
from stateplane_core.state import records as r
from stateplane_core.state.ledger import Ledger

_GROUPS: dict[Group, str] = {
    "constraints": "A rule",
    "active_goals": "A goal",
    "open_failures": "A failure",
    "subtasks": "The plan",
    "decisions": "A decision",
    "procedures": "A useful command",
    "touched_files": "A file",
    "resolved_failure_notes": "A fixed failure",
    "episodes": "An earlier step",
    "tool_evidence": "An earlier output",
    "risks": "A risk",
    "generic_facts": "A note",
    "safety_notes": "A warning",
}
_KINDS = {
    "command": "Useful command",
    "error": "Command failed",
    "gap": "Not recorded",
    "dismiss": "Dismissed",
}
_STATUSES = {
    "quarantined": "hidden from the model",
    "flagged": "the model saw it, because it is in a source file",
}
_UNCONFIRMED = "not checked on disk"
_MOVES = ("stash", "unstash")


class Labels:
    def __init__(self, ledger: Ledger, *, outputs: bool) -> None:
        self._ledger = ledger
        self._outputs = outputs

    def record(self, record: object) -> Row:
        match record:
            case r.Constraint() | p.ConstraintSet():
                protects = record.protects and f"protects {', '.join(record.protects)}"
                return row(record.text, record.strength == "soft" and "a preference", protects)
            case r.Failure() if record.patched_since_pass:
                # These count from the fix. The page links to the edits since the last pass.
                return row_of(record.model_copy(update={"patched_since_pass": ()}))
            case r.TouchedFile() | p.FileChanged():
                return self._file(record)
            case r.Violation():
                unsure = not record.confirmed and _UNCONFIRMED
                return row(record.path, f"changed against “{self._rule(record.key)}”", unsure)
            case r.Risk() | p.RiskRaised():
                is_hidden = record.status == "quarantined"
                return row(
                    record.title,
                    self._outputs and record.description,
                    _STATUSES.get(record.status, record.status),
                    is_hidden and f"to show it: stateplane release {record.id}",
                )
        return row_of(record)

    def event(self, event: Event) -> Entry:
        entry = entry_of(event)
        entry = entry._replace(kind=_KINDS.get(entry.kind, entry.kind.capitalize()))
        match payload := event.payload:
            case p.ConstraintSet() | p.RiskRaised():
                return entry._replace(row=self.record(payload))
            case p.ConstraintRevoked():
                return entry._replace(row=row(self._rule(payload.key), "revoked"))
            case p.CommandCleared():
                return entry._replace(kind="Error cleared", row=row(payload.command, payload.file))
            case p.RiskReleased() if risk := self._ledger.risks.get(payload.id):
                return entry._replace(row=self.record(risk))
        return entry

    def _file(self, file: r.TouchedFile | p.FileChanged) -> Row:
        # A diff says all that a quoted line or script does.
        has_diff = isinstance(file, p.FileChanged) and file.diff and file.summary_kind not in _MOVES
        summary = file.summary if self._outputs and not has_diff else ""
        shown = row_of(file.model_copy(update={"summary": summary, "confirmed": True}))
        return row(*shown, not file.confirmed and _UNCONFIRMED)

    def _rule(self, key: str) -> str:
        rule = self._ledger.constraints.get(key) or self._ledger.revoked_constraints.get(key)
        return rule.text if rule else key


def receipt_row(item: ReceiptItem) -> Row:
    return row(item.text, f"{_GROUPS[item.group]}, {counted(item.tokens, 'token')}")
