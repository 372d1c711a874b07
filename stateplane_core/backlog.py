"""Tool calls that the store could not take, kept until it can."""

import json
import os
import threading
import time
import uuid
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from stateplane_core.capture.call import ToolCall
from stateplane_core.events.envelope import Origin
from stateplane_core.events.payloads import GapNoted
from stateplane_core.intake import Intake
from stateplane_core.journal import Journal
from stateplane_core.recorder import Recorder
from stateplane_core.text import counted, fingerprint

_MOST_IN_MEMORY = 1_000


class Backlog:
    """Calls wait in files, so that a later process can write them; failing that, in memory."""

    def __init__(self, journal: Journal, recorder: Recorder, folder: Path) -> None:
        self._journal = journal
        self._recorder = recorder
        self._folder = folder / f"calls-{fingerprint(journal.session_id, journal.workspace_id)}"
        self._lock = threading.RLock()
        self._in_memory: dict[str, str] = {}
        self._lost = 0

    @property
    def unsaved(self) -> int:
        """How many calls would be lost if this process ended now."""
        return len(self._in_memory) + self._lost

    def keep(self, intake: Intake, origin: Origin) -> None:
        # With a key, a call that two processes both write counts once.
        key = intake.key or uuid.uuid4().hex
        entry = json.dumps({"call": asdict(intake.call), "key": key, "origin": origin})
        name = f"{time.time_ns():020}-{key}.json"
        with self._lock:
            try:
                self._save(name, entry)
            except OSError:
                if len(self._in_memory) < _MOST_IN_MEMORY:
                    self._in_memory[name] = entry
                else:
                    self._lost += 1

    def flush(self) -> None:
        """Write what is waiting, oldest first. Raises if the store still fails."""
        if not self.unsaved and not os.path.isdir(self._folder):
            return
        with self._lock:
            saved = [path.name for path in self._folder.glob("*.json")]
            for name in sorted([*saved, *self._in_memory]):
                self._write(name)
            with suppress(OSError):
                self._folder.rmdir()
            if self._lost:
                gap = GapNoted(reason=f"{counted(self._lost, 'tool call')} lost in a store outage")
                self._journal.write(lambda _: [gap])
                self._lost = 0

    def _save(self, name: str, entry: str) -> None:
        for folder in (self._folder.parent, self._folder):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        draft = self._folder / f"{name}.draft"
        draft.touch(mode=0o600)
        draft.write_text(entry, encoding="ascii")
        draft.replace(self._folder / name)

    def _write(self, name: str) -> None:
        path = self._folder / name
        try:
            entry = json.loads(self._in_memory.get(name) or path.read_text(encoding="ascii"))
            intake, origin = (
                Intake(ToolCall(**entry["call"]), entry["key"]),
                Origin(*entry["origin"]),
            )
        except FileNotFoundError:
            return
        except (OSError, ValueError, KeyError, TypeError):
            self._lost += 1
        else:
            self._recorder.record_calls([intake], origin)
        self._in_memory.pop(name, None)
        with suppress(OSError):
            path.unlink()
