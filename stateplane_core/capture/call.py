"""One finished tool call, in no framework's terms."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class ToolCall:
    name: str
    # Arguments that are not a JSON object arrive as {"input": text}.
    arguments: Mapping[str, Any]
    output: str = ""
    call_id: str | None = None
    exit_code: int | None = None
    failed: bool = False
