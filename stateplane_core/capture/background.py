"""What hosts say of a command that outlives its call."""

import re
from collections.abc import Mapping
from typing import Any

from stateplane_core.base.text import json_in
from stateplane_core.capture.code_mode import printed_by_script, printed_for
from stateplane_core.capture.wrappers import Unwrapped, plain, unwrap

_STARTED = re.compile(
    r"Command (?:running in background|was manually backgrounded by user|[^\n]{0,120}?"
    r"moved to (?:the )?background)[^\n]{0,20}?\bP?ID: (?P<id>[\w-]{1,80})"
)
_TAGS = ("<status>", "<retrieval_status>", "<task-notification>")
_STATUS_KEY = re.compile(r'\{\s*+"(?:shellId|retrieval_status|status|command)"')
_EXIT = re.compile(r"exit code (-?\d{1,9})\)?\s*+\Z")
_STATUSES = {
    **dict.fromkeys(["running", "pending"], True),
    **dict.fromkeys(["completed", "failed", "killed", "stopped"], False),
}
_OUTPUT_FILE = re.compile(r"(?:^|[/\\])tasks[/\\]([\w-]{1,80})\.output\Z")
_LINE_NUMBER = re.compile(r"^ *+\d++(?:\u2192|\t)", re.M)


def result_in(output: str, command: str = "") -> Unwrapped:
    """Like `unwrap`, and it also knows the forms in which a running command is reported."""
    if started := _STARTED.match(output):
        return Unwrapped("", running=True, process=started["id"])
    return _of_task(output) or unwrap(output, command)


def new_output(output: str, process: str) -> str:
    """What a stored call showed of this process."""
    output = plain(output)
    printed = printed_by_script(output)
    return (result_in(output) if printed is None else printed_for(process, printed)).output


def process_writing(path: str) -> str | None:
    """Claude Code keeps each background command's output in a file."""
    found = _OUTPUT_FILE.search(path)
    return found[1] if found else None


def without_line_numbers(output: str) -> str:
    return _LINE_NUMBER.sub("", output) if _LINE_NUMBER.match(output) else output


def tagged(text: str, tag: str) -> str:
    return text.partition(f"<{tag}>")[2].partition(f"</{tag}>")[0].strip()


def _of_task(output: str) -> Unwrapped | None:
    fields = _task_fields(output)
    status, code = fields.get("status"), fields.get("exitCode")
    if not isinstance(status, str) or status not in _STATUSES:
        return None
    texts = (fields.get(key) for key in ("output", "stdout", "stderr"))
    return Unwrapped(
        plain("".join(text.rstrip("\n") + "\n" for text in texts if text and type(text) is str)),
        code if isinstance(code, int) and abs(code) < 2**32 else None,
        unfinished=status in ("killed", "stopped"),
        running=_STATUSES[status],
    )


def _task_fields(output: str) -> Mapping[str, Any]:
    if not output.startswith(_TAGS):
        fields = json_in(output) if _STATUS_KEY.match(output) else None
        if not isinstance(fields, dict) or not fields.keys() & {"shellId", "task"}:
            return {}
        return fields["task"] if isinstance(fields.get("task"), dict) else fields
    # The command's own output may hold any of these tags.
    head = re.split("<(?:output|stdout|stderr)>", output, maxsplit=1)[0]
    code = _EXIT.search(f"exit code {tagged(head, 'exit_code')}") or _EXIT.search(
        tagged(head, "summary")[-40:]
    )
    tags = ["output"] if output.startswith("<output>", len(head)) else ["stdout", "stderr"]
    streams = {
        tag: output.partition(f"<{tag}>")[2].rpartition(f"</{tag}>")[0].strip("\n") for tag in tags
    }
    return {"status": tagged(head, "status"), "exitCode": code and int(code[1]), **streams}
