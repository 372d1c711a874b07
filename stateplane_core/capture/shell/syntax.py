"""Splitting a shell script into simple commands.

`shlex` knows neither here-documents nor which characters were quoted. This reads what it can of
any text, in linear time, and stops at an unclosed quote as a shell would.
"""

import re
from dataclasses import dataclass, field

# Later steps compare commands with one another, so their number is bounded.
MOST_COMMANDS = 500

_SUBSTITUTION = r"\$\((?:[^()]++|\([^()]*+\))*+\)"
_WORD = (
    rf"""(?:[^\s'"\\;&|<>()`$]++|'[^']*+'|"(?:[^"\\$]++|\\.|{_SUBSTITUTION}|\$)*+"|\\."""
    rf"|`[^`]*+`|{_SUBSTITUTION}|\$)++"
)
_TOKEN = re.compile(
    r"(?:[^\S\n]|\\\n)*+(?:(?P<comment>#[^\n]*+)"
    r"|(?P<redirect>(?:[0-9&]?(?:>>|>\||>&|>)|0?(?:<<<|<<-|<<|<&|<))(?!\())"
    rf"[^\S\n]*+(?P<target>{_WORD})"
    r"|(?P<operator>&&|\|\||\|&|[;|&\n()])"
    rf"|(?P<word>[<>]\([^()]*+\)|{_WORD}))",
    re.DOTALL,
)
_QUOTED = re.compile(r"""'([^']*+)'|"((?:[^"\\]++|\\.)*+)"|\\(.)""", re.DOTALL)
_ESCAPED_IN_QUOTES = re.compile(r'\\([$`"\\])')


@dataclass
class Command:
    """A simple command, or a lone parenthesis."""

    # The operator before it: ";", "&&", "||", "|" or "&".
    after: str = ";"
    words: list[str] = field(default_factory=list)
    typed: list[str] = field(default_factory=list)
    redirects: list[tuple[str, str]] = field(default_factory=list)
    stdin: str | None = None
    in_background: bool = False


@dataclass
class Script:
    commands: list[Command]
    # The text without the bodies of its here-documents.
    outline: str
    # Nothing was left unread, and no command hides inside a word.
    is_plain: bool


def parse(text: str) -> Script:
    commands = [Command()]
    awaiting_body: list[tuple[Command, str, bool]] = []
    outline: list[str] = []
    position = shown_from = 0
    is_plain = True
    while len(commands) <= MOST_COMMANDS and (token := _TOKEN.match(text, position)):
        position, command = token.end(), commands[-1]
        if word := token["word"]:
            command.typed.append(word)
            command.words.append(_unquoted(word))
            is_plain = is_plain and not _runs_a_command(word)
        elif redirect := token["redirect"]:
            target = _unquoted(token["target"])
            if redirect.endswith("<<<"):
                command.stdin = target + "\n"
            elif "<<" in redirect:
                awaiting_body.append((command, target, redirect.endswith("-")))
            else:
                command.redirects.append((redirect, target))
        elif operator := token["operator"]:
            if operator == "\n" and awaiting_body:
                outline.append(text[shown_from:position])
                for reader, delimiter, strips_tabs in awaiting_body:
                    reader.stdin, position = _body(text, position, delimiter, strips_tabs)
                awaiting_body.clear()
                shown_from = position
            _end_command(commands, operator)
    outline.append(text[shown_from:])
    return Script(
        [command for command in commands if command.words or command.redirects],
        "".join(outline),
        is_plain and not text[position:].strip(),
    )


def _end_command(commands: list[Command], operator: str) -> None:
    current = commands[-1]
    is_empty = not (current.words or current.redirects)
    if operator in "()":
        if not is_empty:
            commands.append(current := Command())
        current.words, current.typed = [operator], [operator]
        if operator == "(":
            commands.append(Command())
    elif not is_empty:
        current.in_background = operator == "&"
        commands.append(Command(after={"\n": ";", "|&": "|"}.get(operator, operator)))


def _body(text: str, start: int, delimiter: str, strips_tabs: bool) -> tuple[str, int]:
    position = start
    while position < len(text):
        end = text.find("\n", position) + 1 or len(text)
        line = text[position:end].rstrip("\r\n")
        if (line.lstrip("\t") if strips_tabs else line) == delimiter:
            return text[start:position], end
        position = end
    return text[start:], len(text)


def _unquoted(word: str) -> str:
    return _QUOTED.sub(_inside, word) if "'" in word or '"' in word or "\\" in word else word


def _inside(quoted: re.Match[str]) -> str:
    if quoted[2] is not None:
        return _ESCAPED_IN_QUOTES.sub(r"\1", quoted[2])
    return quoted[1] if quoted[1] is not None else quoted[3].strip("\n")


def _runs_a_command(word: str) -> bool:
    if word[0] == "'" and word.count("'") == 2 and word[-1] == "'":
        return False
    return "$(" in word or "`" in word or word.startswith(("<(", ">("))
