"""LangChain's messages, and the dicts and tuples that it takes in their place."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from langchain_core.messages import (
    AIMessage,
    BaseMessage,
    HumanMessage,
    ToolMessage,
    convert_to_messages,
)
from pydantic import BaseModel

from stateplane_core.adapter_api import CHAT, Call, Item, fingerprint, parts
from stateplane_langgraph.reading import ONLY_ARGUMENT, is_screenshot, item_of

BLOCK_ID_START = "stateplane-"

_ROLES = ("system", "developer", "user", "human", "assistant", "ai", "tool", "function")


class MessageCodec:
    def plain(self, message: Any) -> object:
        if not isinstance(message, BaseMessage):
            return CHAT.plain(message)
        if isinstance(message, AIMessage):
            return message.type, message.content, message.tool_calls
        if isinstance(message, ToolMessage):
            return message.type, message.content, message.tool_call_id, message.status
        return message.type, message.content

    def read(self, message: Any) -> Item:
        converted = _converted(message)
        return CHAT.read(message) if converted is None else item_of(converted)

    def block(self, text: str) -> Any:
        # A message without an id would be streamed as new if a node returned it.
        return HumanMessage(text, id=BLOCK_ID_START + fingerprint(text))

    def with_results(self, message: Any, texts: Sequence[str | None]) -> Any:
        if not isinstance(message, BaseMessage):
            return CHAT.with_results(message, texts)
        (text,) = texts
        if text is None:
            return message
        return _with_content(message, parts.with_text(message.content, text))

    def with_arguments(self, message: Any, arguments: Sequence[str | None]) -> Any:
        if not isinstance(message, AIMessage):
            return CHAT.with_arguments(message, arguments) if _is_for_a_client(message) else message
        inputs = parts.changes_by_id(self.read(message).calls, arguments)
        # Some providers give all calls one id, so these go by their order.
        end = len(arguments) - len(message.invalid_tool_calls)
        own = arguments[end - len(message.tool_calls) : end]
        calls = list(map(_with_args, message.tool_calls, own))
        content = parts.with_inputs(message.content, inputs)
        return message.model_copy(update={"content": content, "tool_calls": calls})

    def without_thinking(self, message: Any) -> Any:
        reasoning = self.read(message).reasoning
        if reasoning is None or reasoning.bound_to != "history":
            return message
        if not isinstance(message, AIMessage):
            return CHAT.without_thinking(message) if _is_for_a_client(message) else message
        content = parts.without_thinking_parts(message.content, any_reasoning=True)
        beside = CHAT.without_thinking(message.additional_kwargs)
        kept = {name: value for name, value in message.additional_kwargs.items() if name in beside}
        # No provider takes an empty turn.
        content = content or ("" if message.tool_calls else "…")
        return message.model_copy(update={"content": content, "additional_kwargs": kept})

    def without_attachments(self, message: Any) -> Any:
        if isinstance(message, (tuple, list)):
            return (message[0], parts.without_attachment_parts(message[1]))
        if not isinstance(message, BaseMessage):
            return CHAT.without_attachments(message)
        if is_screenshot(message):
            blank = {"type": "input_image", "image_url": parts.BLANK_PICTURE}
            return _with_content(message, [blank])
        return _with_content(message, parts.without_attachment_parts(message.content))

    def without_results(self, message: Any) -> Any:
        """Only Anthropic's own dicts hold both results and the user's words."""
        return CHAT.without_results(message)


class ThreadCodec(MessageCodec):
    """A thread can be rewound to its first message, which then still has its id."""

    def plain(self, message: Any) -> object:
        plain = super().plain(message)
        return (plain, message.id) if isinstance(message, HumanMessage) else plain

    def read(self, message: Any) -> Item:
        item = super().read(message)
        return item._replace(id=message.id) if isinstance(message, HumanMessage) else item


class DictCodec(MessageCodec):
    def block(self, text: str) -> Any:
        return CHAT.block(text)


class TupleCodec(MessageCodec):
    def block(self, text: str) -> Any:
        return ("user", text)


MESSAGES = MessageCodec()


def codec_for(messages: Sequence[Any], *, in_thread: bool = False) -> MessageCodec:
    """Blocks take the transcript's own form, since a node may hand it to a provider's client."""
    if not messages or any(isinstance(message, BaseMessage) for message in reversed(messages)):
        return ThreadCodec() if in_thread else MESSAGES
    # A checkpoint gives tuples back as lists.
    return TupleCodec() if isinstance(messages[0], (tuple, list)) else DictCodec()


def is_message(value: object) -> bool:
    if isinstance(value, BaseMessage):
        return True
    if isinstance(value, (tuple, list)):
        return len(value) == 2 and isinstance(value[0], str) and value[0] in _ROLES
    fields = vars(value) if isinstance(value, BaseModel) else value
    # A state may have a "role" too.
    if not isinstance(fields, Mapping) or "messages" in fields:
        return False
    role = fields.get("role", fields.get("type"))
    return (
        isinstance(role, str) and role in _ROLES and ("content" in fields or "tool_calls" in fields)
    )


def unanswered_calls(messages: Sequence[Any]) -> list[Call]:
    """The calls of the model's last turn, if nothing but some of their results has followed."""
    answered: set[str] = set()
    for item in map(MESSAGES.read, reversed(messages)):
        if item.role != "tool":
            return [c for c in item.calls if c.id not in answered and not c.by_provider]
        answered.update(result.call_id for result in item.results)
    return []


def _converted(message: Any) -> BaseMessage | None:
    """None for a provider's own form that LangChain would refuse or misread."""
    if isinstance(message, BaseMessage):
        return message
    if _is_for_a_client(message):
        fields = parts.fields_of(message)
        kinds = [part.get("type") for part in parts.parts_in(fields.get("content"))]
        calls = parts.parts_in(fields.get("tool_calls"))
        if "tool_use" in kinds or "tool_result" in kinds or any(map(_is_sealed, calls)):
            return None
    try:
        return convert_to_messages([message])[0]
    except (ValueError, TypeError, KeyError, NotImplementedError):
        # No content beside the calls, or arguments that are not JSON.
        return None


def _is_for_a_client(message: Any) -> bool:
    """Whether it is in OpenAI's or Anthropic's form, and not LangChain's written as a dict."""
    fields = parts.fields_of(message)
    if not isinstance(fields, Mapping) or fields.get("role") not in ("user", "assistant"):
        return False
    return not any("args" in call for call in parts.parts_in(fields.get("tool_calls")))


def _is_sealed(call: Mapping[str, Any]) -> bool:
    return bool(call.get("extra_content") or call.get("provider_specific_fields"))


def _with_content(message: BaseMessage, content: object) -> BaseMessage:
    return message.model_copy(update={"content": content})


def _with_args(call: Mapping[str, Any], text: str | None) -> Mapping[str, Any]:
    if text is None:
        return call
    arguments = json.loads(text)
    if list(call["args"]) == [ONLY_ARGUMENT]:
        arguments = {ONLY_ARGUMENT: arguments.get("input", call["args"][ONLY_ARGUMENT])}
    return {**call, "args": arguments}
