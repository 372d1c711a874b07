"""Tools that view, search and edit files."""

from collections.abc import Mapping, Sequence
from typing import Any

from stateplane_core.capture.effects import Edited, Effect, Searched, Viewed
from stateplane_core.capture.shell.options import names
from stateplane_core.capture.tools.arguments import CONTENT, NEW, OLD, PATH, text_of
from stateplane_core.capture.tools.patches import edit_from_diff, edits_in_patch, moved
from stateplane_core.events.payloads import Change

_OPERATIONS: dict[str, Change] = {
    "create_file": "created",
    "update_file": "modified",
    "delete_file": "deleted",
}
_VIEWS = names("read view open cat show get")
_SEARCHES = names("grep glob search find ls list rg tree")
_WRITES = names("write create save overwrite put")
_EDITS = names("edit editor replace insert append update modify patch undo")
# A tool whose name has any other word, like `read_url` or `create_issue`, is about something else.
_FILE_WORDS = _VIEWS | _SEARCHES | _WRITES | _EDITS
_FILE_WORDS |= names(
    "file files text content contents lines code codebase source repo dir directory folder path"
    " to in str string multi notebook tool based apply diff delete remove rm move rename mv local"
    " project workspace fs"
)


def read_file_tool(words: list[str], arguments: Mapping[str, Any]) -> Sequence[Effect]:
    path = text_of(arguments, PATH)
    is_about_files = bool(words) and (_FILE_WORDS.issuperset(words) or "file" in words)
    if edits := _patch(words, arguments, path):
        return edits
    if path and (edits := _replacements(path, arguments)):
        return edits
    if not is_about_files:
        return []
    # Anthropic's editor and its copies name the operation in an argument.
    operation = text_of(arguments, ("command", "operation", "action"))
    verbs = set(operation[:40].split("_") if operation and path else words)
    if verbs & {"move", "rename", "mv"}:
        old = text_of(arguments, ("source", "src", "old_path", "source_path", *PATH))
        new = text_of(arguments, ("destination", "dst", "dest", "new_path", "destination_path"))
        return [Edited(new, "renamed", old)] if old and new else []
    if verbs & _SEARCHES and not verbs & _EDITS:
        pattern = text_of(arguments, ("pattern", "regex", "query", "glob"))
        # A bare `search(query)` may well search the web.
        is_local = path or words != ["search"]
        return [Searched(pattern or "", path or "")] if is_local else []
    path = path or (text_of(arguments, ("input",)) if verbs & _VIEWS else None)
    return _on_one_file(verbs, path, arguments) if path else []


def _on_one_file(verbs: set[str], path: str, arguments: Mapping[str, Any]) -> list[Effect]:
    content = text_of(arguments, CONTENT)
    if verbs & {"dir", "directory", "folder"} and verbs & _WRITES:
        return []
    if verbs & {"delete", "remove", "rm"}:
        return [Edited(path, "modified" if verbs & {"lines", "text"} else "deleted")]
    if verbs & _WRITES and not (arguments.get("append") or arguments.get("mode") == "append"):
        return [Edited(path, "created", new=content, whole=True)]
    if verbs & (_EDITS | _WRITES):
        summary = "undid the last edit" if "undo" in verbs else ""
        return [Edited(path, new=text_of(arguments, NEW) or content, summary=summary)]
    return [Viewed(path, _lines(arguments))] if verbs & _VIEWS else []


def _patch(words: list[str], arguments: Mapping[str, Any], path: str | None) -> list[Edited]:
    if not {"patch", "diff"}.intersection(words):
        return []
    if isinstance(operation := arguments.get("operation"), Mapping):
        arguments, path = operation, text_of(operation, PATH)
    diff = text_of(arguments, ("diff", "patch", "input", "patch_text", "patchText")) or ""
    if path and (change := _OPERATIONS.get(text_of(arguments, ("type",)) or "")):
        edit, new_path = edit_from_diff(path, change, diff), text_of(arguments, ("move_to",))
        return [moved(edit, new_path) if new_path else edit]
    if path and diff:
        return edits_in_patch(diff) or [edit_from_diff(path, "modified", diff)]
    return edits_in_patch(diff)


def _replacements(path: str, arguments: Mapping[str, Any]) -> list[Edited]:
    listed = arguments.get("edits")
    edits = []
    for each in listed if isinstance(listed, list) else [arguments]:
        if isinstance(each, Mapping) and (old := text_of(each, OLD)) is not None:
            new = text_of(each, NEW)
            # Anthropic's editor leaves the new text out to delete the old.
            if new is not None or "old_str" in each:
                edits.append(Edited(path, new=new or "", old=old))
    return edits


def _lines(arguments: Mapping[str, Any]) -> str:
    match arguments:
        case {"view_range": [int(first), int(last)]}:
            return f"{first}-{last if last > 0 else ''}"
        case {"start_line": int(first), "end_line": int(last)}:
            return f"{first}-{last}"
        case {"offset": int(first), "limit": int(count)}:
            return f"{max(first, 1)}-{max(first, 1) + count - 1}"
        case {"offset": int(first)} | {"start_line": int(first)} if first:
            return f"{first}-"
        case {"limit": int(count)}:
            return f"1-{count}"
    return ""
