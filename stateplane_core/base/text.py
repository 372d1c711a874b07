"""Making untrusted text safe to store and to show."""

from __future__ import annotations

import json
import re

# A host's hook imports this at every tool call, and has no time for `typing` or `hashlib`.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

_SURROGATE = re.compile("[\ud800-\udfff]")
_ESCAPE_SEQUENCE = re.compile(
    r"\x1b(?:\[[0-?]{0,64}[ -/]{0,8}[@-~]|\][^\x07\x1b\n]{0,2048}(?:\x07|\x1b\\)|[()][0-9A-Z])"
)
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")
_LINE_BREAK = re.compile("[\n\r\x0b\x0c\x1c-\x1e\x85\u2028\u2029]")


def mend(text: str) -> str:
    """Replace lone surrogates, which no database, JSON encoder or provider accepts."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def strip_escapes(text: str) -> str:
    """Remove terminal colours and cursor movements."""
    return _ESCAPE_SEQUENCE.sub("", text) if "\x1b" in text else text


def printable(text: str) -> str:
    """Remove everything that could drive a terminal; newlines and tabs stay."""
    return _CONTROL.sub("", mend(strip_escapes(text)))


def shorten(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def one_line(text: str, limit: int = 300) -> str:
    """Text that cannot start a line of its own, so it cannot forge a heading."""
    if not text.isprintable():
        # Escapes and indentation shrink away, so look well past the limit.
        lines = _LINE_BREAK.split(strip_escapes(text[: limit * 20]))
        text = " ".join(filter(None, (printable(line).strip() for line in lines)))
    return shorten(text.strip(), limit)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def fingerprint(*parts: str) -> str:
    """A 128-bit hash that is the same in every process. It is part of the stored format."""
    import hashlib

    digest = hashlib.sha256()
    for part in parts:
        data = part.encode("utf-8", "surrogatepass")
        digest.update(b"%d:" % len(data))
        digest.update(data)
    return digest.hexdigest()[:32]


def listed(names: Sequence[str], most: int = 3) -> str:
    shown = ", ".join(one_line(name) for name in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def json_in(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None
