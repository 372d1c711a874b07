"""Release 0.1.0 kept some facts only in a summary's words. Nothing else reads those words."""

import posixpath
import re
from typing import Any

_SCRIPT = "a script that edits "
_STASHES = {"git stash": "stash", "git stash pop": "unstash"}
_SEVERAL_COMMANDS = re.compile(r"&&|\|\||;")
_CD = re.compile(r"""(?:^|[;&] ?)cd ["']?([^\s;&|"']+)""")


def upcast(type: str, payload: Any) -> Any:
    """A stored payload, with the fields that this release would have written."""
    if type in ("plan_set", "branch_forked") and isinstance(payload, dict):
        return {"scope": "session"} | payload
    if not isinstance(payload, dict) or not isinstance(summary := payload.get("summary"), str):
        return payload
    if type == "file_changed" and "summary_kind" not in payload:
        return payload | _patch_facts(summary)
    if type == "tool_called" and "kind" not in payload:
        return payload | _call_facts(summary, has_viewed="viewed" in payload)
    return payload


def _patch_facts(summary: str) -> dict[str, Any]:
    if summary.startswith(_SCRIPT):
        return {"summary_kind": "script", "script_edits": summary[len(_SCRIPT) :].split(", ")}
    is_quote = summary.startswith(("+ ", "- "))
    return {"summary_kind": "line" if is_quote else _STASHES.get(summary, "text")}


def _call_facts(summary: str, *, has_viewed: bool) -> dict[str, Any]:
    if summary.startswith(("edit ", "write ", "delete ", "move to ")):
        return {"kind": "edit"}
    if summary.startswith(("decide ", "plan ")):
        return {"kind": "note"}
    if has_viewed and not _SEVERAL_COMMANDS.search(summary):
        return {"kind": "read"}
    folders = _CD.findall(summary)
    return {"shell_folder": posixpath.join(*folders)} if folders else {}
