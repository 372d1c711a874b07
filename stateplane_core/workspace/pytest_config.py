"""What the files on disk add to a run's command."""

import configparser
import re
import shlex
import tomllib
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

# In pytest's order: each file, and where in it the settings are.
_CONFIGURATION = (
    ("pytest.toml", ("pytest",)),
    ("pytest.ini", ("pytest",)),
    (".pytest.ini", ("pytest",)),
    ("pyproject.toml", ("tool", "pytest")),
    ("tox.ini", ("pytest",)),
    ("setup.cfg", ("tool:pytest",)),
)
_LARGEST_FILE = 2_000_000


class Settings(NamedTuple):
    # The folder that holds them.
    folder: str = "."
    addopts: tuple[str, ...] = ()
    testpaths: tuple[str, ...] = ()
    python_files: tuple[str, ...] = ("test_*.py", "*_test.py")
    norecursedirs: tuple[str, ...] = (".*", "build", "dist", "venv", "node_modules", "*.egg")


def configures_pytest(path: str) -> bool:
    return path.rpartition("/")[2] in ("conftest.py", *dict(_CONFIGURATION))


class Project:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._words: dict[str, frozenset[str] | None] = {}

    def has(self, path: str) -> bool:
        with suppress(OSError, ValueError):
            return (self._root / path).exists()
        return False

    def lacks_name(self, file: str, name: str) -> bool:
        """Whether the file can be read and nowhere has this word."""
        if file not in self._words:
            text = self._text(file)
            self._words[file] = None if text is None else frozenset(re.findall(r"\w+", text))
        words = self._words[file]
        return words is not None and name.isidentifier() and name not in words

    def pytest_settings(self, cwd: str) -> Settings:
        for folder in (Path(cwd), *Path(cwd).parents):
            for name, keys in _CONFIGURATION:
                with suppress(ValueError, KeyError, TypeError, configparser.Error):
                    if (text := self._text(f"{folder}/{name}")) is not None:
                        return _settings(folder.as_posix(), _table(name, text, keys))
        return Settings()

    def _text(self, path: str) -> str | None:
        file = self._root / path
        with suppress(OSError, ValueError):
            if file.is_file() and file.stat().st_size < _LARGEST_FILE:
                return file.read_text(encoding="utf-8-sig", errors="replace")
        return None


def _table(name: str, text: str, keys: tuple[str, ...]) -> dict[str, Any]:
    table: Any
    if name.endswith(".toml"):
        table = tomllib.loads(text)
    else:
        table = configparser.ConfigParser(interpolation=None)
        table.read_string(text)
    for key in keys:
        table = table[key]
    return dict(table.get("ini_options", table))


def _settings(folder: str, table: dict[str, Any]) -> Settings:
    given = {
        key: tuple(shlex.split(value) if isinstance(value, str) else map(str, value))
        for key, value in table.items()
        if key in Settings._fields[1:]
    }
    return Settings(folder, **given)
