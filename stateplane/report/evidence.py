"""What one step shows: the words, each call with its output, and what the call did."""

import math
from collections.abc import Iterator

from stateplane.report.event_rows import run_tone
from stateplane.report.labels import Labels
from stateplane.report.steps import Step
from stateplane.report.tables import Json, Rows, filled
from stateplane.report.texts import Texts
from stateplane_core.base.text import one_line
from stateplane_core.events import payloads as p
from stateplane_core.events.envelope import Event

_RUN_MARKS = {"bad": "failing", "good": "passing", "warn": "unfinished"}


class Evidence:
    def __init__(self, labels: Labels, rows: Rows, texts: Texts, *, outputs: bool) -> None:
        self._labels = labels
        self._rows = rows
        self._texts = texts
        self._outputs = outputs
        # By a background command's id, the call that started it.
        self._started_at: dict[str, int] = {}

    def entries(self, step: Step) -> list[Json]:
        """The labels' ledger must be at the step's end."""
        calls = [event.number for event in step.events if isinstance(event.payload, p.ToolCalled)]
        last_call = max(calls, default=math.inf)
        return [
            filled(self._entry(event, is_after_calls=event.number > last_call))
            for event in _in_reading_order(step)
        ]

    def _entry(self, event: Event, *, is_after_calls: bool) -> Json:
        match payload := event.payload:
            case p.UserSaid() | p.AgentSaid() | p.HostCompacted():
                words = self._texts.stored(payload.text, is_telling=True) if payload.text else None
                return {"kind": _speech(payload), "event": event.number, "words": words}
            case p.ToolCalled():
                return self._call(event, payload)
            case p.FileChanged():
                label = "From git" if payload.incoming else "Edit"
                return {
                    "kind": "edit",
                    "row": self._rows.add(label, None, self._labels.record(payload)),
                    "unseen": not payload.confirmed,
                    "unclaimed": is_after_calls,
                    "diff": self._output(payload.diff, is_telling=True),
                }
            case p.BranchForked():
                return {"kind": "rewind", "to": payload.at_event}
        entry = self._labels.event(event)
        fields: Json = {
            "kind": "fact",
            "row": self._rows.add(entry.kind, entry.tone, entry.row, payload),
        }
        if isinstance(payload, p.TestsRan):
            fields["run"] = _RUN_MARKS[run_tone(payload)]
        if isinstance(payload, p.Observed):
            fields |= {"event": event.number, "output": self._output(payload.evidence)}
        return fields

    def _call(self, event: Event, call: p.ToolCalled) -> Json:
        resumed = (self._started_at.get(seen.id) for seen in call.processes if seen.command is None)
        resumes = next(filter(None, resumed), None)
        started = [seen.id for seen in call.processes if seen.command is not None]
        self._started_at |= dict.fromkeys(started, event.number)
        return {
            "kind": "call",
            "event": event.number,
            "tool": one_line(call.name),
            "title": one_line(call.summary or call.name),
            "exit": call.exit_code,
            "failed": call.failed,
            "outcome": call.failed and self._outputs and one_line(call.outcome),
            "background": bool(started),
            "resumes": resumes,
            "input": self._output(call.arguments),
            "output": self._output(call.evidence, is_telling=call.failed),
        }

    def _output(self, hash: str | None, *, is_telling: bool = False) -> int | None:
        return self._texts.stored(hash, is_telling=is_telling) if hash and self._outputs else None


def marks_of(step: Step) -> list[str]:
    return list(dict.fromkeys(filter(None, (_mark(event.payload) for event in step.events))))


def _mark(payload: p.Payload) -> str | None:
    match payload:
        case p.UserSaid() | p.AgentSaid() | p.HostCompacted():
            return _speech(payload)
        case p.ToolCalled(failed=True) | p.CommandFailed():
            return "failed"
        case p.TestsRan():
            return _RUN_MARKS[run_tone(payload)]
        case p.FileChanged(incoming=False):
            return "edit"
        case p.RiskRaised(status="quarantined" | "flagged"):
            return "suspect"
        case p.BranchForked():
            return "rewind"
    return None


def _speech(said: p.UserSaid | p.AgentSaid | p.HostCompacted) -> str:
    if isinstance(said, p.AgentSaid):
        return said.kind
    return "request" if isinstance(said, p.UserSaid) else "compaction"


def _in_reading_order(step: Step) -> Iterator[Event]:
    """A call comes before what it did, which the log has the other way round."""
    # A run's start is news only while its result is not in.
    started = {e.payload.started_event for e in step.events if isinstance(e.payload, p.TestsRan)}
    effects: list[Event] = []
    yield from step.remarks
    for event in step.events:
        if isinstance(event.payload, (p.PromptSent, p.DiskSeen)) or event.number in started:
            continue
        if isinstance(event.payload, p.ToolCalled):
            yield from (event, *effects)
            effects = []
        elif event.authority == "user" and not effects:
            yield event
        else:
            effects.append(event)
    yield from effects
