"""File names as the log spells them, and the ones that are never worth reporting."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

_UNWATCHED = re.compile(
    r"""\.(?: git | hg | svn | jj | stateplane | (?:pytest|mypy|ruff)_cache | hypothesis | tox | nox
           | venv | eggs | ipynb_checkpoints | DS_Store | coverage(?:\..*)? )
    | __pycache__ | pytest-cache-files-\w+ | node_modules""",
    re.VERBOSE,
)
_STORE_SIBLINGS = ("", "-wal", "-shm", "-journal", ".pending")
_ESCAPED_BYTE = re.compile(rb"\\x([0-9a-f]{2})")


def spelled(name: bytes) -> str:
    """A name that can be stored: bytes that are not UTF-8, and blank names, become `\\xNN`."""
    text = name.decode("utf-8", "backslashreplace")
    return text if text.strip() else "".join(f"\\x{byte:02x}" for byte in name)


def exists(root: Path, path: str) -> bool:
    literal = path.encode("utf-8", "replace")
    unescaped = _ESCAPED_BYTE.sub(lambda match: bytes.fromhex(match[1].decode()), literal)
    return any(os.path.lexists(os.path.join(bytes(root), name)) for name in {literal, unescaped})


class Unwatched:
    """Caches, virtual environments and the store's own files. Make a new one for each look."""

    def __init__(self, root: Path, store_files: Sequence[Path]) -> None:
        self._root = root
        self._folders = {"": False}
        self._store_files = {
            spelled(bytes(file.relative_to(root))) + suffix
            for file in store_files
            if file.is_relative_to(root)
            for suffix in _STORE_SIBLINGS
        }

    def file(self, path: str) -> bool:
        folder, _, name = path.rpartition("/")
        return (
            self.folder(folder)
            or path in self._store_files
            or name.endswith((".pyc", ".egg-info"))
            or bool(_UNWATCHED.fullmatch(name))
        )

    def folder(self, path: str) -> bool:
        if path not in self._folders:
            self._folders[path] = self.file(path) or exists(self._root, f"{path}/pyvenv.cfg")
        return self._folders[path]
