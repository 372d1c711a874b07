"""The error that a failing program printed: a traceback's, a compiler's or a checker's."""

import re
from itertools import islice

from stateplane_core.base.text import one_line
from stateplane_core.capture.console.other_languages import crash_in, diagnostic_in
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
