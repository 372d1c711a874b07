"""What `opencode export` prints. It leaves out sub-agents, which are sessions of their own."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from stateplane.importing.entries import (
    Compacted,
    Entry,
    Message,
    Named,
    Record,
    Rewound,
    Threaded,
    WorksIn,
    count,
    counts_of,
    from_both,
    from_host,
    from_tool,
    numbered,
    read_each,
    skipped,
    string,
    whole_number,
)
from stateplane_core.safety.storable import as_text
from stateplane_core.transcript.items import Call, Item, Reasoning, Result
from stateplane_core.transcript.usage import Counts

_PARTS = (
    *("text", "reasoning", "tool", "file", "step-start", "step-finish", "snapshot", "patch"),
    *("agent", "retry", "compaction", "subtask"),
)


def recognises(value: Any) -> bool:
    match value:
        case {"info": {"id": str()}, "messages": [] | [{"parts": _}, *_]}:
            return True
    return False


def read(records: Callable[[], Iterable[Record]], _: Path) -> Iterator[Threaded]:
    for place, export in records():
        header = [Record(place, export)]
        yield from read_each(header, _session)
        if recognises(export):
            yield from read_each(numbered(export["messages"], "message"), _message)
            yield from read_each(header, _undone)


def _session(export: Any) -> Iterator[Entry]:
    yield Named(string(export["info"]["id"]))
    if folder := export["info"].get("directory"):
        yield WorksIn(string(folder))


def _undone(export: Any) -> Iterator[Entry]:
    if revert := export["info"].get("revert"):
        yield Rewound(string(revert["messageID"]), keeps_it=False)


def _message(message: Any) -> Iterator[Entry]:
    info, parts = message["info"], message["parts"]
    yield from (
        skipped("part", part.get("type")) for part in parts if part.get("type") not in _PARTS
    )
    if info["role"] == "user":
        yield from _user(string(info["id"]), parts)
    elif info["role"] != "assistant":
        yield skipped(info["role"])
    elif info.get("summary") is True:
        if counts := _counts(info.get("tokens")):
            yield Message(Item("assistant"), string(info["id"]), counts)
        if not info.get("error") and (summary := _text(parts, "text")):
            yield Compacted(summary)
    else:
        # Earlier versions held all of a turn's model calls in one message.
        starts = [at for at, part in enumerate(parts) if part.get("type") == "step-start"][1:]
        for start, end in zip([0, *starts], [*starts, None], strict=True):
            tokens = None if starts else info.get("tokens")
            yield from _step(f"{info['id']}{start or ''}", parts[start:end], tokens)


def _user(id: str, parts: list[Any]) -> Iterator[Entry]:
    texts = [part for part in parts if part.get("type") == "text" and not part.get("ignored")]
    yield from (from_host(part["text"]) for part in texts if part.get("synthetic"))
    typed = [part["text"] for part in texts if not part.get("synthetic")]
    typed += [part["prompt"] for part in parts if part.get("type") == "subtask"]
    pictures = sum(str(part.get("mime")).startswith("image/") for part in parts)
    yield from from_both(typed, str, id, pictures)


def _step(id: str, parts: list[Any], tokens: Any) -> Iterator[Entry]:
    uses = [part for part in parts if part.get("type") == "tool"]
    calls = tuple(
        Call(string(u["callID"]), string(u["tool"]), u["state"].get("input")) for u in uses
    )
    ends = (part.get("tokens") for part in parts if part.get("type") == "step-finish")
    counts, text = _counts(next(ends, tokens)), _text(parts, "text")
    thought = Reasoning(thinking) if (thinking := _text(parts, "reasoning")) else None
    if text or calls or counts:
        yield Message(Item("assistant", text, calls, reasoning=thought), id, counts)
    for call, state in zip(calls, (use["state"] for use in uses), strict=True):
        if state["status"] in ("completed", "error"):
            failed = state["status"] == "error"
            code = whole_number((state.get("metadata") or {}).get("exit"))
            output = as_text(state.get("error" if failed else "output"))
            yield from_tool(Result(call.id, output, code, failed))


def _text(parts: list[Any], kind: str) -> str:
    return "\n".join(part["text"] for part in parts if part.get("type") == kind)


def _counts(tokens: Any) -> Counts | None:
    if not tokens:
        return None
    cache, thoughts = tokens.get("cache") or {}, count(tokens.get("reasoning"))
    read, written = count(cache.get("read")), count(cache.get("write"))
    whole, output = count(tokens.get("input")) + read + written, count(tokens.get("output"))
    # Versions differ on whether the output includes the reasoning.
    output += 0 if count(tokens.get("total")) == whole + output else thoughts
    return counts_of(whole, read, written, output, thoughts)
