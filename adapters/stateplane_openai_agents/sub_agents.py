"""Knowing a run that a tool of another run has started."""

from contextvars import ContextVar
from typing import Any

from agents.tool_context import ToolContext

from stateplane_core.adapter_api import Actor, SubAgent, fingerprint

# Outermost first. Each function tool has a task of its own, so none is ever taken off.
_inside: ContextVar[tuple[ToolContext[Any], ...]] = ContextVar("stateplane_tools", default=())


def enter(context: object) -> None:
    """Give it a tool's context as the tool starts, and a run's, which `as_tool` makes alike."""
    if isinstance(context, ToolContext):
        _inside.set((*_outside(context), context))


def acting_as(name: str | None, own_call: object = None) -> Actor:
    """`own_call` is the context of the tool that asks, which did not start its own agent."""
    calls = _outside(own_call)
    if not calls:
        return name
    marks = (mark for call in calls for mark in (call.tool_call_id, call.tool_arguments))
    return SubAgent(name, f"{calls[-1].tool_name}#{fingerprint(*marks)[:8]}")


def _outside(context: object) -> list[ToolContext[Any]]:
    # Some providers give all calls one id, so only the call itself tells them apart.
    own = getattr(context, "tool_call", None)
    return [each for each in _inside.get() if each.tool_call is not own]
