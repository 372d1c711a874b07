"""mini-swe-agent's trajectories, with commands in fences or as tool calls."""

import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from stateplane.importing.entries import (
    Entry,
    Message,
    Named,
    Record,
    Threaded,
    from_host,
    from_tool,
    from_user,
    numbered,
    providers_counts,
    read_each,
    skipped,
    whole_number,
)
from stateplane_core.base.text import fingerprint
from stateplane_core.safety.storable import as_text
from stateplane_core.transcript.items import Call, Item, Result
from stateplane_core.transcript.parts import text_in
from stateplane_core.transcript.plain import PLAIN

_FENCE = re.compile(r"```(?:mswea_bash_command|bash)[^\S\n]*+\n(.*?)\n```", re.DOTALL)
_TYPED = re.compile(
    r"(?:The user added a new task|Interrupted by user|Commands? not executed\. The user rejected "
    r"your commands? with the following message): "
)


def recognises(value: Any) -> bool:
    match value:
        case {"trajectory_format": str(name), "messages": list()}:
            return name.startswith("mini-swe-agent")
        case {"info": {"exit_status": _, "model_stats": _}, "messages": list()}:
            return True
    return False


def read(records: Callable[[], Iterable[Record]], _: Path) -> Iterator[Threaded]:
    for _place, run in records():
        messages = run["messages"] if recognises(run) else [None]
        yield from read_each(numbered(messages, "message"), _Reader().read)


class _Reader:
    def __init__(self) -> None:
        self._waiting: list[Call] = []
        self._replies = 0
        self._task = ""

    def read(self, message: Any) -> Iterator[Entry]:
        role, extra = message.get("role"), message.get("extra") or {}
        text = text_in(message.get("content", message.get("output")))
        if role == "assistant" or message.get("object") == "response":
            yield from self._reply(message, extra)
        elif role == "system":
            yield from_host(text)
        elif role == "user" and not self._replies:
            self._task += text
            yield from_user(text)
        elif role == "user" and (typed := _TYPED.match(text)):
            self._waiting = []
            yield from_user(text[typed.end() :])
        elif role not in ("user", "tool", "exit") and "call_id" not in message:
            yield skipped(role or message.get("type"))
        elif self._waiting:
            id = message.get("tool_call_id") or message.get("call_id")
            call = next((each for each in self._waiting if each.id == id), self._waiting[0])
            self._waiting.remove(call)
            yield from_tool(Result(call.id, text, whole_number(extra.get("returncode"))))
        elif role != "exit":
            yield from_host(text)

    def _reply(self, message: Any, extra: Any) -> Iterator[Entry]:
        self._replies += 1
        id = f"step-{self._replies}"
        items = [PLAIN.read(each) for each in message.get("output") or [message]]
        text = "\n".join(item.text for item in items if item.text)
        self._waiting = [call for item in items for call in item.calls]
        if not self._waiting:
            fenced = [command.strip() for command in _FENCE.findall(text)]
            stated = [action["command"] for action in extra.get("actions") or ()]
            # The agent refuses a reply with more than one fence.
            commands = stated if "actions" in extra else fenced if len(fenced) == 1 else []
            self._waiting = [
                Call(f"{id}-{at}", "bash", {"command": each}) for at, each in enumerate(commands)
            ]
            text = _FENCE.sub("", text).strip() if commands else text
        response = extra.get("response") if isinstance(extra.get("response"), dict) else message
        if self._replies == 1:
            yield Named(fingerprint(self._task, text, as_text([self._waiting, response.get("id")])))
        item = Item("assistant", text, tuple(self._waiting))
        yield Message(item, id, providers_counts(response.get("usage")))
