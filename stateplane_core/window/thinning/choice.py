"""Choosing the passages, and with them the steps, that are worth their tokens."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from stateplane_core.window.thinning.passages import Passage
from stateplane_core.window.thinning.past import Part, PastStep

# What is left of a passage's worth when all its lines are shown elsewhere.
_WORTH_OF_A_REPEAT = 0.1
_GAP_TOKENS = 5
_HALVINGS = 12


@dataclass(eq=False)
class Offer:
    part: Part
    passage: Passage
    worth: float
    tokens: int = field(init=False)

    def __post_init__(self) -> None:
        self.tokens = self.part.tokens_of(self.passage) + _GAP_TOKENS


class Bundle(NamedTuple):
    """Steps that stay or go together."""

    steps: Sequence[PastStep]
    # What they take with no passage at all: the agent's words, its calls and our markers.
    frame_tokens: int
    offers: Sequence[Offer]
    # It stays anyway, and its frame is paid for.
    stays: bool = False


def best_within(offers: Iterable[Offer], tokens: int) -> Iterator[Offer]:
    for offer in sorted(offers, key=_best_first):
        tokens -= offer.tokens
        if tokens < 0:
            return
        yield offer


def discount_repeats(bundles: Iterable[Bundle], shown: Collection[str]) -> None:
    """Of passages with the same lines, the best keeps its worth."""
    seen = set(shown)
    offers = [offer for bundle in bundles for offer in bundle.offers if offer.passage.lines]
    for offer in sorted(offers, key=_best_first):
        lines = offer.passage.lines
        new = len(lines - seen) / len(lines)
        offer.worth *= max(_WORTH_OF_A_REPEAT, new)
        seen |= lines


def choose(bundles: Sequence[Bundle], budget: int, least: float) -> list[Bundle]:
    """All that is worth `least` for each token, with that bar raised until the budget holds."""
    chosen, tokens = _above(bundles, least)
    if tokens <= budget:
        return chosen
    low, high = least, least * 2**_HALVINGS
    chosen = [bundle._replace(offers=[]) for bundle in bundles if bundle.stays]
    for _ in range(_HALVINGS):
        bar = (low * high) ** 0.5
        fewer, tokens = _above(bundles, bar)
        if tokens <= budget:
            chosen, high = fewer, bar
        else:
            bundles, low = fewer, bar
    return chosen


def _best_first(offer: Offer) -> float:
    return -offer.worth / offer.tokens


def _above(bundles: Sequence[Bundle], bar: float) -> tuple[list[Bundle], int]:
    chosen, total = [], 0
    for bundle in bundles:
        offers = [o for o in bundle.offers if o.part.is_fixed or o.worth > bar * o.tokens]
        tokens = 0 if bundle.stays else bundle.frame_tokens
        tokens += sum([offer.tokens for offer in offers if not offer.part.is_fixed])
        if bundle.stays or sum([offer.worth for offer in offers]) > bar * tokens:
            chosen.append(Bundle(bundle.steps, bundle.frame_tokens, offers, bundle.stays))
            total += tokens
    return chosen, total
