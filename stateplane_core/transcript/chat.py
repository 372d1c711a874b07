"""Messages with a role and content: OpenAI's chat messages, and Anthropic's."""

from collections.abc import Mapping, Sequence
from types import NoneType
from typing import Any

from stateplane_core.base.errors import InvalidInputError
from stateplane_core.transcript import parts
from stateplane_core.transcript.items import Call, Item, Reasoning, Result
from stateplane_core.transcript.parts import Fields, fields_of, parts_in, read_content

_ROLES = ("system", "developer", "user", "assistant", "tool", "function")


class ChatCodec:
    """Anthropic's calls and results are parts of the content, and OpenAI's stand beside it."""

    def plain(self, message: Any) -> Any:
        return fields_of(message)

    def read(self, message: Any) -> Item:
        fields = fields_of(message)
        if not isinstance(fields, Mapping):
            raise InvalidInputError(f"expected a message dict, got {type(message).__name__}")
        role, content = fields.get("role"), fields.get("content")
        if role not in _ROLES:
            raise InvalidInputError(f"its role is {role!r}, not one of {', '.join(_ROLES)}")
        if role in ("user", "assistant") and not isinstance(content, (str, list, tuple, NoneType)):
            raise InvalidInputError(
                f"its content is a {type(content).__name__}, not a string or a list of parts"
            )
        item = read_content(content)
        if role == "assistant":
            return _from_the_model(item, fields)
        if role in ("tool", "function"):
            return as_tool_item(item, Result(str(fields.get("tool_call_id") or ""), item.text))
        if answers := _of_type("tool_result", content):
            return _with_answers(item, answers)
        return item._replace(role="user" if role == "user" else "system")

    def block(self, text: str) -> Any:
        return {"role": "user", "content": text}

    def with_results(self, message: Any, texts: Sequence[str | None]) -> Any:
        fields, new = fields_of(message), iter(texts)

        def changed(holder: Any) -> Any:
            if (text := next(new)) is None:
                return holder
            holder = fields_of(holder)
            return {**holder, "content": parts.with_text(holder.get("content"), text)}

        if fields.get("role") != "user":
            return changed(message)
        return {
            **fields,
            "content": [changed(p) if _is_answer(p) else p for p in fields["content"]],
        }

    def with_arguments(self, message: Any, arguments: Sequence[str | None]) -> Any:
        fields = dict(fields_of(message))
        inputs = parts.changes_by_id(self.read(message).calls, arguments)
        if "content" in fields:
            fields["content"] = parts.with_inputs(fields["content"], inputs)
        if calls := fields.get("tool_calls"):
            # Some providers give all calls one id. These come last among the message's calls.
            fields["tool_calls"] = list(map(_with_arguments, calls, arguments[-len(calls) :]))
        return fields

    def without_thinking(self, message: Any) -> Any:
        fields = fields_of(message)
        content = parts.without_thinking_parts(fields.get("content"))
        signed = ["thinking_blocks"] if fields.get("thinking_blocks") else []
        signed += ["reasoning_details", "reasoning"] if _has_claudes_details(fields) else []
        if content is fields.get("content") and not signed:
            return message
        kept = {name: value for name, value in fields.items() if name not in signed}
        # No provider takes an empty turn.
        return {**kept, "content": content or (None if fields.get("tool_calls") else "…")}

    def without_attachments(self, message: Any) -> Any:
        fields = fields_of(message)
        if not isinstance(fields.get("content"), (list, tuple)):
            return message
        content = parts.without_attachment_parts(fields["content"])
        bare = [self.without_attachments(part) if _is_answer(part) else part for part in content]
        return {**fields, "content": bare}

    def without_results(self, message: Any) -> Any:
        fields = fields_of(message)
        return {**fields, "content": [part for part in fields["content"] if not _is_answer(part)]}


def as_tool_item(content: Item, result: Result) -> Item:
    # Claude refuses text beside a tool's reference.
    fixed = result._replace(is_fixed=result.is_fixed or content.loads_tools)
    return content._replace(role="tool", text="", calls=(), results=(fixed,))


def _with_answers(item: Item, answers: list[Fields]) -> Item:
    item = item._replace(role="tool", results=())
    for answer in answers:
        call_id, content = str(answer.get("tool_use_id") or ""), read_content(answer.get("content"))
        own = as_tool_item(
            content, Result(call_id, content.text, None, bool(answer.get("is_error")))
        )
        item = item._replace(
            results=item.results + own.results,
            attachments=item.attachments + own.attachments,
            other_chars=item.other_chars + own.other_chars,
            loads_tools=item.loads_tools or own.loads_tools,
        )
    return item


def _from_the_model(item: Item, fields: Fields) -> Item:
    listed = fields.get("tool_calls") or []
    if not isinstance(listed, (list, tuple)):
        raise InvalidInputError("its tool_calls is not a list")
    legacy = [{"function": fields["function_call"]}] if fields.get("function_call") else []
    calls = list(map(fields_of, [*listed, *legacy]))
    used = map(_used_tool, _of_type("tool_use", fields.get("content")))
    item = item._replace(calls=(*item.calls, *used, *map(_call, calls)))
    if blocks := parts_in(fields.get("thinking_blocks")):
        for block in blocks:
            item = parts.with_reasoning(item, parts.reasoning_in(block))
    elif isinstance(text := fields.get("reasoning_content") or fields.get("reasoning"), str):
        item = parts.with_reasoning(item, Reasoning(text))
    if _has_claudes_details(fields):
        item = parts.with_reasoning(item, Reasoning(bound_to="history"))
    # Gemini's thought signatures, as its own endpoint, LiteLLM and OpenRouter pass them on.
    has_seal = any(c.get("extra_content") or c.get("provider_specific_fields") for c in calls)
    if has_seal or fields.get("reasoning_details"):
        item = parts.with_reasoning(item, Reasoning(bound_to="calls"))
    return item


def _has_claudes_details(fields: Fields) -> bool:
    """OpenRouter passes on every maker's reasoning in one field."""
    details = parts_in(fields.get("reasoning_details"))
    return any(str(detail.get("format")).startswith("anthropic") for detail in details)


def _used_tool(part: Fields) -> Call:
    if not isinstance(part.get("name"), str):
        raise InvalidInputError("it has a tool_use part without a name")
    by_program = parts.is_by_program(part)
    return Call(str(part.get("id") or ""), part["name"], part.get("input"), by_program=by_program)


def _call(call: object) -> Call:
    if isinstance(call, Mapping):
        body = fields_of(call.get("function") or call.get("custom"))
        if isinstance(body, Mapping) and isinstance(body.get("name"), str):
            arguments = body.get("arguments", body.get("input"))
            return Call(str(call.get("id") or ""), body["name"], arguments)
    raise InvalidInputError("it has a tool call without a function name")


def _with_arguments(call: Any, text: str | None) -> Any:
    fields = fields_of(call)
    if text is None:
        return call
    if not fields.get("function"):
        return {**fields, "custom": parts.with_custom_input(fields_of(fields["custom"]), text)}
    return {**fields, "function": {**fields_of(fields["function"]), "arguments": text}}


def _of_type(kind: str, content: object) -> list[Fields]:
    return [part for part in parts_in(content) if part.get("type") == kind]


def _is_answer(part: object) -> bool:
    return bool(_of_type("tool_result", [part]))


CHAT = ChatCodec()
