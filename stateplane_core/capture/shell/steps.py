"""The programs that a script starts: each with its real name, its arguments and its folder."""

import posixpath
import re
from dataclasses import dataclass, field

from stateplane_core.capture.paths import is_absolute
from stateplane_core.capture.shell.syntax import MOST_COMMANDS, Command, parse

_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*+=")
_VARIABLE = re.compile(r"\$(?:(\w++)|\{(\w++)\})")
_HERE = re.compile(r"(?:\$\(pwd\)|`pwd`|\$PWD|\$\{PWD\})(?=/|$)")
_PYTHON = re.compile(r"(?:python|pypy)[\d.]*(?:\.exe)?|py")
_SHELLS = frozenset({"bash", "sh", "zsh", "dash"})
_OPENERS = frozenset({"(", "{", "if", "for", "while", "until"})
_CLOSERS = frozenset({")", "}", "fi", "done"})
_JOINERS = frozenset({"then", "else", "elif", "do"})
_SETUP = frozenset({"cd", "pushd", "source", ".", "export", "conda", "workon"})
# Programs that start another: their subcommand, their options that take a value, and how many
# operands stand before the other program.
_LAUNCHERS: dict[str, tuple[str, str, int]] = {
    **dict.fromkeys(["time", "nohup", "exec", "stdbuf", "npx", "bunx", "uvx"], ("", "--from", 0)),
    **dict.fromkeys(["poetry", "pdm", "pipenv", "hatch", "rye", "pixi"], ("run", "-e", 0)),
    **dict.fromkeys(["conda", "mamba", "micromamba"], ("run", "-n --name -p --prefix", 0)),
    **dict.fromkeys(["c8", "nyc"], ("", "-r --reporter -x --exclude -n --include", 0)),
    "cross-env": ("", "", 0),
    "dotenv": ("", "-e -v", 0),
    "pnpm": ("dlx", "--package", 0),
    "mise": ("exec", "", 0),
    "env": ("", "-u", 0),
    "nice": ("", "-n", 0),
    "sudo": ("", "-u -g", 0),
    "xvfb-run": ("", "-s -n", 0),
    "timeout": ("", "-s -k --signal --kill-after", 1),
    "uv": ("run", "--with --extra --group --python -p --project --package --env-file", 0),
    "coverage": ("run", "--source --include --omit --rcfile --data-file", 0),
    "docker": ("exec", "-e -u -w --env --user --workdir", 1),
    "podman": ("exec", "-e -u -w --env --user --workdir", 1),
}
_DEEPEST_NESTING = 3
_LONGEST_VALUE = 4096
_MOST_VALUES = 20


@dataclass
class Step:
    # Without its folder. For `python -m x` it is "x"; for `python x.py` it is "x.py".
    program: str
    arguments: list[str]
    # The program's own file, where the command gave one.
    script: str | None
    # Relative to where the call started, or absolute. None if we cannot know it.
    cwd: str | None
    after: str
    # As typed, with the `cd` and `source` before it, and without pipes and redirections.
    command: str
    redirects: list[tuple[str, str]]
    stdin: str | None
    # The later steps of its pipeline.
    filters: list["Step"] = field(default_factory=list)
    repeats: bool = False
    # The script's exit code says nothing about it.
    detached: bool = False
    # The value that the script gave to PYTEST_ADDOPTS.
    pytest_addopts: str = ""


@dataclass
class _Shell:
    cwd: str | None
    steps: list[Step] = field(default_factory=list)
    variables: dict[str, list[str]] = field(default_factory=dict)
    setup: list[str] = field(default_factory=list)
    earlier_folders: list[str | None] = field(default_factory=list)
    # The open groups: their keyword, their first step, and the folder and setup to return to.
    groups: list[tuple[str, int, str | None, list[str]]] = field(default_factory=list)
    pipeline: list[Step] = field(default_factory=list)
    pending: str | None = None
    left: int = MOST_COMMANDS


def steps_of(commands: list[Command], cwd: str = ".") -> list[Step]:
    shell = _Shell(cwd)
    for command in commands:
        _run(shell, command, 0)
    return shell.steps


def _run(shell: _Shell, command: Command, depth: int) -> None:
    shell.left -= 1
    after, shell.pending = shell.pending or command.after, None
    words, skipped = command.words, 0
    while skipped < min(len(words), 8) and command.typed[skipped] in _OPENERS | _JOINERS:
        if words[skipped] in _OPENERS:
            shell.groups.append((words[skipped], len(shell.steps), shell.cwd, list(shell.setup)))
        if words[skipped] == "for" and words[skipped + 2 : skipped + 3] == ["in"]:
            shell.variables[words[skipped + 1]] = _expanded(shell, words[skipped + 3 :])
            return
        skipped += 1
    if words and command.typed[0] in _CLOSERS:
        _close_group(shell, command)
        return
    words = _expanded(shell, words[skipped:])
    if not words and not command.redirects:
        shell.pending = after
        return
    program, arguments, script = _launched(words)
    if program in ("", "export"):
        _assign(shell, words)
    inner = _inner_script(program, arguments, command)
    if inner is not None and depth < _DEEPEST_NESTING:
        nested = [Command(after, ["("], ["("]), *parse(inner).commands]
        for each in [*nested[: max(shell.left, 1)], Command(";", [")"], [")"], command.redirects)]:
            _run(shell, each, depth + 1)
        return
    text = " ".join(command.typed[skipped:])
    keywords = {group[0] for group in shell.groups}
    step = Step(
        program,
        arguments,
        script,
        shell.cwd,
        after,
        " && ".join([*shell.setup, text]),
        list(command.redirects),
        command.stdin,
        repeats=bool(keywords & {"for", "while", "until"}),
        detached=command.in_background or bool(keywords - {"(", "{"}),
        pytest_addopts=_value_for(shell, words, "PYTEST_ADDOPTS"),
    )
    if after == "|":
        for earlier in shell.pipeline:
            earlier.filters.append(step)
    shell.pipeline = [*shell.pipeline, step] if after == "|" else [step]
    shell.steps.append(step)
    _move(shell, program, arguments)
    if program in _SETUP and len(text) < _LONGEST_VALUE and len(shell.setup) < _MOST_VALUES:
        shell.setup.append(text)


