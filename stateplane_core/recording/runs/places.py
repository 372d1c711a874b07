"""Where the files that a runner or a checker names are, from the repository's root."""

import posixpath
import re
from collections.abc import Iterable
from functools import cached_property
from itertools import islice

from stateplane_core.capture.paths import Paths, is_absolute, is_within
from stateplane_core.capture.runners.scripts import SOMEWHERE, Section
from stateplane_core.capture.runners.sightings import ToolRun
from stateplane_core.state.ledger import WorkspaceLedger
from stateplane_core.workspace.pytest_config import Project
from stateplane_core.workspace.watcher import Workspace

_PACKAGE_FOLDERS = ("packages", "apps", "libs", "services", ".")
_GO_MODULE = re.compile(
    r"(?:(?:github\.com|gitlab\.com|bitbucket\.org|golang\.org)/[^/]++/|[^/.]++\.[^/]++/)?"
    r"[^/]++(?:/v\d++(?=/|$))?/?"
)


def is_same_path(one: str, other: str) -> bool:
    """One of them may be in full, or lack its start."""
    short, long = sorted((one, other), key=lambda path: len(path.removeprefix(SOMEWHERE)))
    if short.startswith(SOMEWHERE):
        return f"/{long}".endswith(short.removeprefix(SOMEWHERE))
    return one == other or (is_absolute(long) and long.endswith(f"/{short}"))


def is_under(file: str, folder: str) -> bool:
    if folder.startswith(SOMEWHERE):
        return folder != SOMEWHERE and f"{folder.removeprefix(SOMEWHERE)}/" in f"/{file}/"
    if is_absolute(file) and not is_absolute(folder):
        # The project's root is unknown.
        return folder == "." or f"/{folder}/" in f"{file}/"
    return is_within(file, folder) or is_same_path(file, folder)


class Places:
    def __init__(
        self, run: ToolRun, space: WorkspaceLedger, workspace: Workspace | None, earlier: str
    ) -> None:
        """`earlier` is the folder that the shell may still be in."""
        self._space, self.earlier = space, earlier
        self.project = Project(workspace.repository_root) if workspace else None
        self._paths, self._base = run.paths, "."
        if workspace:
            self._paths = Paths(workspace.repository_root.as_posix(), remote=False)
            self._base = self._paths.spell(workspace.root.as_posix())
        self._cwd = self._paths.spell_test_file(run.cwd, self._base)
        self._earlier = self._paths.spell(run.cwd, posixpath.join(self._base, earlier))

    def folder(self, section: Section, files: Iterable[str] = ()) -> str:
        """Where a package's paths start from. `files` are some that it printed."""
        if section.stated and not is_absolute(
            stated := self._paths.spell_test_file(section.stated)
        ):
            return stated
        folder, samples = section.folder, [f for f in islice(files, 3) if f and not is_absolute(f)]
        if folder.startswith(f"{SOMEWHERE}/"):
            name = posixpath.basename(section.stated or folder)
            guesses = (self._paths.spell(f"{each}/{name}", self._cwd) for each in _PACKAGE_FOLDERS)
            found = (g for g in guesses if self.project and self.project.has(f"{g}/package.json"))
            return next(found, f"{SOMEWHERE}/{name}")
        if folder == SOMEWHERE:
            return folder
        choices = [self._paths.spell_test_file(folder, cwd) for cwd in (self._cwd, self._earlier)]
        known = (c for c in choices if any(self.has(self.file(file, c)) for file in samples))
        return next(known, choices[0])

    def has_wandered(self, section: Section, files: Iterable[str]) -> bool:
        """Whether the files show that an earlier call's `cd` still held."""
        return self._earlier != self._cwd and self.folder(section, files) == self._earlier

    def file(self, printed: str, folder: str) -> str:
        if folder.startswith(SOMEWHERE) and not is_absolute(printed):
            return f"{SOMEWHERE}{posixpath.normpath(f'/{folder[2:]}/{printed}'.replace('//', '/'))}"
        if printed.endswith(".rs") and not is_absolute(folder):
            # Cargo gives paths from its workspace's root, wherever it is run.
            return _overlapped(folder, self._paths.spell_test_file(printed))
        return self._paths.spell_test_file(printed, folder)

    def in_package(self, printed: str, package: str, folder: str) -> str:
        """Go names a test's file without its folder, and its package by import path."""
        if "/" in printed or not package:
            return self.file(printed, folder)
        parts = package.split("/")[-20:]
        tails = ("/".join([*parts[at:], printed]) for at in range(len(parts) + 1))
        known = (path for tail in tails if self.has(path := _overlapped(folder, tail)))
        inside = package[module.end() :] if (module := _GO_MODULE.match(package)) else package
        return next(known, _overlapped(folder, posixpath.join(inside, printed)))

    def on_class_path(self, printed: str, folder: str) -> str:
        """Java names a file from its source folder."""
        guesses = [self.file(f"src/{kind}/java/{printed}", folder) for kind in ("test", "main")]
        known = [path for path in guesses if self.has(path)]
        known += [path for path in self._seen if path.endswith(f"/{printed}")]
        if known or self.project or "/" not in printed:
            return known[0] if known else f"{SOMEWHERE}/{printed}"
        return guesses[not re.search(r"(?:Tests?|IT|TestCase)\.\w+$|/Test\w*\.\w+$", printed)]

    def has(self, path: str) -> bool:
        return self.project.has(path) if self.project else path in self._seen

    def last_edit(self, file: str | None) -> int:
        name = posixpath.basename(file or "")
        edits = self._edits.get(name, ())
        return max((at for at, path in edits if file and is_same_path(path, file)), default=0)

    @cached_property
    def _seen(self) -> dict[str, None]:
        return dict.fromkeys([*self._space.touched_files, *self._space.viewed_files])

    @cached_property
    def _edits(self) -> dict[str, list[tuple[int, str]]]:
        edits: dict[str, list[tuple[int, str]]] = {}
        for event, path in self._space.patches.items():
            spelled = self._paths.spell_test_file(path, self._base)
            edits.setdefault(posixpath.basename(path), []).append((event, spelled))
        return edits


def _overlapped(folder: str, path: str) -> str:
    """`a/b` and `b/c` make `a/b/c`."""
    parts = [] if folder == "." else folder.split("/")
    if is_absolute(path):
        return path
    for at in range(len(parts)):
        if path.startswith("/".join(parts[at:]) + "/"):
            return "/".join([*parts[:at], path])
    return posixpath.normpath("/".join([*parts, path]))
