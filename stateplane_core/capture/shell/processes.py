"""A command that may outlive its call. Until it ends, its output proves nothing."""

from dataclasses import replace

from stateplane_core.capture.call import Polled, Ran
from stateplane_core.capture.reading import CommandResult, ConsoleRun, Progress, Reading
from stateplane_core.capture.runners.sightings import ToolRun
from stateplane_core.capture.shell.command import read_command
from stateplane_core.capture.wrappers import Unwrapped


def read_process(effect: Ran | Polled, result: Unwrapped, root: str | None) -> Reading:
    """From this call alone. The recorder joins a poll with the calls before it."""
    if isinstance(effect, Polled):
        alone = read_command(Ran(""), result._replace(running=False), root)
        is_told = effect.shows == "new" and (not result.running or effect.types)
        return replace(
            alone,
            facts=alone.facts if is_told else (),
            progress=(Progress(effect, result),),
        )
    if ended := read_if_ended(effect, result, root):
        return ended
    begun = read_command(effect, Unwrapped("", unfinished=True, running=True), root)
    progress = (Progress(effect, result),) if result.process else ()
    return replace(begun, output=result.output, outcome="still running", progress=progress)


def read_if_ended(
    ran: Ran, result: Unwrapped, root: str | None, *, is_resumed: bool = False
) -> Reading | None:
    if result.running:
        return None
    reading = read_command(ran, result._replace(running=False), root, is_resumed=is_resumed)
    return reading if result.running is False or _shows_its_end(reading) else None


def _shows_its_end(reading: Reading) -> bool:
    return any(
        (isinstance(fact, CommandResult) and fact.fault)
        or (isinstance(fact, ConsoleRun) and fact.report.totals)
        or (isinstance(fact, ToolRun) and (fact.is_red or _has_totals(fact)))
        for fact in reading.facts
    )


def _has_totals(run: ToolRun) -> bool:
    return any(each.results.totals for each in run.tested)
