"""Codex's rollout files, from the first ones of bare Responses items to today's."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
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
    counts_of,
    from_both,
    from_host,
    numbered,
    read_each,
    run_by_user,
    skipped,
    string,
    whole_number,
)
from stateplane.importing.formats.claude_text import inside
from stateplane.importing.lines import Stream, first_field, in_order_of_time, side_records
from stateplane_core.transcript.items import Item
from stateplane_core.transcript.parts import text_in
from stateplane_core.transcript.responses import RESPONSES
from stateplane_core.transcript.usage import Counts

_BOOKKEEPING = ("event_msg", "world_state", "ghost_snapshot", "compaction", "compaction_summary")
_USAGE = """input_tokens cached_input_tokens cache_write_input_tokens output_tokens
    reasoning_output_tokens"""
# Editors and the desktop app put what is open on the screen before this.
_REQUEST = re.compile(r"^## My request(?: for Codex)?:$", re.MULTILINE)
_SHELL_RESULT = re.compile(r"Exit code: (-?\d{1,9})\n(?:Duration: .*\n)?Output:\n")


def recognises(value: Any) -> bool:
    match value:
        case {"type": "session_meta" | "response_item" | "event_msg", "payload": dict()}:
            return True
        case {"record_type": "state"} | {"id": str(), "timestamp": str(), "instructions": _}:
            return True
        case {"session": {"id": str()}, "items": list()}:
            return True
    return False


def read(records: Callable[[], Iterable[Record]], path: Path) -> Iterator[Threaded]:
    def stream(source: Callable[[], Iterable[Record]], thread: str) -> Stream:
        reader = _Reader(is_sub_agent=thread != MAIN)

        def read_one(record: Record) -> Iterator[Threaded]:
            match record.value:
                case {"session": dict(header), "items": list(items)}:
                    return read_each(numbered([header, *items], "item"), reader.read, thread)
            return read_each([record], reader.read, thread)

        return source, read_one

    sides = [stream(partial(side_records, file), id) for id, file in _sub_agent_files(path)]
    return in_order_of_time([stream(records, MAIN), *sides])


def header_of(path: Path) -> dict[str, Any]:
    header = first_field(path, "payload", within=1)
    return header if isinstance(header, dict) else {}


def parent_of(header: dict[str, Any]) -> str | None:
    match header:
        case {"source": {"subagent": {"thread_spawn": {"parent_thread_id": str(parent)}}}}:
            return parent
        case {"parent_thread_id": str(parent)} if "guardian" not in str(header.get("source")):
            return parent
    return None


def _sub_agent_files(path: Path) -> Iterator[tuple[str, Path]]:
    """The files' names start with the time, so a parent comes before its children."""
    family, path = [header_of(path).get("id")], path.resolve()
    is_filed_by_day = all(part.isdecimal() for part in path.parts[-4:-1]) and len(path.parts) > 4
    folder, days = (path.parents[3], "*/*/*/") if is_filed_by_day else (path.parent, "")
    since = path.name[: len("rollout-2025-01-01")] if is_filed_by_day else ""
    for file in sorted(folder.glob(f"{days}rollout-*.jsonl")) if family[0] else ():
        if file.name >= since and parent_of(header := header_of(file)) in family:
            family.append(name := str(header.get("id")))
            yield name, file


def _typed(text: str) -> str:
    if text.lstrip().startswith("#") and (request := _REQUEST.search(text)):
        return text[request.end() :]
    return text


