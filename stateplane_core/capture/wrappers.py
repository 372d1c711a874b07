"""Taking off what a harness wraps around a tool's output."""

import ast
import re
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

from stateplane_core.base.text import json_in, strip_escapes

_CODE = r"(?P<code>-?\d{1,10})"
_STATUS = (
    r"[\[(]?(?:(?:command|process) (?:\w+ with )?)?(?:exit(?:ed)?|return)(?: with)?"
    rf"(?:[ _]?(?:code|status)[:=]?|(?<=exit)[:=]|(?<=[\[(]exit)) ?{_CODE}[\])]?\.?"
)
_SILENCE = r"\((?:Bash completed with )?no output\)"
_LABEL = re.compile(r"(?:OBSERVATION|Observation):[ \n]?")
_TAGGED = re.compile(
    rf"(?:<exception>(?s:.{{0,5000}}?)</exception>\s*+)?<returncode>{_CODE}</returncode>\s*+"
)
_ELISION = re.compile(
    r"\n?</output_head>\s*+<elided_chars>\s*+(.{0,80})\s*+</elided_chars>\s*+<output_tail>\n?"
)
_PREAMBLE = re.compile(
    r"(?:(?:Chunk ID|Wall time|Original token count|Total output lines|Exit code): .*\n"
    r"|Process (?:exited|running) with .*\n){2,6}Output:\n?"
)
_PREAMBLE_CODE = re.compile(rf"(?:Exit code:|exited with code) {_CODE}")
_FIRST_LINE = re.compile(rf"(?:error: )?{_STATUS}(?:\n|$)(?:(?:output|stdout):[ \n])?", re.I)
_LAST_LINE = re.compile(rf"(?:^|\n)(?:{_STATUS}|<no output>|{_SILENCE})\s*+\Z", re.I)
_PROMPT = re.compile(
    r"(?:\[(?:Python Interpreter|Current working directory|The command completed)[^\n]{0,300}\]"
    r"\s*+|^\S{1,80}@\S{1,300} ?[#$] \s*+)++\Z",
    re.I | re.M,
)
_UNFINISHED = re.compile(
    r"^(?:Process running with session|Command running in background|status: timeout"
    r"|Command aborted|(?:Error: )?[Cc]ommand timed out|\[The command (?:has no new|timed out)"
    r"|Command was (?:automatically )?cancelled|aborted by user|User aborted the command|Signal: \d"
    r"|\w{1,5} tool terminated command|\[Request interrupted|<error>Command was aborted"
    r"|<exception>|The last command <command>)",
    re.M,
)
_OBJECT = re.compile(r'\{\s*+"')
_BLOCKS = re.compile(r'\[\s*+\{\s*+"type": ?"text"')
_REPR = re.compile(
    r"\{'\w++': |(?:[A-Z]\w++\()?(?:args|command|stdout|output|exit_code|returncode)="
)
_REPR_FIELD = re.compile(
    r"\b(?P<name>\w{1,20}+)(?:': |=)(?P<value>-?\d{1,10}\b"
    r"""|'(?:[^'\\\n]++|\\[\\'ntrxuU])*+'|"(?:[^"\\\n]++|\\[\\ntrxuU])*+")"""
)
_FORM_START = re.compile(r"(?s).{0,20000}?\nDirectory: [^\n]*+\n(?:Output|Stdout): ")
_FORM_END = re.compile(rf"\nError: .*+\nExit Code: (?:{_CODE}|\(none\))")
_SHORT_FORM_END = re.compile(
    rf"(?=\n[ESBP])(?:\nExit Code: {_CODE})?(?P<signal>\nSignal: \w++)?"
    r"(?:\nBackground PIDs: .*+)?(?:\nProcess Group PGID: \d++)?\Z"
)
_UNTRUSTED = "<untrusted_context>"
_SESSION = re.compile(r"running with session ID (\w{1,80})")
_STREAM = re.compile(r"^std(?:out|err):(?: \(empty\)$| |\n|$)", re.M | re.I)
_MOST_FIELDS = 50
_EDGE = 1000

