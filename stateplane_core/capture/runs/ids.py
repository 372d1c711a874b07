"""The parts of a pytest node id, and whether `-k` selects it."""

import ast
import posixpath
import re
from collections.abc import Iterator

from stateplane_core.capture.paths import Paths, is_absolute

_TEST_FILE = re.compile(r"(?:^|/)(?:test_[^/]*|[^/]*_test)\.py$")
_NO, _PERHAPS, _YES = 0, 1, 2
_WORD = re.compile(r"[^\s()]+")
# A word may also match a marker, which we cannot see. No marker is named like a test.
_NAMES_A_TEST = re.compile(r"test_\w|Test[A-Z_\d]")
_LONGEST = 1000


def file_of(test_id: str) -> str:
    return test_id.partition("::")[0]


def name_of(test_id: str) -> str:
    """All but the file."""
    return test_id.partition("::")[2]


def function_of(test_id: str) -> str:
    return name_of(test_id).partition("[")[0].rpartition("::")[2]


def lineage(test_id: str) -> Iterator[str]:
    """The id, then each target that holds it: its function, class, file and folders."""
    yield test_id
    path, _, name = test_id.partition("::")
    parts = name.partition("[")[0].split("::", 10) if name else []
    for count in range(len(parts), -1, -1):
        yield "::".join([path, *parts[:count]])
    folders = path.split("/", 50)[:-1]
    for count in range(len(folders), 0, -1):
        yield "/".join(folders[:count])
    if not is_absolute(path) and not path.startswith("../"):
        yield "."


def reach_of(test_id: str) -> str:
    """What cannot have run if this failed: for a conftest.py, its whole folder."""
    folder, _, name = test_id.rpartition("/")
    return (folder or ".") if name == "conftest.py" else test_id


def is_test_file(path: str) -> bool:
    """By pytest's default patterns."""
    return bool(_TEST_FILE.search(path))


def is_doctest(test_id: str) -> bool:
    path, function = file_of(test_id), function_of(test_id)
    is_named_for_module = f"/{path}".endswith((f"/{function}.py", f"/{function}/__init__.py"))
    return "." in function or (is_named_for_module and not function.startswith("test"))


def respell(test_id: str, paths: Paths, cwd: str) -> str:
    file, separator, name = test_id.partition("::")
    return paths.spell_test_file(file, cwd) + separator + name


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
