"""Files' hashes before and after, as patches."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from stateplane_core.events.payloads import Change, FileChanged
from stateplane_core.state.files import ABSENT

# Matching lines in order is quadratic; in a longer file, a line that only moved is not counted.
_MOST_ORDERED_LINES = 20_000
_BINARY_PROBE = 8000

Content = Callable[[str], bytes | None]


class Difference(NamedTuple):
    path: str
    before: str
    after: str
    # An uncommitted change was undone.
    is_revert: bool


def patches(differences: Sequence[Difference], content: Content) -> Iterator[FileChanged]:
    old_paths = _renames(differences, content)
    moved = set(old_paths.values())
    for file in differences:
        if file.path in old_paths:
            yield FileChanged(
                path=file.path,
                change="renamed",
                old_path=old_paths[file.path],
                before_hash=file.after,
                after_hash=file.after,
                added_lines=0,
                removed_lines=0,
            )
        elif file.path not in moved:
            added, removed = _line_counts(content(file.before), content(file.after))
            change = _change(file)
            yield FileChanged(
                path=file.path,
                change=change,
                before_hash=None if change == "created" else file.before,
                after_hash=file.after or None,
                added_lines=added,
                removed_lines=removed,
            )


def _change(file: Difference) -> Change:
    if file.after == ABSENT:
        return "deleted"
    if file.is_revert:
        return "reverted"
    return "created" if file.before == ABSENT else "modified"


def _renames(differences: Sequence[Difference], content: Content) -> dict[str, str]:
    """New path to old path, where the content is the same. Files that kept their name go first."""
    old_paths: dict[str, str] = {}
    for by_name in (True, False):
        taken = set(old_paths.values())
        deleted: dict[tuple[str, str], list[str]] = {}
        for file in reversed(differences):
            # Any two empty files are alike.
            is_telling = by_name or content(file.before) != b""
            if file.after == ABSENT and file.path not in taken and is_telling:
                name = file.path.rpartition("/")[2] if by_name else ""
                deleted.setdefault((file.before, name), []).append(file.path)
        for file in differences:
            name = file.path.rpartition("/")[2] if by_name else ""
            sources = deleted.get((file.after, name))
            if sources and file.before == ABSENT and file.path not in old_paths:
                old_paths[file.path] = sources.pop()
    return old_paths


def _line_counts(before: bytes | None, after: bytes | None) -> tuple[int | None, int | None]:
    if before is None or after is None or b"\0" in before[:_BINARY_PROBE] + after[:_BINARY_PROBE]:
        return None, None
    old, new = before.splitlines(keepends=True), after.splitlines(keepends=True)
    kept = _lines_in_common(old, new)
    return len(new) - kept, len(old) - kept


def _lines_in_common(old: Sequence[bytes], new: Sequence[bytes]) -> int:
    """The length of the longest common subsequence, with one bit for each old line."""
    if max(len(old), len(new)) > _MOST_ORDERED_LINES:
        return (Counter(old) & Counter(new)).total()
    places: dict[bytes, int] = {}
    for index, line in enumerate(old):
        places[line] = places.get(line, 0) | 1 << index
    unmatched = every_line = (1 << len(old)) - 1
    for line in new:
        matched = unmatched & places.get(line, 0)
        unmatched = ((unmatched + matched) | (unmatched - matched)) & every_line
    return len(old) - unmatched.bit_count()
