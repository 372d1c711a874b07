"""The parts of a pytest node id."""

import re
from collections.abc import Iterator

from stateplane_core.capture.paths import is_absolute

_TEST_FILE = re.compile(r"(?:^|/)(?:test_[^/]*|[^/]*_test)\.py$")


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
