"""Patches as the disk shows them, whichever tool or command made them."""

import os
import threading
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from stateplane_core.base import locations
from stateplane_core.events.payloads import DiskSeen, Payload
from stateplane_core.state.files import ABSENT
from stateplane_core.state.ledger import SUBFOLDER, Disk
from stateplane_core.workspace import names
from stateplane_core.workspace.contents import (
    LARGEST_KEPT,
    TOTAL_KEPT,
    UNREAD,
    Contents,
    list_files,
)
from stateplane_core.workspace.git import Git, WorkspaceError
from stateplane_core.workspace.patches import Difference, patches

_SAMPLE = 20


class Scan(NamedTuple):
    """A commit, and the hash of each file that differs from it. Outside git, all files differ."""

    head: str | None
    files: dict[str, str]


def recorded_root(disk: Disk, guess: Path, near: Path) -> Path:
    """The folder that a log's baseline describes, or else `guess`. `near` may be inside it."""
    if locations.repository_root(guess) == guess:
        return guess / disk.files.get(SUBFOLDER, "")
    sample = list(islice(disk.files, _SAMPLE))
    folders = (guess, *guess.parents, near, *near.parents)
    found = {folder: sum(names.exists(folder, file) for file in sample) for folder in folders}
    best = max(found, key=found.__getitem__)
    return best if 2 * found[best] > len(sample) else guess


class Workspace:
    def __init__(self, root: Path, *, ignore: Sequence[Path] = ()) -> None:
        self.root = root.resolve()
        self._store_files = [file.resolve() for file in ignore]
        self._contents = Contents(self.root)
        self._lock = threading.Lock()
        self._start: Scan | None = None
        self._tracking: dict[Path, Git | None] = {}

    @property
    def repository_root(self) -> Path:
        return locations.repository_root(self.root) or self.root

    def watches(self, path: str) -> bool:
        """Whether a change to this file would show in a scan."""
        try:
            # The file itself may be a link, which is watched as a link.
            folder, name = os.path.split(os.path.normpath(self.root / path))
            file = Path(folder).resolve() / name
            relative = file.relative_to(self.root).as_posix()
        except (ValueError, OSError, RuntimeError):
            return False
        if self._unwatched().file(relative):
            return False
        with suppress(WorkspaceError):
            git = self._git()
            is_nested = git and locations.repository_root(file.parent) != self.repository_root
            return not git or not (is_nested or git.ignores(relative))
        return False

    def exists(self, path: str) -> bool:
        return names.exists(self.root, path)

    def scan(self) -> Scan:
        with self._lock:
            try:
                # A file may vanish between being listed and being hashed.
                with suppress(WorkspaceError):
                    return self._scan()
                return self._scan()
            except OSError as error:
                raise WorkspaceError(f"cannot read the workspace {self.root}: {error}") from None

    def remember_start(self) -> None:
        """Take the disk as it is now for the baseline, in case the log turns out to have none."""
        self._start = self.scan()

    def changes(self, disk: Disk, scan: Scan) -> list[Payload]:
        """The patches that lead from `disk` to `scan`, then the new baseline."""
        delta: dict[str, str | None] = {path: None for path in disk.files if path not in scan.files}
        delta |= {path: hash for path, hash in scan.files.items() if disk.files.get(path) != hash}
        if disk.event and disk.head == scan.head and not delta:
            return []
        seen = DiskSeen(head=scan.head, files=delta)
        before = Scan(disk.head, disk.files) if disk.event else self._start
        if before is None or before.files.get(SUBFOLDER) != scan.files.get(SUBFOLDER):
            return [seen]
        git = self._git()
        differences = self._differences(before, scan, git)
        hashes = [hash for file in differences for hash in (file.before, file.after)]
        contents = {hash: self._contents.get(hash) for hash in hashes}
        if git:
            missing = [hash for hash, content in contents.items() if content is None]
            contents |= git.blobs(missing, LARGEST_KEPT, TOTAL_KEPT)
        return [*patches(differences, contents.get), seen]

    def _scan(self) -> Scan:
        head, files = self._differing_files()
        if subfolder := self.root.relative_to(self.repository_root).parts:
            files[SUBFOLDER] = names.spelled(os.fsencode("/".join(subfolder)))
        return Scan(head, files)

    def _differing_files(self) -> Scan:
        unwatched = self._unwatched()
        if not (git := self._git()):
            hashes = self._contents.hashes(list_files(self.root, unwatched), "sha1", None)
            return Scan(None, {names.spelled(path): hashes[path] for path in sorted(hashes)})
        head, committed, deleted = git.status()
        paths = {path: names.spelled(path) for path in committed}
        paths = {path: name for path, name in paths.items() if not unwatched.file(name)}
        present = [path for path in paths if path not in deleted]
        hashes = self._contents.hashes(present, git.hash_algorithm(head), git)
        files = {
            name: hashes.get(path, ABSENT)
            for path, name in paths.items()
            if hashes.get(path, ABSENT) != committed[path]
        }
        return Scan(head, files)

    def _differences(self, before: Scan, after: Scan, git: Git | None) -> list[Difference]:
        paths = {path for path, _ in before.files.items() ^ after.files.items()}
        old_head = before.head
        if old_head and old_head != after.head and not (git and git.knows(old_head)):
            # As in a shallow clone. What the commits changed is unknown, so none is claimed.
            old_head = after.head
            if not after.head:
                paths &= before.files.keys()
        if git and old_head != after.head:
            paths |= git.changed_between(old_head, after.head)
        unwatched = self._unwatched()
        paths = {path for path in paths if not unwatched.file(path)}
        old_tree = new_tree = git.tree(old_head, paths) if git else {}
        if git and old_head != after.head:
            new_tree = git.tree(after.head, paths)
        differences = []
        for path in sorted(paths):
            committed = old_tree.get(path, ABSENT)
            old = before.files.get(path, committed)
            new = after.files.get(path, new_tree.get(path, ABSENT))
            if old != new and not self._only_left_the_scan(path, old, new, after):
                differences.append(Difference(path, old, new, is_revert=new == committed))
        return differences

    def _only_left_the_scan(self, path: str, old: str, new: str, after: Scan) -> bool:
        if path in after.files:
            return False
        if new == ABSENT:
            # It is ignored now, and not deleted.
            file = self.root / path
            return self.exists(path) and (os.path.islink(file) or not os.path.isdir(file))
        return old.startswith(UNREAD) and self._contents.is_still(path, old)

    def _unwatched(self) -> names.Unwatched:
        return names.Unwatched(self.root, self._store_files)

    def _git(self) -> Git | None:
        """Looked up each time, since an agent may run `git init`."""
        repository = self.repository_root
        if not (os.path.isfile(repository / ".git") or os.path.exists(repository / ".git/HEAD")):
            return None
        if repository not in self._tracking:
            git = Git(self.root, repository)
            # Git says nothing about a folder that it ignores.
            self._tracking[repository] = None if git.prefix and git.ignores("") else git
        return self._tracking[repository]
