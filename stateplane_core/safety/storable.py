"""Making text fit to store: bounded, well formed, and without secrets."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping

from stateplane_core.base.text import mend, printable, shorten, strip_escapes
from stateplane_core.safety.redaction import redact

# A host's hook imports this at every tool call, and has no time for `typing`.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

MAX_TEXT_CHARS = 16_000_000
MAX_NESTING = 64


def storable(text: str) -> str:
    if len(text) > MAX_TEXT_CHARS:
        half = MAX_TEXT_CHARS // 2 - 100
        marker = f"\n[stateplane: {len(text) - 2 * half:,} characters were too many to keep]\n"
        text = text[:half] + marker + text[-half:]
    text = mend(text)
    # A colour code inside a secret hides it from the patterns, and is stripped before it is shown.
    if "\x1b" in text and (safe := redact(bare := strip_escapes(text))) is not bare:
        return safe
    return redact(text)


def map_strings(value: Any, change: Callable[[str], str], depth: int = 0) -> Any:
    """A JSON-like copy of the value, with every string in it changed."""
    if value is None or isinstance(value, (bool, int, float)):
        return value
    if depth > MAX_NESTING:
        return "[stateplane: nested too deeply to keep]"
    if isinstance(value, Mapping):
        return {mend(change(str(k))): map_strings(v, change, depth + 1) for k, v in value.items()}
    if isinstance(value, (list, tuple)):
        return [map_strings(item, change, depth + 1) for item in value]
    return change(str(value))


def as_text(output: object) -> str:
    """A tool's return value as the text that a model would be shown."""
    if isinstance(output, str):
        return output
    if output is None:
        return ""
    if isinstance(output, (bytes, bytearray)):
        return output.decode("utf-8", "replace")
    if isinstance(output, (Mapping, list, tuple)):
        return json.dumps(map_strings(output, str), ensure_ascii=False)
    return str(output)


def safe_excerpt(text: str, limit: int) -> str:
    """Redacted before it is shortened, so that no secret is cut in two."""
    return shorten(redact(printable(text)).strip(), limit)
