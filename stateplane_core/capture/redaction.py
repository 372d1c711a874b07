"""Taking common secrets out of text before it is stored."""

import re
from collections.abc import Iterator
from functools import cache

REDACTED = "[redacted]"

Span = tuple[int, int]

# Keys that their issuer marks: a literal start, and what follows it.
_KEYS = {
    "sk-": r"(?=[\w-]{0,60}\d)(?=[\w-]{0,200}?[A-Za-z0-9]{16})[\w-]{20,}",
    "k_live_": r"[A-Za-z0-9]{16,}",
    "gh": r"[pousr]_[A-Za-z0-9]{20,}",
    "github_pat_": r"\w{22,}",
    "AKIA": r"[A-Z0-9]{16}\b",
}
_compiled = cache(re.compile)


def redact(text: str) -> str:
    """Replace each secret by a marker. Text without one comes back as the same object."""
    parts, done = [], 0
    for start, end in sorted(_keys(text)):
        if start >= done:
            parts += [text[done:start], REDACTED]
        done = max(done, end)
    return "".join([*parts, text[done:]]) if parts else text


def _keys(text: str) -> Iterator[Span]:
    for start, rest in _KEYS.items():
        if start in text:
            yield from (match.span() for match in _compiled(start + rest).finditer(text))
