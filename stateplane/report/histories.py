"""Each test or command that ever failed: when it broke, when it was fixed, and its verdicts."""

from collections import defaultdict
from collections.abc import Collection

from stateplane.report.tables import FailureKey, Json, Rows, filled
from stateplane_core.base.text import one_line
from stateplane_core.context.wording import MESSAGE_CHARS
from stateplane_core.events import payloads as p
from stateplane_core.events.envelope import Event
from stateplane_core.state.ledger import WorkspaceLedger
from stateplane_core.state.records import error_key

# Passing over the rest saves comparing thousands of failures at each of them.
_CHANGE_NO_FAILURE = (p.PromptSent, p.UsageReported, p.ToolCalled, p.AgentSaid, p.UserSaid)


class Histories:
    def __init__(self, rows: Rows) -> None:
        self.runs: list[int] = []
        # [event, path, the kind of change]
        self.edits: list[tuple[int, str, str]] = []
        self._rows = rows
        # [verdict, first run, last run], for each stretch of runs with one verdict.
        self._streaks: dict[str, list[list[str | int]]] = defaultdict(list)
        # Each stretch of events for which a test or a command was failing.
        self._spells: dict[FailureKey, list[Json]] = defaultdict(list)
        self._open_tests: set[str] = set()
        self._open_errors: set[str] = set()
        self._passed_at: dict[str, int] = {}
        self._ran_at: dict[str, int] = {}
        self._worked_at: dict[str, int] = {}
        self._last_call = 0

    def follow(self, event: Event, space: WorkspaceLedger) -> None:
        """`space` is as the event left it."""
        payload = event.payload
        if not isinstance(payload, _CHANGE_NO_FAILURE):
            self._follow_tests(event, space)
            self._follow_errors(event, space.command_errors.keys())
        match payload:
            case p.FileChanged():
                change = "incoming" if payload.incoming else payload.change
                self.edits.append((event.number, one_line(payload.path, MESSAGE_CHARS), change))
            case p.TestsRan():
                self._add_run(payload, event.number)
                self._note_preexisting(payload, space)
            case p.ToolCalled():
                self._last_call = event.number
                if not payload.failed and all(seen.is_over for seen in payload.processes):
                    self._worked_at[payload.summary] = event.number

    def failures(self) -> list[Json]:
        """In the order of their numbers. Only a test has an id, and verdicts."""
        return [
            {"spells": self._spells[kind, name]} | (self._test(name) if kind == "test" else {})
            for kind, name in self._rows.failures
        ]

    def _test(self, test_id: str) -> Json:
        return {"id": one_line(test_id, MESSAGE_CHARS), "streaks": self._streaks[test_id]}

    def _follow_tests(self, event: Event, space: WorkspaceLedger) -> None:
        if self._open_tests == space.open_failures.keys():
            return
        run = event.payload if isinstance(event.payload, p.TestsRan) else None
        for test_id in self._open_tests - space.open_failures.keys():
            self._spells["test", test_id][-1] |= {
                "until": event.number,
                "end": _end(test_id, space),
            }
        for test_id in space.open_failures:
            if test_id not in self._open_tests:
                spell = {
                    "since": event.number,
                    "passed": self._passed_at.get(test_id),
                    # The log names no test that has only ever passed. This is the next best thing.
                    "ran": self._ran_at.get(run.command) if run else None,
                    "undone": run is None,
                }
                self._begin(("test", test_id), spell)
        self._open_tests = set(space.open_failures)

    def _follow_errors(self, event: Event, keys: Collection[str]) -> None:
        payload = event.payload
        end = "dismissed" if isinstance(payload, p.Dismissed) else "cleared"
        for key in self._open_errors.difference(keys):
            self._spells["command", key][-1] |= {"until": event.number, "end": end}
        if isinstance(payload, p.CommandFailed) and error_key(payload) not in self._open_errors:
            spells = self._spells["command", error_key(payload)]
            if spells and spells[-1]["end"] == "cleared" and spells[-1]["until"] > self._last_call:
                # One call cleared it and raised it again.
                del spells[-1]["until"], spells[-1]["end"]
            else:
                spell = {"since": event.number, "passed": self._worked_at.get(payload.command)}
                self._begin(("command", error_key(payload)), spell)
        self._open_errors = set(keys)

    def _begin(self, key: FailureKey, spell: Json) -> None:
        self._rows.failure(key)
        self._spells[key].append(filled(spell))

    def _note_preexisting(self, run: p.TestsRan, space: WorkspaceLedger) -> None:
        """A later run may show it, as one with the edits stashed does."""
        for seen in run.failures:
            spell = self._spells["test", seen.test_id][-1]
            if space.open_failures[seen.test_id].preexisting and "passed" not in spell:
                spell["preexisting"] = True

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
                self._rows.failure(("test", test_id))
                streaks = self._streaks[test_id]
                if streaks and streaks[-1][0] == verdict and streaks[-1][2] == place - 1:
                    streaks[-1][2] = place
                else:
                    streaks.append([verdict, place, place])


def _end(test_id: str, space: WorkspaceLedger) -> str:
    if test_id in space.resolved_failures:
        return "fixed"
    return "gone" if test_id in space.gone_failures else "dismissed"
