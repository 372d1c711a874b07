"""Commands that have outlived their calls, kept until a later call sees them end."""

from stateplane_core.events.payloads import ProcessSeen
from stateplane_core.state.ledger import RECENT, WorkspaceLedger, put
from stateplane_core.state.records import Process

# Of a server that is polled all day, the first parts and the newest are kept.
_PARTS_AT_EACH_END = 50


def see_process(
    space: WorkspaceLedger, seen: ProcessSeen, evidence: str | None, number: int
) -> None:
    process = space.processes.pop(seen.id, None)
    if seen.command is not None:
        process = Process(id=seen.id, command=seen.command, cwd=seen.cwd, event=number)
    if not process or seen.is_over:
        return
    outputs = (*process.outputs, evidence) if seen.has_output else process.outputs
    if len(outputs) > 2 * _PARTS_AT_EACH_END + 1:
        outputs = (*outputs[:_PARTS_AT_EACH_END], None, *outputs[-_PARTS_AT_EACH_END:])
    update = {"outputs": outputs, "exit_code": seen.exit_code}
    put(space.processes, seen.id, process.model_copy(update=update), RECENT)
