"""`import`: a file is checked whole before a store or a session is created for it."""

import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from stateplane.cli.history import usage_line
from stateplane.cli.invocation import DEFAULT_SESSION, Invocation
from stateplane.cli.terminal import Line, Progress, Result
from stateplane.importing.reading import Export, read_file
from stateplane_core.base.text import counted, fingerprint, one_line
from stateplane_core.capture.call import call_key
from stateplane_core.capture.junit.cases import JunitReport
from stateplane_core.context.policy import StatePlaneContextPolicy
from stateplane_core.engine.replay import replay
from stateplane_core.log.journal import Journal
from stateplane_core.log.transfer import check_export, import_session
from stateplane_core.recording.runs.junit import record_junit
from stateplane_core.transcript.chat import CHAT

_LONGEST_NAME = 80


def import_file(call: Invocation) -> Result:
    path = Path(call.arguments.file).expanduser()
    content = read_file(path)
    if isinstance(content, Export):
        return _restore(call, content)
    stem = "".join(filter(str.isprintable, one_line(path.stem, _LONGEST_NAME))).strip()
    # A finished transcript's prompts were never sent by us.
    policy = StatePlaneContextPolicy(observe_only=True)
    name = stem or DEFAULT_SESSION
    if isinstance(content, JunitReport) or call.named_session:
        engine = call.writable(new_name=name, policy=policy)
    else:
        # Mixed into a live session, another run's calls could not be taken out again.
        engine = call.writable(name=_own_session(call, name, content.messages), policy=policy)
    journal = engine.settled()
    before = journal.state().event
    if isinstance(content, JunitReport):
        record_junit(journal, content)
        kind, what = "junit", f"a JUnit report of {counted(len(content.cases), 'test case')}"
    else:
        replay(engine, content.messages, Progress("model calls imported"))
        kind, what = "transcript", f"a transcript of {counted(len(content.messages), 'message')}"
    return _imported(journal, kind, what, journal.state().event - before)


def _own_session(call: Invocation, name: str, messages: Sequence[Any]) -> str:
    """Two runs may have one file name. The first result tells whether a session holds this one."""
    store = call.store(create=True)
    first = next((result for message in messages for result in CHAT.read(message).results), None)
    if first is None or not first.call_id or all(other.id != name for other in store.sessions()):
        return name
    key = call_key(first.call_id, first.text)
    is_this_run = Journal(store, name, call.workspace_id).find([f"call:{key}"])
    return name if is_this_run else f"{name}-{fingerprint(key)[:6]}"


def _restore(call: Invocation, export: Export) -> Result:
    checked = check_export(export.lines)
    store = call.store(create=True)
    done = import_session(store, checked, call.named_session)
    journal = Journal(store, done.session, call.workspace_id)
    return _imported(journal, "export", f"an export of {counted(done.events, 'event')}", done.added)


def _imported(journal: Journal, kind: str, what: str, added: int) -> Result:
    session, state = journal.session_id, journal.state()
    data = {"session": session, "kind": kind, "added_events": added, "event": state.event}
    if not added:
        return Result(data, [f'Session "{session}" has all of this already. Nothing changed.'])
    lines: list[Line] = [
        f'Imported {what} into session "{session}".',
        f"{counted(len(state.open_failures), 'open failure')}, "
        f"{len(state.resolved_failures):,} fixed, "
        f"{counted(len(state.touched_files), 'file')} changed",
    ]
    if state.usage.prompts:
        lines.append(usage_line(journal, state.usage))
    if kind == "transcript" and not state.actions:
        lines.append('It has no tool result (a message with the role "tool"), so nothing is known.')
    flag = f" --session {shlex.quote(session)}" if len(journal.store.sessions()) > 1 else ""
    return Result(data, [*lines, f"Next: `stateplane state{flag}`, or `stateplane report{flag}`."])
