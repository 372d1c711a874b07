"""Splitting a file's change across a move of HEAD into what git brought and what the agent did."""

from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from itertools import takewhile
from typing import NamedTuple

from stateplane_core.events.payloads import Checkout
from stateplane_core.state.files import ABSENT, version_key
from stateplane_core.state.ledger import WorkspaceLedger
from stateplane_core.workspace.git import Git
from stateplane_core.workspace.history import (
    Entry,
    Merging,
    OwnCommits,
    changes_in,
    merge_base,
    reflog,
    renames,
    was_fetched,
)
from stateplane_core.workspace.patches import Difference
from stateplane_core.workspace.versions import Versions

_MOST_MERGES = 5


class Move(NamedTuple):
    git: Git
    # With a slash at its end, or "" for the workspace's own repository.
    folder: str
    before: Checkout
    after: Checkout


def split(
    move: Move,
    files: Sequence[Difference],
    filtered: Collection[str],
    space: WorkspaceLedger,
    versions: Versions,
) -> list[Difference]:
    entries = reflog(move.git) if files else []
    if not _explains(entries, move):
        return list(files)
    if _may_have_kept_files(entries, move.before.head):
        files = [file for file in files if file.before != file.after]
    origins = _Origins(move, files, space, versions, OwnCommits(entries, move.before.began))
    return [part for file in files for part in origins.parts(file, file.path in filtered)]


def _explains(entries: list[Entry], move: Move) -> bool:
    """In a clone, or once the reflog is cleared, nothing shows that a commit is someone else's."""
    before = move.before
    if not entries:
        # A branch without a commit has no reflog to ask.
        return not move.after.head or was_fetched(move.git, move.after.head)
    if not before.head or any(entry.commit == before.head for entry in entries):
        return True
    return not before.began and not entries[-1].action.startswith("clone: ")


def _may_have_kept_files(entries: list[Entry], before: str | None) -> bool:
    """Otherwise git wrote what the commits changed, and a file that is as before was put back."""
    since = list(takewhile(lambda entry: entry.commit != before, entries))
    return not since or any(entry.action.startswith("reset: ") for entry in since)


