"""The messages in a state, or in what a node or a tool returns, whatever holds them."""

import copy
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from typing import Any

from langgraph.types import Send
from pydantic import BaseModel

from stateplane_langgraph.messages import is_message

# Enough for a list of commands, whose `Send` holds a state, which holds a model of the user's.
DEEPEST = 8


def fields_of(holder: object) -> Mapping[str, Any]:
    """The parts of a state, a `Command`, a `Send` or the like. Empty for anything else."""
    if isinstance(holder, dict):
        return holder
    if isinstance(holder, BaseModel):
        return dict(holder)
    if isinstance(holder, Send):
        return {"arg": holder.arg}
    if is_dataclass(holder) and not isinstance(holder, type):
        return {field.name: getattr(holder, field.name, None) for field in fields(holder)}
    return {}


def with_fields(holder: Any, changes: Mapping[str, Any]) -> Any:
    """A copy, made without validation, which might convert the messages."""
    if isinstance(holder, BaseModel):
        return holder.model_copy(update=changes)
    changed = copy.copy(holder)
    for name, value in changes.items():
        if isinstance(changed, dict):
            changed[name] = value
        else:
            object.__setattr__(changed, name, value)
    return changed


def messages_in(value: object, depth: int = 0) -> list[Any]:
    if is_message(value):
        return [value]
    if depth == DEEPEST:
        return []
    parts = value if isinstance(value, (list, tuple)) else fields_of(value).values()
    return [message for part in parts for message in messages_in(part, depth + 1)]
