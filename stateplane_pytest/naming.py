"""One id for a test, wherever pytest was started and whatever its rootdir is."""

import os
from pathlib import Path

import pytest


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
