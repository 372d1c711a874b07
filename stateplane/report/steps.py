"""Dividing a log into the steps that the page shows."""

from collections.abc import Sequence

from stateplane_core.events import payloads as p
from stateplane_core.events.envelope import Event

CACHE_READ = 0.1
CACHE_WRITE = 1.25


def is_shown(event: Event, workspace: str) -> bool:
    return event.workspace == workspace or event.authority == "user"


def step_ends(events: Sequence[Event]) -> set[int]:
    """A step ends with a prompt or, where no prompt follows, with a test run or the log's end."""
    ends = {event.number for event in events if isinstance(event.payload, p.PromptSent)}
    last_prompt = max(ends, default=0)
    awaits_its_call = False
    for event in (event for event in events if event.number > last_prompt):
        payload = event.payload
        if isinstance(payload, p.TestsRan) and payload.source == "console":
            # The call whose output showed the run is recorded after it.
            awaits_its_call = True
        elif isinstance(payload, p.ToolCalled if awaits_its_call else p.TestsRan):
            ends.add(event.number)
            awaits_its_call = False
    return ends | {event.number for event in events[-1:]}


def marks_of(payload: p.Payload) -> list[str]:
    match payload:
        case p.FileChanged():
            return ["patch"]
        case p.RiskRaised(status="quarantined" | "flagged"):
            return ["quarantine"]
        case p.BranchForked():
            return ["rewind"]
        case p.PromptSent(cut=p.Cut(reason=reason)) if reason != "start":
            return ["cut"]
    return []


def cached_costs(prompts: dict[int, p.PromptSent]) -> tuple[int, int]:
    """Input cost in plain tokens, for our prompts and for a full replay, if no entry expires."""
    ours = full = 0.0
    for prompt in prompts.values():
        parent = None if prompt.server_held else prompts.get(prompt.parent or 0)
        edited = prompt.cut is not None and prompt.cut.reason == "edited"
        ours += _cost(prompt.sent_tokens, parent.sent_tokens if parent and not prompt.cut else 0)
        full += _cost(prompt.full_tokens, parent.full_tokens if parent and not edited else 0)
    return round(ours), round(full)


def _cost(tokens: int, cached: int) -> float:
    read = min(tokens, cached)
    return read * CACHE_READ + (tokens - read) * CACHE_WRITE
