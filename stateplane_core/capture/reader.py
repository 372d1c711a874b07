"""A tool call and its effects in, a reading out. A shell's command goes on to `shell/`."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, islice

from stateplane_core.base.text import counted, one_line
from stateplane_core.capture.background import process_writing, result_in, without_line_numbers
from stateplane_core.capture.call import (
    Edited,
    Effect,
    Note,
    Polled,
    Ran,
    Searched,
    ToolCall,
    Viewed,
)
from stateplane_core.capture.edits import claim_of, written_by
from stateplane_core.capture.paths import Paths, is_absolute, is_source
from stateplane_core.capture.reading import Progress, Reading
from stateplane_core.capture.refusals import denies_edit, is_error, is_refusal
from stateplane_core.capture.shell.command import matches_source
from stateplane_core.capture.shell.processes import read_process
from stateplane_core.capture.wrappers import Unwrapped, nth_command, plain, unwrap
from stateplane_core.events.payloads import DecisionMade, FileChanged, PlanSet

_LONGEST_LINE = 160
_MOST_EFFECTS = 500
_INFORMATIVE = re.compile(
    r"^(?!Here's the result of running|<NOTE>|@@ |(?:stdout|stderr|ERROR):$)[^\w\n]*+\w.*+",
    re.M | re.I,
)
_OVERWROTE = re.compile(r"has been updated|[Oo]verwrote")
_LISTING = ("Here's the files and directories", "Here are the files and directories")
# deepagents calls its project's folder "/".
_VIRTUAL_TOOLS = ("read_file", "write_file", "edit_file", "delete")
_SYSTEM_FOLDER = re.compile(
    r"/(?:tmp|var|private|home|Users|root|usr|etc|opt|mnt|srv|dev|proc|sys|media|Volumes|work"
    r"|workspaces?|testbed|repo|large_tool_results|conversation_history|memories)/"
)
_VERBS = {"created": "write", "deleted": "delete", "renamed": "move to"}


def read_call(call: ToolCall, effects: Sequence[Effect], root: str | None) -> Reading:
    return completed(call, _read(call, effects, plain(call.output), root))


def bare_reading(call: ToolCall) -> Reading:
    """For a call that could not be understood."""
    return completed(call, Reading(output=plain(call.output)))


def completed(call: ToolCall, reading: Reading) -> Reading:
    first_line = _INFORMATIVE.search(reading.output, 0, 5000)
    return replace(
        reading,
        summary=one_line(reading.summary or _described(call), _LONGEST_LINE),
        outcome=one_line(reading.outcome or (first_line[0] if first_line else ""), _LONGEST_LINE),
        exit_code=reading.exit_code if call.exit_code is None else call.exit_code,
        failed=reading.failed or call.failed,
    )


def _read(call: ToolCall, effects: Sequence[Effect], output: str, root: str | None) -> Reading:
    paths = Paths(root, remote=root is None)
    commands = [effect for effect in effects if isinstance(effect, Ran)][:_MOST_EFFECTS]
    edits = [effect for effect in effects if isinstance(effect, Edited)]
    parts = [_read_edits(edits, call, output, paths)] if edits else []
    for effect in effects[:_MOST_EFFECTS]:
        if isinstance(effect, Viewed):
            parts.append(_read_view(effect, call, output, paths))
        elif isinstance(effect, Searched):
            parts.append(_read_search(effect, call, output, paths))
        elif isinstance(effect, Polled):
            parts.append(_read_poll(effect, call, output, root))
        elif isinstance(effect, Note):
            parts.append(_read_note(effect, call, output))
    ran = [read_process(*each, root) for each in _results(call, commands, output)]
    if len(ran) < len(commands):
        ran = [
            replace(ran[0], summary="; ".join(each.command for each in commands), is_compound=True)
        ]
    if not parts and not ran:
        output, exit_code, *_ = unwrap(output)
        failed = bool(call.exit_code or exit_code) or output.startswith(("Error", "ERROR"))
        return Reading(output=output, exit_code=exit_code, failed=failed)
    whole_output = "\n".join(part.output for part in ran) if ran else parts[0].output
    return combined([*parts, *ran], whole_output)


def _results(call: ToolCall, commands: list[Ran], output: str) -> list[tuple[Ran, Unwrapped]]:
    """Each command with its own output."""
    if commands and is_refusal(output):
        return [(as_one_command(commands), Unwrapped(output, refused=True))]
    if len(commands) > 1:
        if chunks := _chunks(commands, output):
            # The Agents SDK states every exit code but 0.
            results = [
                each if each.unfinished else each._replace(exit_code=each.exit_code or 0)
                for each in map(unwrap, chunks)
            ]
            return list(zip(commands, results, strict=False))
        return [(as_one_command(commands), unwrap(output)._replace(exit_code=None))]
    if not commands:
        return []
    result = result_in(output, commands[0].command)
    if not result.running and not output.strip() and call.arguments.get("run_in_background"):
        result = result._replace(running=True)
    if call.exit_code is not None:
        result = result._replace(exit_code=call.exit_code)
    return [(commands[0], result._replace(refused=call.failed and result.exit_code is None))]


def as_one_command(commands: list[Ran]) -> Ran:
    """For commands whose outputs cannot be told apart."""
    script = "\n".join(f"(\n{ran.command}\n)" for ran in commands)
    return Ran(script, commands[0].cwd) if len(commands) > 1 else commands[0]


def _read_poll(poll: Polled, call: ToolCall, output: str, root: str | None) -> Reading:
    result = result_in(output)
    if is_refusal(output) or (result.output == output and is_error(output) and not call.exit_code):
        return Reading(output=output, failed=True)
    if result.exit_code is None and not result.running:
        # Without a word on how the command fared, only its output can show that it has ended.
        is_told = result.unfinished or call.exit_code is not None
        result = result._replace(exit_code=call.exit_code, running=False if is_told else None)
    return read_process(poll, result, root)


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


def combined(parts: list[Reading], output: str) -> Reading:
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
        is_compound=True,
        shell_folder=next(filter(None, (part.shell_folder for part in reversed(parts))), None),
        viewed=tuple(dict.fromkeys(chain(*(part.viewed for part in parts)))),
        shows_source=all(part.shows_source for part in parts),
        failed_edits=tuple(chain(*(part.failed_edits for part in parts))),
        current_file=next(filter(None, (part.current_file for part in reversed(parts))), None),
        may_write=any(part.may_write for part in parts),
        written=tuple(chain(*(part.written for part in parts))),
        branch_payloads=tuple(chain(*(part.branch_payloads for part in parts))),
        facts=tuple(chain(*(part.facts for part in parts))),
        staged=tuple(chain(*(part.staged for part in parts))),
        commits=any(part.commits for part in parts),
        progress=tuple(chain(*(part.progress for part in parts))),
    )


def _described(call: ToolCall) -> str:
    shown = (
        f"{name}={value[:_LONGEST_LINE] if isinstance(value, str) else value}"
        for name, value in islice(call.arguments.items(), 10)
        if isinstance(value, str | int | float)
    )
    return " ".join([call.name, *shown])


def _read_view(view: Viewed, call: ToolCall, output: str, paths: Paths) -> Reading:
    path = paths.spell(_real(view.path, call, paths))
    if output.startswith(_LISTING):
        return _read_search(Searched("", view.path), call, output, paths)
    failed = _has_failed(call, output)
    if not failed and (process := process_writing(view.path)):
        poll = Polled(process, "part" if view.lines else "all")
        result = Unwrapped(without_line_numbers(output), running=None)
        return Reading(summary=f"read {path}", output=output, progress=(Progress(poll, result),))
    return Reading(
        kind="view",
        summary=f"read {path}:{view.lines}" if view.lines else f"read {path}",
        output=output,
        failed=failed,
        viewed=() if failed else (path,),
        shows_source=is_source(path) and not failed,
        current_file=None if failed else path,
        may_write=False,
    )


def _read_search(search: Searched, call: ToolCall, output: str, paths: Paths) -> Reading:
    path = paths.spell(search.path) if search.path else ""
    place = f" in {path}" if path else ""
    return Reading(
        kind="search",
        summary=f"search {search.pattern}{place}" if search.pattern else f"list {path or '.'}",
        output=output,
        failed=_has_failed(call, output),
        shows_source=is_source(path) or matches_source(output),
        may_write=False,
    )


def _read_edits(edits: Sequence[Edited], call: ToolCall, output: str, paths: Paths) -> Reading:
    output, exit_code, *_ = unwrap(output)
    failed = bool(call.failed or call.exit_code or exit_code or denies_edit(output))
    first_line = output[:1000].partition("\n")[0]
    claims: dict[str, FileChanged] = {}
    written = []
    for edit in edits:
        claim = claim_of(edit, paths).model_copy(
            update={"path": paths.spell(_real(edit.path, call, paths))}
        )
        if claim.change == "created" and _OVERWROTE.search(first_line):
            claim = claim.model_copy(update={"change": "modified"})
        claims.setdefault(claim.path, claim)
        written += written_by(edit, claim)
    verbs = {_VERBS.get(edit.change, "edit") for edit in edits}
    remaining = [path for path, claim in claims.items() if claim.change != "deleted"]
    return Reading(
        kind="edit",
        summary=f"{verbs.pop() if len(verbs) == 1 else 'edit'} {', '.join(claims)}",
        output=output,
        exit_code=exit_code,
        failed=failed,
        shows_source=all(map(is_source, claims)),
        failed_edits=tuple(claims) if failed else (),
        current_file=remaining[-1] if remaining and not failed else None,
        written=() if failed else tuple(written),
        facts=() if failed else tuple(claims.values()),
    )


def _read_note(payload: Note, call: ToolCall, output: str) -> Reading:
    failed = _has_failed(call, output) or output.startswith("Error")
    if isinstance(payload, PlanSet):
        done = sum(subtask.status == "done" for subtask in payload.subtasks)
        summary = f"plan {counted(len(payload.subtasks), 'step')}, {done} done"
    elif isinstance(payload, DecisionMade):
        summary = f"decide {payload.title}"
    else:
        summary = f"plan step {payload.id}: {payload.status or payload.title or 'changed'}"
    return Reading(
        kind="plan",
        summary=summary,
        output=output,
        failed=failed,
        may_write=False,
        branch_payloads=() if failed else (payload,),
    )


def _has_failed(call: ToolCall, output: str) -> bool:
    return bool(call.failed or call.exit_code or is_error(output))


def _real(path: str, call: ToolCall, paths: Paths) -> str:
    is_virtual = call.name in _VIRTUAL_TOOLS and "file_path" in call.arguments
    if is_virtual and is_absolute(paths.spell(path)) and not _SYSTEM_FOLDER.match(path):
        return path.lstrip("/")
    return path
