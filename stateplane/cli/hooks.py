"""`hooks`: setting up Claude Code or Codex, undoing that, and starting a new task there."""

import os
from collections.abc import Iterator
from contextlib import suppress
from importlib.metadata import distributions
from pathlib import Path

from stateplane.cli.default_session import is_imported
from stateplane.cli.invocation import DEFAULT_SESSION, Invocation
from stateplane.cli.terminal import Result
from stateplane.hosts import ignoring
from stateplane.hosts.settings import HOSTS, Settings, work_trees
from stateplane_core.base.errors import InvalidInputError
from stateplane_core.base.hooked import hooked_root, session_file
from stateplane_core.base.locations import repository_root
from stateplane_core.base.spool import LOOKOUT, spools_of, write_whole
from stateplane_core.base.text import counted
from stateplane_core.engine import Engine
from stateplane_core.events.payloads import ConstraintSet
from stateplane_core.workspace.rules_file import KEY_PREFIX


def hooks(call: Invocation) -> Result:
    given = call.arguments
    if given.db is not None or given.workspace_id:
        raise InvalidInputError(
            "hooks: a host would not know of --db or --workspace-id. Set stateplane_db in pytest's "
            "configuration, or start the host with STATEPLANE_DB or STATEPLANE_WORKSPACE_ID set"
        )
    if given.action == "new-task":
        return _new_task(call)
    if not given.host:
        raise InvalidInputError(f"hooks {given.action}: name the host: {' or '.join(HOSTS)}")
    settings = Settings(given.host, project_root())
    return _install(call, settings) if given.action == "install" else _uninstall(call, settings)


def project_root() -> Path:
    here = Path.cwd()
    return repository_root(here) or Path(hooked_root(str(here)) or here)


def plugin_missing_from(root: Path) -> Path | None:
    """The project's own environment, if it has pytest and not our plugin."""
    for packages in root.glob("*venv/lib/python*/site-packages"):
        names = {found.metadata["Name"] for found in distributions(path=[str(packages)])}
        if "pytest" in names and "stateplane-agents" not in names:
            return packages.parents[2]
    return None


def _install(call: Invocation, settings: Settings) -> Result:
    root, host = project_root(), HOSTS[settings.host]
    _check_is_ours_to_name(call)
    names = [each.id for each in call.store(create=True).sessions() if not is_imported(each.id)]
    tasks = [name for name in _task_names(len(names)) if name in names]
    usual = names[0] if len(names) == 1 else (tasks or [DEFAULT_SESSION])[-1]
    engine = call.writable(name=call.named_session or call.hooks_session or usual, watching=True)
    session = engine.journal.session_id
    _record_to(root, engine)
    is_changed = settings.install()
    # Codex runs the main checkout's hooks in a work tree only if this folder is there too.
    (root / host.file).parent.mkdir(exist_ok=True)
    lines = [
        f"{'Wrote' if is_changed else 'Already in place:'} {counted(len(host.events), 'hook')} "
        f"in {settings.path}: {', '.join(host.events)}.",
        f"Each runs: {settings.command()}",
    ]
    if exclude := ignoring.add(settings.project, host.file):
        lines.append(f"Added that file to {exclude}, since its paths are this machine's.")
    elif ignoring.is_tracked(settings.project, host.file):
        lines.append("Git tracks that file. Do not commit our hooks: their paths are local.")
    lines += [
        f'They record to session "{session}" in {engine.journal.store.label}, as pytest now does.',
        "They add memory and rules. A hook cannot trim the prompt, so they save no tokens.",
        "",
        f"Left for you: {host.approval}",
    ]
    if environment := plugin_missing_from(root):
        lines.append(f"For exact pytest results, install StatePlane in {environment} too.")
    lines += [
        "Then `stateplane doctor` shows when each hook last fired.",
        "To start afresh and keep your rules, run `stateplane hooks new-task`.",
    ]
    data = {"file": str(settings.path), "changed": is_changed, "session": session}
    return Result({"host": settings.host, **data, "approval": host.approval}, lines)


def _uninstall(call: Invocation, settings: Settings) -> Result:
    root, is_changed = project_root(), settings.uninstall()
    lines = [
        f"{'Took our hooks out of' if is_changed else 'None of our hooks is in'} {settings.path}."
    ]
    left = {each.host for each in _readable_settings(root) if each.commands()}
    if settings.host not in left:
        ignoring.remove(settings.project, HOSTS[settings.host].file)
    if not left and (session := call.hooks_session):
        with suppress(InvalidInputError):
            call.existing().settled()
        os.unlink(session_file(str(root)))
        lines.append(f'Session "{session}" is kept. pytest no longer records to it unasked.')
    return Result({"host": settings.host, "file": str(settings.path), "changed": is_changed}, lines)


def _new_task(call: Invocation) -> Result:
    if not (old := call.hooks_session):
        raise InvalidInputError("no hooks are set up here. Run `stateplane hooks install HOST`")
    if call.configured_session:
        raise InvalidInputError(
            f'the session "{call.configured_session}" is named by STATEPLANE_SESSION or by '
            "stateplane_session in pytest's configuration. Change the name there, or remove it"
        )
    names = [session.id for session in call.store(create=True).sessions()]
    if call.arguments.session in names:
        raise InvalidInputError(f'session "{call.arguments.session}" exists. Choose another name')
    new = call.arguments.session or next(n for n in _task_names(len(names) + 1) if n not in names)
    rules = [
        ConstraintSet(**rule.model_dump(include=set(ConstraintSet.model_fields)))
        for rule in call.writable(name=old, takes_rules=False).settled().state().constraints
        # A new session reads those of stateplane.toml for itself.
        if not rule.key.startswith(KEY_PREFIX)
    ]
    engine = call.writable(name=new, watching=True)
    engine.recorder.sync_disk(then=rules)
    kept = len(engine.journal.state().constraints)
    _record_to(project_root(), engine)
    line = (
        f'Started session "{new}", with {counted(kept, "rule")} and nothing else. Begin '
        f"a new conversation in the host. `--session {old}` still shows the last task."
    )
    return Result({"session": new, "previous": old, "rules": kept}, [line])


def _check_is_ours_to_name(call: Invocation) -> None:
    if call.configured_session not in (None, call.named_session):
        raise InvalidInputError(
            f'hooks: they would record to "{call.configured_session}", which STATEPLANE_SESSION or '
            "pytest's configuration names. Leave out --session, or change the name there"
        )


def _task_names(most: int) -> Iterator[str]:
    return (f"task-{number}" for number in range(2, most + 2))


def _record_to(root: Path, engine: Engine) -> None:
    write_whole(session_file(str(root)), engine.journal.session_id.encode())
    for tree in work_trees(root):
        for spool in spools_of(str(tree)):
            spool.remove(LOOKOUT)


def _readable_settings(root: Path) -> Iterator[Settings]:
    for tree in work_trees(root):
        for host in HOSTS:
            with suppress(InvalidInputError, OSError):
                yield Settings(host, tree)
