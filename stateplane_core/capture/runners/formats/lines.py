"""What the readers have in common."""

import re
from collections.abc import Iterator

from stateplane_core.base.text import one_line

_FIGURE = re.compile(r"(?<!\d)(\d{1,9}) ([a-z]++)")
_DURATION = re.compile(r" [(\[]?\d[\d.]{0,20}+ ?m?s[)\]]?$")
_LONGEST_BLOCK = 400
_LONGEST_MESSAGE = 500


def blocks(
    lines: list[str], start: re.Pattern[str], end: re.Pattern[str]
) -> Iterator[tuple[re.Match[str], list[str]]]:
    """Each line that matches `start`, with those below it up to the next such line or `end`."""
    head = None
    body: list[str] = []
    for line in lines:
        found = start.match(line)
        if head and (found or end.match(line)):
            yield head, body
            head = None
        if found:
            head, body = found, []
        elif head and len(body) < _LONGEST_BLOCK:
            body.append(line)
    if head:
        yield head, body


def figures(line: str, *words: str) -> int:
    """The sum of the figures before these words, in a line such as `2 failed, 1 passed`."""
    return sum(int(number) for number, word in _FIGURE.findall(line) if word in words)


def untimed(title: str) -> str:
    return _DURATION.sub("", title)


def message_of(lines: list[str]) -> str:
    return one_line("\n".join(lines), _LONGEST_MESSAGE)


def indent_of(line: str) -> int:
    return len(line) - len(line.lstrip())
