"""The rules on pairing for which OpenAI answers 400. Each function gives the fault, or None."""

from collections.abc import Mapping, Sequence

from examples.fix_a_bug.scripted_server.script import LOCAL_CALLS, Json

_CHAT_ROLES = ("system", "developer", "user", "assistant", "tool")


def chat_fault(messages: Sequence[Json]) -> str | None:
    waiting: list[str] = []
    for message in messages:
        role = message.get("role")
        if role not in _CHAT_ROLES:
            return f"unknown role {role!r}"
        if role == "tool":
            if message.get("tool_call_id") not in waiting:
                return f"the tool message for {message.get('tool_call_id')} answers no call"
            waiting.remove(message["tool_call_id"])
        elif waiting:
            return f"a {role} message comes between the call {waiting[0]} and its result"
        else:
            waiting = [call["id"] for call in message.get("tool_calls") or ()]
    return f"the call {waiting[0]} has no result" if waiting else None


def responses_fault(items: Sequence[Json], partners: Mapping[str, str]) -> str | None:
    """`partners` maps each reasoning item that was given out to the id of the item after it."""
    return _unpaired_call(items) or _parted_reasoning(items, partners)


def _unpaired_call(items: Sequence[Json]) -> str | None:
    waiting: list[tuple[str, object]] = []
    for item in items:
        kind = item.get("type", "message")
        if kind in LOCAL_CALLS:
            waiting.append((kind, item.get("call_id")))
        elif (answered := kind.removesuffix("_output")) in LOCAL_CALLS:
            if (answered, item.get("call_id")) not in waiting:
                return f"the output for {item.get('call_id')} answers no call"
            waiting.remove((answered, item.get("call_id")))
    return f"the call {waiting[0][1]} has no output" if waiting else None


def _parted_reasoning(items: Sequence[Json], partners: Mapping[str, str]) -> str | None:
    reasoning_for = {partner: reasoning for reasoning, partner in partners.items()}
    ids = [item.get("id", "") for item in items]
    for before, own, after in zip(["", *ids], ids, [*ids[1:], ""], strict=False):
        if partners.get(own, after) != after:
            return f"the reasoning item {own} came without the item that follows it"
        if reasoning_for.get(own, before) != before:
            return f"the item {own} came without its reasoning item"
    return None
