"""Which session, store and folder a run belongs to."""

import os
from pathlib import Path
from typing import NamedTuple

import pytest

from stateplane_core.base.hooked import hooked_session
from stateplane_core.base.locations import default_store, repository_root
from stateplane_core.base.text import fingerprint

# Set while a run lasts, so that a pytest started by one of its tests can tell.
OUTER_RUN = "_STATEPLANE_OUTER_RUN"

_PROJECT_FILES = ("pytest.ini", "pytest.toml", "pyproject.toml", "tox.ini", "setup.cfg", "setup.py")


class Settings(NamedTuple):
    session: str
    store: str
    # What a relative path to the store starts from.
    store_base: Path
    # Only if the user or an adapter set it.
    workspace_id: str | None
    root: Path
    # An adapter named the root. Otherwise it is a guess that the session's log may correct.
    is_root_given: bool
    first_target: Path


def settings_for(config: pytest.Config) -> Settings | None:
    """None if this run is not to be recorded."""
    session = _given(config, "session")
    cwd, targets = config.invocation_params.dir, _targets(config)
    if session is None:
        hooked = hooked_session(str(_repository(cwd, targets) or cwd))
        session = config.getini("stateplane_session") or hooked or ""
    is_typed = any(a.startswith("--stateplane-session") for a in config.invocation_params.args)
    is_nested = os.environ.get(OUTER_RUN) == inherited_settings()
    if not session.strip() or (is_nested and not is_typed):
        return None
    if given_root := os.environ.get("_STATEPLANE_ROOT"):
        root = Path(given_root).resolve()
        if not is_typed and not _happens_in(root, cwd, targets):
            return None
    else:
        root = _repository(cwd, targets) or _rootdir(config).resolve()
    workspace_id = os.environ.get("STATEPLANE_WORKSPACE_ID") or None
    first_target = targets[0] if targets else cwd
    return Settings(
        session, *_store(config, root), workspace_id, root, bool(given_root), first_target
    )


def inherited_settings() -> str:
    """A test that sets these itself means its own pytest run to be recorded."""
    return fingerprint(*(os.environ.get(f"STATEPLANE_{name}", "") for name in ("SESSION", "DB")))


def _given(config: pytest.Config, name: str) -> str | None:
    flag: str | None = getattr(config.known_args_namespace, f"stateplane_{name}", None)
    return flag if flag is not None else os.environ.get(f"STATEPLANE_{name.upper()}") or None


def _store(config: pytest.Config, root: Path) -> tuple[str, Path]:
    if store := _given(config, "db"):
        return store, config.invocation_params.dir
    if store := config.getini("stateplane_db"):
        return store, config.inipath.parent if config.inipath else config.rootpath
    return str(default_store(root)), root


def _targets(config: pytest.Config) -> list[Path]:
    cwd = config.invocation_params.dir
    paths = [cwd / name.partition("::")[0] for name in config.known_args_namespace.file_or_dir]
    return [path.resolve() for path in paths if os.path.exists(path)]


def _happens_in(root: Path, cwd: Path, targets: list[Path]) -> bool:
    if any(place.is_relative_to(root) for place in (cwd.resolve(), *targets)):
        return True
    repository = repository_root(root)
    return repository is not None and any(
        root.is_relative_to(place) and place.is_relative_to(repository)
        for place in targets or [cwd.resolve()]
    )


def _repository(cwd: Path, targets: list[Path]) -> Path | None:
    ours = repository_root(cwd)
    if not targets or (ours and any(target.is_relative_to(ours) for target in targets)):
        return ours
    return repository_root(targets[0]) or ours


def _rootdir(config: pytest.Config) -> Path:
    # Pytest picks its rootdir before it knows our flags, so it takes a lone value for a test path.
    arguments = config.invocation_params.args
    if config.known_args_namespace.rootdir or "--stateplane-db" not in arguments:
        return config.rootpath
    cwd, targets = config.invocation_params.dir.resolve(), _targets(config)
    start = Path(os.path.commonpath(targets or [cwd]))
    start = start if start.is_dir() else start.parent
    for folder in (start, *start.parents):
        if any(os.path.isfile(folder / name) for name in _PROJECT_FILES):
            return folder
    common = Path(os.path.commonpath([cwd, start]))
    return common if common.parent != common else start
