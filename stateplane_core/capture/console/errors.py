"""The error that a failing program printed: a traceback's, a compiler's or a checker's."""

import re
from itertools import islice

from stateplane_core.base.text import one_line
from stateplane_core.capture.console.report import Fault

_LONGEST = 500
_FRAME = re.compile(r'^[ |]*+File "([^"\n]{1,500})", line (\d{1,9})', re.M)
# The first line after a traceback's frames that is not indented.
_RAISED = re.compile(r"^(?: {2}\| )?([A-Za-z_][\w.<>]{0,200}+)(?::(?: (.*))?)?$", re.M)
_NAMED = re.compile(
    r"([A-Za-z_][\w.<>]{0,200}+)(?:(?::(?: |$))|$)",
)
_GROUP_MEMBER = re.compile(
    r"^ ++\+[-+]++ \d++ -++\n(?: ++\|(?: {2}.*+| Traceback.*+)\n)*+ ++\| (\S.*+)", re.M
)
# What follows a message: a blank line, or a runner's rule.
_END_OF_MESSAGE = re.compile(r"\n(?:\s*+\n|[-=_]{10})")
_MOST_LEAVES = 20
_LIBRARY = re.compile(r"-packages/|/lib/python\d|^<|/node_modules/|^node:")
_COMPLAINT = re.compile(
    r"^(?:(?:error|fatal|ERROR|Error|FATAL|panic):(?! usage: )|npm (?:error|ERR!) "
    r"|FAIL(?:ED)?\b|--- FAIL|make(?:\[\d++\])?: \*\*\*|Killed$|[\w.]{1,80}(?:Error|Exception): "
    r"|[^\s:]{1,200}: (?:line \d++: |\d++: )?(?:[^\s:]{1,200}: )?"
    r"(?:error: |(?:command )?not found|No module named|can't open file|No such file or dir"
    r"|Permission denied)|.{0,80}Segmentation fault).*",
    re.M,
)
# All that `| tail` may leave of another language's failing tests or build.
_RED_TOTALS = re.compile(
    r"^ *+(?:Test(?:s| Files| Suites):? ++[1-9]\d*+ failed|[1-9]\d*+ failing$|[#\u2139] fail [1-9]"
    r"|test result: FAILED|\d++ (?:examples?|tests?), [1-9]\d*+ failures?|Found [1-9]\d*+ errors?"
    r"|\u2716 \d++ problems? \([1-9]|(?:\[INFO\] )?BUILD FAIL|\*\*\*Test Failed).*",
    re.M,
)
_DOCTEST = re.compile(r'^File "([^"\n]{1,500})", line (\d{1,9}), in .*+\nFailed example:', re.M)
# Languages other than Python.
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
_NAMED_ABOVE_STACK = re.compile(r"\s*+(?:[\w$]++\.)*+(\w*?(?:Error|Exception))(?: \[\w++\])?: ")
_END_OF_HEAD = re.compile(r"\n\s*+(?:at |\u276f |>? *+\d++ ?\||code: |[-+] [Ee]xpected|Require )")
_STACK_FRAME = re.compile(
    r"^(?:[ \t]++(?:at|\u276f) (?:[^\n(]{0,300}+\()?|\t| ++[\w.<>]++ \()(?:file://)?"
    r"(?P<file>[^\s():]{1,300}+):(?P<line>\d++).*",
    re.M,
)
_LIBRARY_FRAME = re.compile(
    r"node_modules/|/src/(?:testing|runtime)/|at (?:java|jdk|sun|org\.junit|org\.opentest4j)\."
)
_MOST_HEADS = 20
_LONGEST_STACK = 5000


def find_error(output: str) -> Fault | None:
    """An error that is plain even where the exit code is hidden."""
    if fault := _doctest_in(output) or traceback_in(output):
        return fault
    if fault := diagnostic_in(output) or crash_in(output):
        return fault._replace(message=one_line(fault.message, _LONGEST))
    complaint = _COMPLAINT.search(output) or _RED_TOTALS.search(output)
    return Fault("", one_line(complaint[0], _LONGEST)) if complaint else None


def _doctest_in(output: str) -> Fault | None:
    found = _DOCTEST.search(output) if "Failed example:" in output else None
    if not found:
        return None
    example = output[found.end() : found.end() + 2 * _LONGEST].partition("\n*****")[0]
    return Fault("DocTestFailure", one_line(example, _LONGEST), f"{found[1]}:{found[2]}")


def traceback_in(text: str) -> Fault | None:
    """The last Python exception, at the deepest frame that is not a library's."""
    own = last = None
    for last in _FRAME.finditer(text):
        own = own if _LIBRARY.search(last[1]) else last
    raised = _RAISED.search(text, last.end()) if last else None
    if not (last and raised):
        return None
    frame = own or last
    place = None if frame[1].startswith("<") else f"{frame[1]}:{frame[2]}"
    error_type, message = raised[1].rpartition(".")[2], (raised[2] or "").strip()
    if error_type.endswith("Group"):
        message = with_leaves(message, text[raised.end() :])
    elif raised[0] != raised[1]:
        message = continued(message, text[raised.end() : raised.end() + _LONGEST])
    return Fault(error_type, one_line(message, _LONGEST), place)


def continued(first_line: str, rest: str) -> str:
    """A message's first line, with the next ones if it says nothing without them."""
    if first_line and not first_line.endswith(":"):
        return first_line
    return f"{first_line} {_END_OF_MESSAGE.split(rest.lstrip(), 1)[0]}".strip()


def with_leaves(message: str, traceback: str) -> str:
    """An exception group's message leaves out its members."""
    leaves = [leaf[1] for leaf in islice(_GROUP_MEMBER.finditer(traceback), _MOST_LEAVES)]
    return f"{message}: {'; '.join(leaves)}" if leaves else message


def frame_files(text: str) -> list[str]:
    return [frame[1] for frame in _FRAME.finditer(text)]


def fault_from(line: str, location: str | None = None) -> Fault:
    """Split `ValueError: bad input` into its type and its message."""
    line = one_line(line, _LONGEST)
    named = _NAMED.match(line)
    name = named[1].rpartition(".")[2] if named else ""
    if named and name[:1].isupper():
        return Fault(name, line[named.end() :], location)
    return Fault("AssertionError" if line.startswith("assert ") else "", line, location)


def diagnostic_in(output: str) -> Fault | None:
    """A complaint about code that has not run."""
    return _first(_DIAGNOSTICS, output)


def crash_in(output: str) -> Fault | None:
    """The first error of code that ran, at the innermost frame that is not a library's."""
    if fault := _first(_CRASHES, output):
        return fault
    for head in islice(_HEAD.finditer(output), _MOST_HEADS):
        below = output[head.end() : head.end() + _LONGEST_STACK]
        frames = (
            frame for frame in _STACK_FRAME.finditer(below) if not _LIBRARY_FRAME.search(frame[0])
        )
        if frame := next(frames, None):
            text = head["go"] or _END_OF_HEAD.split(below[: frame.start()], 1)[0]
            named = _NAMED_ABOVE_STACK.match(text)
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
