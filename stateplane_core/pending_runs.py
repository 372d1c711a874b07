"""Test runs that are not in the log yet.

A run keeps its notes in a locked file beside the store. If the process dies, or the store cannot
be written, the lock lifts and whoever uses the session next records the run.
"""

import json
import os
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from stateplane_core.events.payloads import GapNoted, Payload
from stateplane_core.journal import Journal
from stateplane_core.run_notes import RunNotes
from stateplane_core.state.ledger import Ledger
from stateplane_core.store import pending_folder
from stateplane_core.text import fingerprint

if sys.platform != "win32":
    import fcntl

# The files' format: one JSON list on each line, as `RunNotes.add` takes it.
_SUFFIX = ".run1"


class PendingRun:
    """Notes in memory, copied to a file for as long as the disk allows."""

    def __init__(self, folder: Path, session_id: str, workspace_id: str, command: str) -> None:
        self.notes = RunNotes()
        key = f"{time.time_ns():020}-{os.urandom(8).hex()}"
        self._path = folder / f"{fingerprint(session_id)}-{key}{_SUFFIX}"
        self._descriptor: int | None = None
        self._is_whole = False
        # Tests patch these.
        self._write, self._encode = os.write, json.JSONEncoder().encode
        with suppress(OSError):
            folder.mkdir(0o700, parents=True, exist_ok=True)
            self._descriptor = os.open(self._path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
            if sys.platform != "win32":
                fcntl.flock(self._descriptor, fcntl.LOCK_EX)
                # A forked child would hold the lock after this process died.
                os.register_at_fork(after_in_child=self.release)
            self._is_whole = True
        self.add("run", key, workspace_id, command, time.time())

    @property
    def is_kept(self) -> bool:
        return self._is_whole and os.path.exists(self._path)

    def add(self, *note: Any) -> None:
        self.notes.add(*note)
        if self._is_whole and self._descriptor is not None:
            line = f"{self._encode(note)}\n".encode()
            try:
                self._is_whole = self._write(self._descriptor, line) == len(line)
            except OSError:
                self._is_whole = False

    def release(self) -> None:
        """Leave the file to `recover`."""
        descriptor, self._descriptor = self._descriptor, None
        if descriptor is not None:
            with suppress(OSError):
                os.close(descriptor)

    def discard(self) -> None:
        self.release()
        with suppress(OSError):
            self._path.unlink()


def record(journal: Journal, notes: RunNotes) -> int:
    """Write a run unless the log has it already, and give the last event's number."""

    def build(ledger: Ledger) -> list[Payload]:
        payloads = notes.payloads(journal, ledger.workspace(journal.workspace_id))
        return [] if journal.find(payloads[-1].lookup_keys()) else payloads

    return journal.write(build)


def recover(journal: Journal) -> None:
    """Record the session's runs whose process ended before it could. Never raises."""
    # A file that cannot be recorded now stays for the next call, as do the ones after it.
    with suppress(Exception):
        folder = pending_folder(journal.store)
        if names := os.listdir(folder):
            start = fingerprint(journal.session_id)
            for name in sorted(names):
                if name.startswith(start) and name.endswith(_SUFFIX):
                    _recover_file(journal, folder / name)


def _recover_file(journal: Journal, path: Path) -> None:
    lines = _abandoned_lines(path)
    if not lines:
        return
    try:
        notes = RunNotes()
        for line in lines:
            notes.add(*json.loads(line))
        is_ours = notes.workspace_id == journal.workspace_id
        owner = (
            journal if is_ours else Journal(journal.store, journal.session_id, notes.workspace_id)
        )
        if notes.belongs_to(owner):
            record(owner, notes)
    except (ValueError, TypeError):
        journal.write(lambda _: [GapNoted(reason="A test run was lost: its notes were damaged.")])
    path.unlink(missing_ok=True)


def _abandoned_lines(path: Path) -> list[bytes]:
    """Empty while the writer lives. It writes nothing before it holds the lock."""
    try:
        if sys.platform == "win32":
            # Windows refuses this while the file is open.
            os.rename(path, path)
        with path.open("rb") as file:
            if not os.fstat(file.fileno()).st_size:
                return []
            if sys.platform != "win32":
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            # A last line without its end was cut short.
            return file.read().split(b"\n")[:-1]
    except OSError:
        return []
