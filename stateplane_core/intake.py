"""Making a tool call fit to store: one shape, bounded, and without secrets."""

import json
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from stateplane_core.capture.call import ToolCall
from stateplane_core.capture.redaction import redact
from stateplane_core.text import fingerprint, mend, strip_escapes

MAX_TEXT_CHARS = 16_000_000
MAX_NESTING = 64


class Intake(NamedTuple):
    call: ToolCall
    # None for a call that has no identity, and so always counts.
    key: str | None


def call_key(call_id: str, output: str, repeat: int = 0) -> str:
    """`repeat` tells apart equal calls in one transcript: some providers reuse their ids."""
    return fingerprint(call_id, output, str(repeat))


def take_in(
    name: str,
    arguments: object,
    output: str,
    *,
    call_id: str | None = None,
    exit_code: int | None = None,
    failed: bool = False,
    key: str | None = None,
) -> Intake:
    call = ToolCall(
        name=mend(name),
        arguments=map_strings(_as_mapping(arguments), storable),
        output=storable(output),
        call_id=mend(call_id) if call_id else None,
        exit_code=exit_code,
        failed=failed,
    )
    return Intake(call, key or (call_key(call_id, output) if call_id else None))


def storable(text: str) -> str:
    if len(text) > MAX_TEXT_CHARS:
        half = MAX_TEXT_CHARS // 2 - 100
        marker = f"\n[stateplane: {len(text) - 2 * half:,} characters were too many to keep]\n"
        text = text[:half] + marker + text[-half:]
    text = mend(text)
    # A colour code inside a secret hides it from the patterns, and is stripped before it is shown.
    if "\x1b" in text and (safe := redact(bare := strip_escapes(text))) is not bare:
        return safe
    return redact(text)


def map_strings(value: Any, change: Callable[[str], str], depth: int = 0) -> Any:
    """A JSON-like copy of the value, with every string in it changed."""
    if value is None or isinstance(value, (bool, int, float)):
        return value
    if depth > MAX_NESTING:
        return "[stateplane: nested too deeply to keep]"
    if isinstance(value, Mapping):
        return {mend(str(k)): map_strings(v, change, depth + 1) for k, v in value.items()}
    if isinstance(value, (list, tuple)):
        return [map_strings(item, change, depth + 1) for item in value]
    return change(str(value))


def as_text(output: object) -> str:
    """A tool's return value as the text that a model would be shown."""
    if isinstance(output, str):
        return output
    if output is None:
        return ""
    if isinstance(output, (bytes, bytearray)):
        return output.decode("utf-8", "replace")
    if isinstance(output, (Mapping, list, tuple)):
        return json.dumps(map_strings(output, str), ensure_ascii=False)
    return str(output)


def _as_mapping(arguments: object) -> Mapping[str, Any]:
    if isinstance(arguments, Mapping):
        return arguments
    if arguments is None or arguments == "":
        return {}
    if isinstance(arguments, str):
        try:
            parsed = json.loads(arguments)
        except (ValueError, RecursionError):
            parsed = None
        if isinstance(parsed, dict):
            return parsed
    return {"input": arguments}