class _Origins:
    def __init__(
        self,
        move: Move,
        files: Sequence[Difference],
        space: WorkspaceLedger,
        versions: Versions,
        own: OwnCommits,
    ) -> None:
        self._move, self._space, self._versions = move, space, versions
        self._paths = {file.path for file in files}
        self._trees: dict[str | None, dict[str, str]] = {}
        # For each version that the agent committed, the one that it made it from.
        self._made_from: dict[tuple[str, str], str] = {}
        for path, old, new in self._changes([(entry.commit, at) for entry, at in own.made]):
            self._made_from[path, new] = old
        # A first commit deletes nothing, wherever HEAD stood before it.
        for path, _, new in self._changes([(e.commit, at) for e, at in own.made if not e.parents]):
            if new == ABSENT:
                self._made_from.pop((path, new), None)
        for entry in own.merges[-_MOST_MERGES:]:
            self._note_merge(entry)
        self._before = self._committed(move.before.head, move.before.merging)
        self._after = self._committed(move.after.head, move.after.merging)
        resolved = own.resolved if move.before.merging else []
        for path, _, new in self._changes([(entry.commit, None) for entry in resolved]):
            self._made_from[path, new] = self._before.get(path, ABSENT)
        # Only where someone's work has to be carried over are the contents needed.
        mixed = [f.path for f in files if len({f.before, f.original, self._at(f.path)[0]}) > 1]
        ends = [(path, hash) for path in mixed for hash in self._at(path)]
        starts = [self._origin(path, hash) for path, hash in ends]
        versions.load([*starts, *(hash for _, hash in ends)], move.git)

    def parts(self, file: Difference, is_filtered: bool) -> Iterator[Difference]:
        path, versions, move = file.path, self._versions, self._move
        was, now = self._at(path)
        heads = {self._tree(end.head).get(path) for end in (move.before, move.after)}
        arrived = self._origin(path, now, until=was)
        is_own = arrived != now
        if arrived == was or (was == now and len(heads) == 1):
            brought = file.before
        elif is_filtered:
            # Its committed form cannot be compared with what is on disk.
            brought = file.before if is_own else file.after
        elif is_own and arrived == file.original:
            brought = file.before
        elif self._is_in_conflict(file.before, move.before):
            brought = arrived
        else:
            brought = versions.merge(
                self._origin(path, was) if is_own else was, file.before, arrived
            )
        if brought == file.before:
            yield file
            return
        original = versions.merge(file.before, file.original, brought)
        if file.original == ABSENT and ABSENT not in (was, brought) and self._builds_on_before:
            # Others edited a file that the agent made.
            original = ABSENT
        if file.before == file.original and self._is_in_conflict(file.after, move.after):
            # Git wrote the markers. Resolving them will be the agent's edit.
            brought = file.after
        yield Difference(path, file.before, brought, original, is_incoming=True)
        if brought != file.after:
            yield Difference(path, brought, file.after, original)

    @cached_property
    def _builds_on_before(self) -> bool:
        git, _, before, after = self._move
        if not before.head or not after.head:
            return False
        return merge_base(git, before.head, after.head) == before.head

    def _at(self, path: str) -> tuple[str, str]:
        return self._before.get(path, ABSENT), self._after.get(path, ABSENT)

    def _origin(self, path: str, version: str, until: str | None = None) -> str:
        """The version that the agent's commits led to this one from."""
        seen = set()
        while version not in seen:
            seen.add(version)
            if (known := self._space.originals.get(version_key(path, version))) is not None:
                return known
            version = self._made_from.get((path, version), version)
            if version == until:
                break
        return version

    def _is_in_conflict(self, hash: str, checkout: Checkout) -> bool:
        return bool(checkout.merging) and b"\n>>>>>>> " in (self._versions.text(hash) or b"")

    def _committed(self, head: str | None, merging: Merging | None) -> dict[str, str]:
        """The files at HEAD, with what a merge brings by itself."""
        if not merging or not all(map(self._move.git.knows, merging)):
            return self._tree(head)
        trees = list(map(self._tree, merging))
        sides = {path: [tree.get(path, ABSENT) for tree in trees] for path in self._paths}
        both = [path for path, hashes in sides.items() if len(set(hashes)) == 3]
        self._versions.load([hash for path in both for hash in sides[path]], self._move.git)
        files = {path: self._versions.merge(*hashes) for path, hashes in sides.items()}
        # The agent's version joined someone else's. If both are its own, HEAD's is the older.
        at_head, joining = trees[1:] if merging[1] == head else trees[:0:-1]
        for path in both:
            for own, other in ((at_head, joining), (joining, at_head)):
                version = other.get(path, ABSENT)
                if (path, own.get(path, ABSENT)) in self._made_from and files[path] != version:
                    self._made_from[path, files[path]] = version
        return files

    def _note_merge(self, entry: Entry) -> None:
        ours, theirs = entry.parents[:2]
        if base := merge_base(self._move.git, ours, theirs):
            by_itself, made = self._committed(ours, (base, ours, theirs)), self._tree(entry.commit)
            odd = {p for p in self._paths if made.get(p, ABSENT) != by_itself.get(p, ABSENT)}
            if entry.action.startswith("commit"):
                for path in odd:
                    self._made_from[path, made.get(path, ABSENT)] = by_itself.get(path, ABSENT)
            elif carried := {path: made[path] for path in odd & made.keys()}:
                self._follow_renames(base, ours, theirs, carried)
                self._follow_renames(base, theirs, ours, carried)

    def _follow_renames(self, base: str, editor: str, mover: str, merged: dict[str, str]) -> None:
        """Git carries one side's edit to the name that the other side gave the file."""
        git, folder = self._move[:2]
        moves = {
            old: folder + new for old, new in renames(git, base, mover) if folder + new in merged
        }
        for old, edited in git.tree(editor, moves).items():
            if old in moves and (start := self._origin(folder + old, edited)) != edited:
                path, version = moves[old], merged[moves[old]]
                self._versions.load([edited, start, version], git)
                self._made_from[path, version] = self._versions.merge(edited, start, version)

    def _tree(self, commit: str | None) -> dict[str, str]:
        if commit not in self._trees:
            git, folder = self._move[:2]
            tree = git.tree(commit, [path.removeprefix(folder) for path in self._paths])
            self._trees[commit] = {folder + path: hash for path, hash in tree.items()}
        return self._trees[commit]

    def _changes(self, steps: list[tuple[str, str | None]]) -> Iterator[tuple[str, str, str]]:
        for path, old, new in changes_in(self._move.git, steps):
            if old != new:
                yield self._move.folder + path, old, new