class _Reader:
    def __init__(self, *, is_sub_agent: bool) -> None:
        self._is_sub_agent = is_sub_agent
        self._header: dict[str, Any] = {}
        self._is_in_copy = False
        self._count = 0
        self._requests: list[str] = []
        self._exit_codes: dict[str, int | None] = {}
        self._reply: str | None = None
        self._is_replying = self._awaits_usage = self._has_usage_records = False
        self._early_usage: Counts | None = None
        self._total: object = None

    def read(self, record: Any) -> Iterator[Entry]:
        self._count += 1
        body = record.get("payload", record)
        if self._is_inherited(record, body):
            return
        match record.get("type"), body:
            case ("session_meta", _) | (None, {"id": _, "timestamp": _}):
                self._is_in_copy = self._is_sub_agent and body["id"] != self._own("id", body["id"])
                if not self._header:
                    self._header = body
                    yield from [] if self._is_sub_agent else [Named(string(body["id"]))]
                    yield from [WorksIn(string(body["cwd"]))] if body.get("cwd") else []
            case "turn_context", _:
                yield from [WorksIn(string(body["cwd"]))] if body.get("cwd") else []
            case "compacted", _:
                yield from self._end_of_turn()
                yield Compacted(string(body.get("message") or ""))
            case "token_usage_record", _:
                self._has_usage_records = True
                yield from self._usage(body["usage"])
            case "event_msg", _:
                yield from self._event(body)
            case kind, _ if kind not in _BOOKKEEPING and "record_type" not in record:
                is_item = kind == "response_item" or body is record
                yield from self._item(body, record) if is_item else [skipped(kind)]

    def _own(self, field: str, default: Any) -> Any:
        return self._header.get(field) or default

    def _is_inherited(self, record: Any, body: Any) -> bool:
        """A sub-agent's file may start with a copy of its parent's."""
        if self._is_sub_agent and (start := self._own("subagent_history_start_ordinal", 0)):
            return bool(record.get("ordinal", start) < start)
        # Its first own turn is younger than itself, and these ids start with the time.
        if self._is_in_copy and body.get("type") == "task_started":
            self._is_in_copy = body.get("turn_id", "")[:13] < self._header["id"][:13]
        return self._is_in_copy

    def _event(self, event: Any) -> Iterator[Entry]:
        match event:
            case {"type": "token_count", "info": dict(info)} if not self._has_usage_records:
                # The same counts are written again whenever the rate limits change.
                if (total := info.get("total_token_usage") or info) != self._total:
                    self._total = total
                    yield from self._usage(info.get("last_token_usage") or {})
            case {"type": "thread_rolled_back", "num_turns": int(turns)} if turns > 0:
                yield from self._end_of_turn()
                self._requests, undone = self._requests[:-turns], self._requests[-turns:]
                yield from [Rewound(undone[0], keeps_it=False)] if undone else []
            case {"type": "exec_command_end", "call_id": str(id), "exit_code": code} | {
                "type": "item_completed",
                "item": {"id": str(id), "exit_code": code},
            }:
                self._exit_codes[id] = whole_number(code)

    def _usage(self, usage: Any) -> Iterator[Entry]:
        """Earlier versions wrote the counts before their reply, and later ones after it."""
        if counts := counts_of(*map(usage.get, _USAGE.split())):
            if self._awaits_usage:
                self._awaits_usage = self._is_replying = False
                yield Message(Item("assistant"), self._reply, counts)
            else:
                yield from self._end_of_turn()
                self._early_usage = counts

    def _end_of_turn(self) -> Iterator[Entry]:
        """Counts with no reply in the log, such as a compaction's, were paid for all the same."""
        if self._early_usage:
            yield Message(Item("assistant"), f"reply-{self._count}", self._early_usage)
        self._early_usage, self._awaits_usage, self._is_replying = None, False, False

    def _item(self, body: Any, record: Any) -> Iterator[Entry]:
        kind, item = body.get("type"), RESPONSES.read(body)
        if item.role in ("assistant", "reasoning"):
            if not self._is_replying:
                self._reply, self._is_replying = f"reply-{self._count}", True
                self._awaits_usage = self._early_usage is None
            usage, self._early_usage = self._early_usage, None
            # The summary follows as a record of its own.
            is_summary = (record.get("metadata") or {}).get("compaction_output")
            item = item._replace(role="assistant", text="" if is_summary else item.text)
            yield Message(item, self._reply, usage)
        elif item.role == "tool":
            self._is_replying = False
            results = (
                each._replace(exit_code=self._exit_codes.pop(each.call_id, each.exit_code))
                for each in item.results
            )
            yield Message(item._replace(results=tuple(results)))
        elif item.role == "user":
            yield from self._user(body, item)
        elif kind in ("message", "agent_message") and (text := text_in(body.get("content"))):
            # Agents send each other their tasks and reports in the second kind.
            self._is_replying = False
            yield from_host(text)
        elif kind not in ("message", "agent_message", *_BOOKKEEPING):
            yield skipped("response_item", kind)

    def _user(self, body: Any, item: Item) -> Iterator[Entry]:
        self._is_replying = False
        id, content = f"request-{self._count}", body["content"]
        result = inside("result", item.text) + "\n"
        if item.text.startswith("<user_shell_command>") and (head := _SHELL_RESULT.match(result)):
            command = inside("command", item.text.partition("<result>")[0])
            yield run_by_user(id, command, result[head.end() :], int(head[1]))
            return
        texts = [text_in([part]) for part in ([content] if isinstance(content, str) else content)]
        labels = body.get("internal_chat_message_metadata_passthrough") or {}
        sources = zip(texts, labels.get("content_item_kinds") or (), strict=False)
        added = {text for text, source in sources if not source.startswith(("user.", "unknown"))}
        for message in from_both(
            texts, lambda text: "" if text in added else _typed(text), id, item.attachments
        ):
            if message.id:
                yield from self._end_of_turn()
                self._requests.append(id)
            yield message
