"""Message content as most providers shape it: a string, or a list of typed parts."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from stateplane_core.safety.storable import MAX_NESTING, as_text
from stateplane_core.transcript.items import Call, Item, Reasoning, Result

Fields = Mapping[str, Any]

# For each kind of part that is text, the field that holds it.
_TEXT = {
    "text": "text",
    "input_text": "text",
    "output_text": "text",
    "custom_tool_call_output": "output",
}
_ATTACHMENTS = frozenset(
    {"image", "image_url", "input_image", "audio", "input_audio", "video", "media"}
    | {"file", "input_file", "document"}
)
_THINKING = ("thinking", "redacted_thinking")
_REASONING = (*_THINKING, "reasoning", "reasoning_content")
_PROVIDER_CALLS = ("server_tool_use", "mcp_tool_use", "server_tool_call", "program")
_LOADS_TOOLS = ("tool_reference", "tool_search_tool_result", "tool_search_output")
# A codec reads these itself.
_CALLS_AND_RESULTS = ("tool_use", "tool_call", "function_call", "custom_tool_call", "tool_result")
_READABLE = ("title", "url", "text", "stdout", "stderr", "result", "output", "content")
_SEALS = ("signature", "encrypted_content", "data")
_LEFT_OUT = "[stateplane: an old attachment was left out]"


def fields_of(value: Any) -> Any:
    """Hand-written loops often keep a client library's own objects."""
    if type(value) is dict or not hasattr(value, "model_dump"):
        return value
    return value.model_dump(exclude_none=True, by_alias=True, warnings=False)


def parts_in(content: object) -> list[Fields]:
    parts = map(fields_of, content) if isinstance(content, (list, tuple)) else ()
    return [_unwrapped(part) for part in parts if isinstance(part, Mapping)]


def text_in(content: object) -> str:
    if not isinstance(content, (list, tuple)):
        return as_text(content)
    return "\n".join(text for part in content if (text := _text_of(part)) is not None)


def read_content(content: object) -> Item:
    """All that the parts say, as the model's item. A codec adds the role and the host's calls."""
    item = Item("assistant", text_in(content))
    for part in parts_in(content):
        kind = str(part.get("type"))
        if kind in _ATTACHMENTS:
            item = item._replace(attachments=item.attachments + 1)
        elif kind in _REASONING:
            item = with_reasoning(item, reasoning_in(part))
        elif kind in _PROVIDER_CALLS:
            item = item._replace(calls=(*item.calls, _provider_call(part)))
        elif kind not in _TEXT and kind not in _CALLS_AND_RESULTS:
            item = _with_other_part(item, kind, part)
    return item


def reasoning_in(part: Fields) -> Reasoning:
    texts = (part.get(name) for name in ("thinking", "reasoning", "summary", "content"))
    seals = (holder.get(name) for holder in (part, part.get("extras") or {}) for name in _SEALS)
    return Reasoning(
        "\n".join(line for text in texts for line in _readable(text)),
        sum(len(seal) for seal in seals if isinstance(seal, str)),
        "history" if part.get("type") in _THINKING else "calls",
    )


def with_reasoning(item: Item, more: Reasoning) -> Item:
    text, sealed, bound_to = item.reasoning or Reasoning()
    joined = Reasoning(text + more.text, sealed + more.sealed_chars, bound_to or more.bound_to)
    return item._replace(reasoning=joined)


def is_by_program(call_or_result: Fields) -> bool:
    caller = fields_of(call_or_result.get("caller"))
    return isinstance(caller, Mapping) and caller.get("type") != "direct"


def with_text(content: object, text: str, kind: str = "text") -> Any:
    """The content with this text. Other parts pass whole. `kind` names a new text part."""
    if not isinstance(content, (list, tuple)):
        return text
    parts: list[Any] = list(content)
    places = [place for place, part in enumerate(parts) if _text_of(part) is not None]
    if not places:
        return [*parts, {"type": kind, "text": text}]
    if text.startswith(old := text_in(content)):
        last = parts[places[-1]]
        parts[places[-1]] = _retexted(last, f"{_text_of(last)}{text[len(old) :]}")
        return parts
    parts[places[0]] = _retexted(parts[places[0]], text)
    return [part for place, part in enumerate(parts) if place not in places[1:]]


