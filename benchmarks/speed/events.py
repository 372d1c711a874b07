"""Appending one event to a log, without the reading of a tool call that comes before it."""

from benchmarks.speed.workload import Call
from stateplane_core.base.text import fingerprint
from stateplane_core.events.payloads import ToolCalled
from stateplane_core.log.journal import Journal


def append_event(journal: Journal, call: Call) -> None:
    event = ToolCalled(name=call.name, summary=call.arguments["command"])
    journal.write(lambda _: [event])


def append_event_with_output(journal: Journal, call: Call) -> None:
    event, texts = with_output(call)
    journal.write(lambda _: [event], blobs=texts)


def with_output(call: Call) -> tuple[ToolCalled, dict[str, str]]:
    """With the two keys and the searchable output that a recorded call has."""
    evidence = fingerprint(call.output)
    event = ToolCalled(
        name=call.name,
        summary=call.arguments["command"],
        call_id=call.id,
        key=evidence,
        evidence=evidence,
    )
    return event, {evidence: call.output}
