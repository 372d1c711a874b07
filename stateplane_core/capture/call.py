"""One finished tool call, in no framework's terms."""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from stateplane_core.base.errors import InvalidInputError
from stateplane_core.base.text import fingerprint, mend
from stateplane_core.capture.effects import Edited, Effect, Noted, Ran, Viewed
from stateplane_core.capture.tools.plans import plan_from
from stateplane_core.safety.storable import map_strings, storable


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
    # The same for one execution, however often it is reported. Without one, every report counts.
    key: str | None = field(default=None, kw_only=True, repr=False)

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


def tool_call(
    name: str,
    arguments: object,
    output: str,
    *,
    call_id: str | None = None,
    exit_code: int | None = None,
    failed: bool = False,
    key: str | None = None,
) -> ToolCall:
    """The call as it may be stored: bounded, and without secrets. `arguments` may be JSON text."""
    return ToolCall(
        name=mend(name),
        arguments=map_strings(_as_mapping(arguments), storable),
        output=storable(output),
        call_id=mend(call_id) if call_id else None,
        exit_code=exit_code,
        failed=failed,
        key=key or (call_key(call_id, output) if call_id else None),
    )


def call_key(call_id: str, output: str, repeat: int = 0) -> str:
    """`repeat` tells apart equal calls in one transcript: some providers reuse their ids."""
    return fingerprint(call_id, output, str(repeat))


def _as_mapping(arguments: object) -> Mapping[str, Any]:
    if isinstance(arguments, Mapping):
        return arguments
    if arguments is None or arguments == "":
        return {}
    if isinstance(arguments, str):
        try:
            parsed = json.loads(arguments)
        except (ValueError, RecursionError):
            parsed = None
        if isinstance(parsed, dict):
            return parsed
    return {"input": arguments}


def _text(name: str, value: object) -> str:
    text = os.fspath(value) if isinstance(value, os.PathLike) else value
    if not isinstance(text, str) or not text.strip():
        raise InvalidInputError(f"{name}: give a string that is not empty (got {value!r:.60})")
    return text
