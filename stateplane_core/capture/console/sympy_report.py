"""The output of SymPy's `bin/test`."""

import re

from stateplane_core.capture.console.errors import traceback_in
from stateplane_core.capture.console.report import Fault, Report, Totals

_END = re.compile(r"^=*+ ?tests finished: ([\w,\s]{1,300}?)in\s++[\d.]++\s++seconds.*", re.M)
_FAILURE = re.compile(r"^_*+ ([^\s:]{1,500}\.py)(?::(\w++))? _*+$", re.M)
_PROGRESS = re.compile(
    r"^(\S{1,500}\.py)\[\d++\] \n?((?:[.FEfXswTK]++\n?)*+)\s*+\[(?:OK|FAIL)\]", re.M
)
_AS_PYTEST = str.maketrans("fwTK", "xsss", "\n")


def read_sympy(output: str) -> Report | None:
    report = Report("sympy", shows_end=True)
    headings = list(_FAILURE.finditer(output))
    for heading, following in zip(headings, [*headings[1:], None], strict=False):
        body = output[heading.end() : following.start() if following else len(output)]
        test_id = "::".join(filter(None, heading.groups()))
        report.failures[test_id] = traceback_in(body) or Fault()
    ends = _END.findall(output)
    if len(ends) != 1:
        return report if report.failures else None
    parts = [part.strip().partition(" ") for part in " ".join(ends[0].split()).split(",")]
    count = {words: int(number[:9]) for number, _, words in parts if number.isdecimal()}
    report.summary = " ".join(ends[0].split()).rstrip(",")
    report.totals = totals = Totals(
        count.get("passed", 0) + count.get("expected to fail but passed", 0),
        count.get("failed", 0) + count.get("exceptions", 0),
        count.get("skipped", 0) + count.get("expected to fail", 0),
    )
    report.names_all_failures = len(headings) >= totals.failed
    letters = {file: marks.translate(_AS_PYTEST) for file, marks in _PROGRESS.findall(output)}
    if sum(map(len, letters.values())) == sum(totals):
        report.letters = letters
    return report
