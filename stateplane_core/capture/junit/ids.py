"""A test case's id. It depends on no other case, so a later, narrower run gives the same one."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from pathlib import PurePosixPath
from typing import NamedTuple

from stateplane_core.capture.junit.cases import Case, JunitReport

# Names that say how the runner was started, and nothing about the test.
_GENERIC_SUITE = re.compile(
    r"(?i)|rspec|(?:test ?|root |default |surefire |command line |gradle )suite"
    r"|(?:jest|mocha) tests|cli arguments|.*\.xml(?:\.dist)?"
)
_TIMESTAMP = re.compile(r"-\d{14}$")
_ABSOLUTE = re.compile(r"/|[A-Za-z]:/")
_FILE_NAME = re.compile(r"\.(?:[cm]?[jt]sx?|py|rb|php|exs?|feature)$")
_PYTHON_PATH = re.compile(r"(?<![\w./\\-])[\w./\\-]{1,300}+(?<=\.py)")
_PYTEST_TRACEBACK = (re.compile(r"^E {3}", re.M), re.compile(r"\.py:\d++: "))
_MOST_SUITES = 5
_LONGEST_NAME = 1000
# What runners call the failure of a whole package or class.
_SET_UP = ("TestMain", "initializationError", "classMethod", "executionError")


class Identity(NamedTuple):
    test_id: str
    file: str | None = None
    # The ids of failures to load or set up, which a run of this test disproves.
    containers: tuple[str, ...] = ()
    is_node_id: bool = False


def plain_identity(case: Case) -> Identity:
    """The file, the suites, the class and the name, without those that repeat another."""
    file = _file_of(case)
    classname = case.classname
    # Jest names a file that cannot be loaded, in place of a test.
    if classname == "Test suite failed to run":
        return Identity(case.name, case.name)
    parts = [file.rpartition("/")[2] if _ABSOLUTE.match(file) else file] if file else []
    # PHPUnit's suites depend on the command line, and its class names are complete.
    for suite in () if "class" in case.attributes else case.suites[-_MOST_SUITES:]:
        name = _as_path(_TIMESTAMP.sub("", suite.get("name", "")[:_LONGEST_NAME]))
        if not _GENERIC_SUITE.fullmatch(name) and not _repeats(name, classname):
            parts.append(name)
    if file and (classname + ".").startswith(_dotted(file) + "."):
        classname = classname[len(_dotted(file)) + 1 :]
    parts = [part for part in dict.fromkeys([*parts, classname]) if part and part != case.name]
    outer = ["::".join(parts[: depth + 1]) for depth in range(len(parts))]
    set_up = [f"{container}::{name}" for container in outer[-1:] for name in _SET_UP]
    file = file or next(filter(_FILE_NAME.search, parts), None)
    return Identity("::".join(filter(None, [*parts, case.name])), file, (*outer, *set_up))


def _file_of(case: Case) -> str | None:
    for attributes in (case.attributes, *reversed(case.suites)):
        file = attributes.get("file", "")[:_LONGEST_NAME].replace("\\", "/").removeprefix("./")
        if "." in file[1:]:
            return file
    return None


def _as_path(name: str) -> str:
    return name.replace("\\", "/") if _FILE_NAME.search(name) else name


def _repeats(suite: str, classname: str) -> bool:
    return suite == classname or (
        classname.startswith((f"{suite}.", f"{suite} ")) or classname.endswith(f".{suite}")
    )


def _dotted(file: str) -> str:
    return re.sub(r"\.(?:py|rb)$", "", file).replace("/", ".")


class NodeIds:
    """Undoes pytest's spelling, in which `a/b.py::C::test` has the class name `a.b.C`."""

    def __init__(
        self, report: JunitReport, known_ids: Iterable[str], placed: Callable[[str], str]
    ) -> None:
        """`placed` gives a file's path from the repository's root."""
        self._all_pytest = report.title == "pytest tests"
        self._pytest_suites = {id(case.suite) for case in report.cases if _shows_pytest(case)}
        files = (test_id.partition("::")[0] for test_id in known_ids)
        self._known = {_dotted(file): file for file in files if file.endswith(".py")}
        self._placed = cache(placed)

    def is_pytest(self, case: Case) -> bool:
        return self._all_pytest or id(case.suite) in self._pytest_suites

    def identity(self, case: Case) -> Identity | None:
        # A file that failed or skipped itself in collection has no class name.
        address = case.classname or (case.name if case.skipped or _is_uncollected(case) else "")
        if not 0 < len(address) < _LONGEST_NAME or not (file := self._file(case, address)):
            return None
        classes = [name for name in address[len(_dotted(file)) :].split(".") if name]
        file = self._placed(file)
        outer = ["::".join([file, *classes[:depth]]) for depth in range(len(classes) + 1)]
        conftests = [str(folder / "conftest.py") for folder in PurePosixPath(file).parents]
        test_id = f"{outer[-1]}::{case.name}" if case.classname else outer[-1]
        return Identity(test_id, file, (*outer, *conftests), is_node_id=True)

    def _file(self, case: Case, address: str) -> str | None:
        modules = [address[: dot.start()] for dot in re.finditer(r"\.|\Z", address)]
        named = {_dotted(file): file for file in _files_named(case)} if self.is_pytest(case) else {}
        for module in reversed(modules):
            file = named.get(module) or self._known.get(module)
            # What follows the module must be classes, or this is a folder of the same name.
            if file and (module in named or not address[len(module) + 1 :][:1].islower()):
                return file
        if not self.is_pytest(case):
            return None
        if not case.classname and (conftest := named.get(f"{address}.conftest")):
            return conftest
        if re.search(r"\.(?:rst|txt|md)$", case.name) and address.endswith(case.name):
            return address.removesuffix(case.name).replace(".", "/") + case.name
        # Classes are capitalised, and test modules seldom are.
        while len(modules) > 1 and case.classname and modules[-1].rpartition(".")[2][:1].isupper():
            modules.pop()
        return modules[-1].replace(".", "/") + ".py"


def _shows_pytest(case: Case) -> bool:
    if case.suite.get("name") == "pytest" or _is_uncollected(case):
        return True
    text = case.problem.text if case.problem else ""
    return all(sign.search(text) for sign in _PYTEST_TRACEBACK)


def _is_uncollected(case: Case) -> bool:
    return bool(case.problem and case.problem.attributes.get("message") == "collection failure")


def _files_named(case: Case) -> Iterator[str]:
    text = case.problem.text[:100_000] if case.problem else ""
    for path in (*_PYTHON_PATH.findall(text), case.attributes.get("file", "")):
        if (file := path.replace("\\", "/")).endswith(".py") and not _ABSOLUTE.match(file):
            yield file
