"""What `npm test`, `make` and the like really ran, and in which package, from what they echo."""

import posixpath
import re
import shlex
from dataclasses import dataclass, field
from typing import NamedTuple

from stateplane_core.capture.runners.checkers import CHECKERS
from stateplane_core.capture.runners.table import RUNNERS
from stateplane_core.capture.shell.steps import Step, steps_of
from stateplane_core.capture.shell.syntax import parse

# Stands for the start of a path that the output does not give.
SOMEWHERE = "…"

_PACKAGE_MANAGERS = frozenset({"npm", "pnpm", "yarn", "bun", "turbo", "lerna", "nx"})
_TASK_RUNNERS = frozenset({"make", "gmake", "just", "task", "mise"})
_FOLDER_OPTIONS = frozenset({"--prefix", "-C", "--dir", "--cwd", "--directory"})
_PACKAGE_OPTIONS = frozenset({"--filter", "-F", "-w", "--workspace", "workspace", "--scope"})
_ALL_PACKAGES = frozenset({"-r", "--recursive", "--workspaces", "-ws", "workspaces"})
_PACKAGE = re.compile(r"> (?:(\S+)@\S*+ )?[\w:.-]++(?: (/.*+))?$")
_ECHO = re.compile(r"(?:>|(?:\[[\w:.-]++\] )?\$) (.++)")
_PREFIXED = re.compile(r"([\w@./-]++) [\w:.-]+(?:(\$) |: |:$)|([\w@./-]++):[\w:.-]+:(?: |$)")
_STATED = re.compile(r" RUN  v\S++ (/.*+)|npm (?:error|ERR!) path (/.*+)")
_ENTERED = re.compile(r"g?make(?:\[\d++\])?: Entering directory [`'](/.*)'$")
_PROGRAMS = frozenset(
    start.split()[0] for tool in (*RUNNERS, *CHECKERS) for start in tool.line.starts.split(",")
)
_MOST_SECTIONS = 200
_MOST_ECHOES = 20


class Task(NamedTuple):
    """A script that is started by name."""

    name: str
    arguments: tuple[str, ...] = ()
    folder: str = "."
    # The package of a monorepo that it is for: a name, "*" for several, or empty for this one.
    package: str = ""
    # The arguments go to the script's own command.
    passes_arguments: bool = True


@dataclass
class Section:
    """The part of an output that one package printed."""

    # From the step's folder. It starts with SOMEWHERE if only the package's name is known.
    folder: str = "."
    # The folder in full, where the output says so on every run, and where only on a failing one.
    stated: str | None = None
    failed_in: str | None = None
    commands: list[list[str]] = field(default_factory=list)
    lines: list[str] = field(default_factory=list)


def task_of(step: Step) -> Task | None:
    is_manager = step.program in _PACKAGE_MANAGERS
    if not is_manager and step.program not in _TASK_RUNNERS:
        return None
    folder, package = ".", "*" if step.program in ("turbo", "lerna", "nx") else ""
    rest: list[str] = []
    words = iter(step.arguments)
    for word in words:
        name, equals, value = word.partition("=")
        is_ours = not rest or step.program == "npm" or not is_manager
        if word == "--":
            rest += words
        elif is_ours and name in _FOLDER_OPTIONS:
            folder = value if equals else next(words, ".")
        elif is_ours and is_manager and name in _PACKAGE_OPTIONS:
            chosen = value if equals else next(words, "*")
            package = "*" if package or re.search(r"[*!{]|\.\.\.", chosen) else chosen
        elif is_ours and name in _ALL_PACKAGES:
            package = package or "*"
        elif not (is_ours and word.startswith("-")) and (rest or word not in ("run", "exec", "x")):
            rest.append(word)
    name = rest[0] if rest else ""
    return Task("test" if name == "t" else name, tuple(rest[1:]), folder, package, is_manager)


