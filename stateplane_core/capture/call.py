"""One finished tool call, in no framework's terms."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from stateplane_core.capture.effects import Edited, Effect, Noted, Ran, Viewed
from stateplane_core.capture.tools.plans import plan_from
from stateplane_core.errors import InvalidInputError


@dataclass(frozen=True)
class ToolCall:
    """What the `stateplane_read_tool_call` hook is given. Its methods build the hook's answer."""

    name: str
    # Arguments that are not a JSON object arrive as {"input": text}.
    arguments: Mapping[str, Any]
    output: str = ""
    call_id: str | None = None
    exit_code: int | None = None
    failed: bool = False

    def ran(self, command: str, *, cwd: str | os.PathLike[str] | None = None) -> Effect:
        """The tool ran this shell command, and the output is the command's."""
        return Ran(_text("command", command), None if cwd is None else _text("cwd", cwd))

    def viewed(self, path: str | os.PathLike[str]) -> Effect:
        """The output shows this file."""
        return Viewed(_text("path", path))

    def edited(self, path: str | os.PathLike[str]) -> Effect:
        """The tool wrote to this file, unless the call failed."""
        return Edited(_text("path", path))

    def deleted(self, path: str | os.PathLike[str]) -> Effect:
        """The tool deleted this file, unless the call failed."""
        return Edited(_text("path", path), "deleted")

    def planned(self, subtasks: Sequence[str | Mapping[str, Any]]) -> Effect:
        """The agent's whole plan: titles, or mappings with a "title" and a "status"."""
        if plan := plan_from(subtasks):
            return Noted(plan)
        raise InvalidInputError('subtasks: give a list of titles, or of dicts with a "title"')


def _text(name: str, value: object) -> str:
    text = os.fspath(value) if isinstance(value, os.PathLike) else value
    if not isinstance(text, str) or not text.strip():
        raise InvalidInputError(f"{name}: give a string that is not empty (got {value!r:.60})")
    return text