# A line by which a harness says that it left something out.
CUT = re.compile(
    r"(?im)^[^\w\n]{0,12}(?:\d[\d,]{0,15} (?:more )?(?:char|line|byte|token)\w{0,8} (?:\w+ )?"
    r"(?:elided|truncated|omitted|cut|hidden)|(?:(?:output|observation|response) (?:was )?)?"
    r"(?:truncated|clipped|omitted|snip)\b|showing (?:last )?lines |Warning: truncated output"
    r"|Output too large)"
    r"|\.\.\. ?\[?\d{1,12} \w{1,12} truncated|…\d{1,12} \w{1,12} truncated…|<response clipped>"
)


class Unwrapped(NamedTuple):
    output: str
    exit_code: int | None = None
    # The command was stopped, or is still running.
    unfinished: bool = False
    # The harness says that the call failed, and gives no exit code.
    refused: bool = False
    # It goes on after this call. None if we cannot tell.
    running: bool | None = False
    # The id by which later calls ask for it.
    process: str = ""
    # The host told only of its exit.
    is_unseen: bool = False


def nth_command(number: int) -> str:
    """The line before each command's output, for a host that does not know the commands there."""
    return f"$ (command {number})"


def plain(output: str) -> str:
    """Without colours, carriage returns and the label that some harnesses give to every result."""
    output = strip_escapes(output)
    if "\r" in output:
        output = re.sub(r"\r++\n?", "\n", output)
    label = _LABEL.match(output)
    return output[label.end() :] if label else output


def unwrap(output: str, command: str = "") -> Unwrapped:
    """The command's own output, and the exit code that the harness wrote beside it."""
    unfinished = bool(_UNFINISHED.search(f"{output[:200]}\n{output[-300:]}"))
    output = _text_of_blocks(output)
    if output.startswith(_UNTRUSTED):
        output = output[len(_UNTRUSTED) :].rstrip().removesuffix("</untrusted_context>").strip("\n")
    if process := _session_in(output):
        text = _json_fields(output).get("output")
        text = plain(text) if isinstance(text, str) else _from_lines(output)[0]
        return Unwrapped(text, running=True, process=process)
    output, code = (
        _from_fields(output)
        or _from_tags(output)
        or _from_form(output)
        or _from_short_form(output)
        or _from_lines(output)
    )
    if _STREAM.match(output) or (code is not None and "\nstderr:" in output):
        output = _STREAM.sub("", output)
    if code == -1 and unfinished:
        code = None
    if "[stderr] " in output:
        output = re.sub(r"(?m)^\[stderr\] ?", "", output)
    for echo in (f"$ {command}\n", f"{command}\n") if command else ():
        output = "" if output == echo[:-1] else output.removeprefix(echo)
    return Unwrapped(output, code, unfinished)


def _session_in(output: str) -> str:
    """Codex's id for a command that is still running."""
    if preamble := _PREAMBLE.match(output):
        stated = _SESSION.search(preamble[0])
        return stated[1] if stated else ""
    fields = _json_fields(output) if '"session_id"' in output[:300] else {}
    is_running = "output" in fields and fields.get("exit_code") is None
    return str(fields["session_id"]) if is_running and type(fields.get("session_id")) is int else ""


def _from_fields(output: str) -> tuple[str, int | None] | None:
    fields = _json_fields(output) or _repr_fields(output) or _tagged_fields(output)
    if isinstance(head := fields.get("output_head"), str):
        fields["output"] = f"{head}\n[output truncated]\n{fields.get('output_tail', '')}"
    streams = [fields.get(key) for key in ("output", "stdout", "stderr")]
    texts = [stream for stream in streams if isinstance(stream, str)]
    codes = [fields.get(key) for key in ("exit_code", "returncode", "exitCode", "return_code")]
    code = next((code for code in codes if isinstance(code, int) and abs(code) < 2**32), None)
    if not texts or (code is None and "stdout" not in fields):
        return None
    return plain("\n".join(filter(None, texts))), code


