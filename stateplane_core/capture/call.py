"""One finished tool call in no framework's terms, and the effects that it may have had."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from stateplane_core.base.errors import InvalidInputError
from stateplane_core.base.text import fingerprint, json_in, mend
from stateplane_core.capture.notes import plan_from
from stateplane_core.capture.paths import Paths
from stateplane_core.events.payloads import (
    Change,
    DecisionMade,
    PlanSet,
    SubtaskChanged,
    SummaryKind,
)
from stateplane_core.safety.calls import storable_call


@dataclass(frozen=True)
class Ran:
    # Empty for more output from a process that an earlier call started.
    command: str
    cwd: str | None = None


@dataclass(frozen=True)
class Polled:
    """A look at a command that an earlier call left running."""

    process: str
    # Of its output: what is new since the last look, all of it, some of it, or none.
    shows: Literal["new", "all", "part", "none"] = "new"
    # It typed a line, which may be a command of its own.
    types: bool = False
    kills: bool = False


@dataclass(frozen=True)
class Viewed:
    path: str
    lines: str = ""


@dataclass(frozen=True)
class Searched:
    pattern: str
    path: str = ""


@dataclass(frozen=True)
class Edited:
    path: str
    change: Change = "modified"
    old_path: str | None = None
    # The text put in and taken out, where the arguments tell.
    new: str | None = None
    old: str = ""
    whole: bool = False
    summary: str = ""
    summary_kind: SummaryKind = "text"


Note = PlanSet | SubtaskChanged | DecisionMade
Effect = Ran | Polled | Viewed | Searched | Edited | Note


def started_in(folder: str, effect: Effect) -> Effect:
    """The same effect, of a tool whose relative paths start from this folder."""

    def moved(path: str) -> str:
        return Paths(remote=False).spell(path, folder)

    match effect:
        case Ran():
            return replace(effect, cwd=moved(effect.cwd or "."))
        case Edited():
            old_path = effect.old_path and moved(effect.old_path)
            return replace(effect, path=moved(effect.path), old_path=old_path)
        case Viewed() | Searched():
            return replace(effect, path=moved(effect.path))
    return effect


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
            return plan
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
    safe_arguments, safe_output = storable_call(_as_mapping(arguments), output)
    return ToolCall(
        name=mend(name),
        arguments=safe_arguments,
        output=safe_output,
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
    parsed = json_in(arguments) if isinstance(arguments, str) else None
    return parsed if isinstance(parsed, dict) else {"input": arguments}


def _text(name: str, value: object) -> str:
    text = os.fspath(value) if isinstance(value, os.PathLike) else value
    if not isinstance(text, str) or not text.strip():
        raise InvalidInputError(f"{name}: give a string that is not empty (got {value!r:.60})")
    return text
