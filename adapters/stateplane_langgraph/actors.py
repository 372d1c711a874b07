"""Who is running: its name in the session, and whether another agent started it."""

from collections.abc import Sequence
from typing import TypeGuard

from langchain_core.runnables import ensure_config

from stateplane_core.adapter_api import Actor, SubAgent, fingerprint
from stateplane_langgraph._internals import Nesting, nestings, running_task
from stateplane_langgraph.messages import is_message
from stateplane_langgraph.state_messages import fields_of


def thread_id() -> str | None:
    thread = ensure_config().get("configurable", {}).get("thread_id")
    return None if thread is None else str(thread)


def actor_name() -> str | None:
    agent = ensure_config().get("metadata", {}).get("lc_agent_name")
    return (
        "/".join(str(part) for part in (thread_id(), *_nodes(running_task().path), agent) if part)
        or None
    )


def acting_as(name: str | None) -> Actor:
    """A nested graph is a sub-agent, unless it was handed its parent's conversation as it is."""
    path = next((each.path for each in nestings() if not _is_handoff(each)), None)
    if path is None:
        return name
    return SubAgent(name, f"{'/'.join(_nodes(path))}#{fingerprint(thread_id() or '', path)[:8]}")


def _is_handoff(nesting: Nesting) -> bool:
    for key, given in fields_of(nesting.given).items():
        if _is_conversation(given) and _is_conversation(own := nesting.parents_value(key)):
            # A node may put instructions of its own first.
            return list(given[-len(own) :]) == list(own)
    return False


def _is_conversation(value: object) -> TypeGuard[Sequence[object]]:
    return isinstance(value, (list, tuple)) and bool(value) and is_message(value[-1])


def _nodes(path: str) -> list[str]:
    return [task.partition(":")[0] for task in path.split("|")]
