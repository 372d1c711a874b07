"""A host's event as a note for the spool: the same for both hosts, and without secrets."""

from __future__ import annotations

import json
import os

from stateplane.hosts.event import AFTER, AFTER_FAILURE, PROMPT, SHELL, START, STOP, Event
from stateplane_core.safety.calls import storable_call
from stateplane_core.safety.storable import MAX_TEXT_CHARS, map_strings, storable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

REMEMBER_WORDS = "STATEPLANE_REMEMBER_WORDS"

_TRANSCRIPT_ENDS = (1 << 16, MAX_TEXT_CHARS)


def note_of(host: str, event: Event, folder: str | None) -> bytes | None:
    """`folder` is where a command started, if that was not the work tree's root."""
    note: dict[str, Any]
    if event.name in (AFTER, AFTER_FAILURE):
        note = {"kind": "call", "call": _call(host, event, folder)}
    elif event.name == START and event.text("source") == "compact":
        note = {"kind": "summary", "text": ""}
    elif event.name == PROMPT and _is_notice(event):
        note = {"kind": "notice", "text": storable(event.text("prompt"))}
    elif event.name == PROMPT and remembers_words():
        note = {"kind": "request", "text": storable(event.text("prompt"))}
    elif event.name == STOP and remembers_words():
        note = {"kind": "answer", "text": storable(event.text("last_assistant_message"))}
    else:
        return None
    return _encoded(note, event)


def note_of_denial(event: Event, reason: str) -> bytes:
    """Neither host fires a hook after a call that was denied."""
    call = _stored(event, event.arguments(), reason, None, failed=True)
    return _encoded({"kind": "call", "call": call}, event)


def _encoded(note: dict[str, Any], event: Event) -> bytes:
    return json.dumps({**note, "conversation": event.conversation, "agent": event.agent}).encode()


def remembers_words() -> bool:
    return os.environ.get(REMEMBER_WORDS, "").lower() not in ("0", "false", "no", "off")


def _is_notice(event: Event) -> bool:
    """Claude Code tells of a finished background job in the user's name."""
    from stateplane_core.capture.host_text import own_words

    prompt = event.text("prompt")
    return "<task-notification>" in prompt and not own_words(prompt)


def _call(host: str, event: Event, folder: str | None) -> dict[str, Any]:
    if not event.tool:
        raise ValueError("the input has no tool_name")
    output, exit_code = (_codex_result if host == "codex" else _claude_result)(event)
    arguments = {**event.arguments(), **({"cwd": folder} if folder and event.command else {})}
    return _stored(event, arguments, output, exit_code, failed=event.name == AFTER_FAILURE)


def _stored(
    event: Event, given: dict[str, Any], output: str, exit_code: int | None, *, failed: bool
) -> dict[str, Any]:
    arguments, output = storable_call(given, output)
    return {
        "name": event.tool,
        "arguments": arguments,
        "output": output,
        "call_id": event.text("tool_use_id"),
        "exit_code": exit_code,
        "failed": failed,
    }


def _claude_result(event: Event) -> tuple[str, int | None]:
    if event.name == AFTER_FAILURE:
        # The core reads a shell's exit code from the first line.
        return event.text("error"), None
    response = event.fields.get("tool_response")
    if event.tool != SHELL or not isinstance(response, dict):
        return _text_in(response), None
    if task := response.get("backgroundTaskId"):
        return f"Command running in background with ID: {task}", None
    streams = (response.get(name) for name in ("stdout", "stderr"))
    output = "\n".join(str(stream) for stream in streams if stream)
    if isinstance(whole := response.get("persistedOutputPath"), str):
        # The response has only the start, and a test run's summary is at the end.
        output = _end_of(whole, MAX_TEXT_CHARS).decode(errors="replace") or output
    if response.get("interrupted"):
        return f"{output}\nCommand aborted", None
    return output, None if response.get("returnCodeInterpretation") else 0


def _codex_result(event: Event) -> tuple[str, int | None]:
    """The hook gets no exit code, and of a slow command only the end. The transcript has both."""
    output, call = _text_in(event.fields.get("tool_response")), event.text("tool_use_id")
    for size in _TRANSCRIPT_ENDS if event.tool == SHELL and call else ():
        for line in reversed(_end_of(event.text("transcript_path"), size).split(b"\n")):
            if b'"item_completed"' in line and call.encode(errors="replace") in line:
                match _record_in(line):
                    case {"payload": {"item": {"id": id, "exit_code": int(code)} as item}}:
                        if id == call:
                            whole = _text_in(item.get("aggregated_output"))
                            return max(output, whole, key=len), code
    return output, None


def _record_in(line: bytes) -> Any:
    try:
        return json.loads(line)
    except ValueError:
        return None


def _end_of(path: str, size: int) -> bytes:
    if not os.path.isfile(path):
        return b""
    try:
        with open(path, "rb") as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - size))
            return file.read()
    except OSError:
        return b""


def _text_in(response: object) -> str:
    """What the model was shown, as nearly as a structured response tells."""
    match response:
        case None:
            return ""
        case str():
            return response
        case {"structuredPatch": _} | {"notebook_path": _}:
            # It repeats the arguments, and the whole file as it was.
            return "The edit succeeded."
        case {"type": "image" | "pdf" as kind}:
            return f"[{kind}]"
        case {"file": {"content": inner}} | {"content": inner} | {"text": inner}:
            return _text_in(inner)
        case {"filenames": list(parts)}:
            return "\n".join(map(_text_in, parts))
        case list(parts):
            return "\n".join(map(_text_in, parts))
    return json.dumps(map_strings(response, storable), ensure_ascii=False)
