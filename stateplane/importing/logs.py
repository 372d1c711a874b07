"""An agent's log, which is read once to check it and again to record it."""

from collections import Counter, deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from stateplane.importing.entries import (
    MAIN,
    Compacted,
    Damaged,
    Message,
    Named,
    Rewound,
    Skipped,
    Threaded,
    WorksIn,
)
from stateplane_core.base.errors import InvalidInputError
from stateplane_core.base.text import one_line
from stateplane_core.capture.host_text import is_summary, own_words
from stateplane_core.transcript.items import Result

_CALL_IDS_KEPT = 200
_LONGEST_REQUEST = 2_000


@dataclass
class Tally:
    """Of the whole file. Only the fields that say so include sub-agents."""

    id: str = ""
    folder: str = ""
    first_request: str = ""
    first_result: Result | None = None
    requests: int = 0
    replies: int = 0
    tool_calls: int = 0
    compactions: int = 0
    rewinds: int = 0
    sub_agents: set[str] = field(default_factory=set)
    sub_agent_replies: int = 0
    sub_agent_tool_calls: int = 0
    skipped: Counter[str] = field(default_factory=Counter)
    damaged: int = 0
    first_damaged: str = ""
    newest_call_ids: deque[str] = field(default_factory=lambda: deque(maxlen=_CALL_IDS_KEPT))


@dataclass(frozen=True)
class Log:
    format: str
    title: str
    entries: Callable[[], Iterator[Threaded]]
    tally: Tally
    # Plain messages, which name no run.
    is_transcript: bool = False


def tally_of(entries: Iterator[Threaded]) -> Tally:
    tally, replying = Tally(), dict[str, str | None]()
    for thread, entry in entries:
        match entry:
            case Skipped():
                tally.skipped[entry.type] += 1
            case Damaged():
                tally.damaged += 1
                tally.first_damaged = tally.first_damaged or entry.place
            case Message():
                is_new = entry.item.role == "assistant" and (
                    entry.id is None or entry.id != replying.get(thread)
                )
                if is_new:
                    replying[thread] = entry.id
                _count(tally, thread, entry, is_new_reply=is_new)
            case Named() if thread == MAIN:
                tally.id = entry.id
            case WorksIn():
                tally.folder = tally.folder or entry.folder
            case Compacted() if thread == MAIN:
                tally.compactions += 1
            case Rewound() if thread == MAIN:
                tally.rewinds += 1
    if tally.damaged and not (replying or tally.requests):
        raise InvalidInputError(
            f"{one_line(tally.first_damaged)} is broken, and no message is left"
        )
    return tally


def _count(tally: Tally, thread: str, message: Message, *, is_new_reply: bool) -> None:
    item = message.item
    # The provider's own searches come with their results, and are no calls to the agent's tools.
    answered = {result.call_id for result in item.results}
    calls = [call for call in item.calls if not call.by_provider and call.id not in answered]
    if thread != MAIN:
        tally.sub_agents.add(thread)
        tally.sub_agent_replies += is_new_reply
        tally.sub_agent_tool_calls += len(calls)
        return
    tally.replies += is_new_reply
    tally.tool_calls += len(calls)
    tally.newest_call_ids += (call.id for call in calls)
    tally.first_result = tally.first_result or next(iter(item.results), None)
    if item.role in ("user", "tool") and (words := own_words(item.text)):
        tally.requests += 1
        tally.first_request = tally.first_request or words[:_LONGEST_REQUEST]
    tally.compactions += item.compacts or (item.role == "user" and is_summary(item.text))
