"""Printing what the model was sent, and the receipt."""

import json
import re
from collections.abc import Iterator, Sequence
from textwrap import indent, shorten
from typing import Any

from stateplane import StatePlaneSession

Message = dict[str, Any]

_BEFORE_BLOCK = re.compile("(?:^|\n\n)(?=STATEPLANE )")


def requests(sent: Sequence[list[Message]]) -> Iterator[str]:
    """Each request as what it adds to the one before, or whole after a cut."""
    before: list[Message] = []
    for number, messages in enumerate(sent, 1):
        if before and messages[: len(before)] == before:
            yield f"Request {number}: request {number - 1}, and then"
            new = messages[len(before) :]
        else:
            yield f"Request {number}" + (": a cut, which thins the old steps" * bool(before))
            new = messages
        yield from (indent(line, "  ") for message in new for line in _lines(message))
        before = messages


def receipt(session: StatePlaneSession) -> Iterator[str]:
    account = session.context().receipt
    yield f"Receipt for a fresh context: {account.tokens} of {account.policy.token_budget} tokens"
    for word, items in (("in ", account.included), ("out", account.excluded)):
        for item in items:
            yield f"  {word} {item.group:<22} {item.reason:<8} {shorten(item.text, 60)}"


def _lines(message: Message) -> Iterator[str]:
    content, role = message.get("content") or "", message["role"]
    text = content if isinstance(content, str) else "".join(p.get("text", "") for p in content)
    text, *blocks = _BEFORE_BLOCK.split(text)
    if role == "tool" and len(lines := text.splitlines()) > 1:
        # A thinned result starts by saying so.
        note = f"{lines.pop(0)} " if text.startswith("[stateplane") else ""
        yield f"tool: {note}({len(lines)} {'line' if len(lines) == 1 else 'lines'})"
    elif text:
        yield shorten(f"{role}: {text}", 96)
    elif blocks:
        yield f"{role}:"
    yield from (f"  | {line}" for block in blocks for line in block.splitlines() if line)
    for call in message.get("tool_calls") or ():
        name, arguments = call["function"]["name"], call["function"]["arguments"]
        yield shorten(f"{role}: {name} {_first_value(arguments)}", 96)


def _first_value(arguments: str) -> str:
    try:
        return json.dumps(next(iter(json.loads(arguments).values())))
    except (ValueError, AttributeError, StopIteration):
        return arguments
