"""Evaluating pytest's -k for a test of which we know only the id."""

import ast
import posixpath
import re

from stateplane_core.capture.runs.ids import file_of, name_of

_NO, _PERHAPS, _YES = 0, 1, 2
_WORD = re.compile(r"[^\s()]+")
# A word may also match a marker, which we cannot see. No marker is named like a test.
_NAMES_A_TEST = re.compile(r"test_\w|Test[A-Z_\d]")
_LONGEST = 1000


def surely_matches(expression: str, test_id: str) -> bool:
    parts = [posixpath.basename(file_of(test_id)), *name_of(test_id).split("::")]
    keywords = "\n".join(parts).lower()

    def answer(found: re.Match[str]) -> str:
        word = found[0]
        if word in ("and", "or", "not"):
            return word
        if word.lower() in keywords:
            return str(_YES)
        is_absent = _NAMES_A_TEST.match(word) and word.lower() not in test_id.lower()
        return str(_NO if is_absent else _PERHAPS)

    if len(expression) > _LONGEST:
        return False
    try:
        tree = ast.parse(" ".join(_WORD.sub(answer, expression).split()), mode="eval")
    except (SyntaxError, MemoryError):
        return False
    return _value(tree.body) == _YES


def _value(node: ast.expr) -> int:
    match node:
        case ast.Constant(value=int(value)):
            return value
        case ast.UnaryOp(operand=operand):
            return _YES - _value(operand)
        case ast.BoolOp(op=operator, values=values):
            return (min if isinstance(operator, ast.And) else max)(map(_value, values))
    return _PERHAPS
