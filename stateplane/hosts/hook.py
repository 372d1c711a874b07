"""The quick half of a hook. It never exits with 2, which a host takes for a denial."""

import os
import sys

from stateplane.hosts.event import AFTER, AFTER_FAILURE, BEFORE, EVENTS, Event
from stateplane.hosts.lookout import Lookout
from stateplane_core.base.hooked import hooked_root
from stateplane_core.base.spool import CHECKS, EDITS, READS, RUNS, Spool

# The host's own limit, which `install` sets, is longer: past that, nobody would be told.
HANDLER_SECONDS = 20
# The last fault, kept until the handler next does all its work.
WARNING = "warning"

# After a fault, tool calls are spared the wait for the store for this long.
_REST_SECONDS = 30
_MOST_WAITING = 100


def main(host: str, project: str) -> None:
    spool = None
    try:
        data = sys.stdin.buffer.read()
        event = Event(data)
        if event.name not in EVENTS:
            return
        spool = Spool(_root_for(event, project))
        _keep(host, event, spool)
        if _needs_the_core(event, spool):
            _answer(spool, *_handled(spool, data))
    except Exception as error:
        _answer(spool, b"", str(error) or repr(error))


def fired_mark(host: str, event: str) -> str:
    return f"fired-{host}-{event}"


def _root_for(event: Event, project: str) -> str:
    """The agent may have gone to another work tree, or out of the project."""
    folders = [os.path.realpath(os.path.dirname(path)) for path in event.edited_paths()[:1]]
    for folder in (*folders, event.cwd, project):
        if root := hooked_root(folder):
            return root
    raise FileNotFoundError(f"{project} is not set up. Run `stateplane hooks install` there again")


def _keep(host: str, event: Event, spool: Spool) -> None:
    spool.write(fired_mark(host, event.name), b"")
    # Once a command has run, Claude Code tells only the folder in which it ended.
    start_file = f"start-{event.file_name}" if event.mentions("cd", "pushd", "popd") else ""
    if event.name == BEFORE:
        if start_file:
            spool.write(start_file, os.fsencode(event.cwd))
        return
    from stateplane.hosts.notes import note_of

    start = (start_file and os.fsdecode(spool.read(start_file))) or event.cwd
    if note := note_of(host, event, None if start == spool.root else start):
        effects = event.effects()
        spool.add(note, next((each for each in (EDITS, RUNS, CHECKS) if each in effects), READS))


def _needs_the_core(event: Event, spool: Spool) -> bool:
    if event.name not in (BEFORE, AFTER, AFTER_FAILURE):
        return True
    effects, paths = event.effects(), event.edited_paths()
    if event.name == BEFORE:
        if paths:
            return Lookout(spool).may_protect(paths)
        if event.mentions("stateplane") or "stateplane_" in event.tool:
            return True
        # Changes must be in the log before the command that tries them out.
        is_due = (CHECKS in effects and spool.waiting(EDITS, RUNS)) or (
            RUNS in effects and event.command and spool.waiting(EDITS)
        )
        return bool(is_due) and spool.age(WARNING) > _REST_SECONDS
    lookout = Lookout(spool)
    if effects != {READS} and lookout.saw_protected_change():
        return True
    return spool.age(WARNING) > _REST_SECONDS and (
        not lookout.has_told(event.conversation)
        or (CHECKS in effects and EDITS in effects)
        or len(spool.waiting()) > _MOST_WAITING
    )


def _handled(spool: Spool, data: bytes) -> tuple[bytes, str]:
    """The answer, and any fault. It has its own process, which can be ended whatever it awaits."""
    import subprocess

    # The agent's project must not shadow our modules.
    command = [sys.executable, "-E", "-P", "-m", "stateplane.hosts.handler"]
    try:
        done = subprocess.run(
            command, input=data, cwd=spool.root, capture_output=True, timeout=HANDLER_SECONDS
        )
    except subprocess.TimeoutExpired:
        return b"", f"the store or git gave no answer in {HANDLER_SECONDS} s"
    if not done.returncode:
        spool.remove(WARNING)
        return done.stdout, ""
    said = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
    return done.stdout, said or f"the handler ended with status {done.returncode}"


def _answer(spool: Spool | None, answer: bytes, fault: str) -> None:
    # Codex drops a denial that has a key which it does not expect, so the warning waits.
    if fault and b'"permissionDecision"' not in answer:
        import json
        from contextlib import suppress

        from stateplane_core.safety.storable import safe_excerpt

        cause, is_new = safe_excerpt(fault, 500), True
        with suppress(OSError):
            if spool:
                is_new = spool.read(WARNING) != cause.encode()
                spool.write(WARNING, cause.encode())
        if is_new:
            warning = f"stateplane: a hook failed, and the agent goes on: {cause}"
            answer = json.dumps({**json.loads(answer or "{}"), "systemMessage": warning}).encode()
    sys.stdout.buffer.write(answer)
