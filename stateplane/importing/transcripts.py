"""Plain messages: OpenAI's chat messages, Anthropic's, or Responses items."""

import json
import re
from collections.abc import Iterator
from typing import Any

from stateplane.importing.entries import MAIN, Message, Record, Threaded, numbered, providers_counts
from stateplane.importing.formats.claude_text import texts_in, user_turn
from stateplane_core.base.errors import InvalidInputError
from stateplane_core.capture.host_text import own_words
from stateplane_core.transcript.parts import parts_in
from stateplane_core.transcript.plain import PLAIN

_MOST_DEPTH = 100
_TOO_DEEP = f"it is nested more than {_MOST_DEPTH} levels deep"
_BLANK = re.compile(r"[\s\ufeff]*+")


def messages_in(values: list[Record]) -> list[Any]:
    placed = values
    match values:
        case [(_, list(messages) | {"messages": list(messages)} | {"input": list(messages)})]:
            placed = list(numbered(messages, "message"))
        case [(_, dict(only))] if "role" not in only:
            raise InvalidInputError(
                'it is a JSON object without a "messages" list, and no agent\'s log that we know'
            )
    if not placed:
        raise InvalidInputError("it holds no messages")
    for place, message in placed:
        try:
            _check(message)
        except InvalidInputError as error:
            raise InvalidInputError(f"{place}: {error}") from None
    if not any("role" in message or "call_id" in message for _, message in placed):
        raise InvalidInputError("its records are not messages, and no agent's log that we know")
    return [message for _, message in placed]


def dialect_of(messages: list[Any]) -> str:
    if any("role" not in message for message in messages):
        return "responses"
    kinds = {part.get("type") for message in messages for part in parts_in(message.get("content"))}
    return "anthropic" if kinds & {"tool_use", "tool_result", "thinking"} else "chat"


def entries_in(messages: list[Any]) -> Iterator[Threaded]:
    reply = 0
    for number, message in enumerate(messages, 1):
        item = PLAIN.read(message)
        if item.role in ("assistant", "reasoning"):
            # One reply may be several Responses items.
            reply = reply or number
            usage = providers_counts(message.get("usage"))
            yield MAIN, Message(item._replace(role="assistant"), str(reply), usage)
            reply = reply if "type" in message and not usage else 0
            continue
        reply = 0
        texts = texts_in(message.get("content")) if message.get("role") == "user" else []
        if len(texts) > 1 and not all(map(own_words, texts)):
            yield from ((MAIN, part) for part in user_turn(message["content"], None))
        else:
            yield MAIN, Message(item)


def values_in(text: str) -> Iterator[Record]:
    """Each JSON value with its line, whether the text holds one document or one to a line."""
    decoder = json.JSONDecoder()
    line, counted, end = 1, 0, 0
    while (blank := _BLANK.match(text, end)) and blank.end() < len(text):
        line += text.count("\n", counted, blank.end())
        counted = blank.end()
        try:
            value, end = decoder.raw_decode(text, counted)
        except json.JSONDecodeError as error:
            if end and "\n" in text[end:counted] and "\n" not in text[counted:]:
                # The last of several lines, which is being written still.
                return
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
        yield Record(f"line {line}", value)


def _check(message: Any) -> None:
    _check_depth(message)
    match message:
        case {"messages": _} if "role" not in message:
            raise InvalidInputError("it is a whole conversation. Import one conversation at a time")
        case {"role": "tool"} if not isinstance(message.get("tool_call_id"), str):
            raise InvalidInputError('it is a tool result without a "tool_call_id" string')
        case {"type": str()} if "role" not in message:
            pass
        case {"content": list(parts)}:
            for part in parts:
                _check_part(part)
        case {"content": content} if not isinstance(content, str | None):
            raise InvalidInputError("its content is not a string, a list of parts or null")
        case {"role": "user" | "system" | "developer" | "tool"} if "content" not in message:
            raise InvalidInputError("it has no content")
    if not all(call.name.strip() for call in PLAIN.read(message).calls):
        raise InvalidInputError("it has a tool call without a function name")


def _check_part(part: Any) -> None:
    match part:
        case {"type": "tool_result"} if not isinstance(part.get("tool_use_id"), str):
            raise InvalidInputError('it has a tool result without a "tool_use_id" string')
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
