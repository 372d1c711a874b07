"""The Agent Trajectory Interchange Format, which Harbor writes for many agents."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from stateplane.importing.decoding import decode
from stateplane.importing.entries import (
    MAIN,
    Compacted,
    Damaged,
    Entry,
    Message,
    Named,
    Record,
    Threaded,
    WorksIn,
    counts_of,
    from_both,
    from_host,
    from_tool,
    numbered,
    read_threads,
    skipped,
    string,
)
from stateplane.importing.formats.claude_text import typed
from stateplane_core.base.text import fingerprint, json_in
from stateplane_core.safety.storable import as_text
from stateplane_core.transcript.items import Call, Reasoning, Result
from stateplane_core.transcript.parts import read_content, text_in


def recognises(value: Any) -> bool:
    match value:
        case {"schema_version": str(version), "steps": list()}:
            return version.startswith("ATIF")
    return False


def read(records: Callable[[], Iterable[Record]], path: Path) -> Iterator[Threaded]:
    for place, run in records():
        if recognises(run):
            yield from _Reader(run, MAIN, path.parent, {path.name}).entries()
        else:
            yield MAIN, Damaged(place)


class _Reader:
    def __init__(self, run: Any, thread: str, folder: Path, visited: set[str]) -> None:
        self._run, self._thread, self._folder, self._visited = run, thread, folder, visited
        self._opening: list[str] | None = [as_text(run.get("session_id"))]
        self._awaits_summary = False
        self._count = 0

    def entries(self) -> Iterator[Threaded]:
        match self._run:
            case {"agent": {"extra": {"cwd": str(folder)} | {"cwds": [str(folder), *_]}}}:
                yield self._thread, WorksIn(folder)
        yield from read_threads(numbered(self._run["steps"], "step"), self._read)
        embedded = self._run.get("subagent_trajectories")
        for at, run in enumerate(embedded if isinstance(embedded, list) else ()):
            if recognises(run):
                yield from self._sub_agent(str(run.get("trajectory_id") or at), run)

    def _read(self, step: Any) -> Iterator[Threaded]:
        self._count += 1
        # A sub-agent's copy of its parent's steps has been read already.
        if self._thread and step.get("is_copied_context"):
            return
        results = (step.get("observation") or {}).get("results") or []
        is_inline = (step.get("extra") or {}).get("is_sidechain")
        thread = self._thread or ("sidechain" if is_inline else MAIN)
        entries = [(thread, entry) for entry in self._entries(step, results)]
        # A sub-agent works between the call that starts it and that call's result.
        yield from entries[:1]
        for ref in (ref for each in results for ref in each.get("subagent_trajectory_ref") or ()):
            yield from self._referred(ref)
        yield from entries[1:]
        if self._opening is not None and not self._thread:
            self._opening.append(as_text([step.get(k) for k in ("message", "timestamp")]))
            if step["source"] == "agent":
                yield MAIN, Named(fingerprint(*self._opening))
                self._opening = None

    def _referred(self, ref: Any) -> Iterator[Threaded]:
        for run in self._run.get("subagent_trajectories") or ():
            if (id := ref.get("trajectory_id")) and run.get("trajectory_id") == id:
                yield from self._sub_agent(str(id), run)
                return
        # A log may be anyone's, so it leads only to files in its own folder.
        file = self._folder / Path(ref.get("trajectory_path") or "").name
        with suppress(OSError):
            if file.is_file() and recognises(run := json_in(decode(file.read_bytes()))):
                yield from self._sub_agent(file.name, run)

    def _sub_agent(self, name: str, run: Any) -> Iterator[Threaded]:
        if name not in self._visited:
            self._visited.add(name)
            yield from _Reader(run, name, self._folder, self._visited).entries()

    def _entries(self, step: Any, results: list[Any]) -> Iterator[Entry]:
        item, source = read_content(step.get("message")), step["source"]
        notes = [text for each in results if (text := text_in(each.get("content")))]
        if self._awaits_summary:
            self._awaits_summary = False
            yield Compacted(item.text if source == "user" else "")
            if source == "user":
                return
        if source == "agent":
            yield from self._agent(step, results)
        elif source == "user":
            yield from from_both([item.text], typed, None, item.attachments)
        elif source != "system":
            yield skipped(source)
        elif item.text.startswith("Performed context summarization") and not notes:
            # Terminus hands over in the next message, in the user's role.
            self._awaits_summary = True
        elif ((step.get("extra") or {}).get("context_management") or {}).get(
            "boundary"
        ) == "replace":
            yield Compacted("\n".join(notes) or item.text)
        else:
            yield from_host("\n".join([item.text, *notes]))

    def _agent(self, step: Any, results: list[Any]) -> Iterator[Entry]:
        calls = [
            Call(string(use["tool_call_id"]), string(use["function_name"]), use.get("arguments"))
            for use in step.get("tool_calls") or ()
        ]
        shown = [each for each in results if each.get("content") is not None]
        if len(shown) == 1 and not shown[0].get("source_call_id"):
            calls = _as_one_screen(calls)
        metrics, thought = step.get("metrics") or {}, step.get("reasoning_content")
        written = (metrics.get("extra") or {}).get("cache_creation_input_tokens")
        prompt, cached = metrics.get("prompt_tokens"), metrics.get("cached_tokens")
        item = read_content(step.get("message"))._replace(
            calls=tuple(calls), reasoning=Reasoning(string(thought)) if thought else None
        )
        counts = counts_of(prompt, cached, written, metrics.get("completion_tokens"))
        yield Message(item, f"step-{self._count}", counts)
        named = [each.get("source_call_id") for each in shown]
        unnamed = (call.id for call in calls if call.id not in named)
        for each in shown:
            content, extra = read_content(each["content"]), each.get("extra") or {}
            if call_id := each.get("source_call_id") or next(unnamed, None):
                failed = bool(extra.get("is_error") or extra.get("tool_result_is_error"))
                result = Result(string(call_id), content.text, failed=failed)
                yield from_tool(result, attachments=content.attachments)
            else:
                yield from_host(content.text)


def _as_one_screen(calls: list[Call]) -> list[Call]:
    """Terminus types several commands and shows one screen. The first call stands for them all."""
    given = (call.arguments for call in calls if isinstance(call.arguments, dict))
    keys = [string(each["keystrokes"]) for each in given if "keystrokes" in each]
    if len(keys) < 2:
        return calls
    return [calls[0]._replace(arguments={"keystrokes": "".join(keys)}), *calls[1:]]
