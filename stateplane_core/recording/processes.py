"""Joining a poll with the call that started its command, which may have been another process's."""

import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from stateplane_core.capture.background import new_output, process_writing
from stateplane_core.capture.call import Polled, Ran, ToolCall
from stateplane_core.capture.code_mode import as_one_call, is_cell, printed_by_script, running_cell
from stateplane_core.capture.reader import combined, completed
from stateplane_core.capture.reading import Reading
from stateplane_core.capture.shell.processes import read_if_ended
from stateplane_core.capture.wrappers import Unwrapped, plain
from stateplane_core.events.payloads import FileChanged, ProcessSeen
from stateplane_core.log.journal import Journal
from stateplane_core.safety.storable import MAX_TEXT_CHARS, storable
from stateplane_core.state.records import Process

_GAP = "\n[output truncated]\n"


class Follower:
    """For one call. `seen` is what the log must keep for the next."""

    def __init__(self, journal: Journal, call: ToolCall, root: Path | None) -> None:
        self._journal, self._call = journal, call
        self._root = root.as_posix() if root else None
        self.seen: list[ProcessSeen] = []

    def follow(self, reading: Reading, read: Callable[[ToolCall], Reading]) -> Reading:
        with self._journal.lock:
            known = dict(self._journal.ledger().workspace(self._journal.workspace_id).processes)
        first = reading.progress[0].effect
        if isinstance(first, Polled) and is_cell(first.process):
            reading = self._waited(known.get(first.process), reading, read)
        for effect, result in reading.progress:
            if isinstance(effect, Ran):
                self.seen.append(
                    ProcessSeen(id=result.process, command=effect.command, cwd=effect.cwd)
                )
            elif process := known.get(effect.process):
                reading = self._polled(process, effect, result, reading)
        return reading

    def _waited(
        self, cell: Process | None, reading: Reading, read: Callable[[ToolCall], Reading]
    ) -> Reading:
        output = self._call.output
        if cell and running_cell(output):
            self.seen.append(ProcessSeen(id=cell.id, has_output=bool(printed_by_script(output))))
        elif cell:
            self.seen.append(ProcessSeen(id=cell.id, is_over=True))
            earlier = [self._journal.blob(hash) or "" for hash in cell.outputs if hash]
            return read(as_one_call(self._call, cell.command, earlier))
        return replace(reading, progress=(), facts=())

    def _polled(self, process: Process, poll: Polled, result: Unwrapped, alone: Reading) -> Reading:
        if poll.kills or (poll.types and result.running and alone.facts):
            # A terminal that is typed into runs many commands, and each has been read.
            self.seen.append(ProcessSeen(id=process.id, is_over=True))
            return alone
        if process.exit_code is not None:
            result = result._replace(running=False, exit_code=process.exit_code)
        ended, has_more = self._ended(process, poll, result)
        self.seen.append(
            ProcessSeen(
                id=process.id,
                has_output=poll.shows == "new" and bool(result.output),
                exit_code=result.exit_code,
                is_over=bool(ended) and not has_more,
            )
        )
        # Without its command, a run in this output was only guessed.
        own = (fact for fact in alone.facts if isinstance(fact, FileChanged) or fact.command)
        alone = replace(alone, facts=tuple(own))
        if not ended:
            return alone
        ended = replace(ended, output=alone.output, started_event=process.event)
        if alone.is_compound:
            return replace(combined([alone, ended], alone.output), started_event=process.event)
        return completed(self._call, ended)

    def _ended(
        self, process: Process, poll: Polled, result: Unwrapped
    ) -> tuple[Reading | None, bool]:
        """The whole command if it has ended, and whether a later call may show more of it."""

        def read(result: Unwrapped) -> Reading | None:
            ran = Ran(process.command, process.cwd)
            return read_if_ended(ran, result, self._root, is_resumed=True)

        if result.running:
            return None, True
        if poll.shows == "part":
            return read(result._replace(output=_GAP + result.output)), True
        if poll.shows == "all":
            return read(result), False
        if poll.shows == "new":
            return read(result._replace(output=self._so_far(process) + result.output)), False
        if (whole := self._output_file(process)) is not None:
            return read(result._replace(output=whole)), False
        so_far = self._so_far(process)
        if read(Unwrapped(so_far, running=None)):
            return read(result._replace(output=so_far)), False
        return read(result._replace(is_unseen=True)), True

    def _so_far(self, process: Process) -> str:
        texts = (self._journal.blob(hash) if hash else None for hash in process.outputs)
        return "".join(_GAP if text is None else new_output(text, process.id) for text in texts)

    def _output_file(self, process: Process) -> str | None:
        """A notification has only the exit code, and the agent may never look at the rest."""
        path = self._call.arguments.get("output_file")
        if not self._root or not isinstance(path, str) or process_writing(path) != process.id:
            return None
        with suppress(OSError, ValueError):
            if os.path.isfile(path) and os.path.getsize(path) <= MAX_TEXT_CHARS:
                return plain(storable(Path(path).read_text("utf-8", "replace")))
        return None
