"""The output of pytest-sugar and pytest-pretty, respelled as pytest's own."""

import re

_HEADER = re.compile(r"^Test session starts \(platform: .*", re.M)
_HEADING = re.compile(r"^―++ (.{1,5000}) ―++$", re.M)
_RESULTS = re.compile(
    r"^Results \((?P<seconds>\d[\d.]{0,15}+s)[^\n)]{0,20}+\):"
    r"(?P<rows>(?:\n ++(?:\d{1,9} [a-z ]{1,30}+$|- .*+))++)",
    re.M,
)
_COUNT = re.compile(r"^ ++(\d.*)", re.M)


def as_plain_pytest(output: str) -> str:
    if "Results (" in output:
        output = _RESULTS.sub(_summary_line, output)
    if "Test session starts (" in output:
        output = _HEADER.sub("=== test session starts ===", output)
    return _HEADING.sub(r"___ \1 ___", output) if "― " in output else output


def _summary_line(results: re.Match[str]) -> str:
    return f"=== {', '.join(_COUNT.findall(results['rows']))} in {results['seconds']} ==="