def with_inputs(content: Any, inputs: Mapping[str, str]) -> Any:
    """The content with new arguments, given as JSON by call id, in the parts that are calls."""

    def changed(part: Any) -> Any:
        fields = fields_of(part)
        if _type_of(fields) not in _CALLS_AND_RESULTS:
            return part
        text = inputs.get(fields.get("call_id") or fields.get("id"))
        name = next((name for name in ("input", "args", "arguments") if name in fields), None)
        if text is None or name is None or fields["type"] == "custom_tool_call":
            return part
        kept = {key: value for key, value in fields.items() if key != "partial_json"}
        return {**kept, name: text if isinstance(fields[name], str) else json.loads(text)}

    return list(map(changed, content)) if isinstance(content, (list, tuple)) else content


def without_thinking_parts(content: Any) -> Any:
    """The same object if it has no thinking parts."""
    if isinstance(content, (list, tuple)) and any(_type_of(p) in _THINKING for p in content):
        return [part for part in content if _type_of(part) not in _THINKING]
    return content


def without_attachment_parts(content: Any, kind: str = "text") -> Any:
    if not isinstance(content, (list, tuple)):
        return content
    note = {"type": kind, "text": _LEFT_OUT}
    return [dict(note) if _type_of(part) in _ATTACHMENTS else part for part in content]


def changes_by_id(calls: Sequence[Call], arguments: Sequence[str | None]) -> dict[str, str]:
    pairs = zip(calls, arguments, strict=True)
    return {call.id: text for call, text in pairs if text and not call.by_provider}


def _provider_call(part: Fields) -> Call:
    arguments = part.get("input") or part.get("args") or {"code": part.get("code")}
    # Named apart from the tools that run in the workspace.
    name = f"provider:{part.get('name') or part['type']}"
    return Call(str(part.get("call_id") or part.get("id") or ""), name, arguments, by_provider=True)


def _with_other_part(item: Item, kind: str, part: Fields) -> Item:
    text = ""
    if kind.endswith("_tool_result") or kind == "program_output":
        call_id = part.get("tool_use_id") or part.get("tool_call_id") or part.get("call_id")
        text = "\n".join(_readable(part))
        result = Result(str(call_id or ""), text, failed=bool(part.get("is_error")), is_fixed=True)
        item = item._replace(results=(*item.results, result))
    return item._replace(
        other_chars=item.other_chars + max(0, len(as_text(part)) - len(text)),
        loads_tools=item.loads_tools or kind in _LOADS_TOOLS,
        compacts=item.compacts or kind == "compaction",
    )


def _readable(value: object, depth: int = 0) -> Iterator[str]:
    value = fields_of(value)
    if isinstance(value, str):
        yield value
    elif isinstance(value, (Mapping, list, tuple)) and depth < MAX_NESTING:
        for inner in map(value.get, _READABLE) if isinstance(value, Mapping) else value:
            yield from _readable(inner, depth + 1)


def _unwrapped(part: Fields) -> Fields:
    """LangChain wraps the parts that it has no name for."""
    inner = part.get("value")
    return inner if part.get("type") == "non_standard" and isinstance(inner, Mapping) else part


def _type_of(part: object) -> Any:
    kind = part.get("type") if isinstance(part, Mapping) else getattr(part, "type", None)
    return kind if isinstance(kind, str) else None


def _text_of(part: Any) -> str | None:
    if isinstance(part, str):
        return part
    field = _TEXT.get(_type_of(part))
    return as_text(fields_of(part).get(field)) if field else None


def _retexted(part: Any, text: str) -> Any:
    return text if isinstance(part, str) else {**fields_of(part), _TEXT[_type_of(part)]: text}
