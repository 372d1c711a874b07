"""The tool calls in a script, as far as its literals tell. Nothing is run."""

import re
from typing import Any, NamedTuple

from stateplane_core.base.text import mend

_TOKEN = re.compile(
    r"""\s++|//.*+|/\*(?s:.*?)(?:\*/|\Z)|(?P<token>"(?:[^"\\\n]++|\\(?s:.))*+"?"""
    r"""|'(?:[^'\\\n]++|\\(?s:.))*+'?|`(?:[^`\\]++|\\(?s:.))*+`?|[\w$]++|=>|&&|\|\||\?\.|\S)"""
)
_ESCAPE = re.compile(
    r"\\(?:u\{(?P<wide>[0-9a-fA-F]{1,5})\}|(?P<hex>u[0-9a-fA-F]{4}|x[0-9a-fA-F]{2})|(?s:.))"
    r"|\$\{(?:(?P<name>[\w$]++)\})?"
)
_LETTERS = {"n": "\n", "t": "\t", "r": "\r", "b": "\b", "f": "\f", "v": "\v", "\n": ""}
_WORDS = {"true": True, "false": False, "null": None}
# What follows one of these in its statement may not run.
_BRANCHES = frozenset("if else for while do switch catch function => && || ?".split())  # noqa: SIM905
_ENDS = frozenset({",", ";", ")", "]", "}", ""})
_LONGEST_SCRIPT = 1_000_000
_DEEPEST_NESTING = 20
_MOST_CALLS = 100


class ScriptCall(NamedTuple):
    name: str
    # None if it is computed, or if the call may not have been made.
    argument: Any


class _UnknownError(Exception):
    """The value is no literal."""


def calls_in(script: str) -> list[ScriptCall]:
    """Each `tools.name(argument)`, in the order of the text."""
    return _Script(script).calls() if len(script) <= _LONGEST_SCRIPT else []


class _Script:
    """It reads each token once."""

    def __init__(self, script: str) -> None:
        self._tokens = [found["token"] for found in _TOKEN.finditer(script) if found["token"]]
        self._at = self._depth = 0
        self._constants: dict[str, Any] = {}
        # Constants that are built from each other can double in size with each line.
        self._room = 2 * _LONGEST_SCRIPT

    def calls(self) -> list[ScriptCall]:
        calls: list[ScriptCall] = []
        branch_depth = None
        while (token := self._next()) and len(calls) < _MOST_CALLS:
            if token in _BRANCHES and branch_depth is None:
                branch_depth = self._depth
            elif branch_depth is not None and token in (";", "}") and self._depth <= branch_depth:
                branch_depth = None
            elif token == "tools" and self._peek() == "." and self._peek(2) == "(":
                _, name, _ = self._next(), self._next(), self._next()
                argument = self._literal()
                calls.append(ScriptCall(name, argument if branch_depth is None else None))
            elif self._peek() == "=" and self._peek(1) != "=":
                self._next()
                value = self._literal()
                self._constants[token] = value if branch_depth is None else None
            elif self._peek() == "+" and self._peek(1) == "=":
                self._constants[token] = None
        return calls

    def _peek(self, ahead: int = 0) -> str:
        return "".join(self._tokens[self._at + ahead : self._at + ahead + 1])

    def _next(self) -> str:
        token = self._peek()
        self._at += 1
        self._depth += (token in ("(", "[", "{")) - (token in (")", "]", "}"))
        return token

    def _skip(self, *tokens: str) -> bool:
        if any(self._peek(ahead) != token for ahead, token in enumerate(tokens)):
            return False
        for _ in tokens:
            self._next()
        return True

    def _literal(self) -> Any:
        try:
            value = self._sum(0)
        except _UnknownError:
            return None
        return value if self._peek() in _ENDS or self._peek().isidentifier() else None

    def _sum(self, depth: int) -> Any:
        terms = [self._term(depth)]
        while self._skip("+"):
            terms.append(self._term(depth))
        return terms[0] if len(terms) == 1 else self._joined(terms, "")

    def _term(self, depth: int) -> Any:
        is_raw, token = self._skip("String", ".", "raw"), self._peek()
        if depth > _DEEPEST_NESTING:
            raise _UnknownError
        if self._skip("["):
            items = []
            while not self._skip("]"):
                items.append(self._sum(depth + 1))
                self._skip(",")
            if not self._skip(".", "join", "("):
                return items
            separator = self._sum(depth + 1)
            self._skip(")")
            return self._joined(items, separator)
        if self._skip("{"):
            return self._fields(depth + 1)
        if len(token) > 1 and token[0] == token[-1] and token[0] in "\"'`":
            return self._text(self._next(), is_raw=is_raw)
        if re.fullmatch(r"[0-9][0-9_]{0,17}", token):
            return int(self._next().replace("_", ""))
        if token in _WORDS:
            return _WORDS[self._next()]
        if self._constants.get(token) is None:
            raise _UnknownError
        return self._constants[self._next()]

    def _fields(self, depth: int) -> dict[str, Any]:
        fields = {}
        while not self._skip("}"):
            key = self._peek().strip("\"'")
            if self._peek(1) == ":":
                self._skip(self._peek(), ":")
            fields[key] = self._sum(depth)
            if not self._skip(",") and self._peek() != "}":
                raise _UnknownError
        return fields

    def _joined(self, parts: list[Any], separator: object) -> str:
        if not isinstance(separator, str) or not all(isinstance(part, str) for part in parts):
            raise _UnknownError
        self._room -= sum(len(part) + len(separator) for part in parts)
        if self._room < 0:
            raise _UnknownError
        return separator.join(parts)

    def _text(self, token: str, *, is_raw: bool) -> str:
        def meaning(found: re.Match[str]) -> str:
            if found[0].startswith("$") and token[0] == "`":
                return self._joined([self._constants.get(found["name"])], "")
            if is_raw or found[0].startswith("$"):
                return found[0]
            digits = found["wide"] or (found["hex"] or "")[1:]
            return chr(int(digits, 16)) if digits else _LETTERS.get(found[0][1], found[0][1])

        text = mend(token[1:-1])
        # An emoji may be escaped as its two halves.
        halves = _ESCAPE.sub(meaning, text).encode("utf-16", "surrogatepass")
        return halves.decode("utf-16", "replace")
