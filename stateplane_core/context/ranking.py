"""What each candidate is worth: its kind, its bearing on the work at hand, and its age."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from stateplane_core.context.candidates import ERRORS, FAILURES, GOALS, Candidate, Section
from stateplane_core.context.learned import Features, Selector

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+|[^\W\d_a-zA-Z]+")
_FILLER = frozenset(
    ("the", "and", "for", "with", "that", "this", "not", "now", "from", "test", "fail", "failed")
)
_MOST_CHARS = 2_000
_NEWEST_FAILURES = 20


class Ranked(NamedTuple):
    candidate: Candidate
    features: Features
    score: float


def rank(
    candidates: Sequence[Candidate], query: str, now: int, selector: Selector | None = None
) -> list[Ranked]:
    """Best first. Ties keep the order of the candidates."""
    words = [_words(f"{candidate.text} {candidate.about}") for candidate in candidates]
    spread = Counter(word for own in words for word in own)

    def words_of(*sections: Section) -> frozenset[str]:
        own = [w for w, c in zip(words, candidates, strict=True) if c.section in sections]
        return frozenset().union(*own[-_NEWEST_FAILURES:])

    def match(own: frozenset[str], wanted: frozenset[str]) -> float:
        # A word that few lines share says more. fsum makes the set's order irrelevant.
        shared = math.fsum(1 / math.sqrt(spread[word]) for word in own & wanted)
        return shared / (shared + 1)

    request = _words(query) or words_of(GOALS)
    failing = words_of(FAILURES, ERRORS)
    features = [
        Features(
            request_match=match(own, request),
            failure_match=0.5 if candidate.section in (FAILURES, ERRORS) else match(own, failing),
            recency=20 / (20 + now - candidate.event),
            place=0,
            crowding=0,
            prior=min(1, candidate.section.weight / 10),
            length=len(candidate.text) / (len(candidate.text) + 100),
        )
        for candidate, own in zip(candidates, words, strict=True)
    ]
    places: Counter[Section] = Counter()
    ranked = []
    standings = [(c.precedence, _bearing(own)) for c, own in zip(candidates, features, strict=True)]
    for index in sorted(range(len(candidates)), key=standings.__getitem__, reverse=True):
        candidate = candidates[index]
        place = places[candidate.section]
        placed = features[index]._replace(place=place, crowding=place / (place + 3))
        places[candidate.section] += 1
        ranked.append(Ranked(candidate, placed, _score(candidate, placed, selector)))
    return sorted(_failures_in_turn(ranked), key=lambda item: -item.score)


def _failures_in_turn(ranked: list[Ranked]) -> list[Ranked]:
    """The failures share out their scores by precedence, which takes no room from other lines."""
    failures = [item for item in ranked if item.candidate.section == FAILURES]
    scores = sorted((item.score for item in failures), reverse=True)
    failures.sort(key=lambda item: (-item.candidate.precedence, -item.score))
    return [
        *(item._replace(score=score) for item, score in zip(failures, scores, strict=True)),
        *(item for item in ranked if item.candidate.section != FAILURES),
    ]


def _bearing(features: Features) -> float:
    return 5 * features.request_match + 2.5 * features.failure_match + features.recency


def _score(candidate: Candidate, features: Features, selector: Selector | None) -> float:
    if selector and selector.weights:
        return round(selector.score(candidate.section.group, features), 6)
    # Each further line of a section is worth less, so 300 failures cannot crowd out a decision.
    crowding = 1.2 * math.log2(1 + features.place)
    return round(candidate.section.weight + _bearing(features) - crowding, 4)


@lru_cache(maxsize=4096)
def _words(text: str) -> frozenset[str]:
    """Lower-case parts of words, so that `ParserError` matches `parser/errors.py`."""
    parts = (word.lower().removesuffix("s") for word in _WORD.findall(text[:_MOST_CHARS]))
    # Short numbers, like the 1 in `assert 1 == 2`, match by chance.
    return frozenset(part for part in parts if len(part) > 2) - _FILLER
