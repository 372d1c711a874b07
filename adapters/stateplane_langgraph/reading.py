"""What one of LangChain's messages holds, whichever provider it came from."""

from collections.abc import Mapping
from typing import Any

from langchain_core.messages import (
    AIMessage,
    BaseMessage,
    ChatMessage,
    FunctionMessage,
    HumanMessage,
    ToolMessage,
)

from stateplane_core.adapter_api import CHAT, Call, Item, Reasoning, Result, as_tool_item, parts

# LangChain's name for the text that a custom tool takes.
ONLY_ARGUMENT = "__arg1"

_GEMINI_SEALS = "__gemini_function_call_thought_signatures__"
_REASONING_FIELDS = ("reasoning_content", "reasoning_details", "thinking_blocks")


def item_of(message: BaseMessage) -> Item:
    if is_screenshot(message):
        shot = Result(getattr(message, "tool_call_id", ""), "", is_fixed=True)
        return Item("tool", results=(shot._replace(may_be_rewritten=True),), attachments=1)
    item = parts.read_content(message.content)
    role = message.role if isinstance(message, ChatMessage) else None
    if isinstance(message, ToolMessage):
        failed = message.status == "error"
        result = Result(message.tool_call_id, item.text, _exit_code(message), failed)
        return as_tool_item(item, result._replace(may_be_rewritten=True))
    if isinstance(message, FunctionMessage):
        return as_tool_item(item, Result("", item.text))
    if isinstance(message, AIMessage) or role in ("assistant", "ai"):
        return _with_reasoning(item._replace(calls=(*item.calls, *_calls(message))), message)
    is_users = isinstance(message, HumanMessage) or role in ("user", "human")
    # deepagents sends a tool's pictures in the user's name, as OpenAI's approvals are sent.
    is_approval = is_users and item.other_chars and not (item.text or item.attachments)
    if is_approval or message.additional_kwargs.get("read_file_media_result"):
        return item._replace(role="tool", text="", other_chars=item.other_chars + len(item.text))
    # A summary or a middleware's notice has a source, and is not the user's words.
    source = message.additional_kwargs.get("lc_source")
    if is_users and source == "summarization":
        return item._replace(role="user", by_host=True)
    return item._replace(role="user" if is_users and source is None else "system")


def call_from(call: Mapping[str, Any]) -> Call:
    arguments = call.get("args")
    if isinstance(arguments, Mapping) and list(arguments) == [ONLY_ARGUMENT]:
        arguments = {"input": arguments[ONLY_ARGUMENT]}
    return Call(call.get("id") or "", call.get("name") or "unknown", arguments)


def is_screenshot(message: BaseMessage) -> bool:
    """The answer to a computer call, which must be one picture and nothing else."""
    return message.additional_kwargs.get("type") == "computer_call_output"


def _calls(message: BaseMessage) -> list[Call]:
    calls = [*getattr(message, "tool_calls", ()), *getattr(message, "invalid_tool_calls", ())]
    if not calls and (legacy := message.additional_kwargs.get("function_call")):
        return [Call("", str(legacy.get("name")), legacy.get("arguments"))]
    by_program = [
        part.get("call_id") or part.get("id")
        for part in parts.parts_in(message.content)
        if parts.is_by_program(part)
    ]
    return [call_from(call)._replace(by_program=call.get("id") in by_program) for call in calls]


def _exit_code(message: ToolMessage) -> int | None:
    """Shell tools report success whatever the command did, and put its code in the artifact."""
    code = message.artifact.get("exit_code") if isinstance(message.artifact, Mapping) else None
    return code if type(code) is int else None


def _with_reasoning(item: Item, message: BaseMessage) -> Item:
    """LangChain gives several makers' reasoning one name, but only Claude's may be removed."""
    beside, source = message.additional_kwargs, message.response_metadata
    maker = f"{source.get('model_provider')} {source.get('model_name') or source.get('model')}"
    is_claude = "anthropic" in maker or "claude" in maker
    if item.reasoning and (is_claude or "google" in maker):
        bound = item.reasoning._replace(bound_to="history" if is_claude else "calls")
        item = item._replace(reasoning=bound)
    fields = {name: beside[name] for name in _REASONING_FIELDS if beside.get(name)}
    if more := fields and CHAT.read({"role": "assistant", **fields}).reasoning:
        item = parts.with_reasoning(item, more)
    # The second is where output_version="v0" keeps OpenAI's reasoning item.
    if beside.get(_GEMINI_SEALS) or isinstance(beside.get("reasoning"), Mapping):
        item = parts.with_reasoning(item, Reasoning(bound_to="calls"))
    return item
