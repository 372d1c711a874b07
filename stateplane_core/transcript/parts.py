"""Message content as most providers shape it: a string, or a list of typed parts."""

from collections.abc import Mapping
from typing import Any

from stateplane_core.safety.storable import as_text

_TEXT = ("text", "input_text", "output_text")
_THINKING = ("thinking", "redacted_thinking")
# Parts that are the model's own doing, and so are not attachments.
_OWN = (*_THINKING, "reasoning", "refusal", "tool_use", "tool_call", "function_call")


def text_in(content: object) -> str:
    if not isinstance(content, (list, tuple)):
        return as_text(content)
    return "\n".join(text for part in content if (text := _text_of(part)) is not None)


def attachments_in(content: object) -> int:
    if not isinstance(content, (list, tuple)):
        return 0
    return sum(_text_of(part) is None and _type_of(part) not in _OWN for part in content)


def with_text(content: object, text: str) -> Any:
    """The content with all its text in its first text part. Other parts pass through whole."""
    if not isinstance(content, (list, tuple)):
        return text
    first = next((part for part in content if _text_of(part) is not None), None)
    parts = []
    for part in content:
        if _text_of(part) is None:
            parts.append(part)
        elif first is not None:
            parts.append(text if isinstance(part, str) else {**part, "text": text})
            first = None
    return parts


def without_thinking_parts(content: Any) -> Any:
    """The same object if it has no thinking parts."""
    if isinstance(content, list) and any(_type_of(part) in _THINKING for part in content):
        return [part for part in content if _type_of(part) not in _THINKING]
    return content


def _type_of(part: object) -> object:
    return part.get("type") if isinstance(part, Mapping) else None


def _text_of(part: Any) -> str | None:
    if isinstance(part, str):
        return part
    return as_text(part.get("text")) if _type_of(part) in _TEXT else None
