"""A JUnit report's test cases, as written."""

# junitparser builds the whole tree and expands entities. expat lets us stream, and stop early.

import hashlib
import re
from dataclasses import dataclass, field
from pathlib import Path
from xml.parsers import expat

from stateplane_core.base.errors import InvalidInputError
from stateplane_core.base.text import one_line, strip_escapes

Attributes = dict[str, str]

_NO_SUITE: Attributes = {}
_MOST_DEPTH = 100
_ROOTS = ("testsuites", "testsuite")
_PROBLEMS = ("failure", "error", "rerunFailure", "rerunError")
_RETRIES = ("flakyFailure", "flakyError")
# GoogleTest and CTest give the outcome in an attribute.
_NOT_RUN = {"notrun", "disabled", "skipped", "suppressed", "ignored", "pending"}
_FAILED = {"fail", "failed", "failure", "error"}
_DECLARATION = re.compile(r"\A\s*+<\?xml\s[^>]{0,200}>")
# XML forbids control characters, but runners copy them from the output of tests.
_ESCAPE_REFERENCE = re.compile(r"&#(?:0{0,4}27|x0{0,4}1[bB]);")
_CONTROL = re.compile(
    r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]"
    r"|&#(?:0{0,4}(?:[0-8]|1[124-9]|2\d|3[01])|x0{0,4}(?i:[0-8bcef]|1[0-9a-f]));"
)


@dataclass(slots=True)
class Problem:
    attributes: Attributes
    text: str = ""


@dataclass(slots=True)
class Case:
    attributes: Attributes
    # Outermost first.
    suites: tuple[Attributes, ...]
    # Later ones come from reruns, subtests or the teardown.
    problem: Problem | None = None
    skipped: bool = False
    retried: bool = False

    @property
    def name(self) -> str:
        return self.attributes.get("name", "")

    @property
    def suite(self) -> Attributes:
        return self.suites[-1] if self.suites else _NO_SUITE

    @property
    def classname(self) -> str:
        return self.attributes.get("classname", "")


@dataclass
class JunitReport:
    path: Path
    title: str = ""
    cases: list[Case] = field(default_factory=list)
    # Those that belong to a suite and to no case.
    problems: list[Problem] = field(default_factory=list)
    # The same for the same content, however it was encoded or indented.
    fingerprint: str = ""


def parse_junit(text: str, path: Path) -> JunitReport:
    # The text is decoded already. Its lines keep their numbers for the error below.
    text = _DECLARATION.sub(lambda found: "\n" * found[0].count("\n"), text)
    text = _CONTROL.sub("", strip_escapes(_ESCAPE_REFERENCE.sub("\x1b", text)))
    reader = _Reader(JunitReport(path))
    parser = expat.ParserCreate()
    parser.buffer_text = True
    parser.StartDoctypeDeclHandler = _check_doctype
    parser.StartElementHandler = reader.start
    parser.EndElementHandler = reader.end
    parser.CharacterDataHandler = reader.text
    try:
        parser.Parse(text, True)
    except expat.ExpatError as error:
        cause = "it ends too early" if reader.open and not _is_closed(text) else None
        raise InvalidInputError(
            f"broken XML at line {error.lineno}: {cause or expat.ErrorString(error.code)}. "
            "Let the test runner write it again"
        ) from None
    reader.report.fingerprint = reader.digest.hexdigest()[:32]
    return reader.report


def _is_closed(text: str) -> bool:
    return bool(re.search(r"</(?:\w+:)?testsuites?>\s*\Z", text[-200:]))


def _check_doctype(name: str, system: str | None, public: str | None, has_subset: bool) -> None:
    if has_subset:
        raise InvalidInputError(
            "its DOCTYPE holds entity or other declarations, which a JUnit report never needs. "
            "Remove the DOCTYPE"
        )


class _Reader:
    def __init__(self, report: JunitReport) -> None:
        self.report = report
        self.digest = hashlib.sha256()
        self.open: list[str] = []
        self._suites: tuple[Attributes, ...] = ()
        self._case: Case | None = None
        self._problem: Problem | None = None
        self._problem_depth = 0
        self._texts: list[str] = []

    def start(self, tag: str, attributes: Attributes) -> None:
        tag = tag.rpartition(":")[2]
        parent = self.open[-1] if self.open else None
        if parent is None and tag not in _ROOTS:
            raise InvalidInputError(
                f"its root is <{one_line(tag, 40)}>, and a JUnit report's is <testsuites> "
                "or <testsuite>"
            )
        if len(self.open) == _MOST_DEPTH:
            raise InvalidInputError(f"it is nested more than {_MOST_DEPTH} levels deep")
        self.open.append(tag)
        self.digest.update(ascii((tag, sorted(attributes.items()))).encode())
        if tag == "testsuite":
            self._suites += (attributes,)
        elif tag == "testsuites":
            self.report.title = attributes.get("name", "")
        elif tag == "testcase":
            outcome = {attributes.get(name, "").lower() for name in ("status", "result")}
            self._case = Case(attributes, self._suites, skipped=bool(outcome & _NOT_RUN))
            self.report.cases.append(self._case)
        elif parent == "testcase" and self._case:
            self._case.skipped |= tag == "skipped"
            self._case.retried |= tag in _RETRIES
            if tag in _PROBLEMS and not self._case.problem:
                self._case.problem = self._open_problem(attributes)
        elif parent in _ROOTS and tag in _PROBLEMS:
            self.report.problems.append(self._open_problem(attributes))

    def text(self, text: str) -> None:
        self.digest.update("".join(text.split()).encode())
        if self._problem:
            self._texts.append(text)

    def end(self, _: str) -> None:
        if self._problem and len(self.open) == self._problem_depth:
            self._problem.text = "".join(self._texts)
            self._problem, self._texts = None, []
        tag = self.open.pop()
        if tag == "testsuite":
            self._suites = self._suites[:-1]
        elif tag == "testcase" and self._case:
            if self._case.attributes.get("status", "").lower() in _FAILED:
                self._case.problem = self._case.problem or Problem({})
            self._case = None

    def _open_problem(self, attributes: Attributes) -> Problem:
        self._problem, self._problem_depth = Problem(attributes), len(self.open)
        return self._problem
