"""Errors that are not Python tracebacks: compilers' and checkers', crashes, and failed tests."""

import re
from itertools import islice

from stateplane_core.capture.console.report import Fault

_PLACE = r"(?P<file>[^\s:(][^\n:(]{0,300}+)"
_DIAGNOSTICS = [
    re.compile(pattern, re.M)
    for pattern in (
        # tsc, C#
        rf"^{_PLACE}[(:](?P<line>\d++)[,:]\d++(?:\):| -) error (?P<type>[A-Z]{{2}}\d++): "
        r"(?P<message>.*)",
        # gcc, clang, javac, mypy, pyright
        rf"^ *+{_PLACE}:(?P<line>\d++)(?::\d++)?(?::| -) (?:fatal )?error: (?P<message>.*)",
        # rustc, ruff
        r"^(?:error\[(?P<type>E\d++)\]: |error: |(?=[A-Z]{1,4}\d{3,4} |invalid-syntax: ))"
        rf"(?P<message>.*+)\n *+--> {_PLACE}:(?P<line>\d++)",
        # flake8, pylint, ruff
        rf"^{_PLACE}:(?P<line>\d++):\d++: (?P<type>[A-Z]{{1,4}}\d{{3,4}}):? (?P<message>.*)",
        # go
        r"^(?:vet: )?(?P<file>[^\s:]{1,300}\.go):(?P<line>\d++):\d++: (?P<message>.*)",
        # eslint
        r"^(?P<file>\S{1,300}+)\n(?: ++\d++:\d++ ++warning .*+\n){0,100}+"
        r" ++(?P<line>\d++):\d++ ++error ++(?P<message>.*)",
        # Maven
        rf"^\[ERROR\] {_PLACE}:\[(?P<line>\d++),\d++\] (?P<message>.*)",
        # CMake
        rf"^CMake Error at {_PLACE}:(?P<line>\d++).*+\n(?P<message>.*)",
        # A linker, a shell
        rf"^{_PLACE}:\(\S++ (?P<message>undefined reference .*)",
        rf"^{_PLACE}: line (?P<line>\d++): (?P<message>syntax error.*)",
    )
]
_CRASHES = [
    re.compile(pattern, re.M)
    for pattern in (
        # Rust
        rf"^thread '[^'\n]{{1,300}}+' (?:\(\d++\) )?panicked at {_PLACE}:(?P<line>\d++):\d++:\n"
        r"(?P<message>.*+(?:\n .*+){0,3}+)",
        # C's assert
        rf"^[^\s:]{{1,200}}+: {_PLACE}:(?P<line>\d++): [^\n:]{{1,200}}+: "
        r"(?P<message>Assertion .*)",
        # A Go test, with and without -v
        r"^ *+--- FAIL: .*+\n ++(?P<file>\w++\.go):(?P<line>\d++): (?P<message>.*)",
        r"^ ++(?P<file>\w++\.go):(?P<line>\d++): (?P<message>.*+)\n(?: {8}.*+\n){0,50}+--- FAIL: ",
        # Node, for a file that it cannot parse
        r"^(?:file://)?(?P<file>/[^\n:]{1,300}+):(?P<line>\d++)\n.*+\n *+\^++\n\n"
        r"(?P<type>SyntaxError): (?P<message>.*)",
    )
]
# The start of an error whose place is in a stack below it.
_HEAD = re.compile(
    r"^(?:panic: (?P<go>.*+)| ++● (?!Console$).*+\n\n(?P<jest>(?=.*+\n))"
    r"| *+not ok \d++ - .*+\n(?: ++(?!error: )\S.*+\n){1,9}+ ++error: (?:\|-\n)?(?P<tap>)"
    r"| *+(?:Exception in thread \"[^\"\n]{1,200}+\" |Unhandled exception\. )?"
    r"(?=[\w.$]{1,200}+(?:(?<=Error)|(?<=Exception))(?: \[\w++\])?: ))",
    re.M,
)
_NAMED = re.compile(r"\s*+(?:[\w$]++\.)*+(\w*?(?:Error|Exception))(?: \[\w++\])?: ")
_END_OF_MESSAGE = re.compile(
    r"\n\s*+(?:at |\u276f |>? *+\d++ ?\||code: |[-+] [Ee]xpected|Require )"
)
_FRAME = re.compile(
    r"^(?:[ \t]++(?:at|\u276f) (?:[^\n(]{0,300}+\()?|\t| ++[\w.<>]++ \()(?:file://)?"
    r"(?P<file>[^\s():]{1,300}+):(?P<line>\d++).*",
    re.M,
)
_LIBRARY = re.compile(
    r"node_modules/|/src/(?:testing|runtime)/|at (?:java|jdk|sun|org\.junit|org\.opentest4j)\."
)
_MOST_HEADS = 20
_LONGEST_STACK = 5000


def diagnostic_in(output: str) -> Fault | None:
    """A complaint about code that has not run."""
    return _first(_DIAGNOSTICS, output)


def crash_in(output: str) -> Fault | None:
    """The first error of code that ran, at the innermost frame that is not a library's."""
    if fault := _first(_CRASHES, output):
        return fault
    for head in islice(_HEAD.finditer(output), _MOST_HEADS):
        below = output[head.end() : head.end() + _LONGEST_STACK]
        frames = (frame for frame in _FRAME.finditer(below) if not _LIBRARY.search(frame[0]))
        if frame := next(frames, None):
            text = head["go"] or _END_OF_MESSAGE.split(below[: frame.start()], 1)[0]
            named = _NAMED.match(text)
            error_type, message = (named[1], text[named.end() :]) if named else ("", text)
            return Fault(error_type, message, f"{frame['file']}:{frame['line']}")
    return None


def _first(patterns: list[re.Pattern[str]], output: str) -> Fault | None:
    for pattern in patterns:
        if match := pattern.search(output):
            found = match.groupdict()
            place = ":".join(filter(None, (found["file"], found.get("line"))))
            return Fault(found.get("type") or "", found["message"], place)
    return None
