"""Matching the runners and checkers in an output with the steps that started them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

from stateplane_core.capture.console.report import Fault, Totals
from stateplane_core.capture.paths import Paths
from stateplane_core.capture.runners.checkers import CHECKERS, Checker
from stateplane_core.capture.runners.results import Results
from stateplane_core.capture.runners.scripts import (
    SOMEWHERE,
    Section,
    sections_of,
    task_of,
    words_of,
)
from stateplane_core.capture.runners.selection import (
    CommandLine,
    Selection,
    arguments_for,
    selection_of,
)
from stateplane_core.capture.runners.table import RUNNERS, Runner
from stateplane_core.capture.shell.steps import Step

_LONGEST_LINE = 2000
_MOST_STEPS = 20
_CHECKS = "lint|check|build|compile"
# Checkers that print errors in one form.
_ALIKE = {c.forms[0]: [each for each in CHECKERS if each.forms[0] == c.forms[0]] for c in CHECKERS}
_PLAIN_TASKS = ("test", "tests", "check")


class View(NamedTuple):
    """How much of a step's output we have."""

    has_end: bool = True
    is_whole: bool = True
    # Lines were picked out of it, as by grep.
    is_sifted: bool = False
    # What picked them was looking for the word "fail".
    seeks_failures: bool = False


@dataclass(frozen=True)
class Tested:
    """One runner's output for one package."""

    runner: Runner
    section: Section
    selection: Selection
    results: Results


@dataclass(frozen=True)
class Checked:
    """One checker's output for one package."""

    checker: Checker
    section: Section
    # None if nothing shows that it ran, but for its errors.
    selection: Selection | None
    # The checker whose errors these are: `go test` also reports those of `go build`.
    owner: str
    # The first of each file.
    errors: dict[str, Fault]
    # Its output shows that it has no other errors than these.
    is_complete: bool = False
    # Files that it has been through, even if it is not complete.
    compiled: tuple[str, ...] = ()


Sighting = Tested | Checked


@dataclass(frozen=True)
class ToolRun:
    """The runners and checkers that one step started."""

    command: str
    cwd: str
    paths: Paths
    view: View
    # The name of the script that it ran, if that is not plain `test`.
    script: str = ""
    tested: tuple[Tested, ...] = ()
    checked: tuple[Checked, ...] = ()
    exit_code: int | None = None
    finished: bool = True
    # Why it failed, where no test and no checker says.
    reason: str = ""

    @property
    def has_errors(self) -> bool:
        return any(each.errors for each in self.checked)

    @property
    def is_red(self) -> bool:
        return self.has_errors or any(each.results.is_red for each in self.tested)

    @property
    def is_green(self) -> bool:
        return not self.is_red and not self.exit_code and self.view.is_whole

    @property
    def outcome(self) -> str:
        results = [each.results for each in self.tested]
        faults = [
            *(fault for each in self.checked for fault in each.errors.values()),
            *(fault for each in results if not each.totals for fault in each.failures.values()),
        ]
        summaries = "; ".join(each.summary for each in results[:5] if each.summary)
        return faults[0].headline if faults else self.reason or summaries


def started_by(step: Step) -> list[Runner | Checker]:
    words = words_of(step)
    tools: tuple[Runner | Checker, ...] = (*RUNNERS, *CHECKERS)
    return [tool for tool in tools if arguments_for(tool.line, words) is not None]


def sightings_in(
    steps: dict[int, Step], views: dict[int, View], proven: set[int], output: str
) -> dict[int, list[Sighting]]:
    """`steps` are those whose output this may be, and `proven` those known to have passed."""
    steps = dict(list(steps.items())[-_MOST_STEPS:])
    scripts = [at for at, step in steps.items() if not started_by(step)]
    task = next(filter(None, map(task_of, reversed(steps.values()))), None)
    lines = [line[:_LONGEST_LINE].rstrip() for line in output.split("\n")]
    sections = sections_of(lines, task)
    found: dict[int, list[Sighting]] = {}
    for section in sections:
        source = _Source(steps, scripts, views, proven, section, "\n".join(section.lines))
        tested = [each for runner in RUNNERS for each in source.tested(runner)]
        both: list[tuple[int, Sighting]] = [*tested, *source.checked([t for _, t in tested])]
        for at, sighting in both:
            found.setdefault(at, []).append(sighting)
    return {at: _unplaced_if_mixed(each, sections) for at, each in found.items()}


