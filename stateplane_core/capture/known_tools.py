"""The tools that we know without being taught, by their names and their arguments."""

import re
import shlex
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from stateplane_core.capture.call import (
    Edited,
    Effect,
    Polled,
    Ran,
    Searched,
    ToolCall,
    Viewed,
)
from stateplane_core.capture.code_mode import cell_id
from stateplane_core.capture.edits import edit_from_diff, edits_in_patch, moved
from stateplane_core.capture.notes import note_from
from stateplane_core.capture.shell.options import names
from stateplane_core.events.payloads import Change

# ruff: noqa: SIM905
# The many names that tools give to the same argument.
_PATH = """path file_path filepath filePath filename file_name file target_file absolute_path
    relative_path notebook_path""".split()
_NEW = """new_string new_str newText new_text newString new replacement replace insert_text
    new_source""".split()
_OLD = "old_string old_str oldText old_text oldString old search find".split()
_CONTENT = "content contents file_text text code new_content data source".split()
_COMMAND = "command cmd commands command_line script argv args code input keystrokes".split()
_FOLDER = "cwd workdir working_directory working_dir directory dir_path".split()

_NAME_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_SHELLS = names("bash sh shell zsh terminal console cmd command commands")
_RUNNERS = names("run exec execute")
_OTHER_LANGUAGES = names("sql query python ipython js javascript browser redis db")
_TEST_WORDS = names("run exec execute the all unit suite tool test tests pytest")
_TEST_TARGETS = frozenset(_PATH) | names(
    """target targets paths test tests test_path test_file test_id node_id selector args arguments
    extra_args options"""
)
_PROCESS = ("session_id", "bash_id", "shell_id", "task_id", "cell_id", "pid")
_POLLS = {
    **dict.fromkeys(["write stdin", "bash output"], Polled("")),
    **dict.fromkeys(["task output", "bash output tool"], Polled("", "all")),
    **dict.fromkeys(["kill shell", "kill bash", "task stop"], Polled("", "none", kills=True)),
    "task notification": Polled("", "none"),
}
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


def known_effects(call: ToolCall) -> Sequence[Effect] | None:
    words = _name_words(call.name)
    if note := note_from(words, call.arguments, call.output):
        return [note]
    for read in (_polls, _commands, _tests, _file_tool):
        if effects := read(words, call.arguments):
            return effects
    return None


def _polls(words: list[str], arguments: Mapping[str, Any]) -> Sequence[Effect]:
    name = " ".join(words)
    ids = (arguments.get(key) for key in _PROCESS)
    process = next((str(each)[:100] for each in ids if isinstance(each, str | int)), "")
    if name == "wait" and "cell_id" in arguments:
        return [Polled(cell_id(process))]
    if name not in _POLLS:
        return []
    poll = replace(_POLLS[name], process=process, types="\n" in str(arguments.get("chars")))
    return [replace(poll, shows="part") if arguments.get("filter") else poll]


def _commands(words: list[str], arguments: Mapping[str, Any]) -> Sequence[Effect]:
    if arguments.get("is_input") in (True, "true"):
        return [Ran("")]
    if isinstance(action := arguments.get("action"), Mapping):
        arguments = action
    is_interpreter = _RUNNERS.intersection(words) or words[-1:] in (["python"], ["repl"])
    if {"python", "ipython"}.intersection(words) and is_interpreter:
        code, path = _text_of(arguments, ("code",)), _text_of(arguments, _PATH)
        if code and code.startswith("!") and "\n" not in code.strip():
            return [Ran(code[1:])]
        if code or path:
            return [Ran(shlex.join(["python", "-c", code] if code else ["python", path or ""]))]
    if _OTHER_LANGUAGES.intersection(words):
        return []
    is_shell = _SHELLS.intersection(words)
    if not is_shell and not (_RUNNERS | {"tests", "test"}).intersection(words):
        return []
    cwd = _text_of(arguments, _FOLDER)
    for key in _COMMAND if is_shell else _COMMAND[:4]:
        value = arguments.get(key)
        if isinstance(value, str) and value.strip():
            rest = _words_in(arguments.get("args")) if key != "args" else []
            return [Ran(f"{value} {shlex.join(rest)}" if rest else value, cwd)]
        if parts := _words_in(value):
            return [
                Ran(text, cwd) for text in (parts if key == "commands" else [shlex.join(parts)])
            ]
    return []


