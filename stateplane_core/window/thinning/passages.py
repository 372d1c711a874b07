"""Text in passages that make sense alone: a function, a hunk, a section, a traceback."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate

# In characters. A passage ends at the best place between these two sizes.
_SHORTEST, _LONGEST = 450, 1_300
_SHORTEST_RUN = 5
_TELLING_CHARS = 12

_LINE = re.compile(r".*\n|.+")
_NUMBER = re.compile(r" {0,6}(\d{1,7})(?:\t|→|: |:$|$)")
# A patch inside a script has its line breaks written out.
_ESCAPED_BREAK = re.compile(r"(?<=\\n)")
_NAME = re.compile(r"[A-Za-z_]\w{3,80}")
_COMPOUND = re.compile(r"[^_]_|[a-z][A-Z]")
_DEFINES = r"(?:\w+ ){0,3}?(?:def|class|function|func|fn|interface|struct|enum|type|impl|trait) "
_DEFINED = re.compile(rf"(?m)^[+\s]{{0,20}}{_DEFINES}(?:\([^)\n]{{0,80}}\) )?(\w+)")
_OPENS = re.compile(rf"[+\s]*+{_DEFINES}|#{{1,4}} |@@|diff --git|\*\*\* |Traceback|[=_-]{{4}}|--$")
_LEADS_IN = ("@", "#", "//", "/*", "*", "diff --git", "---", "+++")


@dataclass(eq=False)
class Passage:
    text: str
    # The number of its first line in the file, if a viewer's margin gave that and was taken off.
    number: int | None
    # False at the start of the text, and where the margin's numbers jump.
    follows_on: bool
    names: frozenset[str]
    defined: frozenset[str]
    lines: frozenset[str]


def names_in(text: str) -> frozenset[str]:
    """Identifiers that are no plain words."""
    return frozenset(filter(_COMPOUND.search, set(_NAME.findall(text))))


def passage(text: str, number: int | None = None, *, follows_on: bool = False) -> Passage:
    defined = frozenset(_DEFINED.findall(text))
    return Passage(text, number, follows_on, names_in(text), defined, lines_in(text))


def lines_in(text: str) -> frozenset[str]:
    """Those long enough to tell one place from another, without indentation or a diff's marks."""
    bare = {line.strip("+- \t\r") for line in text.replace("\\n", "\n").split("\n")}
    return frozenset(line for line in bare if len(line) >= _TELLING_CHARS)


def split(text: str, *, may_be_numbered: bool = False) -> list[Passage]:
    """Joined, their texts are the text again, less the margin."""
    passages = []
    for first, run in _runs(_LINE.findall(text), may_be_numbered=may_be_numbered):
        pieces = [piece for line in run for piece in _pieces(line)]
        number = first
        for start, end in _spans(pieces):
            own = "".join(pieces[start:end])
            passages.append(passage(own, number, follows_on=start > 0))
            number = None if number is None else number + own.count("\n")
    return passages


def _runs(lines: list[str], *, may_be_numbered: bool) -> Iterator[tuple[int | None, list[str]]]:
    """A margin of line numbers takes a sixth of a view, and one number says as much."""
    done = start = 0
    margins = list(map(_NUMBER.match, lines)) if may_be_numbered else []
    offsets = [margin and int(margin[1]) - at for at, margin in enumerate(margins)]
    for end in range(1, len(offsets) + 1):
        if end < len(offsets) and offsets[end] == offsets[start]:
            continue
        if (offset := offsets[start]) is not None and end - start >= _SHORTEST_RUN:
            if start > done:
                yield None, lines[done:start]
            yield offset + start, [each.string[each.end() :] for each in margins[start:end] if each]
            done = end
        start = end
    if done < len(lines):
        yield None, lines[done:]


def _pieces(line: str) -> list[str]:
    if len(line) <= _LONGEST:
        return [line]
    parts = _ESCAPED_BREAK.split(line)
    return [part[at : at + _LONGEST] for part in parts for at in range(0, len(part), _LONGEST)]


def _spans(lines: Sequence[str]) -> Iterator[tuple[int, int]]:
    ends = [0, *accumulate(map(len, lines))]
    start = 0
    while ends[-1] - ends[start] > _LONGEST:
        best, best_fit = start + 1, -1e9
        for at in range(start + 1, len(lines)):
            if (size := ends[at] - ends[start]) > _LONGEST:
                break
            if (fit := -1e6 if size < _SHORTEST else _fit(lines[at - 1], lines[at])) >= best_fit:
                best, best_fit = at, fit
        yield start, best
        start = best
    if start < len(lines):
        yield start, len(lines)


def _fit(before: str, line: str) -> float:
    """How well a passage would start at this line."""
    body, above = line.lstrip("+ \t"), before.strip("+ \t\r\n")
    if body.startswith(("\n", "\\n", "}", ")", "]")):
        return -100
    fit = -min(16, len(line[: len(line) - len(body)].expandtabs(4))) / 2
    if above in ("", "\\n"):
        fit += 8
    elif above.startswith(_LEADS_IN):
        return fit - 4
    return fit + 5 if _OPENS.match(line) else fit
