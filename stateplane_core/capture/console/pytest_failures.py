"""The failures that pytest names: in its short summary, and above their tracebacks."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from stateplane_core.capture.console.errors import continued, fault_from, traceback_in
from stateplane_core.capture.console.report import Fault
from stateplane_core.capture.wrappers import CUT

_SUMMARY_LINE = re.compile(
    r"^(?P<word>FAILED|ERROR|PASSED|XPASS|XFAIL|SKIPPED|RERUN|SUBFAIL(?:ED)?)"
    r"(?:(?<=SUBFAILED)(?:\[.{0,300}?\] ?)?(?:\(.{0,300}?\))?)? (?P<rest>.*+)",
    re.M,
)
_ID = re.compile(r"[^\s:\[][^:\[\n]{0,500}?::|::|[^\s:\[][^:\[\n]{0,500}?\.\w{1,8}(?= - |$)")
_FOLDER = re.compile(r"[\w./-]{0,500}+(?= - |$)")
_HEADING = re.compile(r"^(?:_++ (?!_ )(?P<title>.{1,5000}) _++|=++ (?P<part>.{1,80}?) =++)$", re.M)
_PHASE = re.compile(r"ERROR (?:at \w++ of|collecting) |\[doctest\] ")
_SUBTEST = re.compile(r" [\[(]")
_CAPTURED = re.compile(r"^-++ Captured ", re.M)
_EXPLANATION = re.compile(r"(?:^E(?: .*+)?(?:\n|\Z))++", re.M)
_PLACE = re.compile(r"^(?:file )?([^\s:,][^\n:,]{0,500}+)(?::|, line )(\d++)(?:: ?(.*+))?$", re.M)
_CUT_WORD = re.compile("elided|truncated|omitted|clipped")
_LIBRARY = re.compile(r"-packages/|/lib/python\d|^<")


class Line(NamedTuple):
    word: str
    test_id: str
    message: str


class Section(NamedTuple):
    # A node id without its file; for a collection error, the file.
    name: str
    is_collection: bool
    # Not a failure of the test's own call. Only these have a traceback under --tb=line.
    is_error: bool
    fault: Fault
    # The files in its traceback, outermost first.
    files: list[str]


def summary_lines(text: str, *, is_summary: bool) -> Iterator[Line]:
    """Without the summary's heading, only a line with a file in it is surely pytest's."""
    for line in _SUMMARY_LINE.finditer(text):
        rest = line["rest"].rstrip()
        if _is_cut_short(text, line):
            continue
        if _ID.match(rest):
            test_id, message = _split(rest)
            if is_summary or "::" in test_id or re.fullmatch(r"\S+\.py", test_id):
                yield Line(line["word"], test_id, message)
        elif is_summary and line["word"] == "ERROR" and (folder := _FOLDER.match(rest)):
            yield Line("ERROR", conftest_in(folder[0]), rest[folder.end() + 3 :])


def _is_cut_short(text: str, line: re.Match[str]) -> bool:
    """A harness that cuts by size may leave half an id."""
    id_end = line[0].find(" - ")
    end = line.end() + 200 if id_end < 0 else line.start() + id_end
    nearby = text[line.start() : end]
    cut = CUT.search(nearby) if _CUT_WORD.search(nearby) else None
    if not cut or "line" in cut[0]:
        return False
    return not nearby[len(line[0]) : cut.start()].strip()


def conftest_in(folder: str) -> str:
    """A folder fails to be collected when its conftest.py cannot be loaded."""
    return "conftest.py" if folder in ("", ".", "test session") else f"{folder}/conftest.py"


def _split(rest: str) -> tuple[str, str]:
    """Both a parameter and the message may hold " - "."""
    name = max(rest.find("::"), 0)
    dash, bracket = rest.find(" - ", name), rest.find("[", name)
    if 0 <= bracket < dash:
        dash = rest.find("] - ", bracket)
        dash += dash >= 0
    return (rest, "") if dash < 0 else (rest[:dash], rest[dash + 3 :])


def sections(text: str) -> Iterator[Section]:
    headings = list(_HEADING.finditer(text))
    part = "FAILURES"
    for heading, following in zip(headings, [*headings[1:], None], strict=False):
        if heading["part"]:
            part = heading["part"]
            continue
        body = text[heading.end() : following.start() if following else len(text)]
        # Some plugins print each traceback as its test fails, amid what tests print.
        is_early = part == "test session starts" and _EXPLANATION.search(body)
        if is_early or part in ("FAILURES", "ERRORS"):
            yield _section(heading["title"], body)


def _section(title: str, body: str) -> Section:
    body = _CAPTURED.split(body, 1)[0]
    body, *after_cut = CUT.split(body, 1)
    phase = _PHASE.match(title)
    name = title[phase.end() :] if phase else title
    is_collection = title.startswith("ERROR collecting ")
    if not is_collection and not title.startswith("[doctest]"):
        head, bracket, parameters = name.partition("[")
        if subtest := _SUBTEST.search(head + bracket):
            head, bracket, parameters = head[: subtest.start()], "", ""
        name = head.replace(".", "::") + bracket + parameters
    places = [place for place in _PLACE.finditer(body) if not place[0].startswith(("E ", ">"))]
    return Section(
        name,
        is_collection,
        title.startswith("ERROR "),
        fault_in(body, is_cut=bool(after_cut)),
        [place[1] for place in places],
    )


def fault_in(body: str, *, is_cut: bool = False) -> Fault:
    """The error in one traceback of any style."""
    places = [
        place
        for place in _PLACE.finditer(body)
        if not place[0].startswith(("E ", ">")) and "." in place[1] and " " not in place[1][-12:]
    ]
    own = [place for place in places if not _LIBRARY.search(place[1])] or places
    location = f"{own[-1][1]}:{own[-1][2]}" if own else None
    stated_type = (places[-1][3] or "") if places else ""
    explanations = _EXPLANATION.findall(body)
    if not explanations:
        if stated_type == "DocTestFailure":
            return Fault(stated_type, body[body.rfind("\nExpected") : places[-1].start()], location)
        # What is left is a bare message, or a traceback whose end was cut off.
        bare = body.strip() if body.strip().count("\n") < 2 and not is_cut else ""
        return traceback_in(body) or fault_from(
            bare.partition("\n")[0], None if is_cut else location
        )
    lines = [line[1:].removeprefix("   ") for line in explanations[-1].splitlines()]
    if lines[0].lstrip().startswith('File "'):
        indent = len(lines[-1]) - len(lines[-1].lstrip())
        if syntax_error := traceback_in("\n".join(line[indent:] for line in lines)):
            return syntax_error
    fault = fault_from(continued(lines[0].strip(), "\n".join(lines[1:10])), location)
    if not fault.error_type and stated_type.isidentifier():
        return fault._replace(error_type=stated_type)
    return fault
