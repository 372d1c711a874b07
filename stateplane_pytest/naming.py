"""One id for a test and one command for a run, wherever pytest was started."""

import os
import shlex
import sys
from collections.abc import Iterator
from pathlib import Path

import pytest

_OUR_OPTIONS = ("--stateplane-session", "--stateplane-db")
_OUR_INI_KEYS = ("stateplane_session=", "stateplane_db=")
# What a test command is commonly given, and cannot run without.
_NEEDED_VARIABLES = ("PYTHONPATH", "PYTEST_PLUGINS", "DJANGO_SETTINGS_MODULE")


class Names:
    def __init__(self, root: str) -> None:
        self._root = os.path.join(root, "")
        self._paths: dict[str, str] = {}

    def path(self, file: str | Path) -> str:
        """Relative to the repository's root, or absolute outside it."""
        file = str(file)
        if file not in self._paths:
            # A link inside the repository keeps its own name; one that leads into it does not.
            known = file if file.startswith(self._root) else os.path.realpath(file)
            inside = os.path.join(known, "").startswith(self._root)
            name = (known[len(self._root) :] or ".") if inside else known
            self._paths[file] = name.replace(os.sep, "/")
        return self._paths[file]

    def is_ours(self, file: str) -> bool:
        is_installed = "site-packages" in file or "dist-packages" in file
        return os.path.isabs(file) and not is_installed and not os.path.isabs(self.path(file))

    def of(self, node: pytest.Item | pytest.Collector) -> str:
        _, separator, rest = node.nodeid.partition("::")
        return self.path(node.path) + separator + rest


def file_of(node: pytest.Item | pytest.Collector) -> pytest.File | None:
    return next((parent for parent in node.listchain() if isinstance(parent, pytest.File)), None)


def kind_of(node: pytest.Item | pytest.Collector) -> str:
    """Which collector finds this test: empty for plain Python. Others depend on a run's flags."""
    file = file_of(node)
    if type(file).__module__ == "_pytest.doctest":
        return "doctest"
    return "" if file is None or isinstance(file, pytest.Module) else type(file).__name__


def command_line(config: pytest.Config, root: Path) -> str:
    """The run's command, as someone would type it at the repository's root."""
    cwd = config.invocation_params.dir
    variables = [
        f"{name}={shlex.quote(value)}" for name in _NEEDED_VARIABLES if (value := os.getenv(name))
    ]
    program = "python -m pytest" if _runs_as_a_module() else "pytest"
    given = _without_our_options(iter(config.invocation_params.args))
    command = " ".join([*variables, program, *map(shlex.quote, given)])
    folder = cwd.relative_to(root) if cwd.is_relative_to(root) else cwd
    return command if cwd == root else f"cd {shlex.quote(folder.as_posix())} && {command}"


def _runs_as_a_module() -> bool:
    """That puts the current folder on the path, and many projects cannot be imported without it."""
    spec = getattr(sys.modules.get("__main__"), "__spec__", None)
    return spec is not None and spec.name == "pytest.__main__"


def _without_our_options(words: Iterator[str]) -> list[str]:
    kept: list[str] = []
    for word in words:
        if word in _OUR_OPTIONS:
            next(words, None)
        elif word.startswith(_OUR_INI_KEYS) and kept[-1:] in (["-o"], ["--override-ini"]):
            kept.pop()
        elif word.partition("=")[0] not in _OUR_OPTIONS:
            kept.append(word)
    return kept