@dataclass
class _Source:
    steps: dict[int, Step]
    # The steps that may start anything.
    scripts: list[int]
    views: dict[int, View]
    proven: set[int]
    section: Section
    text: str

    def tested(self, runner: Runner) -> Iterator[tuple[int, Tested]]:
        starters = self._starters(runner.line, "test")
        results = runner.read(self.section.lines) if runner.is_in(self.text) else Results()
        if not results:
            yield from self._silent_passes(runner, starters)
            return
        if not starters and self.scripts:
            at = self._likeliest("test")
            starters = [(at, _guessed(runner.line, self.steps[at]))]
        if len(starters) > 1 and not all(at in self.proven for at, _ in starters):
            starters = [(starters[-1][0], _merged([each for _, each in starters]))]
        is_spread = len({self.steps[at].cwd for at, _ in starters}) > 1
        for at, selection in starters:
            if not selection.is_idle:
                section = replace(self.section, folder=SOMEWHERE) if is_spread else self.section
                view = self.views[at]
                shown = _as_far_as_shown(results, view)
                is_heard = view.has_end or view.seeks_failures or at in self.proven
                if runner.counts_by_line and not is_heard and not (shown.totals or Totals()).failed:
                    # The line that counts the failures may be among those left out.
                    shown = replace(shown, totals=None, summary="", finished={})
                yield at, Tested(runner, section, selection, shown)

    def checked(self, tested: list[Tested]) -> Iterator[tuple[int, Checked]]:
        started = {checker.name: self._starters(checker.line, _CHECKS) for checker in CHECKERS}
        doubtful = [at for at in self.steps if at not in self.proven]
        for alike in _ALIKE.values():
            running = [checker for checker in alike if started[checker.name]]
            if not running and not doubtful:
                continue
            found = max(alike, key=lambda checker: len(checker.forms)).errors_in(self.text)
            if alike[-1].name == "cargo test" and any(each.results.failures for each in tested):
                # An example in Rust's documentation that does not compile is a failing test.
                found = []
            errors: dict[str, Fault] = {}
            for file, fault in found:
                errors.setdefault(file, fault)
            owner = self._owner(alike, running) if found else alike[0]
            if found and not running:
                scripts = set(self.scripts).intersection(doubtful)
                at = self._likeliest(_CHECKS, scripts) if scripts else doubtful[0]
                is_complete = self._is_complete(owner, at, found, tested)
                yield at, Checked(owner, self.section, None, owner.name, errors, is_complete)
            starters = [(c, at, selection) for c in running for at, selection in started[c.name]]
            # Of several, the errors are the owner's, or those of the first that may have failed.
            blamed = min(
                starters,
                key=lambda each: (each[1] in self.proven, each[0] is not owner, each[1]),
                default=None,
            )
            for checker, at, selection in starters:
                own = errors if blamed == (checker, at, selection) else {}
                is_clear = len(starters) == 1 or not found
                is_complete = is_clear and self._is_complete(checker, at, found, tested)
                if not selection.is_idle:
                    each = Checked(checker, self.section, selection, owner.name, own, is_complete)
                    yield at, replace(each, compiled=self._compiled(checker, at) if own else ())

    def _compiled(self, checker: Checker, at: int) -> tuple[str, ...]:
        # In `cc a.c && cc b.c`, the second may not have started.
        may_be_cut_short = re.search(r"fatal error: |^\S.* && ", self.text, re.M)
        if not (checker.goes_by_file and self.views[at].is_whole) or may_be_cut_short:
            return ()
        echoed = (arguments_for(checker.line, words) for words in self.section.commands)
        selections = (selection_of(checker.line, words) for words in echoed if words)
        return tuple(file for each in selections if not each.is_idle for file in each.targets)

    def _owner(self, alike: list[Checker], running: list[Checker]) -> Checker:
        signed = [c for c in alike if c.sign and re.search(f"^(?:{c.sign})", self.text, re.M)]
        return (signed or running or [c for c in reversed(alike) if not c.includes])[0]

    def _starters(self, line: CommandLine, hint: str) -> list[tuple[int, Selection]]:
        """The steps that start this tool, themselves or by a script that echoes it."""
        own = ((at, arguments_for(line, words_of(step))) for at, step in self.steps.items())
        starters = [(at, selection_of(line, words)) for at, words in own if words is not None]
        echoed = (arguments_for(line, words) for words in self.section.commands)
        selections = [selection_of(line, words) for words in echoed if words is not None]
        if selections and (self.scripts or starters):
            # `yarn lint` may be a script, and so may `yarn eslint`.
            at = self._likeliest(hint) if self.scripts else starters[-1][0]
            starters = [each for each in starters if each[0] != at]
            distinct = list(dict.fromkeys(selections))
            starters.append((at, _merged(distinct, all_ran=at in self.proven)))
        return starters

    def _likeliest(self, hint: str, among: set[int] | None = None) -> int:
        scripts = sorted(among or self.scripts)
        named = [at for at in scripts if re.search(hint, " ".join(words_of(self.steps[at])[:4]))]
        return (named[:1] or scripts)[-1]

    def _silent_passes(
        self, runner: Runner, starters: list[tuple[int, Selection]]
    ) -> Iterator[tuple[int, Tested]]:
        for at, selection in starters:
            is_silent = not set(runner.silent_with).isdisjoint(self.steps[at].arguments)
            if is_silent and at in self.proven and not selection.is_idle:
                yield at, Tested(runner, self.section, selection, Results(is_green=True))

    def _is_complete(
        self, checker: Checker, at: int, found: list[tuple[str, Fault]], tested: list[Tested]
    ) -> bool:
        view = self.views[at]
        if checker.halts and re.search(f"^(?:{checker.halts})", self.text, re.M) and found:
            return False
        if checker.summary and (summary := re.search(f"^(?:{checker.summary})", self.text, re.M)):
            count = int(next(filter(None, summary.groups()), 0))
            return len(found) >= count or (view.is_whole and bool(found))
        if found:
            return view.is_whole and not checker.summary
        # Tests have run, so what comes before them has passed.
        is_built = any(t.runner.unit != "package" or t.results.is_green for t in tested)
        is_before = at in self.scripts or len(started_by(self.steps[at])) > 1
        return is_before and bool(tested) and (view.is_whole or is_built)


