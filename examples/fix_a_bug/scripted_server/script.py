"""What the scripted model says. A turn is a list of Responses output items, for either API."""

import json
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

Json = dict[str, Any]
Turn = Sequence[Json]
# Turns in order, or a function from a request's body to its turn.
Script = Sequence[Turn] | Callable[[Json], Turn]


class Tokens(NamedTuple):
    input: int
    cached: int = 0
    output: int = 0
    reasoning: int = 0


def say(text: str) -> Json:
    content = [{"type": "output_text", "text": text, "annotations": []}]
    return {"type": "message", "role": "assistant", "status": "completed", "content": content}


def call(name: str, /, **arguments: object) -> Json:
    return {"type": "function_call", "name": name, "arguments": json.dumps(arguments)}


def think() -> Json:
    """A reasoning item, which must come back together with the item after it."""
    return {"type": "reasoning", "summary": []}


def with_ids(turn: Turn, number: int) -> list[Json]:
    """Ids that the script gives are kept."""
    items = []
    for index, item in enumerate(turn):
        ids = {"id": f"item_{number}_{index}"}
        if item["type"] in LOCAL_CALLS:
            ids["call_id"] = f"call_{number}_{index}"
        items.append({**ids, **item})
    return items


# Calls that the client must answer. Hosted tools' calls carry their own results.
LOCAL_CALLS = (
    "function_call",
    "custom_tool_call",
    "shell_call",
    "local_shell_call",
    "apply_patch_call",
    "computer_call",
)
