"""What the files on disk add to a test run: pytest's settings, and where its files are."""

import configparser
import os
import re
import shlex
import tomllib
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from stateplane_core.base.locations import repository_root
from stateplane_core.workspace.names import real_name

# In pytest's order, each with the tables that it may keep its keys in.
CONFIG_FILES = {
    "pytest.toml": ["pytest"],
    ".pytest.toml": ["pytest"],
    "pytest.ini": ["pytest"],
    ".pytest.ini": ["pytest"],
    "pyproject.toml": ["tool.pytest.ini_options", "tool.pytest"],
    "tox.ini": ["pytest"],
    "setup.cfg": ["tool:pytest"],
}
_LARGEST_FILE = 2_000_000


class Settings(NamedTuple):
    # The folder that holds them.
    folder: str = "."
    addopts: tuple[str, ...] = ()
    testpaths: tuple[str, ...] = ()
    python_files: tuple[str, ...] = ("test_*.py", "*_test.py")
    norecursedirs: tuple[str, ...] = (".*", "build", "dist", "venv", "node_modules", "*.egg")


def configures_pytest(path: str) -> bool:
    return path.rpartition("/")[2] in ("conftest.py", *CONFIG_FILES)


class Project:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._words: dict[str, frozenset[str] | None] = {}

    def has(self, path: str) -> bool:
        return os.path.exists(self._root / path)

    def lacks_name(self, file: str, name: str) -> bool:
        """Whether the file can be read and nowhere has this word."""
        if file not in self._words:
            text = self.text(file)
            self._words[file] = None if text is None else frozenset(re.findall(r"\w+", text))
        words = self._words[file]
        return words is not None and name.isidentifier() and name not in words

    def pytest_settings(self, cwd: str) -> Settings | None:
        """None if they may be in a file that we must not read."""
        for folder in (Path(cwd), *Path(cwd).parents):
            for name in CONFIG_FILES:
                if self._leads_out(path := (folder / name).as_posix()) and self.has(path):
                    return None
                if settings := self.settings_in(path):
                    return settings
        return Settings()

    def settings_in(self, path: str) -> Settings | None:
        """None unless the file can be read and configures pytest."""
        folder, _, name = path.rpartition("/")
        with suppress(ValueError, TypeError, configparser.Error):
            text = self.text(path)
            keys = None if text is None else keys_in(name, text)
            # pytest's own files count even when they are empty.
            if keys is not None or (text is not None and name.lstrip(".").startswith("pytest.")):
                return _settings(folder or ".", keys or {})
        return None

    def text(self, path: str) -> str | None:
        file = self._root / path
        with suppress(OSError, ValueError):
            if file.is_file() and file.stat().st_size < _LARGEST_FILE and not self._leads_out(path):
                return file.read_text(encoding="utf-8-sig", errors="replace")
        return None

    def _leads_out(self, path: str) -> bool:
        is_inside = Path(os.path.normpath(self._root / path)).is_relative_to(self._root)
        return is_inside and real_name(self._root.resolve(), path) is None


def keys_in(name: str, text: str) -> dict[str, Any] | None:
    """The keys that a configuration file gives pytest. None if it has no table for them."""
    # With -c, a file may have any name.
    others = (
        ["tool:pytest"] if name.endswith(".cfg") else [*CONFIG_FILES["pyproject.toml"], "pytest"]
    )
    places = CONFIG_FILES.get(name, others)
    if not name.endswith(".toml"):
        parser = configparser.ConfigParser(interpolation=None, strict=False, allow_no_value=True)
        parser.read_string(text)
        return next((dict(parser[at]) for at in places if at in parser), None)
    tables = tomllib.loads(text)
    for place in places:
        table: Any = tables
        for part in place.split("."):
            table = table.get(part) if isinstance(table, dict) else None
        if isinstance(table, dict):
            return table
    return None


def _settings(folder: str, table: dict[str, Any]) -> Settings:
    given = {
        key: tuple(shlex.split(value) if isinstance(value, str) else map(str, value))
        for key, value in table.items()
        if key in Settings._fields[1:]
    }
    return Settings(folder, **given)


def from_repository(report: Path, file: str) -> str:
    """A report counts from pytest's rootdir, which may lie between it and the repository's root."""
    if root := repository_root(report.resolve().parent):
        for folder in report.resolve().relative_to(root).parents:
            if os.path.isfile(f"{root / folder}/{file}"):
                return (folder / file).as_posix()
    return file
