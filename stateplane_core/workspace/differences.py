"""Which files differ between two looks, and whose change each is."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path

from stateplane_core.events.payloads import Checkout
from stateplane_core.state.files import ABSENT, original_of
from stateplane_core.state.ledger import WorkspaceLedger
from stateplane_core.workspace import names
from stateplane_core.workspace.contents import UNREAD, Contents
from stateplane_core.workspace.git import Git
from stateplane_core.workspace.hidden import Protected
from stateplane_core.workspace.origins import Move, split
from stateplane_core.workspace.patches import Difference, counted_from
from stateplane_core.workspace.scan import Scan
from stateplane_core.workspace.versions import Versions


class Looks:
    """Two looks at one workspace."""

    def __init__(
        self, root: Path, git: Git | None, contents: Contents, before: Scan, after: Scan
    ) -> None:
        self._root, self._git, self._contents = root, git, contents
        self._before, self._after = before, after
        self._old_head = before.head
        if before.head not in (None, after.head) and not (git and git.knows(before.head or "")):
            # As in a shallow clone. What the commits changed is unknown, so none is claimed.
            self._old_head = after.head

    def differences(
        self, space: WorkspaceLedger, versions: Versions, is_unwatched: Callable[[str], bool]
    ) -> list[Difference]:
        by_folder: dict[str, list[Difference]] = {}
        folders = sorted(self._after.watch.checkouts, key=len, reverse=True)
        for file in self._changed(space, is_unwatched):
            folder = next(folder for folder in folders if file.path.startswith(folder))
            by_folder.setdefault(folder, []).append(file)
        differences: list[Difference] = []
        for folder, files in by_folder.items():
            git = Git(self._root / folder, self._root / folder) if folder else self._git
            starts = [counted_from(file.path, file.original, space) for file in files]
            versions.load([*starts, *(hash for f in files for hash in (f.before, f.after))], git)
            if git and (move := self._move(git, folder)):
                files = split(move, files, self._after.filtered, space, versions)
                hashes = (hash for f in files for hash in (f.before, f.after, f.original))
                versions.load(hashes, git)
            differences += (file for file in files if file.before != file.after)
        return differences

    def _move(self, git: Git, folder: str) -> Move | None:
        before, after = (
            self._before.watch.checkouts.get(folder),
            self._after.watch.checkouts[folder],
        )
        if folder:
            before = before or Checkout()
        elif before:
            before = before.model_copy(update={"head": self._old_head})
            after = after.model_copy(update={"head": self._after.head})
        if not before or (before.head, before.merging) == (after.head, after.merging):
            return None
        return (
            Move(git, folder, before, after) if not before.head or git.knows(before.head) else None
        )

    def _changed(
        self, space: WorkspaceLedger, is_unwatched: Callable[[str], bool]
    ) -> Iterator[Difference]:
        git, before, after, old_head = self._git, self._before, self._after, self._old_head
        paths = {path for path, _ in before.files.items() ^ after.files.items()}
        if before.head and not after.head and not old_head:
            paths &= before.files.keys()
        if git and old_head != after.head:
            paths |= git.changed_between(old_head, after.head)
        paths = {path for path in paths if not is_unwatched(path) and not self._is_first_seen(path)}
        old_tree = new_tree = after.committed or {}
        if git and (old_head != after.head or not paths <= new_tree.keys()):
            old_tree = new_tree = git.tree(after.head, paths)
        if git and old_head != after.head:
            old_tree = git.tree(old_head, paths)
        for path in sorted(paths):
            committed = old_tree.get(path, ABSENT)
            old = before.files.get(path, committed)
            new = after.files.get(path, new_tree.get(path, ABSENT))
            # One command may have pulled a change and undone it.
            is_behind = old == committed != new_tree.get(path, ABSENT)
            if (old != new or is_behind) and not self._only_left_the_scan(path, old, new):
                yield Difference(path, old, new, original_of(space, path, old), new == committed)

    def _is_first_seen(self, path: str) -> bool:
        """The earlier look did not look for it, so nothing says that it has changed."""
        known = self._before.watch
        if path in self._before.files:
            return False
        if path in self._after.filtered and not known.checkouts:
            return True
        return path in self._after.hidden and not Protected(known.protects, known.links).file(path)

    def _only_left_the_scan(self, path: str, old: str, new: str) -> bool:
        if path in self._after.files:
            return False
        if new == ABSENT:
            # It is ignored now, and not deleted.
            file, folder = self._root / path, os.path.dirname(path) or "."
            is_there = names.real_name(self._root, folder) == folder and names.exists(
                self._root, path
            )
            return is_there and (os.path.islink(file) or not os.path.isdir(file))
        return old.startswith(UNREAD) and self._contents.is_still(path, old)
