"""`import`: a file is checked whole before a store or a session is created for it."""

import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from stateplane.cli import import_summary
from stateplane.cli.default_session import IMPORTED
from stateplane.cli.invocation import DEFAULT_SESSION, Invocation
from stateplane.cli.terminal import Line, Progress, Result, note
from stateplane.importing.latest import latest_log
from stateplane.importing.logs import Log
from stateplane.importing.reading import Export, read_file
from stateplane.importing.replay import actor_of, replay
from stateplane.importing.savings import savings_in
from stateplane_core.base.errors import InvalidInputError
from stateplane_core.base.text import counted, fingerprint, one_line
from stateplane_core.capture.call import call_key
from stateplane_core.capture.junit.cases import JunitReport
from stateplane_core.context.policy import StatePlaneContextPolicy
from stateplane_core.log.journal import Journal
from stateplane_core.log.transfer import check_export, import_session
from stateplane_core.recording.runs.junit import record_junit

_LONGEST_NAME = 80


def import_file(call: Invocation) -> Result:
    given = call.arguments.file
    if call.arguments.latest == (given is not None):
        raise InvalidInputError("give either a FILE or --latest. See `stateplane import --help`.")
    path = latest_log(Path.cwd()) if given is None else Path(given).expanduser()
    content = read_file(path)
    if isinstance(content, Export):
        return _restore(call, content)
    stem = "".join(filter(str.isprintable, one_line(path.stem, _LONGEST_NAME))).strip()
    if isinstance(content, JunitReport):
        return _record_report(call, content, stem or DEFAULT_SESSION)
    return _record_log(call, content, path, stem or DEFAULT_SESSION)


def _record_report(call: Invocation, report: JunitReport, stem: str) -> Result:
    journal = call.writable(new_name=stem).settled()
    before = journal.state().event
    record_junit(journal, report)
    what = f"a JUnit report of {counted(len(report.cases), 'test case')}"
    return _imported(call, journal, "junit", what, journal.state().event - before)


def _record_log(call: Invocation, log: Log, path: Path, stem: str) -> Result:
    tally = log.tally
    if tally.damaged:
        count = counted(tally.damaged, "broken record")
        note(f"left out {count} of {path.name}, starting with {tally.first_damaged}.")
    # A finished run's prompts were never sent by us.
    policy = StatePlaneContextPolicy(observe_only=True)
    journal = call.writable(name=_session_for(call, log, stem), policy=policy).settled()
    before = journal.state().event
    replay(log, journal, policy, Progress("model calls imported"))
    state, savings = (
        journal.state(),
        savings_in(journal, None if log.is_transcript else actor_of(log)),
    )
    return _imported(
        call,
        journal,
        "transcript",
        log.title,
        state.event - before,
        import_summary.data(log, path, state.usage, savings),
        list(import_summary.lines(log, path if call.arguments.latest else None, state, savings)),
    )


def _session_for(call: Invocation, log: Log, stem: str) -> str:
    """Mixed into a live session, another run's calls could not be taken out again."""
    named, store = call.named_session, call.store(create=True)
    names = [session.id for session in store.sessions()]
    if not log.is_transcript:
        if named in names and _has_seen_live(Journal(store, str(named), call.workspace_id), log):
            note(f'session "{named}" recorded this run as it went, so the log gets its own.')
            named = None
        return named or IMPORTED + actor_of(log)
    first = log.tally.first_result
    if named or first is None or not first.call_id or stem not in names:
        return named or stem
    # Two runs may have one file name. The first result tells whether a session holds this one.
    key = call_key(first.call_id, first.text)
    is_this_run = Journal(store, stem, call.workspace_id).find([f"call:{key}"])
    return stem if is_this_run else f"{stem}-{fingerprint(key)[:6]}"


def _has_seen_live(journal: Journal, log: Log) -> bool:
    """Hooks name a conversation by the host's id. Without stored words, its calls' ids tell."""
    if any(name.endswith(log.tally.id) for name in journal.ledger().conversations if log.tally.id):
        return True
    numbers = journal.find([f"id:{id}" for id in log.tally.newest_call_ids]).values()
    events = filter(None, map(journal.event, numbers))
    is_hosted = log.format in ("claudecode", "codex")
    return is_hosted and any(
        not (event.actor or "").startswith(f"{log.format}-") for event in events
    )


def _restore(call: Invocation, export: Export) -> Result:
    checked = check_export(export.lines)
    store = call.store(create=True)
    done = import_session(store, checked, call.named_session)
    journal = Journal(store, done.session, call.workspace_id)
    what = f"an export of {counted(done.events, 'event')}"
    return _imported(call, journal, "export", what, done.added)


def _imported(
    call: Invocation,
    journal: Journal,
    kind: str,
    what: str,
    added: int,
    more: dict[str, Any] | None = None,
    summary: Sequence[Line] = (),
) -> Result:
    session, state = journal.session_id, journal.state()
    data = {"session": session, "kind": kind, "added_events": added, "event": state.event}
    first = f'Imported {what} into session "{session}".'
    if not added:
        first = f'Session "{session}" has all of this already. Nothing changed.'
    lines = [first, *(summary or ([import_summary.outcome(state)] if added else []))]
    if added or summary:
        lines.append(
            f"Next: {_command(call, 'report', session)}, or {_command(call, 'state', session)}."
        )
    return Result(data | (more or {}), lines)


def _command(call: Invocation, name: str, session: str) -> str:
    default = call.configured_session or call.default_session(prefers_import=name == "report")
    is_default = default == session
    return f"`stateplane {name}{'' if is_default else f' --session {shlex.quote(session)}'}`"
