"""Where the repository and the default store are."""

import os
from pathlib import Path

STORE_PATH = Path(".stateplane", "state.db")


def repository_root(start: Path) -> Path | None:
    # In a linked work tree or a submodule, `.git` is a file.
    return _nearest_holding(Path(".git"), start)


def default_store(start: Path) -> Path:
    root = repository_root(start) or _nearest_holding(STORE_PATH, start) or start.resolve()
    return root / STORE_PATH


def _nearest_holding(entry: Path, start: Path) -> Path | None:
    start = start.resolve()
    return next((at for at in (start, *start.parents) if os.path.exists(at / entry)), None)
