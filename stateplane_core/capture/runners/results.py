"""What a runner printed about its tests. Paths are as printed."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from stateplane_core.capture.console.report import Fault, Totals

# Between a suite's name and its members', whichever sign the runner prints.
WITHIN = " > "
DEEPEST_SUITE = 30
# The library of the crate that cargo was started in, where the output does not name it.
OWN_LIBRARY = "(lib)"


class Test(NamedTuple):
    # What the runner groups tests by: a file, a package, a binary or a class. Empty if not shown.
    unit: str
    # With its suites, or after a bare WITHIN if they are not shown. Empty for a whole unit.
    name: str = ""


@dataclass
class Results:
    failures: dict[Test, Fault] = field(default_factory=dict)
    passed: set[Test] = field(default_factory=set)
    skipped: set[Test] = field(default_factory=set)
    flaky: set[Test] = field(default_factory=set)
    # Tests that failed only because a subtest did.
    failed_within: set[Test] = field(default_factory=set)
    # A failing test's own file, where its unit is no file and the output tells.
    files: dict[Test, str] = field(default_factory=dict)
    # Units that ran to their end with every failure named, and how many tests each skipped.
    # None where only the totals tell.
    finished: dict[str, int | None] = field(default_factory=dict)
    # Units that showed themselves, whatever became of them.
    entered: set[str] = field(default_factory=set)
    # Units that ended well without reporting any test, as after an early exit.
    silent: set[str] = field(default_factory=set)
    # The runner's own count of units.
    unit_count: int | None = None
    totals: Totals | None = None
    summary: str = ""
    # How many of the failures and passes in the totals have a line of their own.
    named_failures: int = 0
    named_passes: int = 0
    # It counts more failing units than it names.
    hides_failures: bool = False
    # It says that all went well, and gives no figures.
    is_green: bool = False
    # It gave up before all the selected tests had run.
    stopped: bool = False
    # A fault that belongs to no test.
    error: str = ""

    def __bool__(self) -> bool:
        return bool(self.totals or self.failures or self.passed or self.entered or self.is_green)

    def fail(self, test: Test, fault: Fault, *, counted: bool = True) -> None:
        self.named_failures += counted
        if not any(self.failures.get(test, ())):
            self.failures[test] = fault

    def succeed(self, test: Test) -> None:
        self.named_passes += 1
        self.passed.add(test)

    def count(self, totals: Totals, summary: str) -> None:
        self.totals = sum_of([self.totals or Totals(), totals])
        self.summary = summary.strip()

    @property
    def names_all_failures(self) -> bool:
        is_counted = self.totals and self.named_failures >= self.totals.failed
        return self.is_green or bool(is_counted and not self.hides_failures)

    @property
    def is_red(self) -> bool:
        counts_any = self.hides_failures or (self.totals and self.totals.failed)
        return bool(self.failures or self.error or counts_any)


def sum_of(parts: Iterable[Totals]) -> Totals:
    return Totals(*map(sum, zip(*parts, strict=True)))


class Outline:
    """The suites that enclose a line, in a listing that shows them by indentation."""

    def __init__(self) -> None:
        self._open: list[tuple[int, str]] = []

    def name(self, indent: int, title: str) -> str:
        while self._open and self._open[-1][0] >= indent:
            self._open.pop()
        return WITHIN.join([*(suite for _, suite in self._open), title])

    def enter(self, indent: int, title: str) -> None:
        self.name(indent, title)
        if len(self._open) < DEEPEST_SUITE:
            self._open.append((indent, title))
