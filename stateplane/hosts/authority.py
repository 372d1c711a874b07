"""Shell commands that plainly speak for the user. An agent that hides one is not stopped."""

import re
from collections.abc import Iterator

from stateplane_core.capture.shell.steps import Step, steps_of
from stateplane_core.capture.shell.syntax import parse

_THE_USERS = ("rule", "goal", "dismiss", "release", "prune", "delete", "hooks")
_TAKE_A_VALUE = ("--db", "--session", "--workspace-id")
# They start a program that their arguments name, and the shell's reader does not look behind them.
_LAUNCHERS = ("xargs", "command", "pipx", "uv", "eval")
_SUBSTITUTION = re.compile(r"\$\((.*)\)|(?<!\\)`([^`]*)`", re.DOTALL)


def refusal_of(command: str) -> str | None:
    for step in _steps(command):
        words = [step.program, *step.arguments]
        if step.program in _LAUNCHERS and "stateplane" in words:
            words = words[words.index("stateplane") :]
        if words[0] == "stateplane" and (name := _command_in(words[1:])) in _THE_USERS:
            return (
                f"The command was not run: `stateplane {name}` speaks for the user, and only they "
                "may run it. If it is needed, say why, and ask them to run it in their terminal."
            )
    return None


def _steps(script: str, depth: int = 3) -> Iterator[Step]:
    commands = parse(script).commands
    yield from steps_of(commands)
    words = (word for each in commands for word in each.typed if "$(" in word or "`" in word)
    for word in words if depth else ():
        if not word.startswith("'") and (inner := _SUBSTITUTION.search(word[:10_000])):
            yield from _steps(inner[1] or inner[2] or "", depth - 1)


def _command_in(arguments: list[str]) -> str | None:
    if {"-h", "--help"}.intersection(arguments):
        return None
    pairs = zip(["", *arguments], arguments, strict=False)
    return next((w for before, w in pairs if w[:1] != "-" and before not in _TAKE_A_VALUE), None)
