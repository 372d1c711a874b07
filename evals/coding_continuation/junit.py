"""What pytest's own JUnit XML says of each test."""

import re
from typing import Literal, NamedTuple
from xml.etree import ElementTree

_ERROR_TYPE = re.compile(r"\w*(?:Error|Exception): ")


class Case(NamedTuple):
    file: str
    # Empty for a file that could not be collected.
    name: str
    outcome: Literal["passed", "failed", "skipped"]
    message: str = ""


def cases_in(report: str) -> list[Case]:
    return [_case(element) for element in ElementTree.fromstring(report).iter("testcase")]


def without_type(error: str) -> str:
    """A prompt may put an error's type anywhere, so only its message is asked for."""
    prefix = _ERROR_TYPE.match(error)
    return error[prefix.end() :] if prefix else error


def _case(element: ElementTree.Element) -> Case:
    file, name = element.attrib["file"], element.attrib["name"]
    problem = next((child for child in element if child.tag in ("failure", "error")), None)
    if problem is None:
        return Case(file, name, "passed" if element.find("skipped") is None else "skipped")
    if element.get("classname"):
        return Case(file, name, "failed", without_type(problem.attrib["message"].splitlines()[0]))
    last_line = (problem.text or "").strip().splitlines()[-1]
    return Case(file, "", "failed", without_type(last_line.removeprefix("E").strip()))
