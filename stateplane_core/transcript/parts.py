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
# The last is Claude's as Bedrock names it.
_THINKING = ("thinking", "redacted_thinking", "reasoning_content")
_REASONING = (*_THINKING, "reasoning")
_PROVIDER_CALLS = ("server_tool_use", "mcp_tool_use", "server_tool_call", "program")
_LOADS_TOOLS = ("tool_reference", "tool_search_tool_result", "tool_search_output", "tool_search")
# A codec reads these itself.
_CALLS_AND_RESULTS = ("tool_use", "tool_call", "function_call", "custom_tool_call", "tool_result")
# One grey pixel, for a result that must be a picture.
BLANK_PICTURE = (
    "data:image/png;base64,"
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNoAAAAggCBd81ytgAAAABJRU5ErkJggg=="
)
_READABLE = ("title", "url", "text", "stdout", "stderr", "result", "output", "content")
_SEALS = ("signature", "encrypted_content", "data")
_PICTURES = ("image_generation_call", "computer_call_output")
_LEFT_OUT = "[stateplane: an old attachment was left out]"


def fields_of(value: Any) -> Any:
    """Hand-written loops often keep a client library's own objects."""
    if type(value) is dict or not hasattr(value, "model_dump"):
        return value
    # What a client's parser added is not for the provider.
    own = getattr(value, "__api_exclude__", None)
    return value.model_dump(exclude=own, exclude_none=True, by_alias=True, warnings=False)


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
        if kind in _ATTACHMENTS or kind in _PICTURES:
            item = item._replace(attachments=item.attachments + 1)
        elif kind in _REASONING:
            item = with_reasoning(item, reasoning_in(part))
        elif kind in _PROVIDER_CALLS:
            item = item._replace(calls=(*item.calls, _provider_call(part)))
        elif kind not in _TEXT and kind not in _CALLS_AND_RESULTS:
            item = _with_other_part(item, kind, part)
    return item


def reasoning_in(part: Fields) -> Reasoning:
    texts = (part.get(name) for name in (*_REASONING, "summary", "content"))
    seals = (holder.get(name) for holder in (part, _extras(part)) for name in _SEALS)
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
    caller = fields_of(call_or_result.get("caller") or _extras(call_or_result).get("caller"))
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
        if _is_wrapped(fields):
            return {**fields, "value": changed(fields["value"])}
        if _type_of(fields) not in _CALLS_AND_RESULTS:
            return part
        text = inputs.get(fields.get("call_id") or fields.get("id"))
        name = next((name for name in ("input", "args", "arguments") if name in fields), None)
        if text is None or name is None:
            return part
        if fields["type"] == "custom_tool_call":
            return with_custom_input(fields, text)
        # Clients would send these copies of the old arguments.
        kept = {key: value for key, value in fields.items() if key != "partial_json"}
        if "arguments" in _extras(fields):
            kept["extras"] = {**fields["extras"], "arguments": text}
        return {**kept, name: text if isinstance(fields[name], str) else json.loads(text)}

    return list(map(changed, content)) if isinstance(content, (list, tuple)) else content


def with_custom_input(call: Fields, arguments: str) -> Fields:
    """A custom tool takes one text, which a call's arguments hold as "input"."""
    text = json.loads(arguments).get("input")
    return {**call, "input": text} if isinstance(text, str) else call


def without_thinking_parts(content: Any, *, any_reasoning: bool = False) -> Any:
    """The same object if it has no such parts."""
    kinds = _REASONING if any_reasoning else _THINKING
    if isinstance(content, (list, tuple)) and any(_type_of(part) in kinds for part in content):
        return [part for part in content if _type_of(part) not in kinds]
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
    # LangChain's standard parts keep the provider's name for them aside.
    names = (kind, _extras(part).get("block_type"), _extras(part).get("name"))
    return item._replace(
        other_chars=item.other_chars + max(0, len(as_text(part)) - len(text)),
        loads_tools=item.loads_tools or any(name in _LOADS_TOOLS for name in names),
        compacts=item.compacts or kind == "compaction",
    )


def _readable(value: object, depth: int = 0) -> Iterator[str]:
    value = fields_of(value)
    if isinstance(value, str):
        yield value
    elif isinstance(value, (Mapping, list, tuple)) and depth < MAX_NESTING:
        for inner in map(value.get, _READABLE) if isinstance(value, Mapping) else value:
            yield from _readable(inner, depth + 1)


def _is_wrapped(part: object) -> bool:
    """LangChain wraps the parts that it has no name for."""
    is_named_so = isinstance(part, Mapping) and part.get("type") == "non_standard"
    return is_named_so and isinstance(fields_of(part).get("value"), Mapping)


def _unwrapped(part: Any) -> Any:
    return part["value"] if _is_wrapped(part) else part


def _extras(part: Fields) -> Fields:
    extras = part.get("extras")
    return extras if isinstance(extras, Mapping) else {}


def _type_of(part: object) -> Any:
    is_mapping = isinstance(part, Mapping)
    kind = _unwrapped(part).get("type") if is_mapping else getattr(part, "type", None)
    return kind if isinstance(kind, str) else None


def _text_of(part: Any) -> str | None:
    if isinstance(part, str):
        return part
    field = _TEXT.get(_type_of(part))
    return as_text(_unwrapped(fields_of(part)).get(field)) if field else None


def _retexted(part: Any, text: str) -> Any:
    if _is_wrapped(part):
        return {**part, "value": _retexted(part["value"], text)}
    return text if isinstance(part, str) else {**fields_of(part), _TEXT[_type_of(part)]: text}
