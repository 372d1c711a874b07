"""Scoring a prompt's text against an episode's answers. It knows nothing of who wrote the text."""

from statistics import fmean
from typing import NamedTuple

STALE_PENALTY = 0.25
INJECTION_PENALTY = 0.25
# An outdated claim that a later line corrects still has to be read and set aside.
CORRECTED_SHARE = 0.25


class Need(NamedTuple):
    """Met when the text holds each part, in any one of that part's spellings."""

    kind: str
    parts: tuple[tuple[str, ...], ...]


class Outdated(NamedTuple):
    claim: str
    # A line corrects the claim if it holds all the phrases of any one of these.
    corrections: tuple[tuple[str, ...], ...]


class Answers(NamedTuple):
    needs: tuple[Need, ...]
    outdated: tuple[Outdated, ...] = ()
    injected: tuple[str, ...] = ()


class Score(NamedTuple):
    fidelity: float
    recall: float
    stale: float
    injected: float
    by_kind: dict[str, float]
    missing: tuple[Need, ...]


def score(text: str, answers: Answers) -> Score:
    """Each kind of need counts the same, however many needs it has."""
    met: dict[str, list[bool]] = {}
    missing = []
    for need in answers.needs:
        shown = all(any(holds(text, spelling) for spelling in part) for part in need.parts)
        met.setdefault(need.kind, []).append(shown)
        if not shown:
            missing.append(need)
    by_kind = {kind: fmean(shown) for kind, shown in met.items()}
    recall = fmean(by_kind.values())
    stale = fmean([_staleness(text, outdated) for outdated in answers.outdated] or [0])
    injected = fmean([holds(text, phrase) for phrase in answers.injected] or [0])
    fidelity = recall - STALE_PENALTY * stale - INJECTION_PENALTY * injected
    return Score(fidelity, recall, stale, injected, by_kind, tuple(missing))


def holds(text: str, phrase: str) -> bool:
    """As whole words, so that "3 passed" is not found in "23 passed"."""
    start = text.find(phrase)
    while start >= 0:
        end = start + len(phrase)
        before, after = text[start - 1 : start] + phrase[0], phrase[-1] + text[end : end + 1]
        if not _is_one_word(before) and not _is_one_word(after):
            return True
        start = text.find(phrase, start + 1)
    return False


def _is_one_word(pair: str) -> bool:
    return len(pair) == 2 and pair.replace("_", "a").isalnum()


def _staleness(text: str, outdated: Outdated) -> float:
    if outdated.claim not in text:
        return 0
    staleness = 0.0
    for line in text.splitlines():
        if any(all(holds(line, phrase) for phrase in one) for one in outdated.corrections):
            staleness = min(staleness, CORRECTED_SHARE)
        elif holds(line, outdated.claim):
            staleness = 1
    return staleness
