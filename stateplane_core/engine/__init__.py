"""One open session: its store, its policy and the parts that work on them."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from stateplane_core.base.errors import InvalidInputError, StatePlaneError, StoreError
from stateplane_core.base.text import counted
from stateplane_core.base.warn import Warner, warn
from stateplane_core.capture.call import ToolCall
from stateplane_core.context.policy import StatePlaneContextPolicy
from stateplane_core.context.tokens import counter
from stateplane_core.events.envelope import Origin
from stateplane_core.log.journal import Journal
from stateplane_core.log.outbox import Outbox
from stateplane_core.recording.hook import Reader
from stateplane_core.recording.recorder import Recorder
from stateplane_core.recording.spooled import Spooled
from stateplane_core.recording.words import Words, record_words
from stateplane_core.safety.storable import storable
from stateplane_core.store import label_of, open_store, own_workspace_id, pending_folders
from stateplane_core.store.sql import Store
from stateplane_core.workspace import environment
from stateplane_core.workspace.watcher import Workspace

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
        self.outbox = Outbox(pending_folders(store.label), session_id, workspace_id)
        self.spooled = Spooled(self.journal, workspace.root if workspace else None)
        self.warner = Warner()

    @classmethod
    def open(
        cls,
        target: str | os.PathLike[str],
        session_id: str,
        policy: StatePlaneContextPolicy,
        folder: Path | None = None,
        start: str = ".",
        workspace_id: str | None = None,
        plugins: Sequence[object] = (),
    ) -> "Engine":
        """Creates what is missing, but only once every argument has proved good."""
        checked_id("session_id", session_id)
        workspace_id = chosen_workspace_id(workspace_id, folder, target)
        counter(policy.tokenizer)
        reader = Reader(plugins, start)
        workspace = _workspace_in(folder, label_of(target)) if folder else None
        store = open_store(target, create=True)
        try:
            store.create_session(session_id)
            engine = cls(store, session_id, workspace_id, policy, workspace, reader)
            if workspace and not _has_baseline(engine.journal) and not _can_watch(workspace):
                engine = cls(store, session_id, workspace_id, policy, None, reader)
        except BaseException:
            store.close()
            raise
        return engine

    def settled(self) -> Journal:
        """The journal, after the overdue writes of hooks, crashed test runs and store outages."""
        with suppress(Exception):
            self.settle()
        return self.journal

    def settle(self) -> None:
        """It raises if the hooks' notes could not be written. They then wait for the next time."""
        self.outbox.deliver(self.journal, self.spooled.fold_up_to_run, self._record_kept)
        self.spooled.fold()

    def keep_for_later(self, call: ToolCall, origin: Origin) -> None:
        fields = asdict(call)
        key = fields.pop("key") or os.urandom(16).hex()
        self.outbox.keep_call({"call": fields, "key": key, "origin": origin})

    def record_words(self, words: Words, origin: Origin) -> None:
        """If the store fails they wait on disk, and the error is raised."""
        keep = self.policy.remember_words
        try:
            record_words(self.settled(), [words], origin, keep=keep)
        except StoreError:
            if keep:
                safe = words._replace(text=storable(words.text))
                self.outbox.keep_call({"words": safe, "origin": origin})
            raise

    def _record_kept(self, notes: list[Any]) -> None:
        for note in notes:
            origin = Origin(*note["origin"])
            if "words" in note:
                record_words(self.journal, [Words(*note["words"])], origin, keep=True)
            else:
                self.recorder.record_calls([ToolCall(**note["call"], key=note["key"])], origin)

    def shell_env(self) -> dict[str, str]:
        journal, root = self.journal, self.recorder.root
        return {
            environment.SESSION: journal.session_id,
            environment.DB: journal.store.label,
            environment.WORKSPACE_ID: journal.workspace_id,
            **({environment.ROOT: str(root)} if root else {}),
        }

    def close(self) -> None:
        self.settled()
        if self.outbox.unsaved:
            warn(f"{counted(self.outbox.unsaved, 'tool call')} could not be recorded or kept")
        self.journal.store.close()


def checked_id(what: str, value: object) -> str:
    if not isinstance(value, str) or not value.strip():
        raise InvalidInputError(f"{what} must be a string that is not empty (got {value!r})")
    if len(value) > _LONGEST_ID or not value.isprintable():
        raise InvalidInputError(f"{what} must be at most {_LONGEST_ID} printable characters")
    return value


def chosen_workspace_id(
    given: str | None, folder: Path | None, target: str | os.PathLike[str]
) -> str:
    if given is None:
        given = environment.users_setting(environment.WORKSPACE_ID) or own_workspace_id(
            folder, target
        )
    return checked_id("workspace_id", given)


def _workspace_in(folder: Path, store_label: str) -> Workspace:
    if not folder.is_dir():
        raise InvalidInputError(
            f"the workspace {folder} is not a folder. "
            "Pass workspace=None if the agent's files are not on this machine."
        )
    return Workspace(folder, ignore=[] if "://" in store_label else [Path(store_label)])


def _has_baseline(journal: Journal) -> bool:
    try:
        with journal.lock:
            return bool(journal.ledger().workspace(journal.workspace_id).disk.event)
    except StatePlaneError:
        # The first call that needs the log will say so.
        return False


def _can_watch(workspace: Workspace) -> bool:
    try:
        workspace.remember_start()
    except StatePlaneError as error:
        warn(f"file changes are read from commands alone: {error}")
        return False
    return True
