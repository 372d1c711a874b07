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
# Only these beside a `pyvenv.cfg`, or else that one file would hide any folder.
_VENV_PART = re.compile(
    r"bin|Scripts|[lL]ib|lib64|[iI]nclude|share|etc|man|pyvenv\.cfg|CACHEDIR\.TAG|\.gitignore|\.lock"
)
_STORE_SIBLINGS = ("", "-wal", "-shm", "-journal", ".pending")
_SECRETS = re.compile(
    r"""\.env(?:rc|\.(?!example|sample|template).*)? | .*\.(?:env|pem|key|tfvars) | id_[a-z0-9]+
    | \.(?:netrc|npmrc|pypirc|pgpass) | (?:credentials|secrets?)(?:\.(?:json|ya?ml|toml|txt))?""",
    re.VERBOSE,
)
_ESCAPED_BYTE = re.compile(rb"\\x([0-9a-f]{2})")


def spelled(name: bytes) -> str:
    """A name that can be stored: bytes that are not UTF-8, and blank names, become `\\xNN`."""
    text = name.decode("utf-8", "backslashreplace")
    return text if text.strip() else "".join(f"\\x{byte:02x}" for byte in name)


def exists(root: Path, path: str) -> bool:
    literal = path.encode("utf-8", "replace")
    unescaped = _ESCAPED_BYTE.sub(lambda match: bytes.fromhex(match[1].decode()), literal)
    return any(os.path.lexists(os.path.join(bytes(root), name)) for name in {literal, unescaped})


def real_name(root: Path, path: str) -> str | None:
    """Where a path leads once every link is followed. None if that is outside the root."""
    try:
        return Path(os.path.realpath(root / path)).relative_to(root).as_posix()
    except (ValueError, OSError):
        return None


def holds_secrets(path: str) -> bool:
    """By its name. Redaction knows only some secrets, so no line of such a file is stored."""
    return bool(_SECRETS.fullmatch(path.rpartition("/")[2]))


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
            or bool(folder and _VENV_PART.fullmatch(name) and self._is_venv(folder))
        )

    def folder(self, path: str) -> bool:
        if path not in self._folders:
            self._folders[path] = self.file(path)
        return self._folders[path]

    def _is_venv(self, folder: str) -> bool:
        return exists(self._root, f"{folder}/pyvenv.cfg")
