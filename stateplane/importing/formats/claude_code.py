"""Claude Code's session files, and what it prints with `--output-format stream-json`."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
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
    from_host,
    providers_counts,
    read_threads,
    run_by_user,
    skipped,
    string,
)
from stateplane.importing.formats.claude_text import inside, texts_in, user_turn
from stateplane.importing.lines import Stream, first_field, in_order_of_time, side_records
from stateplane_core.capture.host_text import is_summary
from stateplane_core.transcript.chat import CHAT
from stateplane_core.transcript.parts import text_in

_BOOKKEEPING = frozenset(
    """summary file-history-snapshot file-history-delta queue-operation custom-title ai-title tag
    agent-name agent-color agent-setting last-prompt permission-mode mode pr-link worktree-state
    attribution-snapshot content-replacement api-request api-request-route api-request-shape
    api-request-blob atis-latch call-started tools-used progress system attachment result
    stream_event rate_limit_event cost-state""".split()  # noqa: SIM905
)
_NOT_AN_EXIT = ("interrupted", "backgroundTaskId", "returnCodeInterpretation")


def recognises(value: Any) -> bool:
    match value:
        case {"type": "user" | "assistant", "message": {"content": _}}:
            return True
        case {"type": str(), "sessionId": str()} | {"type": "summary", "leafUuid": _}:
            return True
        case {"type": "file-history-snapshot"} | {"type": "system", "session_id": str()}:
            return True
    return False


def read(records: Callable[[], Iterable[Record]], path: Path) -> Iterator[Threaded]:
    files = {file.stem.removeprefix("agent-"): file for file in _sub_agent_files(path)}

    def stream(source: Callable[[], Iterable[Record]], thread: str) -> Stream:
        reader = _Reader(thread, frozenset(files))
        return source, lambda record: read_threads([record], reader.read)

    sides = [stream(partial(side_records, file), name) for name, file in files.items()]
    return in_order_of_time([stream(records, MAIN), *sides])


def _sub_agent_files(path: Path) -> list[Path]:
    if path.name.startswith("agent-") or not (session := first_field(path, "sessionId")):
        return []
    folders = {path.stem, Path(str(session)).name}
    below = (f for name in folders for f in (path.parent / name).glob("subagents/**/agent-*.jsonl"))
    # Earlier versions wrote them beside the session's file.
    beside = (
        f for f in path.parent.glob("agent-*.jsonl") if first_field(f, "sessionId") == session
    )
    # These are the host's own calls, on a copy of the conversation.
    own = ("agent-acompact", "agent-aprompt_suggestion", "agent-aside_question")
    return sorted(file for file in (*below, *beside) if not file.name.startswith(own))


class _Reader:
    def __init__(self, thread: str, in_side_files: frozenset[str]) -> None:
        self._thread = thread
        self._in_side_files = in_side_files
        # For each record: its thread, and the last request or reply on the way to it.
        self._places: dict[str, tuple[str, str | None]] = {}
        self._newest: dict[str, str | None] = {}
        self._is_linked = False
        self._compacting: set[str] = set()
        self._command = ""

    def read(self, record: Any) -> Iterator[Threaded]:
        kind, uuid = record.get("type"), record.get("uuid")
        # A resumed session may write its earlier records again.
        if uuid in self._places:
            return
        parent = self._places.get(record.get("parentUuid") or record.get("logicalParentUuid"))
        thread = self._thread_of(record, parent)
        last = parent[1] if parent else self._newest.get(thread)
        if session := thread == MAIN and (record.get("sessionId") or record.get("session_id")):
            yield MAIN, Named(string(session))
        if record.get("cwd"):
            yield thread, WorksIn(string(record["cwd"]))
        for entry in self._entries(record, thread):
            if isinstance(entry, Message) and entry.id:
                if kind == "user" and self._is_linked and "parentUuid" in record:
                    last = last if record["parentUuid"] else None
                    if last != self._newest.get(thread):
                        yield thread, Rewound(last)
                last = self._newest[thread] = entry.id
            elif isinstance(entry, Compacted):
                last = self._newest[thread] = None
            yield thread, entry
        if kind == "assistant":
            self._is_linked = parent is not None
        if uuid:
            self._places[uuid] = thread, last
        match record.get("data") if kind == "progress" else None:
            case {"type": "agent_progress", "agentId": str(agent), "message": dict(inner)}:
                if agent not in self._in_side_files:
                    yield from self.read({**inner, "isSidechain": True, "agentId": agent})

    def _thread_of(self, record: Any, parent: tuple[str, str | None] | None) -> str:
        if self._thread or not (record.get("isSidechain") or record.get("parent_tool_use_id")):
            return self._thread
        named = record.get("agentId") or record.get("parent_tool_use_id")
        return string(named or (parent and parent[0]) or record["uuid"])

    def _entries(self, record: Any, thread: str) -> Iterator[Entry]:
        match record:
            case {"type": "assistant"}:
                yield from _reply(record)
            case {"type": "user"}:
                yield from self._user(record, thread)
            case {"type": "system", "subtype": "compact_boundary"}:
                self._compacting.add(thread)
            case {"attachment": {"type": "queued_command", "prompt": prompt} as queued}:
                is_typed = queued.get("commandMode", "prompt") == "prompt" and _by_person(queued)
                yield from user_turn(prompt, record.get("uuid"), by_host=not is_typed)
            case {"type": "attachment", "rendered": list(shown)}:
                yield from (from_host(text_in(each["content"])) for each in shown)
            case _ if record.get("type") not in _BOOKKEEPING:
                yield skipped(record.get("type"))

    def _user(self, record: Any, thread: str) -> Iterator[Entry]:
        content = record["message"]["content"]
        text = "\n".join(texts_in(content))
        if record.get("isCompactSummary") or is_summary(text):
            self._compacting.discard(thread)
            yield Compacted(text)
        elif thread in self._compacting:
            self._compacting.discard(thread)
            yield Compacted()
            yield from self._user(record, thread)
        elif text.startswith("<bash-input>"):
            self._command = inside("bash-input", text)
        elif text.startswith("<bash-stdout>") and self._command:
            output = "\n".join(filter(None, (inside(f"bash-std{s}", text) for s in ("out", "err"))))
            yield run_by_user(record.get("uuid") or "", self._command, output)
            self._command = ""
        else:
            by_host = record.get("isMeta") or not _by_person(record)
            for message in user_turn(content, record.get("uuid"), by_host=by_host):
                yield _with_exit_code(message, record.get("toolUseResult"))


def _reply(record: Any) -> Iterator[Message]:
    message = record["message"]
    # The host words its own errors as replies.
    if message.get("model") != "<synthetic>" and not record.get("isApiErrorMessage"):
        item = CHAT.read({"role": "assistant", "content": message["content"]})
        id = message.get("id") or record.get("requestId") or record.get("uuid")
        yield Message(item, id and string(id), providers_counts(message.get("usage")))


def _by_person(record: Any) -> bool:
    origin = record.get("origin")
    return not isinstance(origin, dict) or origin.get("kind", "human") == "human"


def _with_exit_code(message: Message, details: Any) -> Message:
    """A failure's text states its code. A success is known only by the lack of any remark."""
    match message.item.results, details:
        case [result], {"stdout": _} if not (result.failed or any(map(details.get, _NOT_AN_EXIT))):
            results = (result._replace(exit_code=0),)
            return replace(message, item=message.item._replace(results=results))
    return message