def _close_group(shell: _Shell, closer: Command) -> None:
    if not shell.groups:
        return
    keyword, first, cwd, setup = shell.groups.pop()
    if keyword == "(":
        shell.cwd, shell.setup = cwd, setup
    shell.pipeline = shell.steps[first:]
    for step in shell.pipeline:
        step.redirects += closer.redirects[:2]
        step.detached = step.detached or closer.in_background


def _assign(shell: _Shell, words: list[str]) -> None:
    for word in words:
        if _ASSIGNMENT.match(word):
            name, _, value = word.partition("=")
            shell.variables[name] = [value]


def _value_for(shell: _Shell, words: list[str], name: str) -> str:
    own = [word.partition("=")[2] for word in words[:_MOST_VALUES] if word.startswith(f"{name}=")]
    return (own or shell.variables.get(name) or [""])[-1]


def _expanded(shell: _Shell, words: list[str]) -> list[str]:
    """Fill in the variables that the script itself set. A loop's variable gives each value."""
    expanded = []
    for word in words:
        if "pwd" in word[:8].lower() and (here := _HERE.match(word)):
            word = "." + word[here.end() :]
        variable = (
            _VARIABLE.search(word) if shell.variables and len(word) < _LONGEST_VALUE else None
        )
        values = shell.variables.get(variable[1] or variable[2]) if variable else None
        if variable and values and len(values) <= _MOST_VALUES and len(words) < 100:
            before, after = word[: variable.start()], word[variable.end() :]
            expanded += [before + value[:_LONGEST_VALUE] + after for value in values]
        else:
            expanded.append(word)
    return expanded


def _move(shell: _Shell, program: str, arguments: list[str]) -> None:
    if program not in ("cd", "pushd", "popd"):
        return
    target = arguments[-1] if arguments else "~"
    if program == "popd" or target == "-":
        shell.cwd = shell.earlier_folders.pop() if shell.earlier_folders else None
        return
    shell.earlier_folders.append(shell.cwd)
    if "--show-toplevel" in target and target.endswith(")"):
        shell.cwd = "."
    elif "$" in target or "`" in target or len(target) > _LONGEST_VALUE:
        shell.cwd = None
    elif is_absolute(target):
        shell.cwd = posixpath.normpath(target)
    elif shell.cwd is not None:
        shell.cwd = posixpath.normpath(f"{shell.cwd}/{target}")


def _inner_script(program: str, arguments: list[str], command: Command) -> str | None:
    if program not in _SHELLS:
        return None
    for option, value in zip(arguments, arguments[1:], strict=False):  # noqa: RUF007
        if option.startswith("-") and option.endswith("c") and not option.startswith("--"):
            return value
    return command.stdin


def _launched(words: list[str]) -> tuple[str, list[str], str | None]:
    """The program that does the work, behind `timeout 60 uv run python -m` and the like."""
    at = 0
    while at < len(words):
        word = words[at]
        name = word.rpartition("/")[2]
        if _ASSIGNMENT.match(word):
            at += 1
        elif _PYTHON.fullmatch(name):
            if joined := re.fullmatch(r"-m([\w.]+)", "".join(words[at + 1 : at + 2])):
                words = [*words[: at + 1], "-m", joined[1], *words[at + 2 :]]
            start = _first_operand(words, at + 1, ["-W", "-X"], ["-c", "-"])
            if start == len(words) or words[start] in ("-c", "-"):
                return "python", words[start:], None
            at = start
            if not words[at].endswith(".py") and words[at].rpartition("/")[2] not in _LAUNCHERS:
                is_module = re.fullmatch("-[A-Za-z]{0,4}m", words[at - 1]) is not None
                return posixpath.basename(words[at]), words[at + 1 :], _unless(is_module, words[at])
        elif name in _SHELLS and words[at + 1 : at + 2] and not words[at + 1].startswith("-"):
            at += 1
        elif launched := _behind_launcher(name, words, at):
            at = launched
        else:
            return name, words[at + 1 :], _unless("/" not in word and "." not in word[1:], word)
    return "", [], None


def _unless(condition: bool, word: str) -> str | None:
    return None if condition else word


def _behind_launcher(name: str, words: list[str], at: int) -> int | None:
    if name not in _LAUNCHERS:
        return None
    subcommand, valued, operands = _LAUNCHERS[name]
    if subcommand and words[at + 1 : at + 2] != [subcommand]:
        return None
    start = _first_operand(words, at + 1 + bool(subcommand), valued.split(), []) + operands
    return start if start < len(words) else None


def _first_operand(words: list[str], at: int, valued: list[str], stops: list[str]) -> int:
    while at < len(words) and words[at].startswith("-") and words[at] not in stops:
        at += 2 if words[at] in valued else 1
    return min(at, len(words))
