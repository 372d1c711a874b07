"""Cutting an oversized tool output down to its head, its errors and its tail."""

import re
from collections.abc import Sequence
from itertools import islice

from stateplane_core.base.text import shorten

_SMALLEST_OUTPUT_CAP = 3_000
_OUTPUT_SHARE = 0.35
# An agent asked to see all of a file, but seldom needs the middle of a long log or listing.
_LOG_SHARE = 0.12
_SMALLEST_LOG_CAP = 2_000
_SMALLEST_SHARE = 100
_ERROR = re.compile(r"Error\b|Exception\b|\berror\b|ERROR|FAIL|Traceback|panic|fatal|\nE  ")
_LINE_CHARS = 300


def output_cap(sizes: Sequence[int], history_tokens: int) -> int:
    """The most tokens that each of one step's outputs may keep. Small ones stay whole."""
    single = max(_SMALLEST_OUTPUT_CAP, int(history_tokens * _OUTPUT_SHARE))
    left = single * 3 // 2
    for done, size in enumerate(sorted(sizes)):
        share = left // (len(sizes) - done)
        if min(size, single) > share:
            return max(_SMALLEST_SHARE, share)
        left -= min(size, single)
    return single


def log_cap(history_tokens: int) -> int:
    """The most tokens that the output of a command or a search may keep."""
    return max(_SMALLEST_LOG_CAP, int(history_tokens * _LOG_SHARE))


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
