"""An error as JavaScript's runners print it: a message, perhaps some source, then a stack."""

import re
from itertools import takewhile

from stateplane_core.capture.console.report import Fault
from stateplane_core.capture.runners.formats.lines import message_of

_FRAME = re.compile(
    r"\s*+(?:at (?:async )?(?:[^(]*+\()?|\u276f (?:\S++ )?)(?:file://)?"
    r"(?P<file>(?:[^:]|:[^\d])++):(?P<line>\d++):\d++\)?(?: \{)?$"
)
_AFTER_MESSAGE = re.compile(
    r"\s*+(?:at .*[\d)](?: \{)?$|\u276f |>? *+\d++ ?\||\+ expected - actual$|Require stack:)"
)
_NAMED = re.compile(r"(?:error|(\w*?(?:Error|Exception)))(?: \[\w++\])?:(?: |$)")
_LIBRARY = re.compile(r"node_modules/|^(?:node:|internal/|native$|bun:)")
_TEST_FILE = re.compile(r"(?:^|[/._-])(?:tests?|specs?|e2e)[/._-]")


def fault_in(lines: list[str]) -> Fault:
    message = message_of(list(takewhile(lambda line: not _AFTER_MESSAGE.match(line), lines)))
    place = next((f"{file}:{line}" for file, line in own_frames(lines)), None)
    named = _NAMED.match(message)
    return (
        Fault(named[1] or "", message[named.end() :], place) if named else Fault("", message, place)
    )


def own_frames(lines: list[str]) -> list[tuple[str, str]]:
    frames = filter(None, map(_FRAME.match, lines))
    return [(f["file"], f["line"]) for f in frames if not _LIBRARY.search(f["file"])]


def file_of_test(lines: list[str]) -> str:
    """For a runner that does not say: the outermost frame that looks like a test's."""
    return next((f for f, _ in reversed(own_frames(lines)) if _TEST_FILE.search(f)), "")
