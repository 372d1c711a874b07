"""What is not in the log yet: a test run in progress, or a tool call that the store refused.

Each entry is a file of JSON lines beside the store, locked while its writer lives. Once the lock
lifts, whoever uses the session next writes the entry to the log. The files are a stored format.
"""

import json
import os
import sys
import time
import weakref
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from stateplane_core.base.locations import make_private_folder
from stateplane_core.base.text import counted, fingerprint
from stateplane_core.events.payloads import GapNoted
from stateplane_core.log.journal import Journal
from stateplane_core.store.work_tree import restore_folder

if sys.platform != "win32":
    import fcntl

# Writes one entry's notes to the log. It raises ValueError, TypeError or KeyError on damaged ones.
Deliver = Callable[[list[Any]], object]

_RUN = ".run1"
_MOST_IN_MEMORY = 1_000


class Entry:
    """It takes notes for as long as the disk allows, and never raises."""

    def __init__(self, folders: Sequence[Path], prefix: str, suffix: str) -> None:
        self.key = f"{time.time_ns():020}-{os.urandom(8).hex()}"
        self._paths = [folder / f"{prefix}-{self.key}{suffix}" for folder in folders]
        self._descriptor: int | None = None
        # A user's tests may patch these.
        self._write, self._encode = os.write, json.JSONEncoder().encode
        self._is_whole = any(map(self._create, self._paths))

    def _create(self, path: Path) -> bool:
        try:
            if path is not self._paths[0] and not path.parents[1].exists():
                restore_folder(path.parent)
            make_private_folder(path.parent)
            self._descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
            if sys.platform != "win32":
                fcntl.flock(self._descriptor, fcntl.LOCK_EX)
                _locked.add(self)
        except OSError:
            self.release()
            return False
        return True

    @property
    def is_kept(self) -> bool:
        # Another process may have moved it to a better folder.
        return self._is_whole and any(map(os.path.exists, self._paths))

    def add(self, note: object) -> None:
        if self._is_whole and self._descriptor is not None:
            line = f"{self._encode(note)}\n".encode()
            try:
                self._is_whole = self._write(self._descriptor, line) == len(line)
            except OSError:
                self._is_whole = False

    def release(self) -> None:
        """Leave it to be delivered."""
        descriptor, self._descriptor = self._descriptor, None
        if descriptor is not None:
            with suppress(OSError):
                os.close(descriptor)

    def discard(self) -> None:
        self.release()
        for path in self._paths:
            with suppress(OSError):
                path.unlink()


class Outbox:
    """One session's entries. Two writers may deliver one at once, so each must carry a key."""

    def __init__(self, folders: Sequence[Path], session_id: str, workspace_id: str) -> None:
        self._folders = folders
        self._prefix = fingerprint(session_id)
        # Only its own workspace can record a call, since that means looking at the disk.
        self._call = f".{fingerprint(workspace_id)}.call1"
        self._calls_of_0_1 = f"calls-{fingerprint(session_id, workspace_id)}"
        self._in_memory: list[object] = []
        self._lost = 0

    @property
    def unsaved(self) -> int:
        """How many calls would be lost if this process ended now."""
        return len(self._in_memory) + self._lost

    def begin_run(self) -> Entry:
        return Entry(self._folders, self._prefix, _RUN)

    def keep_call(self, note: object) -> None:
        entry = Entry(self._folders, self._prefix, self._call)
        entry.add(note)
        if entry.is_kept:
            entry.release()
            return
        entry.discard()
        if len(self._in_memory) < _MOST_IN_MEMORY:
            self._in_memory.append(note)
        else:
            self._lost += 1

    def deliver(self, journal: Journal, run: Deliver, call: Deliver | None = None) -> None:
        """Oldest first. Never raises: what fails now stays, and so does all that follows it."""
        with suppress(Exception):
            for path in self._waiting():
                if path.name.endswith(_RUN):
                    self._deliver_file(journal, path, run, "A test run")
                elif call and path.name.endswith((self._call, ".json")):
                    self._deliver_file(journal, path, call, "A tool call")
            while call and self._in_memory:
                call([note := self._in_memory[0]])
                self._in_memory.remove(note)
            if self._lost:
                _note_gap(journal, f"{counted(self._lost, 'tool call')} lost in a store outage")
                self._lost = 0

    def _waiting(self) -> list[Path]:
        older: list[Path] = []
        ours: list[Path] = []
        for folder in self._folders:
            with suppress(OSError):
                names = os.listdir(folder)
                ours += (folder / name for name in names if name.startswith(self._prefix))
                if self._calls_of_0_1 in names:
                    older += (folder / self._calls_of_0_1).iterdir()
        return [path for paths in (older, ours) for path in sorted(paths, key=os.path.basename)]

    def _deliver_file(self, journal: Journal, path: Path, deliver: Deliver, what: str) -> None:
        # A last line without its end was cut short. 0.1.0 wrote a call whole, with no line end.
        *lines, rest = _abandoned(path).split(b"\n")
        if lines := [rest] if rest and path.suffix == ".json" else lines:
            try:
                deliver(list(map(json.loads, lines)))
            except (ValueError, TypeError, KeyError):
                _note_gap(journal, f"{what} was lost: its notes were damaged.")
            path.unlink(missing_ok=True)


def _note_gap(journal: Journal, reason: str) -> None:
    journal.write(lambda _: [GapNoted(reason=reason)])


def _abandoned(path: Path) -> bytes:
    """Empty while the writer lives. It writes nothing before it holds the lock."""
    try:
        if sys.platform == "win32":
            # Windows refuses this while the file is open.
            os.rename(path, path)
        with path.open("rb") as file:
            if not os.fstat(file.fileno()).st_size:
                return b""
            if sys.platform != "win32":
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            return file.read()
    except OSError:
        return b""


_locked: weakref.WeakSet[Entry] = weakref.WeakSet()


def _release_after_fork() -> None:
    # The child would hold the locks after their writer died.
    for entry in _locked:
        entry.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_release_after_fork)
