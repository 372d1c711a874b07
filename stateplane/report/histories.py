"""Each test that ever failed or flaked: its verdicts, when it broke, and when it was fixed."""

from collections import defaultdict

from stateplane.report.tables import Json, Rows, filled
from stateplane_core.base.text import one_line
from stateplane_core.context.wording import MESSAGE_CHARS
from stateplane_core.events import payloads as p
from stateplane_core.events.envelope import Event
from stateplane_core.state.ledger import WorkspaceLedger
from stateplane_core.state.records import Failure

# Passing over the rest saves comparing thousands of failures at each of them.
_CHANGE_NO_FAILURE = (p.PromptSent, p.UsageReported, p.ToolCalled, p.AgentSaid, p.UserSaid)


class Histories:
    def __init__(self, rows: Rows) -> None:
        self.runs: list[int] = []
        self.edits: list[tuple[int, str]] = []
        self._rows = rows
        # [verdict, first run, last run], for each stretch of runs with one verdict.
        self._streaks: dict[str, list[list[str | int]]] = defaultdict(list)
        # Each stretch of events for which a test was failing.
        self._spells: dict[str, list[Json]] = defaultdict(list)
        self._open: set[str] = set()
        self._passed_at: dict[str, int] = {}
        self._ran_at: dict[str, int] = {}

    def follow(self, event: Event, space: WorkspaceLedger) -> None:
        """`space` is as the event left it."""
        payload = event.payload
        if isinstance(payload, p.FileChanged):
            self.edits.append((event.number, one_line(payload.path, MESSAGE_CHARS)))
        if not isinstance(payload, _CHANGE_NO_FAILURE) and self._open != space.open_failures.keys():
            for test_id in self._open - space.open_failures.keys():
                self._spells[test_id][-1] |= {"until": event.number, "end": _end(test_id, space)}
            for test_id, failure in space.open_failures.items():
                if test_id not in self._open:
                    self._rows.test(test_id)
                    self._spells[test_id].append(self._spell(failure, event))
            self._open = set(space.open_failures)
        if isinstance(payload, p.TestsRan):
            self._add_run(payload, event.number)

    def tests(self) -> list[Json]:
        """In the order of their numbers."""
        return [
            {
                "id": one_line(test_id, MESSAGE_CHARS),
                "streaks": self._streaks[test_id],
                "spells": self._spells[test_id],
            }
            for test_id in self._rows.tests
        ]

    def _spell(self, failure: Failure, event: Event) -> Json:
        run = event.payload if isinstance(event.payload, p.TestsRan) else None
        return filled(
            {
                "since": event.number,
                "passed": self._passed_at.get(failure.test_id),
                # The log names no test that has only ever passed. This is the next best thing.
                "ran": self._ran_at.get(run.command) if run else None,
                "undone": run is None,
            }
        )

    def _add_run(self, run: p.TestsRan, number: int) -> None:
        place = len(self.runs)
        self.runs.append(number)
        if run.finished and not run.error:
            self._ran_at[run.command] = number
        verdicts = {
            **dict.fromkeys(run.gone, "gone"),
            **dict.fromkeys(run.skipped, "skipped"),
            **dict.fromkeys(run.passed, "passed"),
            **dict.fromkeys(run.flaky, "flaky"),
            **{failure.test_id: "failed" for failure in run.failures},
        }
        for test_id, verdict in verdicts.items():
            if verdict == "passed":
                self._passed_at[test_id] = number
            if test_id in self._streaks or verdict in ("failed", "flaky"):
                self._rows.test(test_id)
                streaks = self._streaks[test_id]
                if streaks and streaks[-1][0] == verdict and streaks[-1][2] == place - 1:
                    streaks[-1][2] = place
                else:
                    streaks.append([verdict, place, place])


def _end(test_id: str, space: WorkspaceLedger) -> str:
    if test_id in space.resolved_failures:
        return "fixed"
    return "gone" if test_id in space.gone_failures else "dismissed"
