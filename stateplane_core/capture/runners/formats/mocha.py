"""Mocha. It does not say which file a test is in, so only a failure's stack tells."""

import re

from stateplane_core.capture.console.report import Totals
from stateplane_core.capture.runners.formats.javascript import fault_in, file_of_test
from stateplane_core.capture.runners.formats.lines import blocks, indent_of, untimed
from stateplane_core.capture.runners.results import DEEPEST_SUITE, WITHIN, Outline, Results, Test

_COUNT = re.compile(r"  (\d{1,9}) (?:(passing) \(\w++\)|(failing)|pending)$")
_LISTED = re.compile(r"((?:  )++)(?:([✔✓√])|(-)|\d++\)) (.++)")
_DETAIL = re.compile(r"  \d++\) (.*+)| (Exception during run): (.*+)")
_HOOK = re.compile(r'"(?:before|after) (?:all|each)" hook')
_TIMED_OUT_IN = re.compile(r"\((/[^()]++)\)$")


def read(lines: list[str]) -> Results:
    results, outline = Results(), Outline()
    details: list[str] = []
    # What `| tail` leaves may start among the details.
    is_detail = not any(
        _COUNT.match(line) or (_LISTED.match(line) and "✔" in line) for line in lines
    )
    for line in lines:
        listed = _LISTED.match(line)
        if count := _COUNT.match(line):
            figure = int(count[1])
            kind = "passed" if count[2] else "failed" if count[3] else "skipped"
            results.count(Totals(**{kind: figure}), f"{results.summary} {line.strip()}"[-200:])
            is_detail, outline = bool(count[3]), Outline()
        elif listed and listed[2]:
            is_detail = False
            # The list reporter runs the names of suites and test together.
            if not (title := untimed(listed[4])).endswith(":"):
                results.succeed(Test("", outline.name(len(listed[1]), title)))
        elif is_detail or line.startswith(" Exception during run"):
            is_detail = True
            details.append(line)
        elif listed and listed[3]:
            results.skipped.add(Test("", outline.name(len(listed[1]), listed[4])))
        elif not listed and line.startswith("  ") and line.strip():
            outline.enter(indent_of(line), line.strip())
    for head, body in blocks(details, _DETAIL, _COUNT):
        if not head[2]:
            _read_failure([head[1], *body], results)
        elif file := file_of_test(body):
            results.fail(Test(file), fault_in([head[3], *body]), counted=False)
            results.stopped = True
    return results


def _read_failure(lines: list[str], results: Results) -> None:
    # Each suite has a line, and the test's own ends with a colon.
    titles = lines[:DEEPEST_SUITE]
    last = next((at for at, title in enumerate(titles) if _is_last_title(lines, at)), None)
    if last is None or not titles[last].endswith(":"):
        return
    *suites, title = (title.strip() for title in titles[: last + 1])
    body = lines[last + 1 :]
    fault = fault_in(body)
    if not results.totals and not fault.location:
        return
    timed_out = _TIMED_OUT_IN.search(fault.message)
    file = file_of_test(body) or (timed_out[1] if timed_out else "")
    is_hook = bool(_HOOK.match(title))
    results.stopped |= is_hook and not suites
    names = suites if is_hook and suites else [*suites, title[:-1]]
    results.fail(Test(file, WITHIN.join(names)), fault)


def _is_last_title(lines: list[str], at: int) -> bool:
    below = "".join(lines[at + 1 : at + 2])
    return indent_of(below) != 7 + 2 * at
