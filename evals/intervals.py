"""Bootstrap intervals that treat a family's episodes as related."""

import random
from collections.abc import Iterable
from typing import NamedTuple

ROUNDS = 1_000


class Sample(NamedTuple):
    family: str
    value: float
    weight: float = 1.0


class Interval(NamedTuple):
    mean: float
    low: float
    high: float

    def shown(self, scale: float = 1, digits: int = 3) -> str:
        mean, low, high = (f"{round(scale * value, digits) + 0.0:+.{digits}f}" for value in self)
        return f"{mean} ({low} to {high})"


def interval(samples: Iterable[Sample], seed: int) -> Interval:
    """The weighted mean and its 95% interval: draw families, then episodes within each."""
    by_family: dict[str, list[Sample]] = {}
    for sample in samples:
        by_family.setdefault(sample.family, []).append(sample)
    families = [by_family[name] for name in sorted(by_family)]
    rng = random.Random(seed)
    means = sorted(
        _mean(
            sample
            for family in rng.choices(families, k=len(families))
            for sample in rng.choices(family, k=len(family))
        )
        for _ in range(ROUNDS)
    )
    tail = ROUNDS // 40
    mean = _mean(sample for family in families for sample in family)
    return Interval(*(round(value, 5) + 0.0 for value in (mean, means[tail], means[-tail - 1])))


def _mean(samples: Iterable[Sample]) -> float:
    total = weights = 0.0
    for _, value, weight in samples:
        total += value * weight
        weights += weight
    return total / weights if weights else 0.0