def _tests(words: list[str], arguments: Mapping[str, Any]) -> Sequence[Effect]:
    if not _TEST_WORDS.issuperset(words) or not {"test", "tests", "pytest"}.intersection(words):
        return []
    parts = ["pytest" if "pytest" in words else "run_tests"]
    for key, value in arguments.items():
        if key in _TEST_TARGETS and isinstance(value, str):
            parts.append(value)
        elif key in _TEST_TARGETS:
            parts += map(shlex.quote, _words_in(value))
        elif key not in (*_FOLDER, "timeout", "verbose") and isinstance(value, str | int) and value:
            # We cannot know what it selects, so it must keep this run apart from others.
            option = "-k " if key in ("k", "keyword") else f"--only-{key}="
            parts.append(option + shlex.quote(str(value)))
    return [Ran(" ".join(parts).strip(), _text_of(arguments, _FOLDER))]


def _words_in(value: object) -> list[str]:
    is_words = isinstance(value, list | tuple) and all(isinstance(word, str) for word in value)
    return list(value) if is_words and isinstance(value, list | tuple) else []


def _file_tool(words: list[str], arguments: Mapping[str, Any]) -> Sequence[Effect]:
    path = _text_of(arguments, (*_PATH, "dir_path") if _SEARCHES.intersection(words) else _PATH)
    is_about_files = bool(words) and (_FILE_WORDS.issuperset(words) or "file" in words)
    if edits := _patch(words, arguments, path):
        return edits
    if path and (edits := _replacements(path, arguments)):
        return edits
    if not is_about_files:
        return []
    # Anthropic's editor and its copies name the operation in an argument.
    operation = _text_of(arguments, ("command", "operation", "action"))
    verbs = set(operation[:40].split("_") if operation and path else words)
    if verbs & {"move", "rename", "mv"}:
        old = _text_of(arguments, ("source", "src", "old_path", "source_path", *_PATH))
        new = _text_of(arguments, ("destination", "dst", "dest", "new_path", "destination_path"))
        return [Edited(new, "renamed", old)] if old and new else []
    if verbs & _SEARCHES and not verbs & _EDITS:
        pattern = _text_of(arguments, ("pattern", "regex", "query", "glob"))
        # A bare `search(query)` may well search the web.
        is_local = path or words != ["search"]
        return [Searched(pattern or "", path or "")] if is_local else []
    path = path or (_text_of(arguments, ("input",)) if verbs & _VIEWS else None)
    return _on_one_file(verbs, path, arguments) if path else []


def _on_one_file(verbs: set[str], path: str, arguments: Mapping[str, Any]) -> list[Effect]:
    content = _text_of(arguments, _CONTENT)
    if verbs & {"dir", "directory", "folder"} and verbs & _WRITES:
        return []
    if verbs & {"delete", "remove", "rm"}:
        return [Edited(path, "modified" if verbs & {"lines", "text"} else "deleted")]
    if verbs & _WRITES and not (arguments.get("append") or arguments.get("mode") == "append"):
        return [Edited(path, "created", new=content, whole=True)]
    if verbs & (_EDITS | _WRITES):
        summary = "undid the last edit" if "undo" in verbs else ""
        return [Edited(path, new=_text_of(arguments, _NEW) or content, summary=summary)]
    return [Viewed(path, _lines(arguments))] if verbs & _VIEWS else []


def _patch(words: list[str], arguments: Mapping[str, Any], path: str | None) -> list[Edited]:
    if not {"patch", "diff"}.intersection(words):
        return []
    if isinstance(operation := arguments.get("operation"), Mapping):
        arguments, path = operation, _text_of(operation, _PATH)
    diff = _text_of(arguments, ("diff", "patch", "input", "patch_text", "patchText", "command"))
    diff = diff or ""
    if path and (change := _OPERATIONS.get(_text_of(arguments, ("type",)) or "")):
        edit, new_path = edit_from_diff(path, change, diff), _text_of(arguments, ("move_to",))
        return [moved(edit, new_path) if new_path else edit]
    if path and diff:
        return edits_in_patch(diff) or [edit_from_diff(path, "modified", diff)]
    return edits_in_patch(diff)


def _replacements(path: str, arguments: Mapping[str, Any]) -> list[Edited]:
    listed = arguments.get("edits")
    edits = []
    for each in listed if isinstance(listed, list) else [arguments]:
        if isinstance(each, Mapping) and (old := _text_of(each, _OLD)) is not None:
            new = _text_of(each, _NEW)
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


def _text_of(arguments: Mapping[str, Any], keys: Iterable[str]) -> str | None:
    return next((arguments[key] for key in keys if isinstance(arguments.get(key), str)), None)


def _name_words(name: str) -> list[str]:
    """`mcp__files__readFile` is ["read", "file"]."""
    own_name = re.split(r"__|[.:/]", name[-200:])[-1]
    return [word.lower() for word in _NAME_WORD.findall(own_name)]
