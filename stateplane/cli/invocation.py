"""One run of a command: which store and session it means, and opening them."""

import os
from argparse import Namespace
from contextlib import ExitStack, closing
from functools import cached_property
from pathlib import Path

from stateplane.cli import project, terminal
from stateplane.cli.default_session import is_imported, newest_import
from stateplane_core.base.errors import InvalidInputError
from stateplane_core.base.hooked import hooked_session
from stateplane_core.base.locations import repository_root, worktree_id
from stateplane_core.base.text import listed
from stateplane_core.context.policy import StatePlaneContextPolicy
from stateplane_core.engine import Engine, checked_id, chosen_workspace_id
from stateplane_core.log.journal import Journal
from stateplane_core.recording.repository_rules import rules_note, take_up_rules
from stateplane_core.state.ledger import Disk
from stateplane_core.store import label_of, open_store
from stateplane_core.store.sql import Store
from stateplane_core.workspace import environment

DEFAULT_SESSION = "default"


class Invocation:
    """A flag outranks the environment, which outranks pytest's ini keys, as in the plugin."""

    def __init__(self, arguments: Namespace, cleanup: ExitStack) -> None:
        self.arguments = arguments
        self._cleanup = cleanup
        self._store: Store | None = None

    @cached_property
    def target(self) -> str:
        """It may hold a password: show only the store's label."""
        if self.arguments.db is not None:
            return str(self.arguments.db)
        return os.environ.get(environment.DB) or project.project_store(Path.cwd(), self._config)

    @cached_property
    def workspace_id(self) -> str:
        return chosen_workspace_id(self.arguments.workspace_id, Path.cwd(), self.target)

    @cached_property
    def named_session(self) -> str | None:
        name = self.arguments.session or self.configured_session
        return checked_id("the session's name", name) if name else None

    @cached_property
    def configured_session(self) -> str | None:
        return os.environ.get(environment.SESSION) or self._config.session or None

    @cached_property
    def hooks_session(self) -> str | None:
        """What a host's hooks record to here, unless a session is named."""
        return hooked_session(os.getcwd())

    def store(self, *, create: bool = False) -> Store:
        if self._store is None:
            store = open_store(self.target, create=create)
            self._store = self._cleanup.enter_context(closing(store))
        return self._store

    def session(self) -> str:
        """The session that was named, or the hooks', or else the only one. It exists."""
        named, store = self.named_session, self.store()
        names = [session.id for session in store.sessions()]
        if (name := named or self.default_session()) and name in names:
            return name
        if not names:
            raise InvalidInputError(
                f"no session in {store.label} yet. Record a test run, or import a file."
            )
        problem = f'no session "{named}"' if named else "more than one session"
        raise InvalidInputError(
            f"{problem} in {store.label} (it has: {listed(names, 10)}). Pass --session."
        )

    def default_session(self, *, prefers_import: bool = False) -> str | None:
        """An imported log never takes the place of a session that is being recorded to."""
        own = [session.id for session in self.store().sessions() if not is_imported(session.id)]
        only = own[0] if len(own) == 1 else None
        live = self.hooks_session if self.hooks_session in own else only
        if own and not prefers_import:
            return live
        return newest_import(self.store(), own) or live

    def existing(self) -> Engine:
        """A session that exists, with no eye on the disk. Nothing is created."""
        return Engine(self.store(), self.session(), self.workspace_id, StatePlaneContextPolicy())

    def journal(self) -> Journal:
        journal = self.existing().settled()
        # A new worktree has nothing yet, and that is no slip of the user's.
        is_worktree = self.workspace_id == worktree_id(Path.cwd(), None)
        if not is_worktree and (problem := unknown_workspace(journal)):
            terminal.note(problem)
        self.point_out_rules(journal)
        return journal

    def writable(
        self,
        *,
        name: str | None = None,
        new_name: str | None = None,
        watching: bool = False,
        takes_rules: bool = True,
        policy: StatePlaneContextPolicy | None = None,
    ) -> Engine:
        """Creates what is missing, so check the command's own input first.

        `new_name` is for when no session is named and the store does not have exactly one.
        """
        name, workspace_id = name or self.named_session, self.workspace_id
        store = self.store(create=True)
        names = [session.id for session in store.sessions() if not is_imported(session.id)]
        if name is None and not new_name and self.arguments.db is None:
            name = self.hooks_session
        if name is None:
            is_chosen = len(names) == 1 or (names and not new_name)
            name = self.session() if is_chosen else new_name or DEFAULT_SESSION
        folder = None
        if watching:
            ledger = Journal(store, name, workspace_id).ledger()
            folder = self.workspace_root(ledger.workspace(workspace_id).disk)
        engine = Engine.open(
            self.target,
            name,
            policy or StatePlaneContextPolicy(),
            folder=folder,
            workspace_id=workspace_id,
        )
        self._cleanup.enter_context(closing(engine))
        folder = (folder or self._sessions_folder(engine.journal)) if takes_rules else None
        if folder and (line := take_up_rules(engine.journal, folder, engine.recorder.workspace)):
            terminal.note(line)
        return engine

    def project_folder(self) -> Path:
        return repository_root(Path.cwd()) or self._config.folder or Path.cwd()

    def point_out_rules(self, journal: Journal) -> None:
        if (folder := self._sessions_folder(journal)) and (line := rules_note(journal, folder)):
            terminal.note(line)

    def _sessions_folder(self, journal: Journal) -> Path | None:
        """None if the session is about other files than those here."""
        disk = journal.ledger().workspace(self.workspace_id).disk
        return self.workspace_root(disk) if disk.event else self.project_folder()

    def workspace_root(self, disk: Disk) -> Path | None:
        return project.workspace_root(Path.cwd(), self._config, disk, label_of(self.target))

    @cached_property
    def _config(self) -> project.PytestConfig:
        return project.pytest_config(Path.cwd())


def unknown_workspace(journal: Journal) -> str | None:
    known = list(journal.ledger().workspaces)
    if not known or journal.workspace_id in known:
        return None
    return (
        f'session "{journal.session_id}" has nothing in the workspace "{journal.workspace_id}" '
        f"(it has: {listed(known, 10)}). Pass --workspace-id."
    )
