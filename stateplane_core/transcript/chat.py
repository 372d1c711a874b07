"""OpenAI chat messages."""

from collections.abc import Mapping, Sequence
from typing import Any

from stateplane_core.base.errors import InvalidInputError
from stateplane_core.transcript.items import Call, Item, Result
from stateplane_core.transcript.parts import (
    attachments_in,
    text_in,
    with_text,
    without_thinking_parts,
)

_ROLES = ("system", "developer", "user", "assistant", "tool", "function")


class ChatCodec:
    def plain(self, message: Any) -> Any:
        # Hand-written loops often append the client's own message object.
        if type(message) is dict or not hasattr(message, "model_dump"):
            return message
        return message.model_dump(exclude_none=True)

    def read(self, message: Any) -> Item:
        fields = self.plain(message)
        if not isinstance(fields, Mapping):
            raise InvalidInputError(f"expected a chat message dict, got {type(message).__name__}")
        role, content = fields.get("role"), fields.get("content")
        if role not in _ROLES:
            raise InvalidInputError(f"its role is {role!r}, not one of {', '.join(_ROLES)}")
        if isinstance(content, list) and any(map(_is_anthropic_tool_part, content)):
            raise InvalidInputError(
                "it has a tool_result part, as in Anthropic's format. Pass OpenAI chat messages: "
                'calls in "tool_calls", and results in messages with the role "tool"'
            )
        text, attachments = text_in(content), attachments_in(content)
        if role in ("tool", "function"):
            result = Result(str(fields.get("tool_call_id") or ""), text)
            return Item("tool", results=(result,), attachments=attachments)
        if role == "assistant":
            return Item("assistant", text, _calls_in(fields), attachments=attachments)
        return Item("user" if role == "user" else "system", text, attachments=attachments)

    def block(self, text: str) -> Any:
        return {"role": "user", "content": text}

    def with_results(self, message: Any, texts: Sequence[str]) -> Any:
        fields = self.plain(message)
        return {**fields, "content": with_text(fields.get("content"), texts[0])}

    def without_thinking(self, message: Any) -> Any:
        fields = self.plain(message)
        content = without_thinking_parts(fields.get("content"))
        if content is fields.get("content") and not fields.get("thinking_blocks"):
            return message
        if not content and not fields.get("tool_calls"):
            return message
        kept = {name: value for name, value in fields.items() if name != "thinking_blocks"}
        return {**kept, "content": content or None}


def _is_anthropic_tool_part(part: object) -> bool:
    return isinstance(part, Mapping) and part.get("type") == "tool_result"


def _calls_in(fields: Mapping[str, Any]) -> tuple[Call, ...]:
    calls = fields.get("tool_calls") or []
    if not isinstance(calls, (list, tuple)):
        raise InvalidInputError("its tool_calls is not a list")
    if legacy := fields.get("function_call"):
        calls = [*calls, {"function": legacy}]
    return tuple(_call(CHAT.plain(call)) for call in calls)


def _call(call: object) -> Call:
    if isinstance(call, Mapping):
        body = call.get("function") or call.get("custom")
        if isinstance(body, Mapping) and isinstance(body.get("name"), str):
            arguments = body.get("arguments", body.get("input"))
            return Call(str(call.get("id") or ""), body["name"], arguments)
    raise InvalidInputError("it has a tool call without a function name")


CHAT = ChatCodec()
