"""Cutting an oversized tool output down to its head, its errors and its tail."""

import re
from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

from stateplane_core.base.text import shorten

# An agent asked to see all of a file, but seldom needs the middle of a long log or listing.
# What is cut here is never seen, so by default these pass what the usual hosts let through.
_OF_CEILING = 0.3, 0.1
_OF_HISTORY = 0.35, 0.12
_SMALLEST_CAPS = 3_000, 2_000
_SMALLEST_SHARE = 100
_ERROR = re.compile(r"Error\b|Exception\b|\berror\b|ERROR|FAIL|Traceback|panic|fatal|\nE  ")
_LINE_CHARS = 300


class Caps(NamedTuple):
    """The most tokens that any one output may keep, and that a command's or a search's may."""

    single: int
    log: int


def caps_for(ceiling: int, history_tokens: int | None) -> Caps:
    limit, shares = (
        (ceiling, _OF_CEILING) if history_tokens is None else (history_tokens, _OF_HISTORY)
    )
    caps = (
        max(least, int(limit * share)) for least, share in zip(_SMALLEST_CAPS, shares, strict=True)
    )
    return Caps(*(min(cap, max(_SMALLEST_SHARE, ceiling // 3)) for cap in caps))


def shared_cap(sizes: Sequence[int], single: int) -> int:
    """The most tokens that each of one step's outputs may keep. Small ones stay whole."""
    left = single * 3 // 2
    for done, size in enumerate(sorted(sizes)):
        share = left // (len(sizes) - done)
        if min(size, single) > share:
            return max(_SMALLEST_SHARE, share)
        left -= min(size, single)
    return single


def clip(text: str, chars: int, recall_id: str | None) -> str:
    head_end = _line_start(text, chars * 9 // 20)
    tail_start = _line_start(text, len(text) - chars * 7 // 20)
    if tail_start <= head_end:
        return text
    errors = _error_lines(text, head_end, tail_start, chars // 5)
    pointer = f'; stateplane_recall("{recall_id}") has the whole output' if recall_id else ""
    marker = f"[stateplane: cut {tail_start - head_end:,} characters here{pointer}]"
    middle = [marker, "[error lines from that part:]", *errors, "[…]"] if errors else [marker]
    return "\n".join([text[:head_end].removesuffix("\n"), *middle, text[tail_start:]])


def _line_start(text: str, near: int) -> int:
    return text.rfind("\n", max(0, near - _LINE_CHARS), max(0, near)) + 1 or near


def _error_lines(text: str, start: int, end: int, chars: int) -> list[str]:
    lines: dict[str, None] = {}
    for match in islice(_ERROR.finditer(text, start, end), 10_000):
        first = _line_start(text, match.start() + 1)
        line = shorten(text[first : first + _LINE_CHARS + 1].partition("\n")[0], _LINE_CHARS)
        if line not in lines:
            chars -= len(line) + 1
            if chars < 0:
                break
            lines[line] = None
    return list(lines)
