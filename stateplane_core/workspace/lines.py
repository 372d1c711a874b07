"""Comparing and merging texts by line."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from stateplane_core.base.text import one_line

# Matching lines in order is quadratic; among more, a line that only moved is not counted.
_MOST_ORDERED_LINES = 20_000
_CONTEXT = 3
_LONGEST_SUMMARY = 160
_LONGEST_QUOTE = 100

Lines = Sequence[bytes]


class Hunk(NamedTuple):
    """The old lines from `start` up to `end` give way to `added`."""

    start: int
    end: int
    added: Lines


class Comparison:
    def __init__(self, before: bytes, after: bytes) -> None:
        self._old = before.splitlines(keepends=True)
        self.hunks = _hunks(self._old, after.splitlines(keepends=True))
        self.removed = [line for hunk in self.hunks for line in self._old[hunk.start : hunk.end]]
        self.added = [line for hunk in self.hunks for line in hunk.added]
        if max(len(self.removed), len(self.added)) > _MOST_ORDERED_LINES:
            self.removed, self.added = without_common(self.removed, self.added)

    def unified(self) -> Iterator[bytes]:
        groups: list[list[Hunk]] = []
        for hunk in self.hunks:
            if not groups or hunk.start - groups[-1][-1].end > 2 * _CONTEXT:
                groups.append([])
            groups[-1].append(hunk)
        shift = 0
        for group in groups:
            start = at = max(0, group[0].start - _CONTEXT)
            end = min(len(self._old), group[-1].end + _CONTEXT)
            growth = sum(len(hunk.added) - (hunk.end - hunk.start) for hunk in group)
            old, new = _range(start, end - start), _range(start + shift, end - start + growth)
            yield b"@@ -%s +%s @@\n" % (old, new)
            for hunk in group:
                yield from _marked(b" ", self._old[at : hunk.start])
                yield from _marked(b"-", self._old[hunk.start : hunk.end])
                yield from _marked(b"+", hunk.added)
                at = hunk.end
            yield from _marked(b" ", self._old[at:end])
            shift += growth


def without_common(removed: Lines, added: Lines) -> tuple[list[bytes], list[bytes]]:
    old, new = Counter(removed), Counter(added)
    return list((old - new).elements()), list((new - old).elements())


def summary_of(removed: Lines, added: Lines) -> str:
    """As many of the changed lines as fit. What the file holds now comes first."""
    changed = [("+", line) for line in added] + [("-", line) for line in removed]
    summary = ""
    for sign, line in changed:
        if line.strip():
            quote = f"{sign} {one_line(line.decode(errors='replace'), _LONGEST_QUOTE)}"
            if len(summary) + len(quote) > _LONGEST_SUMMARY:
                return f"{summary} | …"
            summary = f"{summary} | {quote}" if summary else quote
    return summary


def merged(base: bytes, ours: bytes, theirs: bytes) -> bytes:
    """Both sides' changes to `base`, and where they clash, theirs."""
    lines = base.splitlines(keepends=True)
    hunks = _hunks(lines, theirs.splitlines(keepends=True))
    taken = {at for hunk in hunks for at in range(2 * hunk.start, 2 * hunk.end + 1)}
    for hunk in _hunks(lines, ours.splitlines(keepends=True)):
        # Odd places are lines, and even ones the gaps between them.
        places = range(2 * hunk.start + 1, 2 * hunk.end) or [2 * hunk.start]
        if taken.isdisjoint(places):
            hunks.append(hunk)
    parts, at = [], 0
    for hunk in sorted(hunks, key=lambda hunk: (hunk.start, hunk.end)):
        parts += [*lines[at : hunk.start], *hunk.added]
        at = hunk.end
    return b"".join([*parts, *lines[at:]])


def _hunks(old: Lines, new: Lines) -> list[Hunk]:
    start, old_end, new_end = 0, len(old), len(new)
    while start < min(old_end, new_end) and old[start] == new[start]:
        start += 1
    while start < min(old_end, new_end) and old[old_end - 1] == new[new_end - 1]:
        old_end, new_end = old_end - 1, new_end - 1
    old, new = old[start:old_end], new[start:new_end]
    hunks, at, new_at = [], 0, 0
    for index, new_index in [*_common_lines(old, new), (len(old), len(new))]:
        if index > at or new_index > new_at:
            hunks.append(Hunk(start + at, start + index, new[new_at:new_index]))
        at, new_at = index + 1, new_index + 1
    return hunks


def _common_lines(old: Lines, new: Lines) -> list[tuple[int, int]]:
    """A longest common subsequence, with one bit for each old line.

    difflib finds no longest one, and takes seconds on a file in which every other line changed.
    """
    if not old or max(len(old), len(new)) > _MOST_ORDERED_LINES:
        return []
    places: dict[bytes, int] = {}
    for index, line in enumerate(old):
        places[line] = places.get(line, 0) | 1 << index
    unmatched = [every_line := (1 << len(old)) - 1]
    for line in new:
        matched = unmatched[-1] & places.get(line, 0)
        unmatched.append(((unmatched[-1] + matched) | (unmatched[-1] - matched)) & every_line)
    pairs, index, new_index = [], len(old) - 1, len(new) - 1
    while index >= 0 and new_index >= 0:
        if unmatched[new_index + 1] >> index & 1:
            index -= 1
            continue
        if unmatched[new_index] >> index & 1:
            pairs.append((index, new_index))
            index -= 1
        new_index -= 1
    return pairs[::-1]


def _range(start: int, length: int) -> bytes:
    return b"%d,%d" % (start + bool(length), length)


def _marked(mark: bytes, lines: Lines) -> Iterator[bytes]:
    for line in lines:
        ending = b"" if line.endswith(b"\n") else b"\n\\ No newline at end of file\n"
        yield mark + line + ending
