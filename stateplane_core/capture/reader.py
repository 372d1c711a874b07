"""A tool call in, a reading out. No disk access and no state."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

from stateplane_core.base.text import one_line
from stateplane_core.capture.call import ToolCall
from stateplane_core.capture.effects import Edited, Effect, Noted, Ran, Searched, Viewed, started_in
from stateplane_core.capture.hooks import Hook, warn
from stateplane_core.capture.paths import Paths
from stateplane_core.capture.reading import Reading
from stateplane_core.capture.shell.command import read_command
from stateplane_core.capture.tools.results import read_edits, read_note, read_search, read_view
from stateplane_core.capture.wrappers import Unwrapped, nth_command, plain, unwrap

_LONGEST_LINE = 160
_MOST_EFFECTS = 500
_HARNESS_ERRORS = ("<tool_use_error>", "An error occurred while running the tool")
_INFORMATIVE = re.compile(
    r"^(?!Here's the result of running|<NOTE>|@@ |(?:stdout|stderr|ERROR):$)[^\w\n]*+\w.*+",
    re.M | re.I,
)


class Reader:
    def __init__(self, plugins: Sequence[object] = (), start: str = ".") -> None:
        """`start` is the folder, under the root, in which the agent's tools work."""
        self._hook = Hook(plugins)
        self._start = start

    def read(self, call: ToolCall, root: Path | None) -> Reading:
        output = plain(call.output)
        try:
            effects = self._hook.effects_of(call)
            if root and self._start != ".":
                effects = [started_in(self._start, effect) for effect in effects]
            reading = _read(call, effects, output, root.as_posix() if root else None)
        except Exception as error:
            warn(f"a call of {call.name} is recorded without being understood", error)
            reading = Reading(output=output)
        exit_code = reading.exit_code if call.exit_code is None else call.exit_code
        first_line = _INFORMATIVE.search(reading.output, 0, 5000)
        return replace(
            reading,
            summary=one_line(reading.summary or _described(call), _LONGEST_LINE),
            outcome=one_line(
                reading.outcome or (first_line[0] if first_line else ""), _LONGEST_LINE
            ),
            exit_code=exit_code,
            failed=reading.failed or call.failed,
        )


def _read(call: ToolCall, effects: Sequence[Effect], output: str, root: str | None) -> Reading:
    paths = Paths(root, remote=root is None)
    commands = [effect for effect in effects if isinstance(effect, Ran)][:_MOST_EFFECTS]
    edits = [effect for effect in effects if isinstance(effect, Edited)]
    parts = [read_edits(edits, call, output, paths)] if edits else []
    for effect in effects[:_MOST_EFFECTS]:
        if isinstance(effect, Viewed):
            parts.append(read_view(effect, call, output, paths))
        elif isinstance(effect, Searched):
            parts.append(read_search(effect, call, output, paths))
        elif isinstance(effect, Noted):
            parts.append(read_note(effect, call, output))
    ran = [read_command(*each, root) for each in _results(call, commands, output)]
    if len(ran) < len(commands):
        ran = [replace(ran[0], summary="; ".join(each.command for each in commands))]
    if not parts and not ran:
        output, exit_code, *_ = unwrap(output)
        failed = bool(call.exit_code or exit_code) or output.startswith(("Error", "ERROR"))
        return Reading(output=output, exit_code=exit_code, failed=failed)
    whole_output = "\n".join(part.output for part in ran) if ran else parts[0].output
    return _combined([*parts, *ran], whole_output)


def _results(call: ToolCall, commands: list[Ran], output: str) -> list[tuple[Ran, Unwrapped]]:
    """Each command with its own output."""
    if len(commands) > 1:
        if chunks := _chunks(commands, output):
            # The Agents SDK states every exit code but 0.
            results = [unwrap(chunk) for chunk in chunks]
            return [
                (
                    ran,
                    result
                    if result.unfinished
                    else result._replace(exit_code=result.exit_code or 0),
                )
                for ran, result in zip(commands, results, strict=False)
            ]
        script = "\n".join(f"(\n{ran.command}\n)" for ran in commands)
        result = unwrap(output)._replace(exit_code=None)
        return [(Ran(script, commands[0].cwd), result)]
    if not commands:
        return []
    result = unwrap(output, commands[0].command)
    if call.exit_code is not None:
        result = result._replace(exit_code=call.exit_code)
    has_failed = call.failed or output.startswith(_HARNESS_ERRORS)
    return [(commands[0], result._replace(refused=has_failed and result.exit_code is None))]


def _chunks(commands: list[Ran], output: str) -> list[str]:
    chunks, position, output = [], 0, f"\n{output}\n"
    numbered = output.startswith(f"\n{nth_command(1)}\n")
    for number, ran in enumerate(commands, 1):
        line = nth_command(number) if numbered else f"$ {ran.command}"
        start = output.find(echo := f"\n{line}\n", position)
        if start < 0:
            return []
        chunks.append(output[position:start].strip("\n"))
        position = start + len(echo) - 1
    return [*chunks[1:], output[position:].strip("\n")]


def _combined(parts: list[Reading], output: str) -> Reading:
    if len(parts) == 1:
        return parts[0]
    kinds = {part.kind for part in parts}
    codes = [part.exit_code for part in parts if part.exit_code is not None]
    return Reading(
        kind=kinds.pop() if len(kinds) == 1 else "edit" if "edit" in kinds else "shell",
        summary="; ".join(part.summary for part in parts),
        outcome="; ".join(part.outcome for part in parts if part.outcome),
        output=output,
        exit_code=next(filter(None, codes), 0) if codes else None,
        failed=any(part.failed for part in parts),
        viewed=tuple(dict.fromkeys(chain(*(part.viewed for part in parts)))),
        shows_source=all(part.shows_source for part in parts),
        failed_edits=tuple(chain(*(part.failed_edits for part in parts))),
        current_file=next(filter(None, (part.current_file for part in reversed(parts))), None),
        may_write=any(part.may_write for part in parts),
        written=tuple(chain(*(part.written for part in parts))),
        branch_payloads=tuple(chain(*(part.branch_payloads for part in parts))),
        happenings=tuple(chain(*(part.happenings for part in parts))),
    )


def _described(call: ToolCall) -> str:
    shown = (
        f"{name}={value[:_LONGEST_LINE] if isinstance(value, str) else value}"
        for name, value in islice(call.arguments.items(), 10)
        if isinstance(value, str | int | float)
    )
    return " ".join([call.name, *shown])
