"""The page's shared tables. Each text is stored once, and state only where it changes."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

from stateplane.report.rows import STATE_PARTS, Part, Row, Tone, row_of
from stateplane_core.base.text import one_line, printable
from stateplane_core.events.payloads import TestsRan
from stateplane_core.state.records import State


class Texts:
    """Numbers each distinct row and line in the order of first use."""

    def __init__(self) -> None:
        self.rows: dict[Hashable, int] = {}
        self.lines: dict[str, int] = {}

    def row(self, label: str, tone: Tone | None, row: Row) -> int:
        return self.rows.setdefault((label, tone or "", *row), len(self.rows))

    def block(self, text: str) -> list[int]:
        lines = printable(text).split("\n")
        return [self.lines.setdefault(line, len(self.lines)) for line in lines]


@dataclass
class _Held:
    """One part of state as the last step left it."""

    records: list[Any] = field(default_factory=list)
    # Records are frozen, so the same object is the same row, and need not be worded again.
    row_by_identity: dict[int, int] = field(default_factory=dict)
    spans: dict[int, list[int]] = field(default_factory=dict)


class Lifetimes:
    """For each row of state: [row, first step], and then the step at which it stops holding."""

    def __init__(self, texts: Texts) -> None:
        self.spans: list[list[int]] = []
        self._texts = texts
        self._held = {part: _Held() for part in STATE_PARTS}

    def advance(self, step: int, state: State) -> None:
        for part, held in self._held.items():
            if (records := getattr(state, part.field)) != held.records:
                self._held[part] = self._replace(part, held, records, step)

    def _replace(self, part: Part, held: _Held, records: list[Any], step: int) -> _Held:
        now = _Held(records)
        for record in records:
            row = held.row_by_identity.get(id(record))
            if row is None:
                row = self._texts.row(part.field, None, row_of(record))
            now.row_by_identity[id(record)] = row
        rows = list(dict.fromkeys(now.row_by_identity.values()))
        # The page lists rows by when they began, but a plan's order is its own.
        keeps = part.field != "subtasks"
        for row in rows:
            span = held.spans.pop(row, None) if keeps else None
            if span is None:
                self.spans.append(span := [row, step])
            now.spans[row] = span
        for ended in held.spans.values():
            ended.append(step)
        return now


class Histories:
    """For each test that ever failed or flaked: [verdict, first run, last run] for each streak."""

    def __init__(self) -> None:
        self.run_steps: list[int] = []
        self._streaks: dict[str, list[list[Any]]] = {}

    def add(self, run: TestsRan, step: int) -> None:
        place = len(self.run_steps)
        self.run_steps.append(step)
        verdicts = {
            **dict.fromkeys(run.gone, "gone"),
            **dict.fromkeys(run.skipped, "skipped"),
            **dict.fromkeys(run.passed, "passed"),
            **dict.fromkeys(run.flaky, "flaky"),
            **{failure.test_id: "failed" for failure in run.failures},
        }
        for test_id, verdict in verdicts.items():
            if test_id in self._streaks or verdict in ("failed", "flaky"):
                streaks = self._streaks.setdefault(test_id, [])
                if streaks and streaks[-1][0] == verdict and streaks[-1][2] == place - 1:
                    streaks[-1][2] = place
                else:
                    streaks.append([verdict, place, place])

    def tests(self, state: State) -> list[tuple[str, str, list[list[Any]]]]:
        """Each test's id, where it stands now, and its streaks. Failing tests come first."""
        failing = {failure.test_id for failure in state.open_failures}
        gone = {failure.test_id for failure in state.gone_failures}

        def standing(test_id: str) -> str:
            last = self._streaks[test_id][-1][0]
            if test_id in failing:
                return "failing"
            if test_id in gone or last in ("failed", "gone"):
                return "gone"
            return "flaky" if test_id in state.flaky_tests else "fixed"

        ordered = sorted(self._streaks, key=lambda test_id: test_id not in failing)
        return [(one_line(id, 600), standing(id), self._streaks[id]) for id in ordered]
