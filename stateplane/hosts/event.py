"""What a host tells a hook."""

import os

# The parser behind `json.loads`. Importing `json` loads `re`, which doubles Python's start.
from _json import make_scanner

from stateplane.hosts.commands import effects_of, steps_in
from stateplane_core.base.spool import EDITS, READS, RUNS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

START, SUBAGENT, PROMPT, STOP = "SessionStart", "SubagentStart", "UserPromptSubmit", "Stop"
BEFORE, AFTER, AFTER_FAILURE = "PreToolUse", "PostToolUse", "PostToolUseFailure"
EVENTS = (START, SUBAGENT, PROMPT, BEFORE, AFTER, AFTER_FAILURE, STOP)
SHELL, PATCH = "Bash", "apply_patch"

_PATCH_HEADERS = ("*** Add File: ", "*** Update File: ", "*** Delete File: ", "*** Move to: ")
EDIT_TOOLS = ("Edit", "Write", "MultiEdit", "NotebookEdit", PATCH)
_READING_TOOLS = ("Read", "Grep", "Glob", "LS", "Web", "Todo", "Task", "update_plan", "view_image")


class _Options:
    strict, object_hook, object_pairs_hook = False, None, None
    parse_float, parse_int, parse_constant = float, int, float


def json_object(data: bytes) -> "dict[str, Any]":
    text = data.decode("utf-8-sig" if data[:1] == b"\xef" else "utf-8", "replace").lstrip()
    try:
        value = make_scanner(_Options)(text, 0)[0]  # type: ignore[arg-type]
    except (StopIteration, ValueError, SystemError, RecursionError):
        value = None
    if not isinstance(value, dict):
        raise ValueError("the input is not a JSON object")
    return value


class Event:
    def __init__(self, data: bytes) -> None:
        self.fields = json_object(data)
        self.name = self.text("hook_event_name")
        if not self.name:
            raise ValueError("the input has no hook_event_name")
        self.cwd = os.path.realpath(self.text("cwd"))
        self.session = self.text("session_id")
        # Only in a sub-agent, which shares its parent's session.
        self.agent = self.text("agent_id")
        self.conversation = f"{self.session}/{self.agent}" if self.agent else self.session
        self.file_name = "".join(filter(str.isalnum, ascii(self.conversation)))[-120:]
        self.tool = self.text("tool_name")
        given = self.fields.get("tool_input")
        self.input: dict[str, Any] = given if isinstance(given, dict) else {"input": given}
        command = self.input.get("command")
        self.command = command if isinstance(command, str) and self.tool == SHELL else ""
        self._steps = steps_in(self.command)

    def text(self, name: str) -> str:
        value = self.fields.get(name)
        return value if isinstance(value, str) else ""

    def arguments(self) -> "dict[str, Any]":
        """The tool's input, with a patch's paths made absolute: the agent may be in a subfolder."""
        if self.tool != PATCH:
            return self.input
        lines = self._patch_lines()
        return {"patch": "\n".join(header + rest for header, rest in lines)}

    def edited_paths(self) -> list[str]:
        if self.tool == PATCH:
            return [path for header, path in self._patch_lines() if header]
        paths = map(self.input.get, ("file_path", "notebook_path") * (self.tool in EDIT_TOOLS))
        return [os.path.join(self.cwd, path) for path in paths if isinstance(path, str)]

    def effects(self) -> set[str]:
        """What the call may do to the files, as suffixes of the spool."""
        if self.tool == SHELL:
            return effects_of(self._steps)
        if self.tool in EDIT_TOOLS:
            return {EDITS}
        return {RUNS if self.tool and not self.tool.startswith(_READING_TOOLS) else READS}

    def mentions(self, *programs: str) -> bool:
        return any(program in words for words in self._steps for program in programs)

    def _patch_lines(self) -> list[tuple[str, str]]:
        lines = []
        for line in str(self.input.get("command")).split("\n"):
            if line.startswith(_PATCH_HEADERS):
                header, colon, path = line.partition(": ")
                lines.append((header + colon, os.path.join(self.cwd, path.strip())))
            else:
                lines.append(("", line))
        return lines
