"""Checking and completing the arguments of a session's calls."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from stateplane_core.base.errors import InvalidInputError
from stateplane_core.base.locations import default_store, repository_root
from stateplane_core.base.text import mend
from stateplane_core.base.warn import warn
from stateplane_core.context.policy import StatePlaneContextPolicy, changed
from stateplane_core.engine import Engine
from stateplane_core.recording.repository_rules import take_up_rules
from stateplane_core.state.records import State
from stateplane_core.store.address import is_postgres


def _wrong(name: str, wanted: str, value: object) -> InvalidInputError:
    return InvalidInputError(f"{name} must be {wanted}, not {type(value).__name__}")


def store_path(path: object) -> str | os.PathLike[str]:
    if path is None:
        return default_store(Path.cwd())
    if not isinstance(path, (str, os.PathLike)):
        raise _wrong("path", "a file's path", path)
    if is_postgres(os.fspath(path)):
        raise InvalidInputError("local() takes a file's path; for a server, use connect()")
    return path


def server_url(url: object) -> str:
    if not isinstance(url, str) or not is_postgres(url):
        raise InvalidInputError("connect() takes a postgresql:// URL; for a file, use local()")
    return url


def opened(
    target: str | os.PathLike[str],
    session_id: str,
    policy: StatePlaneContextPolicy,
    workspace: object,
    workspace_id: str | None,
    plugins: Sequence[object],
) -> Engine:
    folder, start = None, "."
    if workspace is ...:
        # Outside a repository the current folder could be a home folder, too large to watch.
        if folder := repository_root(Path.cwd()):
            # The relative paths of the agent's tools start here.
            start = Path.cwd().relative_to(folder).as_posix()
    elif isinstance(workspace, (str, os.PathLike)):
        folder = Path(workspace).expanduser().resolve()
    elif workspace is not None:
        raise _wrong("workspace", "a folder's path or None", workspace)
    engine = Engine.open(target, session_id, policy, folder, start, workspace_id, plugins)
    # Outside a repository nothing is watched by default, but the rules are still read.
    if project := Path.cwd() if workspace is ... and not folder else folder:
        try:
            if note := take_up_rules(engine.journal, project, engine.recorder.workspace):
                warn(note)
        except BaseException:
            engine.close()
            raise
    return engine


def protect(value: object) -> bool:
    if not isinstance(value, bool):
        raise InvalidInputError(
            f"protect must be True or False (got {value!r:.80}). "
            "Name the paths in record_user_constraint(..., protects=[...])."
        )
    return value


def session_policy(policy: object, token_budget: int | None) -> StatePlaneContextPolicy:
    policy = StatePlaneContextPolicy() if policy is None else _policy(policy)
    return policy if token_budget is None else changed(policy, token_budget=token_budget)


def call_policy(policy: object, sessions: StatePlaneContextPolicy) -> StatePlaneContextPolicy:
    """A policy that sets no budget of its own keeps the session's."""
    if policy is None:
        return sessions
    policy = _policy(policy)
    if "token_budget" in policy.model_fields_set:
        return policy
    return changed(policy, token_budget=sessions.token_budget)


def _policy(policy: object) -> StatePlaneContextPolicy:
    if not isinstance(policy, StatePlaneContextPolicy):
        raise _wrong("policy", "a StatePlaneContextPolicy", policy)
    return policy


def text(name: str, value: object, default: str | None = None) -> str:
    value = default if value is None and default is not None else value
    if not isinstance(value, str):
        raise _wrong(name, "a string", value)
    return mend(value)


def event_number(value: object) -> int | None:
    if value is None or (isinstance(value, int) and not isinstance(value, bool)):
        return value
    raise _wrong("an event number", "a whole number", value)


def in_order(start: State, end: State) -> tuple[State, State]:
    if start.event > end.event:
        raise InvalidInputError(f"diff: start ({start.event}) is after end ({end.event})")
    return start, end


def transcript(messages: object) -> Sequence[Any]:
    if not isinstance(messages, (list, tuple)):
        raise _wrong("messages", "a list of messages", messages)
    return messages
