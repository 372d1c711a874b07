"""Codex's `exec` tool, whose input is a script that calls the other tools."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

from stateplane_core.capture.call import ToolCall
from stateplane_core.capture.javascript import ScriptCall, calls_in
from stateplane_core.capture.wrappers import Unwrapped, unwrap
from stateplane_core.safety.storable import map_strings, storable

_HEADER = re.compile(
    r"Script (?:(?P<state>completed|failed|terminated)|running with cell ID (?P<cell>\S{1,80}))\n"
    r"(?:Wall time:? (?P<seconds>\d{1,9}(?:\.\d{1,9})?) seconds\n)?Output:\n{0,2}"
)
_RESULT = re.compile(r'^\{"(?:chunk_id|wall_time_seconds|exit_code|session_id|output)":.*+', re.M)
_SESSION = re.compile(r"(?i)(?:^|\n)\W{0,3}session(?:[_ ]?id)?\W{1,3}(\d{1,12})\W{0,3}\Z")
_USES_TOOLS = re.compile(r"\btools\s*+\.\s*+\w++\s*+\(")
_PROCESS_TOOLS = ("exec_command", "write_stdin")


def cell_id(cell: object) -> str:
    """Scripts and commands are numbered apart."""
    return f"cell {cell}"


def is_cell(process: str) -> bool:
    return process.startswith(cell_id(""))


def script_of(call: ToolCall) -> str | None:
    if call.name.rpartition(".")[2] != "exec":
        return None
    script = call.arguments.get("input") or call.arguments.get("code")
    if not isinstance(script, str):
        return None
    is_script = _HEADER.match(call.output) or ("await " in script and _USES_TOOLS.search(script))
    return script if is_script else None


def running_cell(output: str) -> str | None:
    header = _HEADER.match(output)
    return cell_id(header["cell"]) if header and header["cell"] else None


def has_thrown(output: str) -> bool:
    header = _HEADER.match(output)
    return bool(header and header["state"] in ("failed", "terminated"))


def printed_by_script(output: str) -> str | None:
    header = _HEADER.match(output)
    return output[header.end() :] if header else None


def as_one_call(wait: ToolCall, script: str, earlier: Sequence[str]) -> ToolCall:
    """The `exec` call, had it waited for its script. The last wait's time is not the script's."""
    header = _HEADER.match(wait.output)
    printed = filter(None, map(printed_by_script, [*earlier, wait.output]))
    start = f"Script {header['state'] if header else 'failed'}\nOutput:\n\n"
    return replace(
        wait, name="exec", arguments={"input": script}, output=start + "\n".join(printed)
    )


@lru_cache(maxsize=4)
def _calls(script: str) -> list[ScriptCall]:
    # A secret may have hidden behind an escape.
    return [
        ScriptCall(name, map_strings(argument, storable) if _is_small(argument) else None)
        for name, argument in calls_in(script)
    ]


def _is_small(argument: object, most: int = 5000) -> bool:
    """A constant that holds another twice can stand for a tree of any size."""
    waiting, size = [argument], 0
    while waiting and most > 0 and size < 2_000_000:
        value, most = waiting.pop(), most - 1
        size += len(value) if isinstance(value, str) else 0
        if isinstance(value, dict | list):
            waiting += value.values() if isinstance(value, dict) else value
    return not waiting


def calls_made(script: str, output: str) -> list[ToolCall]:
    """Those that we can read, up to the one that threw."""
    calls = [
        ToolCall(name, argument if isinstance(argument, dict) else {"input": argument})
        for name, argument in _calls(script)
        if argument is not None
    ]
    if not has_thrown(output):
        return calls
    error = output.rpartition("Script error:")[2].strip()[:2000].partition("\n")[0]
    for at, call in enumerate(calls):
        files = re.findall(r"(?m)^\*\*\* \w++ File: (.++)", str(call.arguments.get("input")))
        if any(file in error for file in files[:100]):
            return calls[: at + 1]
    return calls[:1]


def results_of(script: str, output: str) -> list[Unwrapped]:
    """One for each command if the script printed them whole, or else one for all."""
    header = _HEADER.match(output)
    printed = output[header.end() :] if header else output
    calls = [call for call in _calls(script) if call.name in _PROCESS_TOOLS]
    whole = _RESULT.findall(printed)
    if calls and len(whole) == len(calls) and all(call.argument for call in calls):
        return [unwrap(line) for line in whole]
    result = _unwrapped(printed)
    if printed.startswith("Script error:") or (output and not header):
        return [Unwrapped("", refused=True)]
    is_mixed = any(call.name == "exec_command" and not call.argument for call in calls)
    if is_mixed or "text" not in script:
        return [Unwrapped("", unfinished=True)]
    if has_thrown(output):
        return [result._replace(unfinished=True)]
    if not calls or result.running or result.exit_code is not None or ".session_id" in script:
        return [result]
    # Only the output was printed. A call returns early only when its command has ended.
    seconds = float(header["seconds"]) if header and header["seconds"] else None
    has_ended = seconds is not None and seconds + 0.1 < min(map(_patience, calls))
    return [result._replace(running=False if has_ended else None)]


def printed_for(process: str, printed: str) -> Unwrapped:
    results = map(unwrap, _RESULT.findall(printed))
    return next((each for each in results if each.process == process), _unwrapped(printed))


def _unwrapped(printed: str) -> Unwrapped:
    """Scripts often print the id of a command that goes on, in words of their own."""
    start = max(0, len(printed) - 60)
    if session := _SESSION.search(printed, start):
        return Unwrapped(printed[: session.start()], running=True, process=session[1])
    return unwrap(printed)


def _patience(call: ScriptCall) -> float:
    """The seconds for which Codex waits, at least."""
    arguments = call.argument if isinstance(call.argument, dict) else {}
    asked = arguments.get("yield_time_ms", 10_000 if call.name == "exec_command" else 0)
    seconds = min(asked / 1000, 30) if isinstance(asked, int) else 0
    is_poll = call.name == "write_stdin" and not arguments.get("chars")
    return max(seconds, 5) if is_poll else seconds