def _guessed(line: CommandLine, step: Step) -> Selection:
    """For a script that does not show its command."""
    task = task_of(step)
    if task and (task.passes_arguments or not task.arguments) and task.name in _PLAIN_TASKS:
        return replace(selection_of(line, task.arguments), is_guessed=True)
    name = task.name if task else step.program
    return Selection(variant=(name,), is_narrowed=True, is_guessed=True)


def _merged(selections: list[Selection], *, all_ran: bool = False) -> Selection:
    """For runs whose outputs we cannot tell apart."""
    if len(selections) == 1:
        return selections[0]
    last = selections[-1]
    is_alike = all(
        (each.names, each.variant, each.is_narrowed) == (last.names, last.variant, last.is_narrowed)
        for each in selections
    )
    if all_ran and is_alike and all(each.targets and not each.parts for each in selections):
        return replace(last, targets=tuple(t for each in selections for t in each.targets))
    bails = any(each.bails for each in selections)
    return replace(last, parts=("?",), is_narrowed=last.is_narrowed or not is_alike, bails=bails)


def _as_far_as_shown(results: Results, view: View) -> Results:
    if view.is_whole:
        return results
    failing = {test.unit for test in results.failures}
    is_counted = results.names_all_failures and not results.stopped
    return replace(
        results,
        # A unit's first failures may be cut off.
        finished={u: n for u, n in results.finished.items() if is_counted or u not in failing},
        # Without the lines of their suites, names are not whole.
        passed={test for test in results.passed if test.unit or not view.is_sifted},
        is_green=results.is_green and view.has_end,
        stopped=results.stopped or (results.is_green and not view.has_end),
    )


def _unplaced_if_mixed(sightings: list[Sighting], sections: list[Section]) -> list[Sighting]:
    """Where a host puts standard error last, every package's results follow the last heading."""
    tested = [each for each in sightings if isinstance(each, Tested)]
    if len(tested) != 1:
        return sightings
    line = tested[0].runner.line
    started = [s for s in sections if any(arguments_for(line, w) is not None for w in s.commands)]
    if len(started) < 2 or tested[0].section is not started[-1]:
        return sightings
    unplaced = replace(tested[0], section=Section(SOMEWHERE))
    return [unplaced if each is tested[0] else each for each in sightings]
