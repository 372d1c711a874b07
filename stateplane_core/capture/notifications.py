"""Claude Code tells of a background command's end in a message, and not in a tool's result."""

from stateplane_core.capture.background import tagged
from stateplane_core.capture.call import ToolCall, call_key, tool_call

NOTIFICATION = "task_notification"

_START, _END = "<task-notification>", "</task-notification>"
_FRAMES = (_START, "<system-reminder>", "[SYSTEM NOTIFICATION")
_MOST = 100


def notifications_in(message: str) -> list[ToolCall]:
    """Each as a call to record. A user who quotes one, and a sub-agent's report, give none."""
    if not message[:200].lstrip().startswith(_FRAMES):
        return []
    calls = []
    for part in message.split(_START, _MOST)[1:]:
        text = _START + part.partition(_END)[0] + _END
        if "<result>" in part:
            # All that follows may be the sub-agent's words.
            break
        task = tagged(text, "task-id")
        if task and tagged(text, "summary").startswith("Background command"):
            arguments = {"task_id": task, "output_file": tagged(text, "output-file")}
            calls.append(tool_call(NOTIFICATION, arguments, text, key=call_key(task, text)))
    return calls
