"""A script's call is read as the calls that the script made."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from stateplane_core.capture import code_mode
from stateplane_core.capture.call import Effect, Polled, Ran, ToolCall
from stateplane_core.capture.reader import as_one_command, combined, completed, read_call
from stateplane_core.capture.reading import Progress, Reading
from stateplane_core.capture.shell.processes import read_process
from stateplane_core.capture.wrappers import Unwrapped, plain

_PATCH_ERROR = "apply_patch verification failed"


def read_script(
    call: ToolCall,
    script: str,
    effects_of: Callable[[ToolCall], Sequence[Effect]],
    root: str | None,
) -> Reading:
    output = plain(call.output)
    printed = code_mode.printed_by_script(output)
    # Without its header, the output is the host's own word on the script.
    has_thrown = code_mode.has_thrown(output) or call.failed or (printed is None and bool(output))
    printed = output if printed is None else printed
    calls = code_mode.calls_made(script, output)
    effects = [effects_of(each) for each in calls]
    commands = {at: e for at, own in enumerate(effects) for e in own if isinstance(e, Ran | Polled)}
    results = code_mode.results_of(script, output)
    if len(results) < len(commands):
        started = [each for each in commands.values() if isinstance(each, Ran)]
        commands = {max(commands): as_one_command(started)} if started else {}
        results = [results[0]._replace(exit_code=None)]
    result_at = dict(zip(commands, results, strict=False))
    parts = []
    for at, (inner, own) in enumerate(zip(calls, effects, strict=True)):
        if at in commands:
            parts.append(read_process(commands[at], result_at[at], root))
        elif own and not isinstance(own[0], Ran | Polled):
            is_caught = _PATCH_ERROR in printed and not has_thrown and inner.name == "apply_patch"
            failed = is_caught or (has_thrown and (at == len(calls) - 1 or printed is output))
            said = printed.rpartition("Script error:")[2].strip() if failed else ""
            parts.append(read_call(replace(inner, output=said, failed=failed), own, root))
    shown = "\n".join(result.output for result in result_at.values()) or printed
    reading = replace(combined(parts, shown), output=shown) if parts else Reading(output=shown)
    if cell := code_mode.running_cell(output):
        result = Unwrapped("", running=True, process=cell)
        reading = Reading(summary=reading.summary, progress=(Progress(Ran(script), result),))
    # A call that we could not read may have written anywhere.
    may_write = reading.may_write or script.count("tools") > len(parts)
    return completed(
        call, replace(reading, failed=reading.failed or has_thrown, may_write=may_write)
    )
