"""One run's dealings with the store: a write before the tests and a write after them."""

import os
import warnings
from contextlib import suppress
from pathlib import Path
from types import TracebackType
from typing import Any

import pytest

from stateplane_core.base.errors import StatePlaneError
from stateplane_core.base.hooked import hooked_session
from stateplane_core.base.text import mend, one_line
from stateplane_core.events.payloads import TestsStarted
from stateplane_core.log.journal import Journal
from stateplane_core.log.outbox import Outbox
from stateplane_core.recording.disk_changes import sync_disk
from stateplane_core.recording.repository_rules import take_up_rules
from stateplane_core.recording.runs.plugin import LiveRun
from stateplane_core.recording.spooled import Spooled
from stateplane_core.safety.redaction import redact
from stateplane_core.safety.storable import safe_excerpt
from stateplane_core.state.ledger import WorkspaceLedger
from stateplane_core.store import label_of, open_store, own_workspace_id, pending_folders
from stateplane_core.store.address import is_postgres
from stateplane_core.workspace.git import WorkspaceError
from stateplane_core.workspace.rules_file import RulesFileError
from stateplane_core.workspace.watcher import Workspace, recorded_root
from stateplane_pytest import say
from stateplane_pytest.naming import Names, command_line
from stateplane_pytest.settings import Settings

_LONGEST_COMMAND = 10_000
_LONGEST_MESSAGE = 2_000
# A run is one event, so a flood of failures gets shorter messages.
_FLOOD, _LONGEST_IN_FLOOD = 1_000, 300


class _Guard:
    """Keeps the first error of its blocks, so that none reaches pytest."""

    error: Exception | None = None

    def __enter__(self) -> None:
        pass

    def __exit__(self, _: object, error: BaseException | None, __: TracebackType | None) -> bool:
        if isinstance(error, Exception):
            self.error = self.error or error
        return isinstance(error, Exception)


class Recording:
    def __init__(self, config: pytest.Config, settings: Settings) -> None:
        self.guard = _Guard()
        self._config = config
        self._settings = settings
        self._process = os.getpid()
        self._store_guard = _Guard()
        self._journal: Journal | None = None
        self._rules_note: str | None = None
        self._unwatched: WorkspaceError | None = None
        self._target = _target(settings)
        root = settings.root
        self._workspace_id = settings.workspace_id or own_workspace_id(root, self._target)
        self._outbox = Outbox(pending_folders(self._target), settings.session, self._workspace_id)
        with self._store_guard:
            self._journal = self._open()
            if not settings.is_root_given:
                root = recorded_root(_space(self._journal).disk, root, settings.first_target)
        workspace = Workspace(root, ignore=[Path(self._target)])
        self.root = workspace.repository_root
        self.names = Names(str(self.root))
        command = safe_excerpt(command_line(config, self.root), _LONGEST_COMMAND)
        self._run = LiveRun(self._outbox, self._workspace_id, command)
        if self._journal and not self._store_guard.error:
            with self._store_guard:
                self._start(self._journal, workspace, TestsStarted(command=command))

    def note(self, *note: Any) -> None:
        with self.guard:
            if note[0] == "failed":
                is_flood = len(self._run.notes.failures) >= _FLOOD
                limit = _LONGEST_IN_FLOOD if is_flood else _LONGEST_MESSAGE
                note = ("failed", {**note[1], "message": safe_excerpt(note[1]["message"], limit)})
            elif note[0] == "error":
                note = ("error", safe_excerpt(note[1], _LONGEST_MESSAGE))
            self._run.add(*note)

    def finish(self) -> None:
        # A test that forks may let its child run on to the end of pytest.
        if os.getpid() != self._process:
            return
        line = None
        with suppress(Exception), warnings.catch_warnings(action="ignore"):
            if self._journal and not self._store_guard.error:
                with self._store_guard:
                    line = self._record(self._journal)
            self._run.entry.release()
            if self._journal:
                self._journal.store.close()
        with suppress(Exception):
            if not line:
                line = self._unwritten()
            elif self.guard.error:
                say(self._config, f"some results were missed: {_explained(self.guard.error)}")
            elif self._unwatched:
                say(self._config, f"file changes were not recorded: {self._unwatched}")
            if self._rules_note:
                say(self._config, self._rules_note)
            say(self._config, line)

    def _unwritten(self) -> str:
        is_kept, notes = self._run.entry.is_kept, self._run.notes
        if is_kept and hooked_session(str(self.root)) == self._settings.session:
            # A host's sandbox does this to every run, and `tail -1` shows the agent no other line.
            failed, passed = len(notes.failures), len(notes.passed - notes.failures.keys())
            result = f"{failed} failed, {passed} passed, exit {notes.exit_code}"
            return f"this run was kept for later: a hook records it ({result})"
        fate = "kept for later" if is_kept else "not recorded"
        return f"this run was {fate}: {_explained(self._store_guard.error)}"

    def _open(self) -> Journal:
        settings = self._settings
        store = open_store(self._target, create=True)
        store.create_session(settings.session)
        journal = Journal(store, settings.session, self._workspace_id)
        spooled = Spooled(journal, settings.root)
        self._outbox.deliver(journal, spooled.fold_up_to_run)
        # The tool calls that came before this run.
        spooled.fold()
        return journal

    def _start(self, journal: Journal, workspace: Workspace, started: TestsStarted) -> None:
        try:
            self._rules_note = take_up_rules(journal, workspace.root, workspace)
        except RulesFileError as error:
            self._rules_note = f"{error} Its rules do not hold until that is put right."
        try:
            number = sync_disk(journal, workspace, then=[started])
        except WorkspaceError as error:
            self._unwatched = error
            number = journal.write(lambda _: [started])
        self._run.add("started", number)
        if not self._config.getoption("lf", False):
            self._run.add("missing", self._tests_without_a_file(_space(journal)))

    def _tests_without_a_file(self, space: WorkspaceLedger) -> list[str]:
        return [
            test_id
            for test_id, failure in space.open_failures.items()
            # Other failures may be about files on another machine.
            if failure.source in ("plugin", "console")
            and failure.framework == "pytest"
            and not os.path.lexists(os.path.join(self.root, test_id.partition("::")[0]))
        ]

    def _record(self, journal: Journal) -> str:
        was_open = set(_space(journal).open_failures)
        number = self._run.notes.record(journal)
        self._run.entry.discard()
        if self._run.notes.failures:
            Spooled(journal, self._settings.root).wake_hooks()
        space = _space(journal)
        new = len({mend(test_id) for test_id in self._run.notes.failures} - was_open)
        fixed = sum(failure.event == number for failure in space.resolved_failures.values())
        still_open = len(was_open & space.open_failures.keys())
        return (
            f"{new} new, {fixed} fixed, {still_open} still open "
            f"(session {one_line(journal.session_id)}, event {number})"
        )


def _target(settings: Settings) -> str:
    if is_postgres(label_of(settings.store)):
        return settings.store
    return str(settings.store_base / os.path.expanduser(settings.store))


def _space(journal: Journal) -> WorkspaceLedger:
    return journal.ledger().workspace(journal.workspace_id)


def _explained(error: Exception | None) -> str:
    text = str(error) if isinstance(error, StatePlaneError) else f"{type(error).__name__}: {error}"
    return one_line(redact(text), 600)
