"""LangChain's messages, and the dicts and tuples that it takes in their place."""

from collections.abc import Mapping, Sequence
from typing import Any

from langchain_core.messages import (
    AIMessage,
    BaseMessage,
    ChatMessage,
    FunctionMessage,
    HumanMessage,
    ToolMessage,
    convert_to_messages,
)
from pydantic import BaseModel

from stateplane_core.adapter_api import (
    CHAT,
    Call,
    Item,
    Result,
    attachments_in,
    fingerprint,
    text_in,
    with_text,
)

BLOCK_ID_START = "stateplane-"

_ROLES = ("system", "developer", "user", "human", "assistant", "ai", "tool", "function")
_SIGNED = ("thinking", "redacted_thinking", "reasoning_content")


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
        if isinstance(message, BaseMessage):
            return _item(message)
        try:
            return _item(convert_to_messages([message])[0])
        except (ValueError, TypeError, KeyError, NotImplementedError):
            # OpenAI's own forms: no content beside the calls, or arguments that are not JSON.
            return CHAT.read(message)

    def block(self, text: str) -> Any:
        # A message without an id would be streamed as new if a node returned it.
        return HumanMessage(text, id=BLOCK_ID_START + fingerprint(text))

    def with_results(self, message: Any, texts: Sequence[str]) -> Any:
        if isinstance(message, BaseMessage):
            return message.model_copy(update={"content": with_text(message.content, texts[0])})
        return CHAT.with_results(message, texts)

    def without_thinking(self, message: Any) -> Any:
        if not isinstance(message, BaseMessage):
            return CHAT.without_thinking(message) if isinstance(message, Mapping) else message
        if isinstance(message.content, str):
            return message
        kept = [part for part in message.content if not _is_signed(part, message)]
        if len(kept) == len(message.content) or not (kept or _item(message).calls):
            return message
        return message.model_copy(update={"content": kept})


class DictCodec(MessageCodec):
    def block(self, text: str) -> Any:
        return CHAT.block(text)


class TupleCodec(MessageCodec):
    def block(self, text: str) -> Any:
        return ("user", text)


MESSAGES = MessageCodec()


def codec_for(messages: Sequence[Any]) -> MessageCodec:
    """Blocks take the transcript's own form, since a node may hand it to a provider's client."""
    if not messages or any(isinstance(message, BaseMessage) for message in reversed(messages)):
        return MESSAGES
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
            return [call for call in item.calls if call.id not in answered]
        answered.update(result.call_id for result in item.results)
    return []


def _item(message: BaseMessage) -> Item:
    text, attachments = text_in(message.content), attachments_in(message.content)
    role = message.role if isinstance(message, ChatMessage) else None
    if isinstance(message, ToolMessage):
        failed = message.status == "error"
        result = Result(
            message.tool_call_id, text, _exit_code(message), failed, may_be_rewritten=True
        )
        return Item("tool", results=(result,), attachments=attachments)
    if isinstance(message, FunctionMessage):
        return Item("tool", results=(Result("", text),))
    if isinstance(message, AIMessage) or role in ("assistant", "ai"):
        return Item("assistant", text, _calls(message), attachments=attachments)
    if message.additional_kwargs.get("read_file_media_result"):
        # deepagents sends a tool's pictures in the user's name. They go with their step.
        return Item("tool", text, attachments=attachments)
    # A summary or a middleware's notice has a source, and is not the user's words.
    is_users = isinstance(message, HumanMessage) or role in ("user", "human")
    is_users = is_users and "lc_source" not in message.additional_kwargs
    return Item("user" if is_users else "system", text, attachments=attachments)


def _calls(message: BaseMessage) -> tuple[Call, ...]:
    calls = [*getattr(message, "tool_calls", ()), *getattr(message, "invalid_tool_calls", ())]
    if not calls and (legacy := message.additional_kwargs.get("function_call")):
        return (Call("", str(legacy.get("name")), legacy.get("arguments")),)
    return tuple(Call(c.get("id") or "", c.get("name") or "unknown", c.get("args")) for c in calls)


def _exit_code(message: ToolMessage) -> int | None:
    """Shell tools report success whatever the command did, and put its code in the artifact."""
    code = message.artifact.get("exit_code") if isinstance(message.artifact, Mapping) else None
    return code if type(code) is int else None


def _is_signed(part: Any, message: BaseMessage) -> bool:
    if not isinstance(part, Mapping):
        return False
    if part.get("type") == "non_standard":
        return _is_signed(part.get("value"), message)
    if part.get("type") == "reasoning":
        # LangChain's standard name for Claude's thinking, and for OpenAI's, which must stay.
        source = message.response_metadata
        return source.get("model_provider") == "anthropic" or "claude" in str(
            source.get("model_name")
        )
    return part.get("type") in _SIGNED
