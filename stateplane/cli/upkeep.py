"""Looking after a store: `sessions`, `verify`, `prune` and `delete`."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

from stateplane.cli.history import usage_lines
from stateplane.cli.invocation import Invocation
from stateplane.cli.terminal import Line, Result, Toned
from stateplane_core.base.errors import CorruptLogError, InvalidInputError
from stateplane_core.base.text import counted
from stateplane_core.events.stored import NewerEventError
from stateplane_core.log.deletion import delete_session, prune_evidence
from stateplane_core.log.journal import Journal
from stateplane_core.log.verification import Verification
from stateplane_core.log.verification import verify as verify_log


def sessions(call: Invocation) -> Result:
    store = call.store()
    found = store.sessions()
    width = max((len(name) for name, _ in found), default=0)
    data: list[dict[str, Any]] = []
    lines: list[Line] = []
    for name, events in found:
        journal = Journal(store, name, call.workspace_id)
        facts: list[str | Toned] = [
            Toned(name.ljust(width), "strong"),
            f"  {counted(events, 'event')}",
        ]
        entry = {"id": name, "events": events, "open_failures": None, "usage": None}
        try:
            ledger = journal.ledger()
            failing = sum(len(space.open_failures) for space in ledger.workspaces.values())
            facts += [", ", Toned(counted(failing, "open failure"), "bad" if failing else None)]
            facts += [f", {line}" for line in islice(usage_lines(journal, ledger.usage), 1)]
            data.append({**entry, "open_failures": failing, "usage": ledger.usage})
        except CorruptLogError:
            facts += [", ", Toned("damaged: run `stateplane verify`", "bad")]
            data.append(entry)
        except NewerEventError:
            facts += [", ", Toned("needs a newer StatePlane", "warn")]
            data.append(entry)
        lines.append(facts)
    return Result(data, lines or [f"No session in {store.label} yet."])


def verify(call: Invocation) -> Result:
    try:
        store = call.store()
        names = [call.session()] if call.named_session else [name for name, _ in store.sessions()]
        checked = {name: verify_log(store, name) for name in names}
    except CorruptLogError as error:
        return Result({"ok": False, "sessions": [], "error": str(error)}, [], str(error))
    faults = [f'session "{name}": {v.problems[0]}' for name, v in checked.items() if v.problems]
    listed = [{"id": name, **verification._asdict()} for name, verification in checked.items()]
    lines = list(_verdicts(checked)) or [f"No session in {store.label} yet."]
    return Result({"ok": not faults, "sessions": listed}, lines, faults[0] if faults else None)


def prune(call: Invocation) -> Result:
    session, before = call.session(), call.arguments.before
    pruned = prune_evidence(call.store(), session, before)
    line = f'Deleted {counted(pruned, "stored text")} from before event {before} of "{session}".'
    return Result({"session": session, "pruned": pruned}, [line])


def delete(call: Invocation) -> Result:
    if not call.arguments.session:
        raise InvalidInputError("delete cannot be undone, so name the session with --session")
    session = call.session()
    events = delete_session(call.store(), session)
    line = f'Deleted session "{session}" and its {counted(events, "event")}.'
    return Result({"session": session, "events": events}, [line])


def _verdicts(checked: dict[str, Verification]) -> Iterator[Line]:
    for name, (events, problems) in checked.items():
        verdict = Toned("damaged", "bad") if problems else Toned("ok", "good")
        yield [f'Session "{name}": ', verdict, f" ({counted(events, 'event')})"]
        yield from (f"  {problem}" for problem in problems)
