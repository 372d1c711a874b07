"""One spelling for each file, however a call named it. Nothing here looks at the disk."""

import posixpath
import re
from dataclasses import dataclass

# Where sandboxes mount the project.
_MOUNT = re.compile(
    r"/(?:testbed|workspaces/[^/]+|workspace/[^/_][^/]{0,200}?__[^/]+|workspace|repo|app|code"
    r"|usr/src/app)(?:/|$)"
)
_TEMPORARY = re.compile(r"(?:/private)?(?:/tmp|/var/tmp|/var/folders)(?:/|$)")
_DRIVE = re.compile(r"[A-Za-z]:[\\/]")
_SOURCE_SUFFIXES = frozenset(
    """py pyi pyx pxd js jsx mjs cjs ts tsx vue svelte css scss c h cc cpp cxx hpp cs go rs java
    kt kts scala swift m mm rb php pl lua r jl ex exs erl hs ml clj dart zig sh bash zsh ps1 sql
    proto tf toml cfg ini yaml yml gradle cmake mk bzl""".split()  # noqa: SIM905
)
_SOURCE_NAMES = frozenset(
    {"Makefile", "Dockerfile", "CMakeLists.txt", "package.json", "tsconfig.json", "go.mod"}
)


@dataclass(frozen=True)
class Paths:
    """Spells paths relative to `root` when they are under it, and otherwise in full."""

    root: str | None = None
    # The files are elsewhere, so the root is at best a guess from this one call.
    remote: bool = True

    def spell(self, path: str, cwd: str = ".") -> str:
        path = _joined(cwd, path)
        if self.root and path.startswith(".."):
            path = _joined(self.root, path)
        if not is_absolute(path):
            return path
        if self.root and is_within(path, self.root):
            return path[len(self.root) :].lstrip("/") or "."
        return unmounted(path) if self.remote else path

    def spell_test_file(self, path: str, cwd: str = ".") -> str:
        """A test in a sandbox's copy of the project is the same test as here."""
        return unmounted(self.spell(path, cwd))


def guess_root(folder: str) -> str | None:
    """The project's root, for a call that works in this absolute folder."""
    folder = _joined(".", folder)
    if not is_absolute(folder) or folder == "/" or _MOUNT.match(folder):
        return None
    return None if _TEMPORARY.fullmatch(folder) else folder


def unmounted(path: str) -> str:
    mount = _MOUNT.match(path)
    return (path[mount.end() :] or ".") if mount else path


def is_absolute(path: str) -> bool:
    return path.startswith(("/", "~")) or bool(_DRIVE.match(path))


def is_temporary(path: str) -> bool:
    return bool(_TEMPORARY.match(path))


def is_within(path: str, folder: str) -> bool:
    if folder == ".":
        return not is_absolute(path) and not path.startswith("../")
    return path == folder or path.startswith(folder.rstrip("/") + "/")


def is_source(path: str) -> bool:
    """Code and configuration, as against prose, logs and data."""
    name = posixpath.basename(path)
    return name in _SOURCE_NAMES or posixpath.splitext(name)[1][1:].lower() in _SOURCE_SUFFIXES


def _joined(cwd: str, path: str) -> str:
    path = path.replace("\\", "/")
    return posixpath.normpath(path if is_absolute(path) else f"{cwd}/{path}")
