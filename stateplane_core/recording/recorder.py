"""Writing tool calls to the log, with all that capture reads from them and from the disk."""

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from stateplane_core.base.errors import StatePlaneError, StoreError
from stateplane_core.base.text import fingerprint, shorten
from stateplane_core.base.warn import Warner
from stateplane_core.capture.call import ToolCall
from stateplane_core.capture.reading import Reading
from stateplane_core.events.envelope import NOBODY, Origin
from stateplane_core.events.payloads import CallKind, DecisionMade, FileChanged, Payload, ToolCalled
from stateplane_core.log.journal import Journal
from stateplane_core.recording.claimed_lines import with_net_changes
from stateplane_core.recording.consequences import interpret
from stateplane_core.recording.disk_changes import DiskCheck, sync_disk
from stateplane_core.recording.hook import Reader
from stateplane_core.recording.processes import Follower
from stateplane_core.safety.screening import mask, risks_in
from stateplane_core.state.ledger import Ledger
from stateplane_core.workspace.versions import Texts
from stateplane_core.workspace.watcher import Workspace

RECALL_TOOL = "stateplane_recall"

_SHORT_ARGUMENTS = 160
_LONGEST_NAME = 200
_DURATION = re.compile(r"(?<=in )\d{1,6}\.\d{1,6} ?s")


class Recorder:
    def __init__(
        self, journal: Journal, workspace: Workspace | None, reader: Reader, *, screen: bool
    ) -> None:
        self._journal = journal
        self._workspace = workspace
        self._reader = reader
        self._screen = screen
        self._warner = Warner()

    @property
    def workspace(self) -> Workspace | None:
        return self._workspace

    @property
    def root(self) -> Path | None:
        return self._workspace.root if self._workspace else None

    def read(self, call: ToolCall) -> Reading:
        reading = self._reader.read(call, self.root)
        if reading.is_recall or call.name.endswith(RECALL_TOOL):
            # Its first line is only our own notice.
            return replace(reading, outcome="", is_recall=True)
        if self._screen and (masked := mask(call.output)) is not call.output:
            # Shortened to one line, an order might no longer be recognised.
            outcome = self._reader.read(replace(call, output=masked), self.root).outcome
            return replace(reading, outcome=outcome)
        return reading

    def record_calls(
        self,
        calls: Sequence[ToolCall],
        origin: Origin = NOBODY,
        readings: Sequence[Reading] = (),
        before: Callable[[int], None] = lambda _: None,
    ) -> list[int]:
        """Record the calls in order, and give their event numbers. `before` gets each index."""
        readings = readings or [self.read(call) for call in calls]
        # All of these calls have run, so the disk shows them together: credit the last edit.
        editors = [index for index, reading in enumerate(readings) if reading.edits]
        writers = [index for index, reading in enumerate(readings) if reading.may_write]
        looks_at_disk = editors[-1] if editors else writers[0] if writers else None
        numbers = []
        for index, (call, reading) in enumerate(zip(calls, readings, strict=True)):
            before(index)
            numbers.append(self._record(call, reading, origin, look=index == looks_at_disk))
        return numbers

    def record_call(self, call: ToolCall, origin: Origin, *, look: bool) -> int:
        """For a caller that knows whether the disk's changes are this call's."""
        return self._record(call, self.read(call), origin, look=look)

    def sync_disk(self, origin: Origin = NOBODY, then: Sequence[Payload] = ()) -> int | None:
        """Record changes that no tool call accounts for, and then the given payloads."""
        if self._workspace:
            try:
                return sync_disk(self._journal, self._workspace, origin, then)
            except StatePlaneError as error:
                self._carry_on_without_disk(error)
        return self._journal.write(lambda _: then, origin) if then else None

    def real_name(self, path: str) -> str:
        """The workspace's file that this path leads to through symbolic links."""
        return (self._workspace and self._workspace.real_name(path)) or path

    def _record(self, call: ToolCall, reading: Reading, origin: Origin, *, look: bool) -> int:
        journal, workspace, check = self._journal, self._workspace, None
        if workspace and look:
            try:
                check = DiskCheck(journal, workspace)
            except StatePlaneError as error:
                self._carry_on_without_disk(error)
                workspace = None
        follower = Follower(journal, call, self.root)
        if reading.progress:
            reading = self._followed(follower, reading)
        called, texts = _tool_called(call, reading)
        # With a workspace, git itself is asked.
        for_git = {} if workspace else {"staged": reading.staged, "commits": reading.commits}
        called = called.model_copy(update={"processes": tuple(follower.seen), **for_git})
        screened = self._screen and called.evidence is not None
        risks = risks_in([call.output], source_file=reading.shows_source) if screened else []
        known: dict[str, int] = {}

        def build(ledger: Ledger) -> list[Payload]:
            known.update(journal.find([f"call:{call.key}"] if call.key else []))
            if known:
                return []
            seen = check.payloads(ledger) if check else []
            texts.update(check.texts if check else {})
            patches = [payload for payload in seen if isinstance(payload, FileChanged)]
            payloads, claims = interpret(reading, ledger, journal.workspace_id, patches, workspace)
            space = ledger.workspace(journal.workspace_id)
            payloads = with_net_changes(payloads, reading, space, Texts(journal.blob, texts))
            typed = tuple(claims.values()) if any(claims.values()) else ()
            return [
                *payloads,
                *(payload for payload in seen if not isinstance(payload, FileChanged)),
                *reading.branch_payloads,
                *risks,
                called.model_copy(update={"claims": tuple(claims), "typed": typed}),
            ]

        last = journal.write(build, origin, texts)
        return next(iter(known.values()), last)

    def _followed(self, follower: Follower, reading: Reading) -> Reading:
        followed = follower.follow(reading, self.read)
        holds_order = self._screen and mask(followed.output) is not followed.output
        return replace(followed, outcome=reading.outcome) if holds_order else followed

    def _carry_on_without_disk(self, error: StatePlaneError) -> None:
        if isinstance(error, StoreError):
            raise error
        self._warner.once("disk", f"file changes are read from commands alone: {error}")


