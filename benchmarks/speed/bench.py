"""Paired timing, and the results that a job gives."""

import resource
import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path


class Unavailable(Exception):
    """This machine lacks what the job needs."""


@dataclass
class Row:
    """`ours[i]` and `theirs[i]` are one pair. A row with no bound is given for information."""

    work: str
    peer: str
    ours: Sequence[float]
    theirs: Sequence[float]
    unit: str = "s"
    at_most: float | None = None
    at_least: float | None = None

    @property
    def ratios(self) -> list[float]:
        return [our / their for our, their in zip(self.ours, self.theirs, strict=True)]

    @property
    def ratio(self) -> float:
        return statistics.median(self.ratios)

    @property
    def is_met(self) -> bool | None:
        if self.at_most is not None:
            return self.ratio <= self.at_most
        return None if self.at_least is None else self.ratio >= self.at_least


@dataclass
class Trial:
    """One process under a memory cap."""

    work: str
    outcome: str
    seconds: float
    peak_megabytes: float
    cap_megabytes: int
    is_met: bool


@dataclass(frozen=True)
class Bench:
    root: Path
    clock: Callable[[], float]

    def folder(self, name: str) -> Path:
        (self.root / name).mkdir(exist_ok=True)
        return self.root / name

    def seconds(self, work: Callable[[], object]) -> float:
        started = self.clock()
        work()
        return self.clock() - started

    def paired(
        self, *sides: Callable[[], object], rounds: int, calls: int = 1
    ) -> list[list[float]]:
        """For each side, its mean seconds for one call in each round, after one round to warm up.

        The sides take turns call by call, and the order rotates, so that drift hits them alike.
        """
        means = [[0.0] * (rounds + 1) for _ in sides]
        for turn in range((rounds + 1) * calls):
            for place in range(len(sides)):
                side = (turn + place) % len(sides)
                means[side][turn // calls] += self.seconds(sides[side]) / calls
        return [side[1:] for side in means]


def cpu_seconds() -> float:
    """Of this process, and of its children that have ended."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def require(condition: object, what: str) -> None:
    """A figure counts only if the work was really done."""
    if not condition:
        raise RuntimeError(f"the benchmark went wrong: expected {what}")
