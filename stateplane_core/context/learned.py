"""Learned weights. They only order what the policy offers: lines of state, and old passages."""

import json
import math
import os
from collections.abc import Collection, Mapping
from typing import Annotated, Literal, NamedTuple

from pydantic import Field, ValidationError

from stateplane_core.base.models import Frozen, explain
from stateplane_core.context.passage_signs import SIGNS, TextKind, Use

# The weight that is added as it is.
BIAS = "bias"
# The weights that apply to every group.
ALL_GROUPS = "all"
_LARGEST_FILE = 100_000


class Features(NamedTuple):
    """Each lies between 0 and 1, except `place`, which counts from 0.

    Stored selectors name these, so none may be renamed or removed.
    """

    request_match: float
    failure_match: float
    recency: float
    # How many lines of its own section outrank it, and the same on a scale that levels off.
    place: int
    crowding: float
    # What the heuristic holds its section to be worth.
    prior: float
    length: float


# The bounds keep every score finite.
Weight = Annotated[float, Field(strict=True, ge=-1e9, le=1e9, allow_inf_nan=False)]
PassageWeights = dict[Use, dict[TextKind, dict[str, Weight]]]


class Selector(Frozen):
    """A policy holds the weights and not their path, so a stored cut needs no file."""

    version: Literal[1]
    # For the state's lines. With none, the heuristic ranks them.
    weights: dict[str, dict[str, Weight]]
    # For the passages of old steps. With none, the weights that we ship rank them.
    passages: PassageWeights = Field(default_factory=dict)

    def __hash__(self) -> int:
        return hash(frozenset((g, *w) for g, own in self.weights.items() for w in own.items()))

    def score(self, group: str, features: Features) -> float:
        values = {BIAS: 1, **features._asdict()}
        return math.fsum(
            weight * values[name]
            for scope in (ALL_GROUPS, group)
            for name, weight in self.weights.get(scope, {}).items()
        )


def load_selector(given: object, groups: Collection[str]) -> Selector | None:
    """From a file's path, or from the weights as a stored policy holds them."""
    if given is None or isinstance(given, Selector):
        return given
    if isinstance(given, Mapping):
        return _checked(given, groups, "the mapping")
    if not isinstance(given, (str, os.PathLike)):
        raise ValueError(f"expected the path of a JSON file, got {type(given).__name__}")
    try:
        with open(given, "rb") as file:
            fields = json.loads(file.read(_LARGEST_FILE))
    except OSError as error:
        raise ValueError(f"cannot read {given}: {error.strerror}. Check the path") from None
    except (ValueError, RecursionError) as error:
        raise _refused(str(given), f"not JSON of under 100 kB ({error})") from None
    return _checked(fields, groups, str(given))


def _checked(fields: object, groups: Collection[str], source: str) -> Selector:
    try:
        selector = Selector.model_validate(fields)
    except ValidationError as error:
        raise _refused(source, explain(error)) from None
    for scope, weights in selector.weights.items():
        if scope != ALL_GROUPS and scope not in groups:
            raise _refused(source, f"there is no group {scope!r}")
        if unknown := sorted(weights.keys() - {BIAS, *Features._fields}):
            raise _refused(source, f"there is no feature {unknown[0]!r}")
    named = {sign for use in selector.passages.values() for own in use.values() for sign in own}
    if unknown := sorted(named.difference(SIGNS)):
        raise _refused(source, f"there is no sign {unknown[0]!r}")
    return selector


def _refused(source: str, cause: str) -> ValueError:
    return ValueError(f"{source} is not a selector: {cause}. See docs/selector.md for the format")
