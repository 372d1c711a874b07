"""Two facts that the SDK has at hand when it calls a hook or a filter, but does not pass on.

They are read from the caller's frame, and so only while the SDK's call is on the stack. Without
them nothing breaks: a held conversation gets whole contexts in place of updates, and a shell or
patch result waits for the next request. The tests fail if a release of the SDK moves either.
"""

import inspect
from typing import Any, NamedTuple


class HeldHistory(NamedTuple):
    """Where the provider keeps the conversation. Before its first response, both may be None."""

    conversation_id: str | None
    previous_response_id: str | None


def held_history() -> HeldHistory | None:
    tracker = _sdk_variable("server_conversation_tracker")
    return HeldHistory(tracker.conversation_id, tracker.previous_response_id) if tracker else None


def tool_output_item() -> Any:
    """The item for the tool that just ended, with its call id, exit codes and status."""
    return getattr(_sdk_variable("output_item"), "raw_item", None)


def _sdk_variable(name: str) -> Any:
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        in_runner = frame.f_globals.get("__name__", "").startswith("agents.run_internal.")
        if in_runner and name in frame.f_locals:
            return frame.f_locals[name]
    return None
