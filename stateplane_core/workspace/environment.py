"""Pointing an agent's own `pytest` calls at the agent's session, through the environment."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from stateplane_core.base.locks import Lock
from stateplane_core.store import label_of

SESSION = "STATEPLANE_SESSION"
DB = "STATEPLANE_DB"
WORKSPACE_ID = "STATEPLANE_WORKSPACE_ID"
ROOT = "_STATEPLANE_ROOT"

_lock = Lock()
_running: list[Mapping[str, str]] = []
_users_own: dict[str, str | None] = {}


@contextmanager
def wired(variables: Mapping[str, str]) -> Iterator[None]:
    """Set the variables while a tool runs. An empty mapping stands for a session with none.

    A process has one environment. While tools of two sessions overlap, neither is wired, and their
    test runs are read from the tools' output instead.
    """
    with _lock:
        if not _running:
            _users_own.update({name: os.getenv(name) for name in (SESSION, DB, WORKSPACE_ID, ROOT)})
        _running.append(variables)
        _apply()
    try:
        yield
    finally:
        with _lock:
            _running.remove(variables)
            _apply()


def users_setting(name: str) -> str | None:
    """A variable as the user set it, whatever is wired just now."""
    with _lock:
        return _users_own[name] if _running else os.getenv(name)


def _apply() -> None:
    wanted: Mapping[str, str | None] = _users_own
    if any(variables != _running[0] for variables in _running):
        wanted = {}
    elif _running and _running[0]:
        wanted = _running[0]
        # The user's own URL for this store may hold the password that ours leaves out.
        if "@" in (_users_own[DB] or "") and label_of(_users_own[DB] or "") == wanted[DB]:
            wanted = {**wanted, DB: _users_own[DB]}
    for name in _users_own:
        if (value := wanted.get(name)) is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value
