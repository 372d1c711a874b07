"""Gemini CLI's chat files: one document, or lines that repeat a message whenever it changes."""

import hashlib
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

from stateplane.importing.entries import (
    MAIN,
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
)
from stateplane.importing.lines import Stream, first_field, in_order_of_time, side_records
from stateplane_core.safety.storable import as_text
from stateplane_core.transcript.items import Call, Item, Result

_FILES = "--- Content from referenced files ---"
_ENDED = ("success", "error", "cancelled")


def recognises(value: Any) -> bool:
    match value:
        case {"sessionId": str(), "projectHash": _} | {"sessionId": str(), "startTime": _}:
            return True
    return False


def read(records: Callable[[], Iterable[Record]], path: Path) -> Iterator[Threaded]:
    def stream(source: Callable[[], Iterable[Record]], thread: str) -> Stream:
        reader = _Reader()
        return lambda: _flat(source()), lambda record: read_each([record], reader.read, thread)

    session = Path(str(first_field(path, "sessionId", within=1))).name
    files = sorted((path.parent / session).glob("*.jsonl"))
    sides = [stream(partial(side_records, file), file.stem) for file in files]
    return in_order_of_time([stream(records, MAIN), *sides])


def _flat(records: Iterable[Record]) -> Iterator[Record]:
    for record in records:
        yield record
        match record.value:
            case {"messages": list(messages)} | {"$set": {"messages": list(messages)}}:
                yield from numbered(messages, "message")


class _Reader:
    def __init__(self) -> None:
        self._project_hash = None
        self._seen: set[tuple[str, str]] = set()
        self._reply = ""

    def read(self, record: Any) -> Iterator[Entry]:
        match record:
            case {"$rewindTo": id}:
                yield Rewound(string(id), keeps_it=False)
            case {"$set": _} | {"$patch": _} | {"type": "info" | "warning" | "error"}:
                pass
            case {"type": "user"}:
                yield from self._user(record)
            case {"type": "gemini"}:
                yield from self._model(record)
            case {"sessionId": id}:
                self._project_hash = record.get("projectHash")
                yield Named(string(id))
            case _:
                yield skipped(record.get("type") or next(iter(record), None))

    def _is_new(self, kind: str, id: str) -> bool:
        was_seen = (kind, id) in self._seen
        self._seen.add((kind, id))
        return not was_seen

    def _user(self, record: Any) -> Iterator[Entry]:
        id, parts = string(record["id"]), _parts(record["content"])
        if not self._is_new("message", id):
            return
        for answer in (part["functionResponse"] for part in parts if "functionResponse" in part):
            if ("call", answer.get("id")) in self._seen and self._is_new("result", answer["id"]):
                yield _result(answer["id"], [{"functionResponse": answer}], "success")
        text = _text(parts)
        if text.lstrip().startswith("<state_snapshot>"):
            yield Compacted(text)
        elif text:
            own, marker, files = text.partition(_FILES)
            texts = [own] if marker else [part["text"] for part in parts if part.get("text")]
            # A custom command is shown as it was typed, and sent as what it expands to.
            if (shown := _text(_parts(record.get("displayContent")))) and shown != own:
                texts, files = [shown], text
            yield from from_both(texts, str, id)
            yield from [from_host(files)] if files else []

    def _model(self, record: Any) -> Iterator[Entry]:
        id, text = string(record["id"]), _text(_parts(record.get("content")))
        uses = {
            string(use.get("id") or f"{id}-{place}"): use
            for place, use in enumerate(record.get("toolCalls") or ())
        }
        self._reply = id if self._is_new("message", id) else self._reply
        calls = tuple(
            Call(call_id, string(use["name"]), use.get("args"))
            for call_id, use in uses.items()
            if self._is_new("call", call_id)
        )
        yield from self._root_in(calls)
        if id == self._reply or calls:
            tokens = record.get("tokens") or {}
            thoughts = count(tokens.get("thoughts"))
            output = count(tokens.get("output")) + thoughts
            counts = counts_of(tokens.get("input"), tokens.get("cached"), 0, output, thoughts)
            text = text if text and self._is_new("text", id) else ""
            yield Message(Item("assistant", text, calls), id, counts if id == self._reply else None)
        for call_id, use in uses.items():
            status = use.get("status")
            if (status in _ENDED or use.get("result")) and self._is_new("result", call_id):
                yield _result(
                    call_id, use.get("result") or as_text(use.get("resultDisplay")), status
                )

    def _root_in(self, calls: Iterable[Call]) -> Iterator[WorksIn]:
        """The log has only a hash of the project's folder, which is above the files named."""
        given = (call.arguments for call in calls if isinstance(call.arguments, dict))
        paths = (v for each in given for k, v in each.items() if "path" in k and isinstance(v, str))
        if not self._project_hash:
            return
        for path in paths:
            for folder in (path, *map(str, PurePosixPath(path[:1000]).parents)):
                if (
                    hashlib.sha256(folder.encode(errors="replace")).hexdigest()
                    == self._project_hash
                ):
                    self._project_hash = None
                    yield WorksIn(folder)
                    return


def _parts(content: Any) -> list[dict[str, Any]]:
    listed = content if isinstance(content, list) else [content] if content else []
    return [{"text": part} if isinstance(part, str) else part for part in listed]


def _text(parts: list[dict[str, Any]]) -> str:
    return "".join(part.get("text") or "" for part in parts if not part.get("thought"))


def _result(call_id: str, content: Any, status: object) -> Message:
    parts = _parts(content)
    answers = [
        p["functionResponse"].get("response") or {} for p in parts if "functionResponse" in p
    ]
    texts = [as_text(each.get("error") or each.get("output", each)) for each in answers]
    failed = status in ("error", "cancelled") or any(each.get("error") for each in answers)
    result = Result(call_id, "\n".join(filter(None, (*texts, _text(parts)))), failed=failed)
    return from_tool(result, attachments=sum("inlineData" in part for part in parts))
