"""What the pytest plugin notes during a run, and what those notes prove."""

import re
import time
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

from stateplane_core.events.payloads import Payload, TestFailure, TestsRan, TestsStarted
from stateplane_core.log.journal import Journal
from stateplane_core.log.outbox import Outbox
from stateplane_core.state.ledger import Ledger, WorkspaceLedger
from stateplane_core.state.records import Failure

# A test that is not plain Python is named as pytest heads it: "[doctest] shop.total".
_KIND = re.compile(r"\[(\w+)\] ")


class LiveRun:
    """A run in progress. Its notes are copied to the outbox, in case the process dies."""

    def __init__(self, outbox: Outbox, workspace_id: str, command: str) -> None:
        self.notes = RunNotes()
        self.entry = outbox.begin_run()
        self.add("run", self.entry.key, workspace_id, command, time.time())

    def add(self, *note: Any) -> None:
        self.notes.add(*note)
        self.entry.add(note)


def record_abandoned_run(journal: Journal, lines: list[Any]) -> None:
    notes = RunNotes()
    for line in lines:
        notes.add(*line)
    if notes.workspace_id != journal.workspace_id:
        journal = Journal(journal.store, journal.session_id, notes.workspace_id)
    if notes.belongs_to(journal):
        notes.record(journal)


class RunNotes:
    def __init__(self) -> None:
        self.key = self.workspace_id = self.command = ""
        self.started_at = 0.0
        self.started_event: int | None = None
        self.running: str | None = None
        self.exit_code: int | None = None
        self.finished = False
        self.error: str | None = None
        # Why another plugin may fail the run, whatever its tests do.
        self.objection: str | None = None
        self.failures: dict[str, dict[str, Any]] = {}
        self.passed: set[str] = set()
        self.skipped: set[str] = set()
        self.retried: set[str] = set()
        # Files, classes and conftests that could be imported, and those that skipped themselves.
        self.loaded: set[str] = set()
        self.skipped_whole: set[str] = set()
        self.missing: set[str] = set()
        # What each file or class that was collected whole holds, by kind of test and id.
        self.members: dict[tuple[str, str], set[str]] = {}

    def add(self, *note: Any) -> None:
        match note:
            case "running", test_id:
                self.running = test_id
            case ("passed" | "skipped" | "retried" | "loaded" | "skipped_whole") as group, test_id:
                getattr(self, group).add(test_id)
                if group == "passed" and test_id == self.running:
                    self.running = None
            case "failed", {"test_id": test_id} as failure:
                self.failures.setdefault(test_id, failure)
            case "withdrawn", test_id:
                self.failures.pop(test_id, None)
            case "members", kind, parent, members:
                self.members.setdefault((kind, parent), set()).update(members)
            case "missing", test_ids:
                self.missing.update(test_ids)
            case "run", key, workspace_id, command, started_at:
                self.key, self.workspace_id = key, workspace_id
                self.command, self.started_at = command, started_at
            case "started", number:
                self.started_event = number
            case "error", error:
                self.error = self.error or error
            case "objection", objection:
                self.objection = objection
            case "ended", exit_code, finished:
                self.exit_code, self.finished = exit_code, finished
            case _:
                raise ValueError(f"unknown note {note!r}")

    def belongs_to(self, journal: Journal) -> bool:
        """False if the session that saw this run start has been deleted since."""
        if self.started_event is None:
            return True
        start = journal.event(self.started_event)
        return start is not None and start.payload == TestsStarted(command=self.command)

    def record(self, journal: Journal) -> int:
        """Write the run unless the log has it already, and give the last event's number."""

        def build(ledger: Ledger) -> list[Payload]:
            payloads = self._payloads(journal, ledger.workspace(journal.workspace_id))
            return [] if journal.find(payloads[-1].lookup_keys()) else payloads

        return journal.write(build)

    def _payloads(self, journal: Journal, space: WorkspaceLedger) -> list[Payload]:
        """The risks in the messages, then the run."""
        is_older = self._is_older(journal)
        earlier = {
            test_id: failure
            for test_id, failure in space.open_failures.items()
            if test_id not in self.failures and is_older(failure.event)
        }
        passed = self.passed - self.failures.keys()
        good = passed | self.loaded
        skipped = [id for id in earlier if id not in good and self._was_skipped(id)]
        seen = good.union(skipped)
        run = TestsRan(
            command=self.command,
            source="plugin",
            exit_code=self.exit_code,
            failures=tuple(
                TestFailure(**failure)
                for test_id, failure in self.failures.items()
                # A slow or late run does not undo a pass that came after it began.
                if not (fixed := space.resolved_failures.get(test_id)) or is_older(fixed.event)
            ),
            passed=tuple(id for id in (*earlier, *space.resolved_failures) if id in good),
            skipped=tuple(skipped),
            gone=tuple(id for id in earlier if id not in seen and self._is_gone(earlier[id])),
            flaky=tuple(sorted(self.retried & passed)),
            passed_count=len(passed),
            failed_count=len(self.failures),
            started_event=self.started_event,
            finished=self.finished,
            running=None if self.finished else self.running,
            error=self.error or self._other_reason(),
            key=self.key,
        )
        if not self.failures:
            return [run]
        # Imported late, so that a green run does not pay for the screen.
        from stateplane_core.safety.screening import risks_in

        return [*risks_in(dict.fromkeys(failure.message for failure in run.failures)), run]

    def _other_reason(self) -> str | None:
        if self.exit_code and self.finished and self.passed and not self.failures:
            return self.objection or f"it exited with code {self.exit_code}, but no test failed"
        return None

    def _is_older(self, journal: Journal) -> Callable[[int], bool]:
        """Whether an event came before this run. Only the clock can tell if the store was down."""

        @cache
        def is_older(number: int) -> bool:
            if self.started_event is not None:
                return number < self.started_event
            event = journal.event(number)
            return event is not None and event.time <= self.started_at

        return is_older

    def _was_skipped(self, test_id: str) -> bool:
        if test_id in self.skipped or test_id in self.skipped_whole:
            return True
        return any(
            test_id.startswith((f"{parent}::", f"{parent}/")) for parent in self.skipped_whole
        )

    def _is_gone(self, failure: Failure) -> bool:
        if failure.test_id in self.missing:
            return True
        if self.error or failure.source == "junit" or failure.framework != "pytest":
            return False
        kind = _kind(failure)
        lineage = list(_lineage(failure.test_id))
        return any(
            members.isdisjoint(lineage[depth + 1 :])
            for depth, parent in enumerate(lineage[:-1])
            if (members := self.members.get((kind, parent))) is not None
        )


def _kind(failure: Failure) -> str:
    if match := _KIND.match(failure.name or ""):
        return match[1]
    # Read from a console, a doctest shows only in its name: a module's, or a dotted one.
    file, _, rest = failure.test_id.partition("::")
    name = re.split(r"::|\[", rest)[0]
    is_doctest = "." in name or f"/{file}".endswith((f"/{name}.py", f"/{name}/__init__.py"))
    return "doctest" if is_doctest and failure.source != "plugin" else ""


def _lineage(test_id: str) -> Iterator[str]:
    """The ids of the file, of each class, and of the test."""
    for separator in re.finditer("::", test_id):
        yield test_id[: separator.start()]
    yield test_id