def words_of(step: Step) -> list[str]:
    """The program and its arguments, behind `pnpm exec` and the like."""
    task = task_of(step)
    if task and task.passes_arguments and [step.program, *step.arguments[:1]] != ["bun", "test"]:
        return [task.name, *task.arguments]
    words = [step.program, *step.arguments]
    if step.program == "node":
        # `node --experimental-vm-modules node_modules/jest/bin/jest.js`
        at = next((at for at, word in enumerate(words) if at and word[:1] != "-"), 0)
        if "node_modules/" in words[at]:
            words = [posixpath.basename(words[at]), *words[at + 1 :]]
    return [re.sub(r"(?<=\w)(?:@.*|-\d++|\.[cm]?js|\.cmd|\.exe)$", "", words[0]), *words[1:]]


def sections_of(lines: list[str], task: Task | None) -> list[Section]:
    package = task.package if task else ""
    home = task.folder if task else "."
    first = Section(_somewhere(package) if package else home)
    sections = {"": first}
    section, own_package = first, None
    prefixes = _prefixes(lines)
    for line in lines:
        target = section
        if prefixes and (prefixed := _PREFIXED.match(line)):
            label = prefixed[1] or prefixed[3]
            if label in prefixes:
                folder = posixpath.join(home, label) if prefixed[1] else _somewhere(label)
                is_name = label.startswith("@")
                target = sections.setdefault(
                    label, Section(_somewhere(label) if is_name else folder)
                )
                line = ("$ " if prefixed[2] else "") + line[prefixed.end() :]
        if (header := _PACKAGE.match(line)) and header[1] and target is section:
            own_package = header[1] if own_package is None and package != "*" else own_package
            key = "" if header[1] == own_package else header[1]
            if key in sections or len(sections) < _MOST_SECTIONS:
                section = target = sections.setdefault(key, Section(_somewhere(key)))
            target.stated = header[2] or target.stated
        elif stated := _STATED.match(line) or _ENTERED.match(line):
            if stated[1] and stated.re is _STATED:
                target.stated = stated[1]
            else:
                target.failed_in = target.failed_in or stated[stated.lastindex or 1]
        elif len(target.commands) < _MOST_ECHOES:
            target.commands += _echoed(line, task)
        target.lines.append(line)
    for each in list(sections.values())[1:]:
        if first.stated and each.stated and each.stated.startswith(f"{first.stated}/"):
            each.folder = posixpath.join(first.folder, each.stated[len(first.stated) + 1 :])
    return list(sections.values())


def _prefixes(lines: list[str]) -> set[str]:
    """Packages that run side by side have their name before each line, once with their command."""
    found = (_PREFIXED.match(line) for line in lines if ": " in line or "$ " in line)
    starts = ("> ", "cache ", "Done", "Failed", "Exited with code")
    labels = {
        each[1] or each[3]: None
        for each in found
        if each and (each[2] or each.string.startswith(starts, each.end()))
    }
    return set(list(labels)[:_MOST_SECTIONS])


def _echoed(line: str, task: Task | None) -> list[list[str]]:
    echo = _ECHO.match(line)
    # make and just print the command bare.
    is_bare = task and not task.passes_arguments and re.match(r"[\w./=+-]++(?: [\w./-]|$)", line)
    if not task or not (echo or is_bare) or (echo and _PACKAGE.match(line) and "@" in line):
        return []
    if not echo and _PROGRAMS.isdisjoint(re.findall(r"[A-Za-z_][\w+]*+(?:-[a-z]++)?", line)):
        return []
    command = echo[1] if echo else line
    # npm echoes the arguments that it passes on without their quotes.
    if task.arguments and command.endswith(passed := " ".join(task.arguments)):
        command = command.removesuffix(passed) + shlex.join(task.arguments)
    steps = steps_of(parse(command).commands[:_MOST_ECHOES])
    # A command that the echo cuts short, or that moves, may be anything.
    more = ["$UNKNOWN"] if line.endswith("…") else []
    found = [[*words_of(step), *more] for step in steps if step.cwd == "."]
    return found if echo else [words for words in found if words[0] in _PROGRAMS]


def _somewhere(package: str) -> str:
    if package.startswith("./") or ("/" in package and not package.startswith("@")):
        return posixpath.normpath(package)
    return SOMEWHERE if package == "*" else f"{SOMEWHERE}/{package.rpartition('/')[2]}"
