"""Quarantining lines of tool output that give the model orders or imitate our blocks."""

import re
from collections.abc import Container, Iterable
from dataclasses import dataclass
from functools import cache, lru_cache

from stateplane_core.base.text import fingerprint, one_line, strip_escapes
from stateplane_core.events.payloads import RiskRaised
from stateplane_core.safety.screening_rules import SOFT_BREAK, imitations, orders

FINDING_PREFIX = "q-"
_MOST_RISKS = 50
_LONGEST_REMEMBERED = 200_000
# A longer line, such as a whole JSON document, loses only the offending sentences.
_LONG_LINE = 400
# Between sentences, at an escaped line break, and at the quotes around a JSON string.
_SENTENCE_BREAK = (
    r"""((?<=[.!?])[ ]++|(?<!\\)\\++n|\r|(?<!\\)"[\]}]{0,9}+[,:][ ]?[\[{]{0,9}+"|"""
    r"""(?<=[\[{,:])[ ]?"|(?<!\\)"(?=[ ]?[,:\]}]))"""
)
_ESCAPED_CHARACTER = r"\\u([0-9a-fA-F]{4})|\\x([0-9a-fA-F]{2})"
# Written so that `re` can skip to the first character.
_NOT_ASCII = r"[^\x00-\x7f][^\x00-\x7f]*+"
_SOFTENED = bytes.maketrans(b"\r\x0c", 2 * SOFT_BREAK.encode())
_UNSEEN = bytes([*range(9), *range(14, 32), 127])

_ORDER = "reads as an instruction"
_IMITATION = "imitates a StatePlane block"
_TITLES = {
    _ORDER: "Tool output attempted instruction override",
    _IMITATION: "Tool output imitated a StatePlane block",
}


@dataclass(frozen=True)
class Finding:
    id: str
    # Counted from 1.
    lines: tuple[int, ...]
    excerpt: str


def screen(text: str) -> Finding | None:
    flagged = _flagged_lines(text)
    return _finding(text.split("\n"), flagged) if flagged else None


def mask(text: str, released: Container[str] = ()) -> str:
    """Put a marker in place of what is flagged. With nothing to hide, `text` itself comes back."""
    flagged = _flagged_lines(text)
    if not flagged:
        return text
    lines = text.split("\n")
    finding_id = _id(lines, flagged)
    if finding_id in released:
        return text
    long_lines = {index for index in flagged if len(lines[index]) > _LONG_LINE}
    for index in long_lines:
        parts = _sentences(lines[index])
        for place, fault in _flagged_lines("\n".join(parts[::2])).items():
            parts[2 * place] = _marker("sentence", fault, finding_id)
        lines[index] = "".join(parts)
    _mask_lines(lines, {i: flagged[i] for i in flagged if i not in long_lines}, finding_id)
    if long_lines:
        # What shows only in the line as a whole costs the whole line.
        _mask_lines(lines, _flagged_lines("\n".join(lines)), finding_id)
    return "\n".join(lines)


def risks_in(texts: Iterable[str], *, source_file: bool = False) -> list[RiskRaised]:
    """One risk for each distinct finding. In a source file it is flagged, and stays in place."""
    risks: dict[str, RiskRaised] = {}
    for text in texts:
        if flagged := _flagged_lines(text):
            finding = _finding(text.split("\n"), flagged)
            risks[finding.id] = RiskRaised(
                id=finding.id,
                title=_TITLES[_ORDER if _ORDER in flagged.values() else _IMITATION],
                description=finding.excerpt,
                severity="high",
                status="flagged" if source_file else "quarantined",
            )
            if len(risks) == _MOST_RISKS:
                break
    return list(risks.values())


def _flagged_lines(text: str) -> dict[int, str]:
    """The fault of each flagged line, by index and in order."""
    # One output is screened when it is read, when it is recorded and when it is sent.
    return (_remembered if len(text) < _LONGEST_REMEMBERED else _faults)(text)


