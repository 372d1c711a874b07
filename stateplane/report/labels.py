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


def record_row(record: object, ledger: Ledger) -> Row:
    match record:
        case r.Constraint() | p.ConstraintSet():
            protects = record.protects and f"protects {', '.join(record.protects)}"
            return row(record.text, record.strength == "soft" and "a preference", protects)
        case r.TouchedFile() | p.FileChanged() if not record.confirmed:
            return row(
                *row_of(record.model_copy(update={"confirmed": True})), "not checked on disk"
            )
        case r.Violation():
            unsure = not record.confirmed and "read from a command, and not checked on disk"
            return row(record.path, f"changed against “{_rule(record.key, ledger)}”", unsure)
        case r.Risk() | p.RiskRaised():
            release = (
                record.status == "quarantined" and f"to show it: stateplane release {record.id}"
            )
            status = _STATUSES.get(record.status, record.status)
            return row(record.title, record.description, status, release)
    return row_of(record)


def event_entry(event: Event, ledger: Ledger) -> Entry:
    entry = entry_of(event)
    entry = entry._replace(kind=_KINDS.get(entry.kind, entry.kind.capitalize()))
    match payload := event.payload:
        case p.ConstraintSet() | p.RiskRaised():
            return entry._replace(row=record_row(payload, ledger))
        case p.ConstraintRevoked():
            return entry._replace(row=row(_rule(payload.key, ledger), "revoked"))
        case p.CommandCleared():
            return entry._replace(kind="Error cleared", row=row(payload.command, payload.file))
        case p.RiskReleased() if risk := ledger.risks.get(payload.id):
            return entry._replace(row=record_row(risk, ledger))
    return entry


def receipt_row(item: ReceiptItem) -> Row:
    return row(item.text, f"{_GROUPS[item.group]}, {counted(item.tokens, 'token')}")


def _rule(key: str, ledger: Ledger) -> str:
    rule = ledger.constraints.get(key) or ledger.revoked_constraints.get(key)
    return rule.text if rule else key
