"""Patches as the disk shows them, whichever tool or command made them."""

import os
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

from stateplane_core.base import locations
from stateplane_core.base.locks import Lock
from stateplane_core.events.payloads import DiskSeen, Payload, Watch
from stateplane_core.state.ledger import SUBFOLDER, Disk, WorkspaceLedger
from stateplane_core.workspace import names
from stateplane_core.workspace.contents import Contents
from stateplane_core.workspace.differences import Looks
from stateplane_core.workspace.git import Git, WorkspaceError
from stateplane_core.workspace.hidden import with_others_rules
from stateplane_core.workspace.patches import patches
from stateplane_core.workspace.scan import Scan, scan_folder, scan_repository
from stateplane_core.workspace.versions import Texts, Versions

_SAMPLE = 20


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
        self._lock = Lock()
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
        leads_out = not self.real_name(relative) and not os.path.isdir(file)
        if leads_out or self._unwatched().file(relative):
            return False
        with suppress(WorkspaceError):
            git = self._git()
            is_nested = git and locations.repository_root(file.parent) != self.repository_root
            return not git or not (is_nested or git.ignores(relative))
        return False

    def exists(self, path: str) -> bool:
        return names.exists(self.root, path)

    def real_name(self, path: str) -> str | None:
        return names.real_name(self.root, path)

    def scan(self, disk: Disk | None = None, protects: Sequence[str] = ()) -> Scan:
        """`disk` is the log's last look, and `protects` the globs of the rules."""
        last = disk if disk and disk.event else self._start
        known = last.watch if last else Watch()
        # A glob stays once its rule is gone, or else its files would seem to have changed.
        known = known.model_copy(update={"protects": tuple(sorted({*known.protects, *protects}))})
        return self._look(known)

    def remember_start(self) -> None:
        """Take the disk as it is now for the baseline, in case the log turns out to have none."""
        self._start = self.scan()

    def changes(self, space: WorkspaceLedger, scan: Scan, texts: Texts) -> list[Payload]:
        """The patches that lead from the log's last look to `scan`, then the new baseline."""
        disk = space.disk
        delta: dict[str, str | None] = {path: None for path in disk.files if path not in scan.files}
        delta |= {path: hash for path, hash in scan.files.items() if disk.files.get(path) != hash}
        if disk.event and (disk.head, disk.watch) == (scan.head, scan.watch) and not delta:
            return []
        versions = Versions(self._contents, space.copies, texts, scan.ignored | scan.filtered)
        before = Scan(disk.head, disk.files, disk.watch) if disk.event else self._start
        differences = []
        if before and before.files.get(SUBFOLDER) == scan.files.get(SUBFOLDER):
            looks = Looks(self.root, self._git(), self._contents, before, scan)
            differences = looks.differences(space, versions, self._unwatched().file)
        pulled_rules = {
            file.path: versions.text(file.original) or b""
            for file in differences
            if file.is_incoming and os.path.basename(file.path) == ".gitignore"
        }
        if pulled_rules and (git := self._git()):
            known = with_others_rules(scan.watch, git, pulled_rules)
            if known != scan.watch:
                return self.changes(space, self._look(known), texts)
        found = list(patches(differences, space, versions))
        for file in differences:
            # No commit holds what was there uncommitted, nor what we merged ourselves.
            was_uncommitted = before and file.original == before.files.get(file.path)
            if was_uncommitted or versions.is_made(file.original):
                versions.keep(file.path, file.original)
        for path in sorted(delta.keys() - scan.hidden, key=lambda p: p not in space.touched_files):
            versions.keep(path, delta[path])
        watch = None if scan.watch == disk.watch else scan.watch
        return [
            *found,
            DiskSeen(head=scan.head, files=delta, watch=watch, copies=versions.new_copies),
        ]

    def _look(self, known: Watch) -> Scan:
        with self._lock:
            try:
                # A file may vanish between being listed and being hashed.
                with suppress(WorkspaceError, FileNotFoundError):
                    return self._scan(known)
                return self._scan(known)
            except OSError as error:
                raise WorkspaceError(f"cannot read the workspace {self.root}: {error}") from None

    def _scan(self, known: Watch) -> Scan:
        if git := self._git():
            scan = scan_repository(git, self._contents, self._unwatched(), known)
        else:
            scan = scan_folder(self.root, self._contents, self._unwatched(), known)
        if subfolder := self.root.relative_to(self.repository_root).parts:
            scan.files[SUBFOLDER] = names.spelled(os.fsencode("/".join(subfolder)))
        return scan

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
