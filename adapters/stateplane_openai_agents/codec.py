"""Responses input items, which the SDK uses for every kind of model."""

import re
from collections.abc import Sequence
from typing import Any

from agents import get_conversation_history_wrappers

from stateplane_core.adapter_api import Item, attachments_in, text_in, with_text
from stateplane_openai_agents.items import Fields, call_in, fields_of, result_in

_CLAUDE = re.compile("claude|anthropic", re.IGNORECASE)
_PICTURES = ("computer_call_output", "image_generation_call")


class ResponsesCodec:
    def plain(self, message: Any) -> Any:
        return message if type(message) is dict else fields_of(message)

    def read(self, message: Any) -> Item:
        fields = self.plain(message)
        kind = fields.get("type") or "message"
        if kind == "message":
            return _message(fields)
        if kind == "reasoning":
            return Item("reasoning")
        call, result = call_in(fields), result_in(fields)
        # An approved call was made by its request, and a cut must not come between the two.
        calls = (call,) if call and not fields.get("approval_request_id") else ()
        results = (result,) if result else ()
        parts = None if kind == "shell_call_output" else fields.get("output")
        attachments = 1 if kind in _PICTURES else attachments_in(parts)
        if kind.endswith("_call_output") or kind == "mcp_approval_response":
            return Item("tool", results=results, attachments=attachments)
        if call or kind.endswith(("_call", "_output")):
            return Item("assistant", calls=calls, results=results, attachments=attachments)
        return Item("system")

    def block(self, text: str) -> Any:
        return {"role": "user", "content": text}

    def with_results(self, message: Any, texts: Sequence[str]) -> Any:
        fields = self.plain(message)
        output = fields.get("output")
        if fields["type"] == "mcp_approval_response":
            return {**fields, "reason": texts[0]}
        if fields["type"] == "shell_call_output" and isinstance(output, list):
            # Each command keeps its entry and its outcome, and the first holds all the text.
            first, *rest = [{**entry, "stdout": "", "stderr": ""} for entry in output]
            return {**fields, "output": [{**first, "stdout": texts[0]}, *rest]}
        return {**fields, "output": with_text(output, texts[0])}

    def without_thinking(self, message: Any) -> Any:
        """The SDK rebuilds Claude's thinking blocks from reasoning items. OpenAI's must stay."""
        fields = self.plain(message)
        origin = dict(fields.get("provider_data") or {})
        is_signed = origin.pop("thinking_blocks", None) or _CLAUDE.search(origin.get("model") or "")
        if fields.get("type") != "reasoning" or not is_signed:
            return message
        kept = {name: fields[name] for name in ("type", "id") if name in fields}
        return {**kept, "summary": [], "provider_data": origin}


def _message(fields: Fields) -> Item:
    role, content = fields.get("role"), fields.get("content")
    text, attachments = text_in(content), attachments_in(content)
    if role == "assistant" and not _is_nested_history(content):
        return Item("assistant", text, attachments=attachments)
    return Item("user" if role == "user" else "system", text, attachments=attachments)


def _is_nested_history(content: object) -> bool:
    """A handoff can fold the user's words into an assistant message, which then must stay."""
    return isinstance(content, str) and f"\n{get_conversation_history_wrappers()[0]}\n" in content


RESPONSES = ResponsesCodec()
