"""Which failing tests an agent should hear of before it stops: those it broke or was working on."""

import re
from pathlib import PurePosixPath

from stateplane_core.state.records import Failure, State

_SENTENCE_END = re.compile(r"[.!?;,]\s|\n")
_EXCUSES = re.compile(r"(?i)\b(?:ignore|leave|skip|unrelated|known|never|not|don.t)\b")
_ASKS_FOR_GREEN = re.compile(
    r"(?i)\b(?:fix|repair|resolve|debug)\b.{0,60}\b(?:tests?|suite|failures?|build|ci)\b"
    r"|\b(?:tests?|suite|build|ci)\b.{0,60}\b(?:pass(?:es|ing)?|green|fail(?:s|ing)?|red|broken)\b"
    r"|\b(?:failing|broken|red)\b.{0,30}\b(?:tests?|suite|build)\b"
)
_ASKS_FOR_A_FIX = re.compile(r"(?i)\b(?:fix|repair|resolve|make|get)\b")
_TEST_AFFIX = re.compile(r"^test_|(?:_test|_tests|\.test|\.spec|_spec)$")
_PROSE = (".md", ".rst", ".txt", ".adoc")


def failures_to_mention(state: State, request: str, since: int) -> list[Failure]:
    """`since` is the last event before the user's request."""
    edited = [file for file in state.touched_files if file.event > since]
    code = {file.path for file in edited if not file.path.endswith(_PROSE)}
    wanted, excused = _asked_for_and_excused(request)
    # "Why does it fail?" asks for no fix.
    is_work = bool(code or _ASKS_FOR_A_FIX.search(wanted))
    known = (*state.open_failures, *state.resolved_failures)
    wants_green = _ASKS_FOR_GREEN.search(wanted) and not any(_names(wanted, f) for f in known)
    commands = "\n".join(run.command for run in state.test_runs if run.event > since)

    def is_its_business(failure: Failure) -> bool:
        if _names(excused, failure):
            return False
        if is_work and (wants_green or _names(wanted, failure)):
            return True
        if not code or failure.event <= since:
            return False
        is_broken_by_it = failure.first_event > since and not failure.preexisting
        return is_broken_by_it or _names(commands, failure) or _is_about(failure, code)

    return list(filter(is_its_business, state.open_failures))


def _asked_for_and_excused(request: str) -> tuple[str, str]:
    parts = _SENTENCE_END.split(request[:20_000])
    # "test_total does not pass" is no excuse.
    excused = [p for p in parts if _EXCUSES.search(re.sub(r"(?i)(?:not|n.t) (?:pass|work)", "", p))]
    return ". ".join(part for part in parts if part not in excused), ". ".join(excused)


def _names(text: str, failure: Failure) -> bool:
    file, _, rest = failure.test_id.partition("::")
    name = rest.partition("[")[0].rpartition("::")[2]
    # A file with "::" after it stands for another of its tests.
    names = (re.escape(part) for part in (name, PurePosixPath(file).name) if part)
    return bool(text) and any(re.search(rf"(?<!\w){part}(?!\w|::)", text) for part in names)


def _is_about(failure: Failure, edited: set[str]) -> bool:
    """An edit was to the test, to where it raised, or to the module that it is named after."""
    file = failure.file or failure.test_id.partition("::")[0]
    subject = _TEST_AFFIX.sub("", PurePosixPath(file).stem)
    places = {file, (failure.location or "").rpartition(":")[0]}
    return any(path in places or PurePosixPath(path).stem == subject for path in edited)
