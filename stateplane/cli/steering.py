"""Speaking as the user (`goal`, `rule`, `dismiss`, `release`), and letting an agent in (`mcp`)."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from stateplane.cli.invocation import Invocation
from stateplane.cli.terminal import Result, note
from stateplane_core.base.errors import InvalidInputError
from stateplane_core.base.text import counted, fingerprint
from stateplane_core.engine import Engine
from stateplane_core.engine.direct import DirectCall
from stateplane_core.events import payloads as p
from stateplane_core.recording.repository_rules import stated_rules, sync_rules
from stateplane_core.session import StatePlaneSession
from stateplane_core.state.diff import diff
from stateplane_core.state.protection import matches
from stateplane_core.workspace.rules_file import RULES_FILE, rules_root

_KEY_WORDS = 5
_KEY_CHARS = 40


def goal(call: Invocation) -> Result:
    title = call.arguments.title
    if call.arguments.done:
        engine = call.existing()
        event = DirectCall(engine, "goal").end(p.GoalCompleted, title)
        return _recorded(engine, event, "Completed the goal", title=title)
    engine = call.writable()
    event = StatePlaneSession(engine).record_goal(title)
    return _recorded(engine, event, "Added the goal", title=title)


def rule(call: Invocation) -> Result:
    given = call.arguments
    has_rule = given.text or given.key or given.soft or given.protects or given.allow_new
    if given.sync:
        if has_rule or given.revoke:
            raise InvalidInputError("rule: --sync takes no text and no other option of rule's")
        return _sync(call)
    if given.allow_new and not given.protects:
        raise InvalidInputError("rule: --allow-new needs --protects GLOB")
    if given.revoke:
        if has_rule:
            raise InvalidInputError("rule: --revoke KEY takes no text, --key, --soft or --protects")
        engine = call.existing()
        event = DirectCall(engine, "rule").end(p.ConstraintRevoked, given.revoke)
        return _recorded(engine, event, "Revoked the rule", key=given.revoke)
    if not given.text:
        raise InvalidInputError("rule: give the rule's text, or --revoke KEY")
    engine = call.writable(watching=bool(given.protects))
    if given.protects and not engine.recorder.root:
        note("the session's files are not here, so the rule counts from the last look at them")
    texts = {rule.key: rule.text for rule in engine.settled().state().constraints}
    key = given.key or _key_for(given.text, texts)
    event = StatePlaneSession(engine).record_user_constraint(
        key,
        text=given.text,
        strength="soft" if given.soft else "hard",
        protects=given.protects or (),
        allow_new=given.allow_new,
    )
    if root := engine.recorder.root:
        _point_out_unmatched(given.protects or (), root)
    return _recorded(engine, event, f"{'Replaced' if key in texts else 'Added'} the rule", key=key)


def _sync(call: Invocation) -> Result:
    folder = call.project_folder()
    # First, so that a broken file changes nothing.
    file, stated = rules_root(folder) / RULES_FILE, stated_rules(rules_root(folder))
    engine = call.writable(watching=True, takes_rules=False)
    journal, watched = engine.settled(), engine.recorder.workspace
    before = journal.state()
    if not file.exists() and not journal.ledger().rules_hash:
        raise InvalidInputError(f"rule: --sync found no {file}")
    event = sync_rules(journal, watched.root if watched else folder, watched)
    _point_out_unmatched((glob for rule in stated for glob in rule.protects), file.parent)
    change = diff(before, journal.state())
    added = [rule.text for rule in change.constraints_added]
    revoked = [rule.text for rule in change.constraints_removed]
    lines = [
        f'Session "{journal.session_id}" has the {counted(len(stated), "rule")} of {file}.',
        *(f"  Revoked: {text}" for text in revoked),
        *(f"  Added: {text}" for text in added),
    ]
    data = {"session": journal.session_id, "event": event, "added": added, "revoked": revoked}
    return Result(data, lines)


def dismiss(call: Invocation) -> Result:
    engine = call.existing()
    before = engine.settled().state()
    event = DirectCall(engine, "dismiss").dismiss(call.arguments.item)
    items = diff(before, engine.journal.state(event)).dismissed
    lines = [f"Dismissed the {item.kind} {item.name}" for item in items]
    data = {"session": engine.journal.session_id, "event": event, "dismissed": items}
    return Result(data, [*lines, "New evidence brings it back."])


def release(call: Invocation) -> Result:
    engine, id = call.existing(), call.arguments.id
    event = DirectCall(engine, "release").end(p.RiskReleased, id)
    return _recorded(engine, event, "Released the risk", id=id)


def mcp(call: Invocation) -> Result:
    # First, so that a missing extra creates nothing.
    from stateplane.mcp_server import serve

    serve(StatePlaneSession(call.writable(watching=True)))
    return Result(None, [])


def _point_out_unmatched(globs: Iterable[str], root: Path) -> None:
    for glob in dict.fromkeys(globs):
        if not _matches_a_file(glob, root):
            note(f"{glob} matches no file yet. A pattern with a slash starts from {root}")


def _matches_a_file(glob: str, root: Path) -> bool:
    for folder, subfolders, files in os.walk(root):
        subfolders[:] = [name for name in subfolders if name != ".git"]
        if any(matches(glob, Path(folder, name).relative_to(root).as_posix()) for name in files):
            return True
    return False


def _key_for(text: str, texts: dict[str, str]) -> str:
    """Its first words. Only the same text, or a key that the user gave, replaces a rule."""
    key = "-".join(re.findall(r"\w+", text.lower())[:_KEY_WORDS])[:_KEY_CHARS] or "rule"
    return key if texts.get(key, text) == text else f"{key}-{fingerprint(text)[:6]}"


def _recorded(engine: Engine, event: int, what: str, **name: str) -> Result:
    session = engine.journal.session_id
    line = f'{what} "{next(iter(name.values()))}" in session "{session}" (event {event}).'
    return Result({"session": session, "event": event, **name}, [line])
