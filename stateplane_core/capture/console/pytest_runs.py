"""Finding where each pytest run starts and ends in an output."""

import re

from stateplane_core.capture.wrappers import CUT

_COUNT = r"\d{1,9} [a-z]{1,20}(?: [a-z]{1,20}){0,2}"
SUMMARY = (
    rf"(?:=++ )?(?P<counts>no tests ran|{_COUNT}(?:, {_COUNT}){{0,15}})"
    r" in [\d.]{1,20}(?:s| seconds)(?: \([\d:]{1,12}\))?(?: =++)? *+$"
)
# With -s, the header of a run that a test makes follows the progress on its line.
HEADER = r"^(?:[^\s:]{2,500}+(?:::\S++)? [.FEsx]*+)?=++ test session starts =++$"
_CONFTEST = r"ImportError while loading conftest '"
_LANDMARK = re.compile(
    rf"(?P<header>{HEADER})|^(?:(?P<summary>{SUMMARY})(?:\nstateplane: .*+)?"
    rf"|(?P<captured>-++ Captured [\w ]{{1,40}} -++$)|(?P<conftest>{_CONFTEST}))",
    re.M,
)
_SIGN = re.compile(
    rf"^(?:{HEADER}|{SUMMARY}|=++ (?:short test summary info|FAILURES|ERRORS) =|{_CONFTEST}"
    r"|stateplane: \d++ new, |(?:FAILED|ERROR) \S{1,500}?\.py\b"
    r"|[^\s:]{1,500}+::.*? (?:PASSED|FAILED)|[.FEsxXRu,]++ ++\[ *+\d++%\])",
    re.M,
)
_MOST_RUNS = 200
_PLUGIN_HEADER = re.compile(r"^Test session starts \(platform: .*", re.M)
_HEADING = re.compile(r"^―++ (.{1,5000}) ―++$", re.M)
_RESULTS = re.compile(
    r"^Results \((?P<seconds>\d[\d.]{0,15}+s)[^\n)]{0,20}+\):"
    r"(?P<rows>(?:\n ++(?:\d{1,9} [a-z ]{1,30}+$|- .*+))++)",
    re.M,
)
_RESULT_ROW = re.compile(r"^ ++(\d.*)", re.M)


def split_runs(output: str, *, only_one: bool, is_whole: bool) -> list[str]:
    """The text of each run, without the runs that its tests made and printed."""
    runs: list[list[str]] = [[]]
    position = depth = 0
    has_header = is_captured = False
    previous_end = 0
    marks = list(_LANDMARK.finditer(output))
    for mark in marks:
        if depth and (cut := CUT.search(output, previous_end, mark.start())):
            position, depth = cut.start(), 0
        is_own_end = mark is marks[-1] and mark["summary"] and only_one and is_whole and is_captured
        if depth and is_own_end and not CUT.search(output, mark.end()):
            # The inner run died without a summary.
            heading = output.rfind("= short test summary info =", previous_end, mark.start())
            position, depth = output.rfind("\n", 0, heading if heading > 0 else mark.start()), 0
        previous_end = mark.end()
        if mark["captured"]:
            is_captured = True
        elif mark["header"] and (depth or is_captured or (only_one and has_header)):
            if not depth:
                runs[-1].append(output[position : mark.start()])
            depth += 1
        elif depth:
            depth -= bool(mark["summary"])
            position = mark.end()
        elif mark["header"] or (mark["conftest"] and not is_captured):
            if not only_one:
                runs[-1].append(output[position : mark.start()])
                runs.append([])
                position = mark.start()
            has_header = bool(mark["header"])
        elif mark["summary"] and not only_one and (mark[0][0] == "=" or not has_header):
            runs[-1].append(output[position : mark.end()])
            runs.append([])
            position, has_header, is_captured = mark.end(), False, False
    if not depth:
        runs[-1].append(output[position:])
    texts = ["".join(parts) for parts in runs[-_MOST_RUNS:]]
    return [text for text in texts if _SIGN.search(text)]


def as_plain_pytest(output: str) -> str:
    """The output of pytest-sugar and pytest-pretty, respelled as pytest's own."""
    if "Results (" in output:
        output = _RESULTS.sub(_summary_line, output)
    if "Test session starts (" in output:
        output = _PLUGIN_HEADER.sub("=== test session starts ===", output)
    return _HEADING.sub(r"___ \1 ___", output) if "― " in output else output


def _summary_line(results: re.Match[str]) -> str:
    return f"=== {', '.join(_RESULT_ROW.findall(results['rows']))} in {results['seconds']} ==="
