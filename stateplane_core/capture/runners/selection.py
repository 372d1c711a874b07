"""What a runner's or a checker's command line asks for."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from stateplane_core.capture.runners.results import WITHIN, Test
from stateplane_core.capture.shell.options import without_braces

_ALTERNATIVES = re.compile(r"(\^?)\((?:\?:)?([^()]*+)\)(\$?)")
_TOKEN = re.compile(r"\\[^\w\s]|\\ |\.\*|.", re.S)
_MOST_WORDS = 200
_LONGEST_PATTERN = 2000


@dataclass(frozen=True)
class CommandLine:
    """Each field lists options, with spaces between them. A final `=` marks one with a value."""

    # The words that start the tool, with commas between the ways.
    starts: str
    # Those that pick tests by name.
    by_name: str = ""
    # Those that pick packages, projects or the like, which we cannot map to files.
    by_part: str = ""
    # Those that leave out tests or rules in a way that we cannot foresee.
    narrowing: str = ""
    # Those that change which tests or errors there are.
    variants: str = ""
    # Those that make it give up at a failure.
    bail: str = ""
    # Those with which it tests or checks nothing.
    idle: str = ""
    # Any others that take a value.
    others: str = ""
    operands_are_names: bool = False


@dataclass(frozen=True)
class Selection:
    targets: tuple[str, ...] = ()
    names: tuple[str, ...] = ()
    parts: tuple[str, ...] = ()
    variant: tuple[str, ...] = ()
    is_narrowed: bool = False
    bails: bool = False
    is_idle: bool = False
    # A script started the tool without showing how.
    is_guessed: bool = False


def arguments_for(line: CommandLine, words: Sequence[str]) -> Sequence[str] | None:
    """What follows the tool's name, if these words start it. Options may stand in between."""
    for program, *subcommands in map(str.split, line.starts.split(",")):
        if words and words[0] == program:
            head = list(words[1:_MOST_WORDS])
            plain = [w for w in head if w[:1] not in "+-" or w in subcommands]
            is_anywhere = program.startswith("mvn") or all(s[0] == "-" for s in subcommands)
            is_given = set(subcommands) <= set(head)
            if is_given and (is_anywhere or plain[: len(subcommands)] == subcommands):
                for subcommand in subcommands:
                    head.remove(subcommand)
                return head
    return None


def selection_of(line: CommandLine, arguments: Sequence[str]) -> Selection:
    listed = " ".join(text for text in vars(line).values() if isinstance(text, str)).split()
    options: list[tuple[str, str]] = []
    operands: list[str] = []
    words = iter(arguments)
    for word in words:
        name, equals, value = word.partition("=")
        if word.startswith("-"):
            options.append(
                (name, next(words, "") if f"{name}=" in listed and not equals else value)
            )
        elif not word.startswith("+"):
            operands.append(word)

    def given(kind: str) -> list[tuple[str, str]]:
        wanted = kind.replace("=", "").split()
        return [(name, value) for name, value in options if name in wanted]

    names = [value for _, value in given(line.by_name)]
    is_computed = any(re.search(r"(?<!\w)\$\w|\$[({]|`", word) for word in (*operands, *names))
    return Selection(
        targets=() if line.operands_are_names else tuple(without_braces(operands)),
        names=(*names, *(operands if line.operands_are_names else ())),
        parts=tuple(value or name for name, value in given(line.by_part)),
        variant=tuple(sorted(map("=".join, given(line.variants)))),
        is_narrowed=bool(given(line.narrowing)) or is_computed or len(arguments) >= _MOST_WORDS - 3,
        bails=bool(given(line.bail)),
        is_idle=bool(given(f"{line.idle} --help -h --version")),
    )


# Whether a filter keeps a test. None if we cannot tell.
Filter = Callable[[str, Test], bool | None]


def by_title(pattern: str, test: Test) -> bool | None:
    return _found(pattern, test.name.replace(WITHIN, " ").strip())


def by_substring(pattern: str, test: Test) -> bool | None:
    return pattern in test.name


def by_levels(pattern: str, test: Test) -> bool | None:
    """Go: each part between slashes is for one level of subtests."""
    wanted, levels = pattern.replace(" ", "_").split("/"), test.name.split("/")
    if len(wanted) > 1 and "|" in pattern:
        return None
    answers = [_found(part, level) for part, level in zip(wanted, levels, strict=False)]
    if False in answers or len(wanted) > len(levels):
        return False
    return None if None in answers else True


def by_class(pattern: str, test: Test) -> bool | None:
    """Surefire: `Price*Test#rounds*+bulk,CartTest`."""
    if "!" in pattern or "%" in pattern or len(pattern) > _LONGEST_PATTERN:
        return None
    method = re.split(r"[^\w$]", test.name)[0]
    for each in pattern.split(","):
        kind, _, methods = each.strip().partition("#")
        kind = kind.removesuffix(".java").replace("**/", "").replace("/", ".") or "*"
        classes = [test.unit] if methods else [test.unit, test.unit.partition("$")[0]]
        if any(fnmatchcase(f".{name}", f"*.{kind}") for name in classes) and (
            not method or any(fnmatchcase(method, m) for m in (methods or "*").split("+"))
        ):
            return True
    return False


def _found(pattern: str, text: str) -> bool | None:
    """A search for the plainer regular expressions. An agent's own could run for ever."""
    if len(pattern) > _LONGEST_PATTERN:
        return None
    group = _ALTERNATIVES.fullmatch(pattern)
    start, body, end = group.groups() if group else ("", pattern, "")
    if re.search(r"(?<!\\)[(\[]|\\\|", body):
        return None
    globs = [_as_glob(start + each + end) for each in body.split("|")]
    if any(glob and fnmatchcase(text, glob) for glob in globs):
        return True
    # Jest ignores case, and the others do not.
    may_match = any(not glob or fnmatchcase(text.lower(), glob.lower()) for glob in globs)
    return None if may_match else False


def _as_glob(pattern: str) -> str | None:
    tokens = _TOKEN.findall(pattern)
    tokens = tokens[1:] if tokens[:1] == ["^"] else [".*", *tokens]
    tokens = tokens[:-1] if tokens[-1:] == ["$"] else [*tokens, ".*"]
    if any(token in "\\^$*+?{}" for token in tokens):
        return None
    wild = {".*": "*", ".": "?", "\\*": "[*]", "\\?": "[?]", "\\[": "[[]"}
    return "".join(wild.get(token, token[-1]) for token in tokens)
