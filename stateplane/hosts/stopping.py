"""Which failing tests an agent should hear of before it stops: those it broke or was working on."""

import re
from collections.abc import Iterable
from pathlib import PurePosixPath

from stateplane_core.context.precedence import Precedence, precedence_of
from stateplane_core.events.payloads import FileChanged
from stateplane_core.log.journal import Journal
from stateplane_core.state.records import Failure, State

_SENTENCE_END = re.compile(r"[.!?;,]\s|\n")
_EXCUSES = re.compile(r"(?i)\b(?:ignore|leave|skip|unrelated|known|never|not|don.t)\b")
_ASKS_FOR_GREEN = re.compile(
    r"(?i)\b(?:fix|repair|resolve|debug)\b.{0,60}\b(?:tests?|suite|failures?|build|ci)\b"
    r"|\b(?:tests?|suite|build|ci)\b.{0,60}\b(?:pass(?:es|ing)?|green|fail(?:s|ing)?|red|broken)\b"
    r"|\b(?:failing|broken|red)\b.{0,30}\b(?:tests?|suite|build)\b"
)
_ASKS_FOR_A_FIX = re.compile(r"(?i)\b(?:fix|repair|resolve|make|get)\b")
_OTHER_WORK = re.compile(
    r"(?i)\W*(?:(?:please|now|also|can you|could you)\W+)*"
    r"(?:add|write|create|rename|document|comment|format|reformat|refactor|tidy|clean|bump)\b"
)
_TROUBLE = re.compile(r"(?i)\b(?:fix|bug|wrong|broke|fail|error|crash|incorrect|missing)")
_WORD = re.compile(r"[A-Z]?[a-z]{2,}")
_ALSO_NAME_TESTS = ("goals", "subtasks", "decisions", "test_runs")
_TEST_AFFIX = re.compile(r"^test_|(?:_test|_tests|\.test|\.spec|_spec)$")
_PROSE = (".md", ".rst", ".txt", ".adoc")


def failures_to_mention(journal: Journal, state: State, request: str, since: int) -> list[Failure]:
    """`since` is the last event before the user's request."""
    if not state.open_failures:
        return []
    code = _first_edits(journal, since)
    wanted, excused = _asked_for_and_excused(request)
    # "Why does it fail?" asks for no fix.
    is_work = bool(code or _ASKS_FOR_A_FIX.search(wanted))
    named, left_alone = _named(state, wanted), _named(state, excused)
    wants_green = _ASKS_FOR_GREEN.search(wanted) and not named
    aimed_at = _named(state, *(run.command for run in state.test_runs if run.event > since))

    def is_its_business(failure: Failure) -> bool:
        if failure.test_id in left_alone:
            return False
        if is_work and (wants_green or failure.test_id in named):
            return True
        if not code or failure.event <= since:
            return False
        if failure.first_event > min(code.values()) and not failure.preexisting:
            return True
        is_near = failure.test_id in aimed_at or _is_about(failure, code)
        return is_near and not _asks_for_other_work(wanted, failure)

    return list(filter(is_its_business, state.open_failures))


def _first_edits(journal: Journal, since: int) -> dict[str, int]:
    """The code that has been changed here since then, with the event of each first change."""
    edits: dict[str, int] = {}
    for event in journal.events(since):
        if isinstance(edit := event.payload, FileChanged) and not edit.incoming:
            is_here = event.workspace == journal.workspace_id
            if is_here and not edit.path.endswith(_PROSE):
                edits.setdefault(edit.path, event.number)
    return edits


def _asked_for_and_excused(request: str) -> tuple[str, str]:
    parts = _SENTENCE_END.split(request[:20_000])
    # "test_total does not pass" is no excuse.
    excused = [p for p in parts if _EXCUSES.search(re.sub(r"(?i)(?:not|n.t) (?:pass|work)", "", p))]
    return ". ".join(part for part in parts if part not in excused), ". ".join(excused)


def _named(state: State, *texts: str) -> set[str]:
    """The tests, failing or fixed, that these texts name by themselves or by their file."""
    known = [*state.open_failures, *state.resolved_failures]
    nothing_said: dict[str, list[object]] = {name: [] for name in _ALSO_NAME_TESTS}
    ranks = precedence_of(state.model_copy(update={**nothing_said, "open_failures": known}), *texts)
    unnamed = (Precedence.PREEXISTING, Precedence.NEW)
    return {test for test, rank in ranks.items() if rank not in unnamed}


def _asks_for_other_work(request: str, failure: Failure) -> bool:
    """It is plainly for something new or for tidying, and has no word of the test's name."""
    if not (opening := _OTHER_WORK.match(request)) or _TROUBLE.search(request):
        return False
    name = failure.name or failure.test_id.rpartition("::")[2]
    return not _words(name) & _words(request[opening.end() :])


def _words(text: str) -> set[str]:
    return {word.lower() for word in _WORD.findall(text)} - {"test", "the", "and", "for", "with"}


def _is_about(failure: Failure, edited: Iterable[str]) -> bool:
    """An edit was to the test, to where it raised, or to the module that it is named after."""
    file = failure.file or failure.test_id.partition("::")[0]
    subject = _TEST_AFFIX.sub("", PurePosixPath(file).stem)
    places = {file, (failure.location or "").rpartition(":")[0]}
    return any(path in places or PurePosixPath(path).stem == subject for path in edited)