def _json_fields(output: str) -> dict[str, Any]:
    fields = json_in(output) if _OBJECT.match(output) else None
    if not isinstance(fields, dict):
        return {}
    return fields | fields["metadata"] if isinstance(fields.get("metadata"), dict) else fields


def _repr_fields(output: str) -> dict[str, Any]:
    """Frameworks turn the dict or the object that a tool returns into text with `str`."""
    if not _REPR.match(output) or "\n" in output.rstrip():
        return {}
    fields = {}
    for field in islice(_REPR_FIELD.finditer(output), _MOST_FIELDS):
        with suppress(SyntaxError, ValueError):
            fields[field["name"]] = ast.literal_eval(field["value"])
    return fields


def _tagged_fields(output: str) -> dict[str, Any]:
    if not output.startswith(("<stdout>", "<exit_code>")):
        return {}
    inside = {
        tag: output.partition(f"<{tag}>")[2].rpartition(f"</{tag}>")[0].strip("\n")
        for tag in ("stdout", "stderr", "exit_code")
    }
    code = inside.pop("exit_code")
    return {**inside, "exit_code": int(code) if re.fullmatch(_CODE, code) else None}


def _text_of_blocks(output: str) -> str:
    """An MCP tool's result is a list of content blocks."""
    blocks = json_in(output) if _BLOCKS.match(output) else None
    if not isinstance(blocks, list):
        return output
    texts = [block.get("text") for block in blocks if isinstance(block, dict)]
    return plain("\n".join(text for text in texts if isinstance(text, str)))


def _from_form(output: str) -> tuple[str, int | None] | None:
    """Gemini CLI's lines, from `Command:` to `Exit Code:`."""
    start = _FORM_START.match(output) if output.startswith("Command: ") else None
    end = _FORM_END.search(output, max(start.end(), len(output) - _EDGE)) if start else None
    if not (start and end):
        return None
    code = int(end["code"]) if end["code"] else None
    return _STREAM.sub("", output[start.end() : end.start()]), code


def _from_short_form(output: str) -> tuple[str, int | None] | None:
    """Its later form, which states every exit code but 0."""
    start = max(0, len(output) - _EDGE)
    end = _SHORT_FORM_END.search(output, start) if output.startswith("Output: ") else None
    if not end:
        return None
    text = output[len("Output: ") : end.start()]
    code = None if end["signal"] else int(end["code"] or 0)
    return "" if text == "(empty)" else text, code


def _from_tags(output: str) -> tuple[str, int | None] | None:
    if not (tagged := _TAGGED.match(output)):
        return None
    body = output[tagged.end() :].rstrip()
    if body.startswith("<warning>") and "<output_head>" in body:
        body = body.partition("<output_head>")[2].removesuffix("</output_tail>")
        body = _ELISION.sub(r"\n[... \1 ...]\n", body, count=1)
    else:
        body = body.removeprefix("<output>").removesuffix("</output>")
    return body.removeprefix("\n"), int(tagged["code"])


def _from_lines(output: str) -> tuple[str, int | None]:
    if preamble := _PREAMBLE.match(output):
        stated = _PREAMBLE_CODE.search(preamble[0])
        return output[preamble.end() :], int(stated["code"]) if stated else None
    if first := _FIRST_LINE.match(output):
        return output[first.end() :], int(first["code"])
    code = None
    body, end = output[:-_EDGE], output[-_EDGE:]
    # deepagents states the code twice, and OpenHands shows its prompt first.
    while last := _LAST_LINE.search(end):
        code = int(last["code"]) if code is None and last["code"] else code
        end = end[: last.start()].rstrip("\n")
    if code is not None and (prompt := _PROMPT.search(end)):
        end = end[: prompt.start()]
    return body + end, code
