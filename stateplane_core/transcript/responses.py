"""The input items of OpenAI's Responses API."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from stateplane_core.base.errors import InvalidInputError
from stateplane_core.safety.storable import as_text
from stateplane_core.transcript import parts
from stateplane_core.transcript.items import Item, Reasoning
from stateplane_core.transcript.parts import Fields, fields_of, read_content
from stateplane_core.transcript.responses_tools import call_in, result_in

_CLAUDE = re.compile("claude|anthropic", re.IGNORECASE)
_PICTURES = ("computer_call_output", "image_generation_call")
_TEXT = "input_text"


class ResponsesCodec:
    def plain(self, message: Any) -> Any:
        return fields_of(message)

    def read(self, message: Any) -> Item:
        fields = fields_of(message)
        if not isinstance(fields, Mapping):
            raise InvalidInputError(f"expected an input item, got {type(message).__name__}")
        kind = fields.get("type") or "message"
        try:
            return _item(kind, fields)
        except (KeyError, TypeError, AttributeError) as error:
            raise InvalidInputError(f"it is not a whole {kind} item ({error!r})") from None

    def block(self, text: str) -> Any:
        return {"role": "user", "content": text}

    def with_results(self, message: Any, texts: Sequence[str | None]) -> Any:
        fields, (text,) = fields_of(message), texts
        output = fields.get("output")
        if text is None:
            return message
        if fields["type"] == "shell_call_output" and isinstance(output, list) and output:
            return {**fields, "output": _with_shell_text(fields, text)}
        return {**fields, "output": parts.with_text(output, text, _TEXT)}

    def with_arguments(self, message: Any, arguments: Sequence[str | None]) -> Any:
        fields, (text,) = fields_of(message), arguments
        if text is not None and fields.get("type") == "custom_tool_call":
            return parts.with_custom_input(fields, text)
        is_changed = text is not None and fields.get("type") == "function_call"
        return {**fields, "arguments": text} if is_changed else message

    def without_thinking(self, message: Any) -> Any:
        """The Agents SDK rebuilds Claude's thinking from reasoning items. OpenAI's must stay."""
        fields = fields_of(message)
        if fields.get("type") != "reasoning" or not _is_claudes(fields):
            return message
        origin = {k: v for k, v in fields["provider_data"].items() if k != "thinking_blocks"}
        kept = {name: fields[name] for name in ("type", "id") if name in fields}
        return {**kept, "summary": [], "provider_data": origin}

    def without_attachments(self, message: Any) -> Any:
        fields = fields_of(message)
        if fields.get("type") == "computer_call_output":
            blank = {"type": "computer_screenshot", "image_url": parts.BLANK_PICTURE}
            return {**fields, "output": blank}
        name = "content" if "content" in fields else "output"
        if not isinstance(fields.get(name), list):
            return message
        return {**fields, name: parts.without_attachment_parts(fields[name], _TEXT)}

    def without_results(self, message: Any) -> Any:
        """No item holds both a result and the user's words."""
        return message


def _item(kind: str, fields: Fields) -> Item:
    if kind == "message":
        item, role = read_content(fields.get("content")), fields.get("role")
        return item._replace(role=role if role in ("user", "assistant") else "system")
    if kind == "reasoning":
        reasoning = parts.reasoning_in(fields)
        if _is_claudes(fields):
            reasoning = reasoning._replace(bound_to="history")
        return Item("reasoning", reasoning=reasoning)
    return _tool_item(kind, fields)


def _tool_item(kind: str, fields: Fields) -> Item:
    call, result = call_in(fields), result_in(fields)
    if call and not isinstance(call.name, str):
        raise TypeError("its name is not a string")
    # An approved call was made by its request, and a cut must not come between the two.
    calls = (call,) if call and not fields.get("approval_request_id") else ()
    results = (result,) if result else ()
    attachments = 1 if kind in _PICTURES else read_content(fields.get("output")).attachments
    if kind.endswith("_call_output") or kind == "mcp_approval_response":
        return Item("tool", results=results, attachments=attachments)
    other_chars = 0 if call or result else len(as_text(fields))
    if call or kind.endswith(("_call", "_output")):
        loads_tools = kind == "tool_search_output"
        # The Agents SDK keeps Gemini's signature here.
        is_sealed = (fields.get("provider_data") or {}).get("thought_signature")
        seal = Reasoning(bound_to="calls") if is_sealed else None
        return Item("assistant", "", calls, results, attachments, other_chars, seal, loads_tools)
    return Item("system", other_chars=other_chars, compacts=kind == "compaction")


def _is_claudes(reasoning: Fields) -> bool:
    origin = reasoning.get("provider_data") or {}
    return bool(origin.get("thinking_blocks") or _CLAUDE.search(origin.get("model") or ""))


def _with_shell_text(fields: Fields, text: str) -> list[Any]:
    """Each command keeps its entry and its outcome."""
    entries, old = list(map(fields_of, fields["output"])), result_in(fields)
    if old and text.startswith(old.text):
        last = entries[-1]
        stream = "stderr" if last.get("stderr") else "stdout"
        return [*entries[:-1], {**last, stream: (last.get(stream) or "") + text[len(old.text) :]}]
    first, *rest = [{**entry, "stdout": "", "stderr": ""} for entry in entries]
    return [{**first, "stdout": text}, *rest]


RESPONSES = ResponsesCodec()
