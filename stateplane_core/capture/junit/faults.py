"""A failed case's error type, message and place, wherever its runner put them."""

import re

from stateplane_core.capture.console.errors import traceback_in, with_leaves
from stateplane_core.capture.console.pytest_failures import fault_in
from stateplane_core.capture.console.report import Fault
from stateplane_core.capture.junit.cases import Case, Problem

# Of a longer text, only the two ends are read.
_MOST_READ = 40_000
_SAYS_NOTHING = {"", "failed", "failure", "error", "test failure", "test failed", "fail"}
_NAMED = re.compile(r"((?:[\w$]++[.\\])*+(?:[A-Z][\w$]*)?(?:Error|Exception|Failure)) ?(?::\s*|\Z)")
_PYTEST_NAMED = re.compile(r"(?:[\w<>]++\.)*+(\w++)(?::\s|\Z)")
_PYTEST_PHASE = re.compile(r'(?s)failed on (?:setup|teardown) with "(.*?)"?')
_PYTEST_NO_MESSAGE = re.compile(
    r"\A(?:collection failure|internal error|test \w+ failure|file /|\d{3} )|\sE {3}"
)
_STACK = re.compile(
    r"^[ \t]*+(?:at \S|\u276f \S|(?:[A-Z]:)?[^\s:]++:\d++$|stack backtrace:|note: run with)", re.M
)
_GO_PROGRESS = re.compile(r"^[ \t]*+(?:=== [A-Z]+ |--- FAIL: |FAIL\t).*+\n?", re.M)
_RUST_PANIC = re.compile(r"\Athread '[^\n]{0,300}? panicked at \S++\n\s*+")
_PLACE = re.compile(
    r"(?<![^\s(\[])(?:file://)?((?:[A-Za-z]:)?[^\s():\[]{1,300}+)(?<=[a-z])"
    r"(?::|:line )(\d{1,7})\b"
)
_SOURCE_FILE = re.compile(r"[^.]\.[a-z]{1,5}\Z")
_LIBRARY = re.compile(
    r"node_modules|[/\\](?:vendor|gems|\.cargo|rustc)[/\\]|/src/(?:testing|runtime)/"
    r"|\bat (?:org\.(?:junit|testng|hamcrest|assertj|mockito|opentest4j)|junit|java|jdk|sun)\."
)


def fault_of(problem: Problem, case: Case | None = None, *, is_pytest: bool = False) -> Fault:
    message = _ends(problem.attributes.get("message", "")).strip()
    text = _ends(problem.text).strip()
    if is_pytest:
        return _pytest_fault(message, text)
    error_type = problem.attributes.get("type", "").strip()
    if error_type in _SAYS_NOTHING:
        error_type = ""
    # "failed" is also what a test may have said itself, and then the text repeats it.
    if not message or (message.lower() in _SAYS_NOTHING and f": {message}" not in text):
        message = _before_the_stack(text, case) or message
    named = _NAMED.match(message)
    if named and error_type in ("", named[1]):
        error_type, message = named[1], message[named.end() :]
    if "Traceback (most recent call last)" in text and (python := traceback_in(text)):
        message = python.message if message.startswith("Traceback (most") else message
        return Fault(error_type or python.error_type, message, python.location)
    return Fault(error_type, message, _place(problem, text, case))


def _ends(text: str) -> str:
    half = _MOST_READ // 2
    return text if len(text) <= _MOST_READ else f"{text[:half]}\n{text[-half:]}"


def _pytest_fault(message: str, text: str) -> Fault:
    # Other tools indent a report's text when they merge or format it.
    if not re.search(r"^E ", text, re.M):
        text = re.sub(r"(?m)^[ \t]++(?=E |[^\s:]++:\d)", "", text)
    fault = fault_in(text)
    if phase := _PYTEST_PHASE.fullmatch(message):
        message = phase[1]
    # Where pytest has no one-line cause, the attribute holds a label or the traceback again.
    if not message or _PYTEST_NO_MESSAGE.search(message):
        return fault._replace(message=fault.message.strip() or message)
    named = _PYTEST_NAMED.match(message)
    if named and named[1][:1].isupper():
        fault, message = fault._replace(error_type=named[1]), message[named.end() :]
    return fault._replace(message=with_leaves(message, text))


def _before_the_stack(text: str, case: Case | None) -> str:
    text = _RUST_PANIC.sub("", _GO_PROGRESS.sub("", text))
    # PHPUnit starts with the test's own name.
    before, name, after = text.partition(case.name) if case and case.name else ("", "", "")
    if name and (before == "" if name.endswith(".phpt") else re.fullmatch(r"[\w\\]++::", before)):
        text = after
    stack = _STACK.search(text)
    return text[: stack.start() if stack else None].strip().removeprefix(": ")


def _place(problem: Problem, text: str, case: Case | None) -> str | None:
    if place := _stated_place(problem.attributes):
        return place
    for line in text.split("\n"):
        if not _LIBRARY.search(line):
            for file, number in _PLACE.findall(line):
                if _SOURCE_FILE.search(file) and not file.endswith((".com", ".org", ".net", ".io")):
                    return f"{file}:{number}"
    return _stated_place(case.attributes) if case else None


def _stated_place(attributes: dict[str, str]) -> str | None:
    file, line = attributes.get("file"), attributes.get("line")
    return f"{file}:{line}" if file and line else None
