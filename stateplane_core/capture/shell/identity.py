"""Telling that two commands are the same, however each was typed."""

import re
import sys
from functools import lru_cache
from typing import NamedTuple

from stateplane_core.capture.runners.scripts import task_of
from stateplane_core.capture.runs.scope import scope_of
from stateplane_core.capture.shell.command import paths_for
from stateplane_core.capture.shell.roles import git_command
from stateplane_core.capture.shell.steps import steps_of
from stateplane_core.capture.shell.syntax import parse
from stateplane_core.state.records import CommandError

_USAGE = re.compile(
    r"(?:unexpected|unrecognized|unknown|no such) (?:argument|option|flag|(?:sub)?command)"
    r"|missing script|no rule to make target '[\w-]++'\.",
    re.I,
)
_IMPORTED = re.compile(r"\bfrom ([\w.]+) import [\w, ]*|\bimport ([\w., ]+)")


class Identity(NamedTuple):
    program: str
    folder: str = ""
    arguments: tuple[str, ...] = ()
    script: str | None = None


# Test commands fail as a whole when a runner is missing or a target is misspelt. The agent then
# changes the command, and any run that works shows that it has found the way.
ANY_TEST_COMMAND = Identity("<tests>")
# Inline code is never run twice alike.
INLINE_PYTHON = Identity("python")


@lru_cache(maxsize=256)
def identity_of(command: str, root: str | None) -> Identity:
    steps = steps_of(parse(command).commands)
    if not steps:
        return Identity(command)
    step, paths = steps[-1], paths_for(root, steps)
    cwd = step.cwd or "."
    if scope_of(step) or step.program == "run_tests":
        return ANY_TEST_COMMAND
    if step.program == "git":
        return Identity("git", arguments=(git_command(step)[0],))
    if step.program == "python":
        return INLINE_PYTHON
    arguments = tuple(paths.spell(word, cwd) if "/" in word else word for word in step.arguments)
    if task := task_of(step):
        # `npm test`, `npm run -s test` and `pnpm test` are one script.
        program = "npm" if task.passes_arguments else step.program
        arguments = (task.package, task.name, *task.arguments)
        return Identity(program, paths.spell(task.folder, cwd), arguments)
    if step.script:
        return Identity(step.program, "", arguments, paths.spell(step.script, cwd))
    return Identity(step.program, paths.spell(cwd), arguments)


def is_same(one: Identity, other: Identity) -> bool:
    """A script's path may be given in full on one side, where the project's root is unknown."""
    if one.script and other.script and one[:3] == other[:3]:
        return is_same_file(one.script, other.script)
    return one == other


def may_retry(error: CommandError, command: str) -> bool:
    """Whether inline code goes near what broke in a project's file: `print(1)` proves nothing."""
    if (error.location or "<").startswith("<"):
        return True
    modules = _own_modules(error.command)
    return not modules or not modules.isdisjoint(_own_modules(command))


def was_mistyped(error: CommandError) -> bool:
    """Such a command is never run again. The program's next success shows that it is corrected."""
    return not error.location and bool(_USAGE.search(error.message))


def _own_modules(code: str) -> set[str]:
    lists = (source or names for source, names in _IMPORTED.findall(code))
    modules = {re.split(r"\W", name.strip())[0] for names in lists for name in names.split(",")}
    return modules - sys.stdlib_module_names - {""}


def is_same_file(one: str, other: str) -> bool:
    short, full = sorted((one, other), key=len)
    return one == other or (full.startswith("/") and full.endswith(f"/{short}"))
