"""Filling the token budget with the best candidates, and rendering them."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from stateplane_core.base.text import counted
from stateplane_core.context.candidates import (
    BACKGROUND,
    EARLIER,
    FAILURES,
    HARD_RULES,
    SECTIONS,
    Candidate,
    Section,
)
from stateplane_core.context.ranking import Ranked
from stateplane_core.context.wording import CONTEXT_HEADER, NOT_A_REQUEST

Sections = dict[Section, list[str]]


class Selection(NamedTuple):
    text: str
    tokens: int
    # The line shown for each chosen candidate.
    lines: dict[Candidate, str]
    sections: Sections


def select(
    ranked: Sequence[Ranked], offered: Sequence[Candidate], budget: int, count: Callable[[str], int]
) -> Selection:
    """Hard constraints always go in. `offered` gives the order within each section."""
    lines = {candidate: candidate.text for candidate in offered if candidate.section == HARD_RULES}
    required = len(lines)
    # These have been fitted to their share of the budget already.
    lines |= {candidate: candidate.text for candidate in offered if candidate.section == EARLIER}
    opened = {candidate.section for candidate in lines}
    # Rendered with no failure chosen, this also sets aside room to say how many are left out.
    left = budget - count(_render(lines, offered, framed=True))
    opened.add(FAILURES)
    for candidate, features, _ in ranked:
        if candidate in lines or left <= 0:
            continue
        heading = 0 if candidate.section in opened else count(f"{candidate.section.heading}:") + 1
        # The best of a section goes in whole. The others' details wait until all have had a turn.
        forms = (
            (candidate.brief, candidate.text)
            if features.place
            else (candidate.text, candidate.brief)
        )
        for line in filter(None, forms):
            if (cost := heading + _cost(line, count)) <= left:
                lines[candidate] = line
                opened.add(candidate.section)
                left -= cost
                break
    _lengthen(lines, left, count)
    # A tokenizer may count the whole differently from its parts.
    while (tokens := count(text := _render(lines, offered, framed=True))) > budget:
        if len(lines) == required:
            text = _render(lines, offered, framed=False)
            return Selection(text, count(text), lines, _sections(lines, offered, framed=False))
        lines.popitem()
    return Selection(text, tokens, lines, _sections(lines, offered, framed=True))


def _cost(line: str, count: Callable[[str], int]) -> int:
    return count(f"- {line}") + 1


def _lengthen(lines: dict[Candidate, str], left: int, count: Callable[[str], int]) -> None:
    """Give short lines their whole form, out of what is left and then out of the background."""
    background = [(c, _cost(line, count)) for c, line in lines.items() if c.section in BACKGROUND]
    spare = sum(cost for _, cost in background)
    for candidate, line in list(lines.items()):
        extra = 0 if line == candidate.text else _cost(candidate.text, count) - _cost(line, count)
        if line == candidate.text or extra > left + spare:
            continue
        lines[candidate] = candidate.text
        left -= extra
        while left < 0 and background:
            dropped, cost = background.pop()
            del lines[dropped]
            left, spare = left + cost, spare - cost


def _render(lines: dict[Candidate, str], offered: Sequence[Candidate], *, framed: bool) -> str:
    """Without the frame, a block is its first line and its chosen lines alone."""
    return block_of(_sections(lines, offered, framed=framed), framed=framed)


def _sections(
    lines: dict[Candidate, str], offered: Sequence[Candidate], *, framed: bool
) -> Sections:
    sections: Sections = {section: [] for section in SECTIONS}
    unlisted = 0
    for candidate in offered:
        if candidate in lines:
            sections[candidate.section].append(lines[candidate])
        else:
            unlisted += len(candidate.members)
    if unlisted and framed:
        sections[FAILURES].append(f"{counted(unlisted, 'open failure')} not listed here")
    return sections


def block_of(sections: Sections, *, framed: bool = True) -> str:
    text = [CONTEXT_HEADER, NOT_A_REQUEST] if framed else [CONTEXT_HEADER]
    for section, shown in sections.items():
        if shown:
            text += [f"{section.heading}:", *(f"- {line}" for line in shown)]
    return "\n".join(text)
