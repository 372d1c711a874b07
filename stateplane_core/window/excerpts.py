"""Choosing the passages that an agent is most likely to need again."""

import heapq
import math
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import NamedTuple

from stateplane_core.window.attention import Attention
from stateplane_core.window.passages import Passage, names_in
from stateplane_core.window.past_calls import PastCall, Source

# The logarithm of how much likelier each sign makes it that an agent repeats a name or a line
# within its next steps. Adjusted from the fit of `python -m benchmarks.digest`; see docs/prompt.md.
WEIGHTS = {
    "read": -0.3,
    "wrote": 0.0,
    "found": -0.8,
    "ran": 1.0,
    "output": -0.9,
    "said": -1.5,
    "age": -0.4,
    "idle": -0.2,
    "edited": 0.8,
    "length": -0.5,
    "line": -0.4,
    "line_of_output": -0.8,
    "name_spread": 0.2,
    "name_used": 0.3,
    "defines": 0.4,
}
Signs = dict[str, float]

# A passage worth less than this for each token stays out, even where there is room.
_LEAST_VALUE = 0.0008
_MOST_PASSAGES = 2_500
_GAP_TOKENS = 4
_TITLE_TOKENS = 12


class Offer(NamedTuple):
    call: PastCall
    source: Source
    # Those of the source's passages that still hold.
    passages: Sequence[Passage]
    age: int


class Pool:
    """The passages on offer, and the signs that each will be needed."""

    def __init__(self, offers: Sequence[Offer], attention: Attention) -> None:
        self._attention = attention
        self.offers: list[Offer] = []
        room = _MOST_PASSAGES
        for offer in sorted(offers, key=lambda offer: -odds(self.signs_of_offer(offer))):
            if room > 0:
                self.offers.append(offer)
                room -= len(offer.passages)
        passages = [part for offer in self.offers for part in offer.passages]
        self.spread = Counter(chain.from_iterable(part.names for part in passages))

    def signs_of_offer(self, offer: Offer) -> Signs:
        path, attention = offer.source.path or "", self._attention
        return {
            offer.source.kind: 1,
            "age": math.log(offer.age),
            "idle": math.log(attention.idle.get(path, offer.age)),
            "edited": path in attention.edited,
            "length": math.log(len(offer.source.passages)),
        }

    def signs_of_name(self, name: str) -> Signs:
        return {
            "name_spread": math.log(self.spread[name]),
            "name_used": name in self._attention.names,
        }

    def odds_of_names(self, names: Iterable[str]) -> dict[str, float]:
        """Thousands of names share a few sets of signs, so one name stands for each set."""
        kinds = {name: (self.spread[name], name in self._attention.names) for name in names}
        examples = {kind: name for name, kind in kinds.items()}
        known = {kind: odds(self.signs_of_name(name)) for kind, name in examples.items()}
        return {name: known[kind] for name, kind in kinds.items()}

    def signs_of_line(self, offer: Offer) -> Signs:
        return {"line": 1, "line_of_output": offer.source.kind in ("found", "output", "said")}


def odds(signs: Signs) -> float:
    return math.exp(sum(WEIGHTS[sign] * value for sign, value in signs.items()))


def choose(pool: Pool, visible: str, budget: int) -> dict[Source, list[Passage]]:
    """Greedily, by what a passage adds to the prompt for each of its tokens."""
    names, lines = set(names_in(visible)), set(map(str.strip, visible.split("\n")))
    name_odds = pool.odds_of_names(pool.spread.keys() - names)
    passage_odds = {defines: odds({"defines": defines}) for defines in (False, True)}
    entries: list[tuple[Source, Passage, float, float]] = []
    for offer in pool.offers:
        base, line_odds = odds(pool.signs_of_offer(offer)), odds(pool.signs_of_line(offer))
        entries += [
            (offer.source, part, base * passage_odds[part.defines], line_odds)
            for part in offer.passages
        ]

    def value(place: int) -> float:
        _, part, own_odds, line_odds = entries[place]
        adds = math.fsum(map(name_odds.__getitem__, part.names - names))
        adds += line_odds * len(part.long_lines - lines)
        return own_odds * adds / (part.tokens + _GAP_TOKENS)

    heap = [(-now, at) for at in range(len(entries)) if (now := value(at)) > _LEAST_VALUE]
    heapq.heapify(heap)
    chosen: dict[Source, list[Passage]] = {}
    while heap and budget > _TITLE_TOKENS:
        _, place = heapq.heappop(heap)
        source, part, _, _ = entries[place]
        cost = part.tokens + 1 + (0 if source in chosen else _TITLE_TOKENS)
        # A passage's value only falls as others are chosen, so only the best is looked at again.
        if cost > budget or (now := value(place)) <= _LEAST_VALUE:
            continue
        if heap and now < -heap[0][0]:
            heapq.heappush(heap, (-now, place))
            continue
        chosen.setdefault(source, []).append(part)
        names |= part.names
        lines |= part.long_lines
        budget -= cost
    return chosen
