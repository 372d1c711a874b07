"""Folding the notes that a host's hooks have spooled into the log, in the order of their making.

Two processes may fold at once, so each note's events carry a key.
"""

import json
import math
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from stateplane_core.base.hooked import hooked_root
from stateplane_core.base.spool import EDITS, LOOKOUT, OWNER, RUNS, Spool, spools_of, time_of
from stateplane_core.base.text import fingerprint, mend
from stateplane_core.events.envelope import Origin
from stateplane_core.events.payloads import GapNoted
from stateplane_core.log.journal import Journal
from stateplane_core.recording.runs.plugin import record_abandoned_run
from stateplane_core.workspace.watcher import Workspace, recorded_root

if TYPE_CHECKING:
    from stateplane_core.recording.recorder import Recorder


def owner_mark(journal: Journal) -> bytes:
    return fingerprint(journal.store.label, journal.session_id, journal.workspace_id).encode()


class Spooled:
    """What waits for one journal, in the work tree around `start`."""

    def __init__(self, journal: Journal, start: Path | None) -> None:
        self._journal = journal
        self._root = None
        with suppress(OSError):
            self._root = hooked_root(str((start or Path.cwd()).resolve()))

    def fold(self, before: float = math.inf) -> None:
        """If it raises, the notes that are left wait for the next time."""
        for spool in self._spools():
            if names := [name for name in spool.waiting() if time_of(name) < before]:
                with self._journal.lock:
                    self._fold(spool, names)

    def fold_up_to_run(self, lines: list[Any]) -> None:
        """For the outbox: a run in a sandbox cannot write the store, and leaves its notes there."""
        if self._root:
            self.fold(before=lines[0][-1])
        record_abandoned_run(self._journal, lines)

    def wake_hooks(self) -> None:
        """Make the next hook look for news in the store."""
        for spool in self._spools():
            with suppress(OSError):
                spool.remove(LOOKOUT)

    def _spools(self) -> Iterator[Spool]:
        for spool in spools_of(self._root) if self._root else ():
            if spool.read(OWNER) == owner_mark(self._journal):
                yield spool

    def _fold(self, spool: Spool, names: list[str]) -> None:
        recorder = self._recorder(Path(spool.root))
        # The disk shows these calls' changes together. The hooks fold before any command that an
        # edit could affect, so the last call that may have written is the right place for them.
        writers = [n for n in names if n.endswith(EDITS)] or [n for n in names if n.endswith(RUNS)]
        for name in names:
            if data := spool.read(name):
                try:
                    self._record(recorder, name, json.loads(data), look=name in writers[-1:])
                except (ValueError, TypeError, KeyError):
                    gap = GapNoted(reason="A tool call was lost: its note was damaged.")
                    self._journal.write(lambda _, gap=gap: [gap])  # type: ignore[misc]
            spool.remove(name)

    def _record(self, recorder: "Recorder", name: str, note: Any, *, look: bool) -> None:
        from stateplane_core.capture.call import tool_call
        from stateplane_core.capture.notifications import notifications_in
        from stateplane_core.recording.words import Words, record_words

        conversation, kind = mend(note["conversation"]), note["kind"]
        origin = Origin(actor=conversation or None, sub_agent=mend(note["agent"]) or None)
        if kind == "call":
            call = note["call"]
            key = fingerprint(conversation, call["call_id"] or name, call["output"])
            recorder.record_call(tool_call(**call, key=key), origin, look=look)
        elif kind == "notice":
            for ended in notifications_in(note["text"]):
                recorder.record_call(ended, origin, look=False)
        else:
            words = Words(kind, note["text"], conversation, mark=name)
            record_words(self._journal, [words], origin, keep=True)

    def _recorder(self, root: Path) -> "Recorder":
        # A pytest run with nothing to fold has no need of these.
        from stateplane_core.recording.hook import Reader
        from stateplane_core.recording.recorder import Recorder

        journal = self._journal
        root = recorded_root(journal.ledger().workspace(journal.workspace_id).disk, root, root)
        workspace = Workspace(root, ignore=[Path(journal.store.label)])
        return Recorder(journal, workspace, Reader(), screen=True)
