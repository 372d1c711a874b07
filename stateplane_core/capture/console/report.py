"""One test run, as its runner printed it. Paths are as printed."""

from dataclasses import dataclass, field
from typing import NamedTuple


class Fault(NamedTuple):
    error_type: str = ""
    message: str = ""
    location: str | None = None

    @property
    def headline(self) -> str:
        return ": ".join(filter(None, (self.error_type, self.message)))


class Totals(NamedTuple):
    passed: int = 0
    failed: int = 0
    # Expected failures too.
    skipped: int = 0
    deselected: int = 0


def count_letters(letters: str) -> Totals:
    """The totals of a line of progress such as `..F.s`."""
    return Totals(*(sum(map(letters.count, kind)) for kind in (".X", "FE", "sx")))


@dataclass
class Report:
    framework: str
    # The runner's summary line, and its figures.
    summary: str = ""
    totals: Totals | None = None
    failures: dict[str, Fault] = field(default_factory=dict)
    # Every failure in the totals is among `failures`.
    names_all_failures: bool = False
    # Failures whose file we had to work out.
    guessed: set[str] = field(default_factory=set)
    # Those of them that pytest gave from its rootdir, and not from the folder that it ran in.
    from_rootdir: set[str] = field(default_factory=set)
    # Tests with a line of their own. `passed` holds only those that cannot have failed later.
    passed: set[str] = field(default_factory=set)
    skipped: set[str] = field(default_factory=set)
    rerun: set[str] = field(default_factory=set)
    lists_all_tests: bool = False
    # A letter for each test, by file, if they add up to the totals. The file may be "".
    letters: dict[str, str] = field(default_factory=dict)
    # It gave up before all the selected tests had run.
    stopped: bool = False
    # Every selected test has a result, even if the last one made it give up.
    reached_end: bool = False
    # Files that it had left behind by then.
    finished_files: set[str] = field(default_factory=set)
    # A plugin's reason to fail a run whose tests passed.
    objection: str = ""
    # An error in the runner itself.
    crash: Fault | None = None
    # The test that was running when the output ended.
    running: str | None = None
    rootdir: str | None = None
    testpaths: tuple[str, ...] = ()
    # The event that our plugin's last line names.
    plugin_event: int | None = None
    # That line says that the run waits in the outbox, so it has no number yet.
    plugin_kept_it: bool = False
    # The output runs to its end, so that line would have shown.
    shows_end: bool = False
