"""Text in passages small enough to choose among."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from stateplane_core.base.text import printable, shorten

_PASSAGE_LINES = 4
_LINE_CHARS = 240
_LONG_LINE = 24
_NAME = re.compile(r"[A-Za-z_][\w./-]{3,120}\w")
_COMPOUND = re.compile(r"[_./]|[a-z][A-Z]")
_DEFINITION = re.compile(r"^\s*(?:\w+ ){0,3}(?:def|class|function|func|fn|interface) \w", re.M)
_NUMBERED = re.compile(r" {0,6}(\d{1,6})(?:\t|→|$)")


class Passage(NamedTuple):
    # Where it starts in its text, and that line's number in the file if a view showed it.
    start: int
    number: int | None
    lines: tuple[str, ...]
    tokens: int
    # What an agent would have to repeat exactly, and could not guess.
    names: frozenset[str]
    long_lines: frozenset[str]
    defines: bool


def names_in(text: str) -> frozenset[str]:
    """Identifiers and paths."""
    return frozenset(filter(_COMPOUND.search, set(_NAME.findall(text))))


def split(text: str, count: Callable[[str], int]) -> tuple[Passage, ...]:
    lines = printable(text).rstrip().split("\n")
    numbers = [_NUMBERED.match(line) for line in lines]
    if sum(map(bool, numbers)) * 2 > len(lines):
        lines = [line[n.end() :] if n else line for line, n in zip(lines, numbers, strict=True)]
    else:
        numbers = [None] * len(lines)
    lines = [shorten(line, _LINE_CHARS) for line in lines]
    return tuple(
        passage(start, int(n[1]) if (n := numbers[start]) else None, lines[start:end], count)
        for start, end in _spans(lines)
    )


def passage(
    start: int, number: int | None, lines: Sequence[str], count: Callable[[str], int]
) -> Passage:
    text = "\n".join(lines)
    return Passage(
        start=start,
        number=number,
        lines=tuple(lines),
        # Each line is shown behind a bar.
        tokens=count(text) + len(lines) + 1,
        names=names_in(text),
        long_lines=frozenset(line for line in map(str.strip, lines) if len(line) >= _LONG_LINE),
        defines=bool(_DEFINITION.search(text)),
    )


def _spans(lines: list[str]) -> Iterator[tuple[int, int]]:
    """Short runs of lines. Blank lines stay with the run that they end, so code stays exact."""
    start = 0
    for index, line in enumerate(lines):
        is_full = index - start >= _PASSAGE_LINES or not lines[index - 1].strip()
        if index and is_full and line.strip():
            yield start, index
            start = index
    yield start, len(lines)
