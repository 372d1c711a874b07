"""The page's shared tables. Each row is stored once, and state only where it changes."""

from dataclasses import dataclass, field
from typing import Any, Literal

from stateplane.report.labels import Labels
from stateplane.report.rows import STATE_PARTS, Part, Row, Tone, is_undone
from stateplane_core.events.payloads import CommandCleared, CommandFailed
from stateplane_core.state.records import CommandError, Failure, State, error_key

Json = dict[str, Any]
FailureKey = tuple[Literal["test", "command"], str]


def filled(fields: Json) -> Json:
    """Without the fields that are None, False or empty. A 0 stays."""
    return {k: v for k, v in fields.items() if v or (v == 0 and v is not False)}


class Rows:
    """Numbers each distinct row in the order of first use."""

    def __init__(self) -> None:
        self.numbers: dict[tuple[str | int, ...], int] = {}
        self.failures: dict[FailureKey, int] = {}

    def add(self, label: str, tone: Tone | None, row: Row, about: object = None) -> int:
        """A row about a failure ends with that failure's number."""
        failure = [self.failure(key)] if (key := _key_of(about)) else []
        return self.numbers.setdefault((label, tone or "", *row, *failure), len(self.numbers))

    def failure(self, key: FailureKey) -> int:
        return self.failures.setdefault(key, len(self.failures))


def _key_of(record: object) -> FailureKey | None:
    if isinstance(record, (CommandError, CommandFailed, CommandCleared)):
        return "command", error_key(record)
    return ("test", record.test_id) if isinstance(record, Failure) else None


@dataclass
class _Held:
    """One part of state as the last step left it."""

    records: list[Any] = field(default_factory=list)
    # Records are frozen, so the same object is the same row, and need not be worded again.
    row_by_identity: dict[int, tuple[int, str]] = field(default_factory=dict)
    spans: dict[int, list[int]] = field(default_factory=dict)
    # A row's details change, as when a test fails in a new way, and it is still the same item.
    since_by_title: dict[str, int] = field(default_factory=dict)


class Lifetimes:
    """For each row of state: [row, its item's first step, its own first step, the step after]."""

    def __init__(self, labels: Labels, rows: Rows) -> None:
        self.spans: list[list[int]] = []
        self._labels = labels
        self._rows = rows
        self._held = {part: _Held() for part in STATE_PARTS}

    def advance(self, step: int, state: State) -> None:
        for part, held in self._held.items():
            if (records := getattr(state, part.field)) != held.records:
                self._held[part] = self._replace(part, held, records, step)

    def _replace(self, part: Part, held: _Held, records: list[Any], step: int) -> _Held:
        now = _Held(records)
        for record in records:
            if part.field != "touched_files" or not is_undone(record):
                known = held.row_by_identity.get(id(record))
                now.row_by_identity[id(record)] = known or self._worded(part, record)
        # The page lists rows by when they began, but a plan's order is its own.
        keeps = part.field != "subtasks"
        for row, title in dict.fromkeys(now.row_by_identity.values()):
            since = now.since_by_title[title] = held.since_by_title.get(title, step)
            span = held.spans.pop(row, None) if keeps else None
            if span is None:
                self.spans.append(span := [row, since, step])
            now.spans[row] = span
        for ended in held.spans.values():
            ended.append(step)
        return now

    def _worded(self, part: Part, record: object) -> tuple[int, str]:
        row = self._labels.record(record)
        return self._rows.add(part.field, None, row, record), row.title
