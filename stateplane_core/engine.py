"""One open session: its store, its policy and the parts that work on them."""

import os
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from stateplane_core import pending_runs, wiring
from stateplane_core.backlog import Backlog
from stateplane_core.capture.reader import Reader
from stateplane_core.capture.workspace import Workspace
from stateplane_core.context.policy import StatePlaneContextPolicy
from stateplane_core.context.tokens import counter
from stateplane_core.errors import InvalidInputError, StatePlaneError, StoreError
from stateplane_core.events.envelope import DEFAULT_WORKSPACE
from stateplane_core.journal import Journal
from stateplane_core.recorder import Recorder
from stateplane_core.store import label_of, open_store, pending_folder
from stateplane_core.store.protocol import Store
from stateplane_core.text import counted
from stateplane_core.warn import Warner, warn

if TYPE_CHECKING:
    from stateplane_core.host import Host

_LONGEST_ID = 200


class Engine:
    def __init__(
        self,
        store: Store,
        session_id: str,
        workspace_id: str,
        policy: StatePlaneContextPolicy,
        workspace: Workspace | None = None,
        reader: Reader | None = None,
    ) -> None:
        self.policy = policy
        self.journal = Journal(store, session_id, workspace_id)
        self.recorder = Recorder(self.journal, workspace, reader or Reader(), screen=policy.screen)
        self.backlog = Backlog(self.journal, self.recorder, pending_folder(store))
        self.warner = Warner()

    @classmethod
    def open(
        cls,
        target: str | os.PathLike[str],
        session_id: str,
        policy: StatePlaneContextPolicy,
        *,
        folder: Path | None = None,
        start: str = ".",
        workspace_id: str | None = None,
        plugins: Sequence[object] = (),
    ) -> "Engine":
        """Creates what is missing, but only once every argument has proved good."""
        checked_id("session_id", session_id)
        workspace_id = chosen_workspace_id(workspace_id)
        counter(policy.tokenizer)
        reader = Reader(plugins, start)
        workspace = _watched(folder, label_of(target)) if folder else None
        store = open_store(target, create=True)
        try:
            store.create_session(session_id)
        except BaseException:
            store.close()
            raise
        return cls(store, session_id, workspace_id, policy, workspace, reader)

    @cached_property
    def host(self) -> "Host":
        # Commands that only read start faster without it.
        from stateplane_core.host import Host

        return Host(self)

    def settled(self) -> Journal:
        """The journal, after the overdue writes of crashed test runs and store outages."""
        pending_runs.recover(self.journal)
        with suppress(StoreError):
            self.backlog.flush()
        return self.journal

    def environment(self) -> dict[str, str]:
        journal, root = self.journal, self.recorder.root
        return {
            wiring.SESSION: journal.session_id,
            wiring.DB: journal.store.label,
            wiring.WORKSPACE_ID: journal.workspace_id,
            **({wiring.ROOT: str(root)} if root else {}),
        }

    def close(self) -> None:
        with suppress(StoreError):
            self.backlog.flush()
        if self.backlog.unsaved:
            warn(f"{counted(self.backlog.unsaved, 'tool call')} could not be recorded or kept")
        self.journal.store.close()


def checked_id(what: str, value: object) -> str:
    if not isinstance(value, str) or not value.strip():
        raise InvalidInputError(f"{what} must be a string that is not empty (got {value!r})")
    if len(value) > _LONGEST_ID or not value.isprintable():
        raise InvalidInputError(f"{what} must be at most {_LONGEST_ID} printable characters")
    return value


def chosen_workspace_id(given: str | None) -> str:
    if given is None:
        given = wiring.users_setting(wiring.WORKSPACE_ID) or DEFAULT_WORKSPACE
    return checked_id("workspace_id", given)


def _watched(folder: Path, store_label: str) -> Workspace | None:
    if not folder.is_dir():
        raise InvalidInputError(
            f"the workspace {folder} is not a folder. "
            "Pass workspace=None if the agent's files are not on this machine."
        )
    try:
        workspace = Workspace(folder, ignore=[] if "://" in store_label else [Path(store_label)])
        workspace.remember_start()
    except StatePlaneError as error:
        warn(f"file changes are read from commands alone: {error}")
        return None
    return workspace
