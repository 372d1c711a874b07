"""pi's session files: a list of entries in the first version, and a tree since."""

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
    read_each,
    run_by_user,
    skipped,
    string,
    whole_number,
)
from stateplane_core.transcript.items import Call, Result
from stateplane_core.transcript.parts import parts_in, read_content, text_in

_BOOKKEEPING = ("model_change", "thinking_level_change", "custom", "label", "session_info")


def recognises(value: Any) -> bool:
    match value:
        case {"type": "session", "id": str(), "cwd": str()}:
            return True
        case {"type": "message", "message": {"role": str(), "timestamp": _}}:
            return True
    return False


def read(records: Callable[[], Iterable[Record]], _: Path) -> Iterator[Threaded]:
    return read_each(records(), _Reader().read)


class _Reader:
    def __init__(self) -> None:
        # For each entry: the last request or reply on the way to it.
        self._places: dict[str | None, str | None] = {None: None}
        self._newest: str | None = None
        self._count = 0

    def read(self, record: Any) -> Iterator[Entry]:
        self._count += 1
        id = string(record.get("id") or f"entry-{self._count}")
        if "parentId" in record:
            last = self._places.get(record["parentId"], self._newest)
            if last != self._newest:
                self._newest = last
                yield Rewound(last)
        for entry in _entries(record, id):
            if isinstance(entry, Message) and entry.id:
                self._newest = entry.id
            yield entry
        self._places[id] = self._newest


def _entries(record: Any, id: str) -> Iterator[Entry]:
    match kind := record.get("type"):
        case "session":
            yield from (Named(id), WorksIn(string(record["cwd"])))
        case "message":
            yield from _message(record["message"], id)
        case "compaction":
            yield Compacted(string(record["summary"]))
        case "branch_summary" | "custom_message":
            yield from_host(text_in(record.get("summary") or record.get("content")))
        case _ if kind not in _BOOKKEEPING:
            yield skipped(kind)


def _message(message: Any, id: str) -> Iterator[Entry]:
    parts = parts_in(content := message.get("content"))
    uses = [part for part in parts if part.get("type") == "toolCall"]
    item = read_content([part for part in parts if part not in uses] if uses else content)
    match role := message["role"]:
        case "user":
            yield from from_both([item.text], str, id, item.attachments)
        case "assistant":
            calls = tuple(
                Call(string(u["id"]), string(u["name"]), u.get("arguments")) for u in uses
            )
            usage = message.get("usage") or {}
            read, written = count(usage.get("cacheRead")), count(usage.get("cacheWrite"))
            whole = count(usage.get("input")) + read + written
            counts = counts_of(whole, read, written, usage.get("output"))
            if content or counts:
                yield Message(item._replace(calls=calls), id, counts)
        case "toolResult":
            failed = bool(message.get("isError"))
            # Its shell reports every other exit code as an error.
            code = 0 if message.get("toolName") == "bash" and not failed else None
            result = Result(string(message["toolCallId"]), item.text, code, failed)
            yield from_tool(result, attachments=item.attachments)
        case "bashExecution":
            code = whole_number(message.get("exitCode"))
            yield run_by_user(id, string(message["command"]), string(message["output"]), code)
        case "custom" | "hookMessage" | "system":
            yield from_host(item.text)
        case _:
            yield skipped("message", role)
