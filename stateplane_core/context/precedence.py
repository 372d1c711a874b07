"""Which open failures come first when they compete for room.

A test that failed before the first edit may be the very task, or none of the agent's business.
Whether somebody has named it tells which.
"""

import re
from collections import Counter
from collections.abc import Iterable
from enum import IntEnum
from itertools import chain, islice

from stateplane_core.state.records import Failure, State

_WORD = re.compile(r"\w++|::")
# A title of one plain word, such as `works`, turns up in any text.
_DISTINCTIVE = re.compile(r"\w[_ ]\w|[a-z][A-Z]")
_LONGEST_TEXT = 20_000
_MOST_NAMES = 200
# To name a file with more failures than this picks out none of them.
_FEW = 10


class Precedence(IntEnum):
    PREEXISTING = 0
    PREEXISTING_IN_NAMED_FILE = 1
    NEW = 2
    IN_NAMED_FILE = 3
    NAMED = 4
    NAMED_IN_FULL = 5


def precedence_of(state: State, *said: str) -> dict[str, Precedence]:
    """By test id. `said` are the words of the user and the agent that the state does not hold."""
    if not state.open_failures:
        return {}
    spoken = [
        *said,
        *(f"{goal.title}\n{goal.description}" for goal in state.goals),
        *(subtask.title for subtask in state.subtasks),
        *(" ".join((each.title, each.rationale, *each.applies_to)) for each in state.decisions),
    ]
    commands = dict.fromkeys(run.command for run in state.test_runs)
    # Agents run whole files all the time, so a command counts only where it names a test.
    prose, anything = _Mentions(spoken), _Mentions([*spoken, *commands])
    in_file = Counter(failure.file for failure in state.open_failures)
    named_files = {file for file in in_file if file and prose.has_file(file)}

    def precedence(failure: Failure) -> Precedence:
        is_in_named_file = failure.file in named_files
        name, function = _names(failure)
        if failure.test_id != failure.file:
            if _DISTINCTIVE.search(failure.test_id) and anything.has(failure.test_id):
                return Precedence.NAMED_IN_FULL
            if (is_in_named_file or _DISTINCTIVE.search(function)) and anything.has(function):
                is_exact = name != function and anything.has(name)
                return Precedence.NAMED_IN_FULL if is_exact else Precedence.NAMED
        if is_in_named_file and (in_file[failure.file] <= _FEW or not failure.preexisting):
            return Precedence.IN_NAMED_FILE
        if not failure.preexisting:
            return Precedence.NEW
        return Precedence.PREEXISTING_IN_NAMED_FILE if is_in_named_file else Precedence.PREEXISTING

    return {failure.test_id: precedence(failure) for failure in state.open_failures}


def names_in(state: State, texts: Iterable[str]) -> tuple[str, ...]:
    """What these texts call open failures by: all that `precedence_of` needs of them."""
    if len(state.open_failures) < 2:
        return ()
    mentions = _Mentions(texts)
    tests = dict.fromkeys(n for each in state.open_failures for n in (each.test_id, *_names(each)))
    files = dict.fromkeys(each.file for each in state.open_failures if each.file)
    named = chain(filter(mentions.has, tests), filter(mentions.has_file, files))
    return tuple(islice(named, _MOST_NAMES))


def _names(failure: Failure) -> tuple[str, str]:
    """With its parameters, and without."""
    name = failure.name or failure.test_id.rpartition("::")[2]
    return name, re.split("/" if failure.framework == "go" else r"[\[(]", name)[0]


class _Mentions:
    """Texts that are searched by whole words, whatever stands between those."""

    def __init__(self, texts: Iterable[str]) -> None:
        words = [word for text in texts for word in _WORD.findall(text[:_LONGEST_TEXT].lower())]
        self._words, self._text = set(words), f" {' '.join(words)} "

    def has(self, name: str, not_before: str = "") -> bool:
        words = _WORD.findall(name.lower())
        if not words or not self._words.issuperset(words):
            return False
        phrase = f" {' '.join(words)} "
        others = self._text.count(phrase + not_before) if not_before else 0
        return self._text.count(phrase) > others

    def has_file(self, path: str) -> bool:
        """By itself, and not as the start of one test's id."""
        return self.has(path.rpartition("/")[2], not_before="::")
