"""The project around the current folder: its pytest settings, its store and its workspace."""

import configparser
import tomllib
from pathlib import Path
from typing import Any, NamedTuple

from stateplane_core.base.errors import InvalidInputError
from stateplane_core.base.hooked import hooked_root
from stateplane_core.base.locations import default_store, repository_root, store_file
from stateplane_core.state.ledger import Disk
from stateplane_core.workspace.git import Git
from stateplane_core.workspace.pytest_config import CONFIG_FILES, keys_in
from stateplane_core.workspace.watcher import Workspace, recorded_root

_ROOT_MARKS = ("pyproject.toml", "setup.py")


class PytestConfig(NamedTuple):
    folder: Path | None = None
    session: str = ""
    db: str = ""


def pytest_config(start: Path) -> PytestConfig:
    """Read without pytest, which may not be installed and is slow to import."""
    folders = (start, *start.parents)
    for file in (folder / name for folder in folders for name in CONFIG_FILES):
        if (keys := _pytest_keys(file)) is not None:
            values = (str(keys.get(f"stateplane_{key}", "")).strip() for key in ("session", "db"))
            return PytestConfig(file.parent, *values)
    marked = (at for mark in _ROOT_MARKS for at in folders if (at / mark).is_file())
    return PytestConfig(next(marked, None))


def project_store(start: Path, config: PytestConfig) -> str:
    if config.folder and config.db:
        is_url = "://" in config.db
        return config.db if is_url else str(config.folder / Path(config.db).expanduser())
    nearest = default_store(start)
    return str(nearest if store_file(nearest).exists() else default_store(config.folder or start))


def workspace_root(start: Path, config: PytestConfig, disk: Disk, store: str) -> Path | None:
    """The folder to watch. None if there is no project here, or the log describes another one."""
    repository = repository_root(start)
    if not disk.event:
        hooked = hooked_root(str(start))
        return repository or (Path(hooked) if hooked else config.folder)
    is_own_store = store == str(default_store(start))
    guess = repository or (Path(store).parents[1] if is_own_store else config.folder or start)
    root = recorded_root(disk, guess, start)
    if is_own_store:
        return root
    if disk.head:
        return root if repository and Git(root, repository).knows(disk.head) else None
    return root if any(map(Workspace(root).exists, disk.files)) else None


def _pytest_keys(file: Path) -> dict[str, Any] | None:
    """None if pytest would pass over this file."""
    try:
        text = file.read_text("utf-8-sig", "replace")
        keys = keys_in(file.name, text)
    except OSError:
        return None
    except (tomllib.TOMLDecodeError, configparser.Error) as error:
        if "stateplane_" in text:
            raise InvalidInputError(f"cannot read the settings in {file}: {error}") from None
        return None
    return {} if keys is None and "pytest" in file.name else keys
