"""What a passage is worth: about how often the next steps will need it."""

from collections.abc import Iterator
from functools import cache
from math import exp
from operator import mul
from pathlib import Path
from typing import get_args

from stateplane_core.context.learned import Selector
from stateplane_core.context.passage_signs import SIGN_SETS, Signs, TextKind, Use
from stateplane_core.window.thinning.changes import Changes
from stateplane_core.window.thinning.choice import Offer
from stateplane_core.window.thinning.past import Part, PastStep
from stateplane_core.window.thinning.signs import Attention, call_signs, text_signs

# Written by `python -m evals.passages.run`; see docs/selector.md.
SHIPPED_SELECTOR = Path(__file__).with_name("selector.json")
# The bounds keep every worth finite and above zero.
_LOWEST, _HIGHEST = -40, 3
_WORTHLESS = {"bias": float(_LOWEST)}


class Ranker:
    """For each use, the weighted sum of a passage's signs is the logarithm of a worth."""

    def __init__(self, selector: Selector | None) -> None:
        weights = (selector if selector and selector.passages else _shipped()).passages
        self._vectors = {
            (kind, signs): [
                [weights.get(use, {}).get(kind, _WORTHLESS).get(name, 0) for name in signs._fields]
                for use in get_args(Use)
            ]
            for kind in get_args(TextKind)
            for signs in SIGN_SETS
        }

    def offers(
        self, step: PastStep, part: Part, attention: Attention, changes: Changes
    ) -> Iterator[Offer]:
        if not part.merits:
            needed, reused = self._merits(part, call_signs(part.deed))
            own = (self._merits(part, text_signs(part, at)) for at in range(len(part.passages)))
            part.merits = [(needed + each[0], reused + each[1]) for each in own]
        needed, reused = self._merits(part, attention.time_signs(step, part.deed))
        removed = changes.removed_since(part.deed) if part.deed else frozenset()
        for passage, fixed in zip(part.passages, part.merits, strict=True):
            now = self._merits(part, attention.bearing_signs(step, part, passage, removed))
            worth = _worth(needed + fixed[0] + now[0]) + _worth(reused + fixed[1] + now[1])
            yield Offer(part, passage, worth)

    def _merits(self, part: Part, signs: Signs) -> tuple[float, float]:
        needed, reused = self._vectors[part.kind, type(signs)]
        return sum(map(mul, needed, signs)), sum(map(mul, reused, signs))


def _worth(merit: float) -> float:
    return exp(min(max(merit, _LOWEST), _HIGHEST))


@cache
def _shipped() -> Selector:
    return Selector.model_validate_json(SHIPPED_SELECTOR.read_bytes())
