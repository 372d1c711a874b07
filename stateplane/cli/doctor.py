"""`doctor`: whether the hooks, the store and the frameworks are fit for use. It sets up nothing."""

import math
import operator
import os
import re
import shlex
from collections.abc import Iterator
from importlib.metadata import PackageNotFoundError, requires, version
from pathlib import Path
from typing import Literal, NamedTuple

from stateplane.cli.hooks import plugin_missing_from, project_root
from stateplane.cli.invocation import Invocation
from stateplane.cli.terminal import Line, Result, Toned
from stateplane.hosts.hook import WARNING, fired_mark
from stateplane.hosts.settings import HOSTS, Settings
from stateplane.report.rows import Tone
from stateplane_core.base.errors import StatePlaneError
from stateplane_core.base.locations import store_file
from stateplane_core.base.spool import Spool, spools_of
from stateplane_core.base.text import counted
from stateplane_core.log.journal import Journal
from stateplane_core.log.verification import verify
from stateplane_core.recording.repository_rules import rules_note
from stateplane_core.store import label_of
from stateplane_core.store.address import is_postgres

Status = Literal["ok", "note", "fault"]

_TONES: dict[Status, Tone] = {"ok": "good", "note": "warn", "fault": "bad"}
_UNITS = (("day", 86_400), ("hour", 3_600), ("minute", 60), ("second", 1))
_REQUIREMENT = re.compile(r"([\w-]+)(?:\[\w+\])?([^;]*); *extra")
_BOUNDS = {">=": operator.ge, "<": operator.lt}


class Finding(NamedTuple):
    subject: str
    status: Status
    text: str


def doctor(call: Invocation) -> Result:
    root = project_root()
    # First, since it folds the spool.
    store = list(_store(call))
    spools = spools_of(str(root))
    hooks = [finding for host in HOSTS for finding in _hooks(call, host, root, spools)]
    findings = [*hooks, *_spools(spools), *store, *_plugin(root), *_frameworks()]
    faults = [finding for finding in findings if finding.status == "fault"]
    width = max(len(finding.subject) for finding in findings)
    lines: list[Line] = [
        [Toned(f"{status:<6}", _TONES[status]), f"{subject:<{width}}  {text}"]
        for subject, status, text in findings
    ]
    data = {"ok": not faults, "findings": [finding._asdict() for finding in findings]}
    return Result(data, lines, f"{faults[0].subject}: {faults[0].text}" if faults else None)


def _hooks(call: Invocation, name: str, root: Path, spools: list[Spool]) -> Iterator[Finding]:
    host, mend = HOSTS[name], f"Run `stateplane hooks install {name}`."
    try:
        settings = Settings(name, root)
    except (StatePlaneError, OSError) as error:
        yield Finding(name, "fault", str(error))
        return
    if not (commands := settings.commands()):
        yield Finding(name, "note", f"no hooks are installed. {mend}")
        return
    if not call.hooks_session or not (root / host.file).parent.is_dir():
        yield Finding(name, "fault", f"this checkout is not set up for the hooks. {mend}")
    elif settings.is_disabled():
        yield Finding(name, "fault", f"disableAllHooks is set in {settings.path}")
    else:
        yield Finding(name, "ok", f"hooks are installed in {settings.path}")
    ages = {
        event: min((spool.age(fired_mark(name, event)) for spool in spools), default=math.inf)
        for event in host.events
    }
    for event, age in ages.items():
        subject = f"{name} {event}"
        if event not in commands:
            yield Finding(subject, "fault", f"is missing. {mend}")
        elif gone := _missing_program(commands[event]):
            yield Finding(subject, "fault", f"runs {gone}, which is gone. {mend}")
        elif age == math.inf:
            yield Finding(subject, "note", "has never fired")
        else:
            yield Finding(subject, "ok", f"last fired {_ago(age)}")
    if min(ages.values()) == math.inf:
        yield Finding(name, "note", host.approval)


def _missing_program(command: str) -> str | None:
    try:
        programs = [word for word in shlex.split(command)[:4] if os.path.isabs(word)]
    except ValueError:
        return command
    return next((program for program in programs if not os.path.exists(program)), None)


def _spools(spools: list[Spool]) -> Iterator[Finding]:
    for spool in spools:
        if warning := spool.read(WARNING).decode(errors="replace"):
            yield Finding("hooks", "fault", f"failed {_ago(spool.age(WARNING))}: {warning}")
        if waiting := spool.waiting():
            yield Finding("hooks", "note", f"{counted(len(waiting), 'event')} not yet in the log")


def _store(call: Invocation) -> Iterator[Finding]:
    try:
        label = label_of(call.target)
        if not is_postgres(label) and not store_file(Path(label)).exists():
            yield Finding("store", "note", f"there is none yet at {label}")
            return
        store = call.store()
        names = [session.id for session in store.sessions()]
        yield Finding("store", "ok", f"{label} opens, with {counted(len(names), 'session')}")
        is_chosen = call.named_session or call.hooks_session in names
        for name in [call.existing().settled().session_id] if is_chosen else names:
            events, problems = verify(store, name)
            text = problems[0] if problems else f"is whole, with {counted(events, 'event')}"
            yield Finding("store", "fault" if problems else "ok", f'session "{name}" {text}')
            journal = Journal(store, name, call.workspace_id)
            is_in_use = name == call.hooks_session and events and not problems
            if is_in_use and (differs := rules_note(journal, project_root())):
                yield Finding("rules", "note", differs)
    except StatePlaneError as error:
        yield Finding("store", "fault", str(error))


def _plugin(root: Path) -> Iterator[Finding]:
    if environment := plugin_missing_from(root):
        text = f"{environment} lacks StatePlane, so its runs are read from their output alone"
        yield Finding("pytest", "note", text)
    elif found := _version_of("pytest"):
        yield Finding("pytest", "ok", found)


def _frameworks() -> Iterator[Finding]:
    for match in filter(None, map(_REQUIREMENT.match, requires("stateplane-agents") or ())):
        package, wanted = match[1], match[2].strip()
        if not (found := _version_of(package)):
            continue
        bounds = re.findall(r"(>=|<)([\d.]+)", wanted)
        if all(_BOUNDS[sign](_numbers(found), _numbers(bound)) for sign, bound in bounds):
            yield Finding(package, "ok", found)
        else:
            yield Finding(package, "fault", f"{found} is installed, and we support {wanted}")


def _version_of(package: str) -> str | None:
    try:
        return version(package)
    except PackageNotFoundError:
        return None


def _numbers(release: str) -> list[int]:
    return [*map(int, re.findall(r"\d+", release)), 0, 0][:3]


def _ago(seconds: float) -> str:
    unit, length = next((each for each in _UNITS if seconds >= each[1]), _UNITS[-1])
    return f"{counted(int(seconds // length), unit)} ago"
