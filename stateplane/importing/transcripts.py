"""OpenAI chat transcripts, checked whole before any of it is recorded."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from stateplane_core.base.errors import InvalidInputError
from stateplane_core.transcript.chat import CHAT

_MOST_DEPTH = 100
_TOO_DEEP = f"it is nested more than {_MOST_DEPTH} levels deep"
_BLANK = re.compile(r"[\s\ufeff]*+")


@dataclass(frozen=True)
class Transcript:
    messages: list[dict[str, Any]]


def parse_transcript(text: str) -> Transcript:
    values = list(_values(text))
    placed = [(f"line {line}", value) for line, value in values]
    match values:
        case [(_, list(messages) | {"messages": list(messages)})]:
            placed = [(f"message {number}", item) for number, item in enumerate(messages, 1)]
        case [(_, dict(only))] if "role" not in only:
            raise InvalidInputError('it is a JSON object without a "messages" list')
    if not placed:
        raise InvalidInputError("it holds no messages")
    for place, message in placed:
        try:
            _check(message)
        except InvalidInputError as error:
            raise InvalidInputError(f"{place}: {error}") from None
    return Transcript([message for _, message in placed])


def _values(text: str) -> Iterator[tuple[int, Any]]:
    """Each JSON value with its line, whether the text holds one document or one to a line."""
    decoder = json.JSONDecoder()
    line, counted, end = 1, 0, 0
    while (blank := _BLANK.match(text, end)) and blank.end() < len(text):
        line += text.count("\n", counted, blank.end())
        counted = blank.end()
        try:
            value, end = decoder.raw_decode(text, counted)
        except json.JSONDecodeError as error:
            # A line that was cut short is noticed only where the next one starts.
            start = f" in the value that starts on line {line}" if error.lineno > line > 1 else ""
            raise InvalidInputError(
                f"broken JSON at line {error.lineno}, column {error.colno}{start}: "
                f"{error.msg.removesuffix(' at').removesuffix(' starting')}"
            ) from None
        except RecursionError:
            raise InvalidInputError(f"line {line}: {_TOO_DEEP}") from None
        except ValueError:
            raise InvalidInputError(f"line {line}: it has a number that is too long") from None
        yield line, value


def _check(message: Any) -> None:
    _check_depth(message)
    match message:
        case {"messages": _} if "role" not in message:
            raise InvalidInputError("it is a whole conversation. Import one conversation at a time")
        case {"role": "tool"} if not isinstance(message.get("tool_call_id"), str):
            raise InvalidInputError('it is a tool result without a "tool_call_id" string')
        case {"content": list(parts)}:
            for part in parts:
                _check_part(part)
        case {"content": content} if not isinstance(content, str | None):
            raise InvalidInputError("its content is not a string, a list of parts or null")
        case {"role": "user" | "system" | "developer" | "tool"} if "content" not in message:
            raise InvalidInputError("it has no content")
    if not all(call.name.strip() for call in CHAT.read(message).calls):
        raise InvalidInputError("it has a tool call without a function name")


def _check_part(part: Any) -> None:
    match part:
        case {"type": "tool_use" | "tool_result" as kind}:
            raise InvalidInputError(
                f"its {kind} part is in Anthropic's format. Convert it to OpenAI chat messages"
            )
        case {"type": "text"} if not isinstance(part.get("text"), str):
            raise InvalidInputError("it has a text part without text")
        case str() | {"type": str()}:
            return
    raise InvalidInputError("it has a content part without a type")


def _check_depth(message: Any) -> None:
    level = [message]
    for _ in range(_MOST_DEPTH):
        level = [
            item
            for value in level
            if isinstance(value, dict | list)
            for item in (value.values() if isinstance(value, dict) else value)
        ]
        if not level:
            return
    raise InvalidInputError(_TOO_DEEP)
