"""Files' hashes before and after, as patches with their diffs and net changes."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from stateplane_core.events.payloads import Change, FileChanged, NetChange
from stateplane_core.state.files import ABSENT, first_name
from stateplane_core.state.ledger import WorkspaceLedger
from stateplane_core.workspace.lines import Comparison, summary_of
from stateplane_core.workspace.versions import Versions


class Difference(NamedTuple):
    path: str
    before: str
    after: str
    # What the file would now hold without the agent's work.
    original: str
    # An uncommitted change was undone.
    is_revert: bool = False
    is_incoming: bool = False


def patches(
    differences: Sequence[Difference], space: WorkspaceLedger, versions: Versions
) -> Iterator[FileChanged]:
    """Others' come first: where one command both pulled and edited, the edit is on top."""
    for file in differences:
        if file.is_incoming:
            yield _patch(file, space, versions)
    own = {file.path: file for file in differences if not file.is_incoming}
    old_paths = _renames(list(own.values()), versions)
    moved = set(old_paths.values())
    # A flood of generated files must not use up what the edits to real ones need.
    for file in sorted(own.values(), key=lambda file: file.original == ABSENT):
        if file.path in old_paths:
            yield _rename(own[old_paths[file.path]], file, space, versions)
        elif file.path not in moved:
            yield _patch(file, space, versions)


def counted_from(path: str, original: str, space: WorkspaceLedger) -> str | None:
    """A renamed file's lines are counted against what it held under its first name."""
    file = space.touched_files.get(path)
    source = space.touched_files.get(file.old_path) if file and file.old_path else None
    return source.original_hash if source and original == ABSENT else original


def _patch(file: Difference, space: WorkspaceLedger, versions: Versions) -> FileChanged:
    change = _change(file)
    start = counted_from(file.path, file.original, space)
    if file.is_incoming and start != file.original:
        # What a renamed file held under its first name lacks the others' lines.
        start = None
    is_agents = not file.is_incoming or file.original != file.after
    is_shown = is_agents and versions.may_show(file.path, file.before, file.after)
    added, removed = _counts(versions.compare(file.before, file.after))
    return FileChanged(
        path=file.path,
        change=change,
        before_hash=None if change == "created" else file.before,
        after_hash=file.after or None,
        added_lines=added,
        removed_lines=removed,
        net=_net(file, start, versions, is_shown=is_shown),
        incoming=file.is_incoming,
        diff=versions.diff(file.before, file.after) if is_shown and not file.is_incoming else None,
    )


def _rename(
    old: Difference, new: Difference, space: WorkspaceLedger, versions: Versions
) -> FileChanged:
    is_moved = new.original == ABSENT and first_name(space, old.path)
    start = counted_from(old.path, old.original, space) if is_moved else new.original
    is_shown = start != new.after and versions.may_show(new.path, new.after)
    return FileChanged(
        path=new.path,
        change="renamed",
        old_path=old.path,
        before_hash=new.after,
        after_hash=new.after,
        added_lines=0,
        removed_lines=0,
        net=_net(new, start, versions, is_shown=is_shown),
    )


def _net(file: Difference, start: str | None, versions: Versions, *, is_shown: bool) -> NetChange:
    if start == file.after:
        return NetChange(original_hash=file.original, added_lines=0, removed_lines=0)
    added, removed = _counts(versions.compare(start, file.after))
    # The first lines of a new file say little about it.
    is_quoted = is_shown and ABSENT not in (start, file.after)
    shown = versions.compare(start, file.after, to_show=True) if is_quoted else None
    return NetChange(
        original_hash=file.original,
        added_lines=added,
        removed_lines=removed,
        summary=summary_of(shown.removed, shown.added) if shown else "",
    )


def _counts(comparison: Comparison | None) -> tuple[int | None, int | None]:
    return (len(comparison.added), len(comparison.removed)) if comparison else (None, None)


def _change(file: Difference) -> Change:
    if file.after == ABSENT:
        return "deleted"
    if file.is_revert:
        return "reverted"
    return "created" if file.before == ABSENT else "modified"


def _renames(differences: Sequence[Difference], versions: Versions) -> dict[str, str]:
    """New path to old path, where the content is the same. Files that kept their name go first."""
    old_paths: dict[str, str] = {}
    for by_name in (True, False):
        taken = set(old_paths.values())
        deleted: dict[tuple[str, str], list[str]] = {}
        for file in reversed(differences):
            # Any two empty files are alike.
            is_telling = by_name or versions.text(file.before) != b""
            if file.after == ABSENT and file.path not in taken and is_telling:
                name = file.path.rpartition("/")[2] if by_name else ""
                deleted.setdefault((file.before, name), []).append(file.path)
        for file in differences:
            name = file.path.rpartition("/")[2] if by_name else ""
            sources = deleted.get((file.after, name))
            if sources and file.before == ABSENT and file.path not in old_paths:
                old_paths[file.path] = sources.pop()
    return old_paths
