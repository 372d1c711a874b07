"""The user's role in Claude Code, which holds results and the host's own text too."""

import re
from collections.abc import Iterator
from typing import Any

from stateplane.importing.entries import Message, from_both
from stateplane_core.transcript.chat import CHAT
from stateplane_core.transcript.parts import parts_in

# These act on the host, and ask nothing of the model.
_LOCAL_COMMANDS = re.compile(
    r"/(?:add-dir|agents|branch|btw|clear|color|compact|config|context|copy|effort|export|fast"
    r"|feedback|fork|login|mcp|memory|model|output-style|permissions|plugins?|rename|resume"
    r"|rewind|sandbox|theme)"
)


def inside(tag: str, text: str) -> str:
    return text.partition(f"<{tag}>")[2].rpartition(f"</{tag}>")[0].strip()


def typed(text: str) -> str:
    start = text.lstrip()
    if start.startswith(("<command-name>", "<command-message>")):
        name, arguments = inside("command-name", text), inside("command-args", text)
        # A command that expands to a prompt has its message first.
        asks = start.startswith("<command-message>") or arguments
        return f"{name} {arguments}" if asks and not _LOCAL_COMMANDS.fullmatch(name) else ""
    return text


def texts_in(content: Any) -> list[str]:
    if isinstance(content, str):
        return [content]
    return [part["text"] for part in parts_in(content) if part.get("type") == "text"]


def user_turn(content: Any, id: str | None, *, by_host: bool = False) -> Iterator[Message]:
    item = CHAT.read({"role": "user", "content": content})
    if item.results:
        yield Message(item._replace(text=""))
    pictures = 0 if item.results or by_host else item.attachments
    yield from from_both(texts_in(content), (lambda _: "") if by_host else typed, id, pictures)
