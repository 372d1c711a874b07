"""Reading OpenAI chat messages as text."""

import json
from collections.abc import Iterator
from typing import Any

Message = dict[str, Any]

CHARS_PER_TOKEN = 4


def tokens_in(text: str) -> float:
    """The one ruler that every prompt is measured with."""
    return len(text) / CHARS_PER_TOKEN


def strings_in(value: object) -> Iterator[str]:
    match value:
        case str():
            yield value
        case dict():
            yield from strings_in(list(value.values()))
        case list():
            for item in value:
                yield from strings_in(item)


def arguments_of(call: dict[str, Any]) -> Any:
    """Decoded, or as the model wrote them where that is not JSON."""
    written = call["function"]["arguments"]
    try:
        return json.loads(written) if isinstance(written, str) else written
    except ValueError:
        return written


def action_of(message: Message) -> str:
    return "\n".join(strings_in([arguments_of(call) for call in message.get("tool_calls") or []]))


def text_of(message: Message) -> str:
    return "\n".join([*strings_in(message.get("content")), action_of(message)])