def _tool_called(call: ToolCall, reading: Reading) -> tuple[ToolCalled, dict[str, str]]:
    arguments = "\n".join(
        f"{name}: {value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)}"
        for name, value in call.arguments.items()
    )
    # A recalled passage is stored already, and a second copy would crowd later searches.
    evidence = None if reading.is_recall else fingerprint(call.output)
    # A summary shows short arguments, but not a decision's reasons.
    decides = any(isinstance(payload, DecisionMade) for payload in reading.branch_payloads)
    is_kept = decides or len(arguments) > _SHORT_ARGUMENTS
    kept_arguments = fingerprint(arguments) if is_kept else None
    result = _DURATION.sub("", reading.output)
    called = ToolCalled(
        name=shorten(call.name, _LONGEST_NAME),
        call_id=call.call_id,
        key=call.key,
        summary=reading.summary,
        outcome=reading.outcome,
        exit_code=reading.exit_code,
        failed=reading.failed,
        evidence=evidence,
        arguments=kept_arguments,
        signature=fingerprint(call.name, arguments, result)[:12],
        viewed=reading.viewed,
        failed_edits=reading.failed_edits,
        current_file=reading.current_file,
        shows_source=reading.shows_source,
        kind=_kind(reading),
        shell_folder=reading.shell_folder,
    )
    texts = {evidence: call.output, kept_arguments: arguments}
    return called, {hash: text for hash, text in texts.items() if hash}


def _kind(reading: Reading) -> CallKind:
    if reading.kind in ("edit", "plan"):
        return "edit" if reading.kind == "edit" else "note"
    return "read" if reading.viewed and not reading.is_compound else "other"
