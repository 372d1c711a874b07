"""Our own implementation of the hook. It knows tools by their names and their arguments."""

import shlex
from collections.abc import Mapping, Sequence
from typing import Any

import pluggy

from stateplane_core.capture.call import ToolCall
from stateplane_core.capture.effects import Effect, Noted, Ran
from stateplane_core.capture.shell.options import names
from stateplane_core.capture.tools.arguments import COMMAND, FOLDER, PATH, name_words, text_of
from stateplane_core.capture.tools.files import read_file_tool
from stateplane_core.capture.tools.plans import decision_from, plan_from

hookimpl = pluggy.HookimplMarker("stateplane")

_SHELLS = names("bash sh shell zsh terminal console cmd command commands")
_RUNNERS = names("run exec execute")
_OTHER_LANGUAGES = names("sql query python ipython js javascript browser redis db")
_TEST_WORDS = names("run exec execute the all unit suite tool test tests pytest")
_TEST_TARGETS = frozenset(PATH) | names(
    """target targets paths test tests test_path test_file test_id node_id selector args arguments
    extra_args options"""
)
_PLAN_LISTS = ("subtasks", "todos", "plan", "task_list", "tasks", "steps", "items")


@hookimpl(trylast=True)
def stateplane_read_tool_call(call: ToolCall) -> Sequence[Effect] | None:
    words = name_words(call.name)
    for read in (_notes, _commands, _tests, read_file_tool):
        if effects := read(words, call.arguments):
            return effects
    return None


def _notes(words: list[str], arguments: Mapping[str, Any]) -> Sequence[Effect]:
    if words[-3:] == ["stateplane", "record", "decision"]:
        decision = decision_from(arguments)
        return [Noted(decision)] if decision else []
    if not {"plan", "todo", "todos", "subtasks", "tracker"}.intersection(words):
        return []
    # These give part of a plan, or none, and what we keep is the whole.
    if {"add", "append", "read", "get", "delete"}.intersection(words) or arguments.get("merge"):
        return []
    if arguments.get("command") == "view":
        return []
    plan = next(filter(None, (plan_from(arguments.get(key)) for key in _PLAN_LISTS)), None)
    return [Noted(plan)] if plan else []


def _commands(words: list[str], arguments: Mapping[str, Any]) -> Sequence[Effect]:
    if words == ["write", "stdin"] or words == ["bash", "output"] or _is_keystrokes(arguments):
        return [Ran("")]
    if isinstance(action := arguments.get("action"), Mapping):
        arguments = action
    is_interpreter = _RUNNERS.intersection(words) or words[-1:] in (["python"], ["repl"])
    if {"python", "ipython"}.intersection(words) and is_interpreter:
        code, path = text_of(arguments, ("code",)), text_of(arguments, PATH)
        if code and code.startswith("!") and "\n" not in code.strip():
            return [Ran(code[1:])]
        if code or path:
            return [Ran(shlex.join(["python", "-c", code] if code else ["python", path or ""]))]
    if _OTHER_LANGUAGES.intersection(words):
        return []
    is_shell = _SHELLS.intersection(words)
    if not is_shell and not (_RUNNERS | {"tests", "test"}).intersection(words):
        return []
    cwd = text_of(arguments, FOLDER)
    for key in COMMAND if is_shell else COMMAND[:4]:
        value = arguments.get(key)
        if isinstance(value, str) and value.strip():
            rest = _words_in(arguments.get("args")) if key != "args" else []
            return [Ran(f"{value} {shlex.join(rest)}" if rest else value, cwd)]
        if parts := _words_in(value):
            return [
                Ran(text, cwd) for text in (parts if key == "commands" else [shlex.join(parts)])
            ]
    return []


def _is_keystrokes(arguments: Mapping[str, Any]) -> bool:
    return arguments.get("is_input") in (True, "true")


def _tests(words: list[str], arguments: Mapping[str, Any]) -> Sequence[Effect]:
    if not _TEST_WORDS.issuperset(words) or not {"test", "tests", "pytest"}.intersection(words):
        return []
    parts = ["pytest" if "pytest" in words else "run_tests"]
    for key, value in arguments.items():
        if key in _TEST_TARGETS and isinstance(value, str):
            parts.append(value)
        elif key in _TEST_TARGETS:
            parts += map(shlex.quote, _words_in(value))
        elif key not in (*FOLDER, "timeout", "verbose") and isinstance(value, str | int) and value:
            # We cannot know what it selects, so it must keep this run apart from others.
            option = "-k " if key in ("k", "keyword") else f"--only-{key}="
            parts.append(option + shlex.quote(str(value)))
    return [Ran(" ".join(parts).strip(), text_of(arguments, FOLDER))]


def _words_in(value: object) -> list[str]:
    is_words = isinstance(value, list | tuple) and all(isinstance(word, str) for word in value)
    return list(value) if is_words and isinstance(value, list | tuple) else []
