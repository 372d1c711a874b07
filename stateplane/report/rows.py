"""How state and its changes read to a person. The model's wording is in `context.wording`."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from stateplane_core.base.text import counted, listed, one_line
from stateplane_core.context.receipt import ReceiptItem
from stateplane_core.context.wording import MESSAGE_CHARS
from stateplane_core.events import payloads as p
from stateplane_core.state import records as r
from stateplane_core.state.diff import StateDiff
from stateplane_core.state.files import ABSENT

Tone = Literal["strong", "faint", "bad", "good", "warn"]


class Row(NamedTuple):
    title: str
    detail: str = ""


class Part(NamedTuple):
    # The list's name in a State or a StateDiff.
    field: str
    heading: str
    tone: Tone = "strong"


STATE_PARTS = (
    Part("goals", "Goals"),
    Part("constraints", "Rules"),
    Part("violations", "Broken rules", "bad"),
    Part("open_failures", "Open failures", "bad"),
    Part("command_errors", "Failing commands", "bad"),
    Part("flaky_tests", "Flaky tests", "warn"),
    Part("resolved_failures", "Fixed", "good"),
    Part("gone_failures", "Failures that no longer exist"),
    Part("subtasks", "Plan"),
    Part("decisions", "Decisions"),
    Part("touched_files", "Files changed"),
    Part("procedures", "Useful commands"),
    Part("risks", "Risks", "warn"),
    Part("observations", "Observations"),
    Part("completed_goals", "Completed goals", "good"),
    Part("dismissed", "Dismissed by the user"),
    Part("gaps", "Not recorded", "warn"),
)
CHANGE_PARTS = (
    Part("goals_added", "New goal"),
    Part("goals_completed", "Goal completed", "good"),
    Part("constraints_added", "New rule"),
    Part("constraints_removed", "Rule ended"),
    Part("violations_added", "Rule broken", "bad"),
    Part("violations_cleared", "No longer broken", "good"),
    Part("failures_opened", "New failure", "bad"),
    Part("failures_changed", "Still failing", "bad"),
    Part("failures_resolved", "Fixed", "good"),
    Part("failures_gone", "No longer exists"),
    Part("errors_raised", "Command failed", "bad"),
    Part("errors_cleared", "Error cleared", "good"),
    Part("files_changed", "File changed"),
    Part("decisions_added", "Decided"),
    Part("decisions_removed", "Superseded"),
    Part("subtasks", "New plan"),
    Part("procedures_added", "Useful command"),
    Part("risks_changed", "Risk", "warn"),
    Part("observations_added", "Observed"),
    Part("dismissed", "Dismissed"),
)
ITEM_KINDS: dict[p.ItemKind, str] = {
    "failure": "failing test",
    "error": "failing command",
    "violation": "broken rule",
    "file": "changed file",
    "risk": "risk",
}


def row(title: str, *details: object) -> Row:
    """Details that are empty, None or False are left out."""
    shown = (one_line(str(detail), MESSAGE_CHARS) for detail in details if detail)
    return Row(one_line(title, MESSAGE_CHARS), "; ".join(filter(None, shown)))


def rows_in(
    source: r.State | StateDiff, parts: tuple[Part, ...]
) -> Iterator[tuple[Part, list[Row]]]:
    for part in parts:
        if records := getattr(source, part.field):
            yield part, list(map(row_of, records))


def row_of(record: object) -> Row:
    match record:
        case r.Goal():
            return row(record.title, record.description)
        case r.Constraint() | p.ConstraintSet():
            protects = record.protects and f"protects {', '.join(record.protects)}"
            return row(record.text, record.strength, protects, f"key {record.key}")
        case r.Violation():
            return row(record.path, f"protected by {record.key}", _unconfirmed(record.confirmed))
        case r.Failure():
            return row(record.test_id, _error(record), *_history(record))
        case r.CommandError() | p.CommandFailed():
            return row(record.command, _error(record))
        case r.TouchedFile() | p.FileChanged():
            return _file(record)
        case r.TestRun():
            return run_row(record, record.passed, record.failed)
        case p.Subtask():
            return row(record.title, record.status.replace("_", " "))
        case r.Decision() | p.DecisionMade():
            return row(record.title, record.rationale)
        case r.Procedure() | p.ProcedureSet():
            return row(record.command, record.name, record.description)
        case r.Risk() | p.RiskRaised():
            return row(record.title, record.status, f"id {record.id}", record.description)
        case r.Observation() | p.Observed():
            return row(record.text)
        case r.Dismissal():
            return row(record.name, f"a {ITEM_KINDS[record.kind]}")
    return row(str(record))


def item_row(item: ReceiptItem) -> Row:
    return row(item.text, item.group, counted(item.tokens, "token"))


def run_row(run: r.TestRun | p.TestsRan, passed: int | None, failed: int | None) -> Row:
    counts = [
        f"{count:,} {word}" for count, word in ((failed, "failed"), (passed, "passed")) if count
    ]
    stopped = f"unfinished: stopped in {run.running}" if run.running else "unfinished"
    exit_code = not counts and run.exit_code is not None and f"exit {run.exit_code}"
    title = run.command or "a test run"
    return row(title, ", ".join(counts), exit_code, not run.finished and stopped, run.error)


def is_undone(file: r.TouchedFile) -> bool:
    return file.change == "reverted" or file.original_hash == file.hash == ABSENT


def saving(sent: float, full: float) -> str:
    percent = round(100 * (sent - full) / full) if full else 0
    return f"{abs(percent):,}% {'more' if percent > 0 else 'less'}" if percent else "about the same"


def _error(error: r.Failure | r.CommandError | p.CommandFailed) -> str:
    message = one_line(error.message, MESSAGE_CHARS // 2)
    kind = "" if error.error_type in message else error.error_type
    text = ": ".join(filter(None, (kind, message)))
    return f"{text} (at {error.location})" if error.location else text


def _history(failure: r.Failure) -> Iterator[str]:
    if failure.flaky:
        yield "flaky"
    if failure.status != "open":
        return
    if failure.skipped:
        yield "now skipped, not fixed"
    if failure.regressed:
        between = listed(failure.patched_since_pass, 5)
        yield f"came back after changes to {between}" if between else "came back"
    if failure.tried:
        edits = [f"{counted(edits.count, 'edit')} to {edits.path}" for edits in failure.tried]
        yield f"same error after {listed(edits)}"
    if failure.preexisting:
        yield "failed before the first edit"


def _file(file: r.TouchedFile | p.FileChanged) -> Row:
    change = f"renamed from {file.old_path}" if file.change == "renamed" else file.change
    added, removed = file.added_lines or 0, file.removed_lines or 0
    lines = (added or removed) and f"+{added:,} -{removed:,}"
    if isinstance(file, r.TouchedFile) and file.change in ("deleted", "reverted"):
        # Sums over edits that are no longer there.
        lines = ""
        change = "created and deleted" if file.change == "deleted" and is_undone(file) else change
    incoming = isinstance(file, p.FileChanged) and file.incoming and "by others' commits"
    return row(file.path, change, incoming, lines, _unconfirmed(file.confirmed), file.summary)


def _unconfirmed(confirmed: bool) -> str:
    return "" if confirmed else "unconfirmed"