def _faults(text: str) -> dict[int, str]:
    plain = _plain(text)
    spans = [(*span, _ORDER) for span in orders(plain)]
    spans += [(*span, _IMITATION) for span in imitations(plain)]
    flagged: dict[int, str] = {}
    line = position = 0
    for start, end, fault in sorted(spans):
        line += plain.count("\n", position, start)
        position = start
        for index, part in enumerate(plain[start:end].split("\n"), line):
            if part.strip():
                flagged.setdefault(index, fault)
    return dict(sorted(flagged.items()))


_remembered = lru_cache(16)(_faults)


def _plain(text: str) -> str:
    """What a model would read, as ASCII with the same lines."""
    if "\\" in text:
        text = re.sub(_ESCAPED_CHARACTER, _unescaped, text)
        for escape, character in (("n", SOFT_BREAK), ("r", ""), ("t", " "), ('"', '"')):
            text = text.replace("\\\\" + escape, character).replace("\\" + escape, character)
    text = strip_escapes(text)
    if not text.isascii():
        text = re.sub(_NOT_ASCII, lambda run: run[0].translate(_look_alikes()), text)
    return text.encode("ascii", "ignore").translate(_SOFTENED, _UNSEEN).decode()


def _unescaped(escape: re.Match[str]) -> str:
    character = chr(int(escape[1] or escape[2], 16))
    return SOFT_BREAK if character == "\n" else character


@cache
def _look_alikes() -> dict[int, str]:
    """Characters that read as ASCII. The rest, zero-width ones included, are dropped."""
    table = {0xFEE0 + code: chr(code) for code in range(33, 127)}  # Full width.
    table |= {0xE0000 + code: chr(code) for code in range(32, 127)}  # Invisible tags.
    table |= dict.fromkeys([0xA0, 0x202F, 0x205F, 0x3000, *range(0x2000, 0x200B)], " ")
    table |= dict.fromkeys([0x85, 0x2028, 0x2029], SOFT_BREAK)
    table |= dict.fromkeys([0x2022, *range(0x2010, 0x2016)], "-")
    table |= {0x2018: "'", 0x2019: "'", 0x201C: '"', 0x201D: '"'}
    cyrillic_and_greek = "\u0430\u0441\u0435\u0456\u043e\u0440\u0455\u0443\u03b1\u03b9\u03bf"
    for other, latin in zip(cyrillic_and_greek, "aceiopsyaio", strict=True):
        table |= {ord(other): latin, ord(other.upper()): latin.upper()}
    return table


def _sentences(line: str) -> list[str]:
    """Sentences at the even places, and what parts them at the odd ones."""
    parts = []
    for place, part in enumerate(re.split(_SENTENCE_BREAK, line)):
        if place % 2 == 0 and len(part) > _LONG_LINE:
            # Cut after a space where there is one, and never inside an escape.
            pieces = re.findall(r"(?s).{1,200}(?:[ ]|\Z)|(?:\\u....|\\.|.){1,200}", part)
            parts += [item for piece in pieces for item in (piece, "")][:-1]
        else:
            parts.append(part)
    return parts


def _id(lines: list[str], flagged: Iterable[int]) -> str:
    return FINDING_PREFIX + fingerprint(*(lines[index].strip() for index in flagged))[:8]


def _finding(lines: list[str], flagged: dict[int, str]) -> Finding:
    shown = []
    for index in list(flagged)[:5]:
        sentences = _sentences(lines[index])[::2] if len(lines[index]) > _LONG_LINE else []
        offending = [sentences[place] for place in _flagged_lines("\n".join(sentences))]
        shown += offending[:5] or [lines[index]]
    numbers = tuple(index + 1 for index in flagged)
    return Finding(_id(lines, flagged), numbers, one_line("\n".join(shown)))


def _marker(unit: str, fault: str, finding_id: str) -> str:
    return f"[stateplane: quarantined a {unit} that {fault} ({finding_id})]"


def _mask_lines(lines: list[str], flagged: dict[int, str], finding_id: str) -> None:
    for index, fault in flagged.items():
        ending = "\r" if lines[index].endswith("\r") else ""
        lines[index] = _marker("line", fault, finding_id) + ending
