"""What a run of one of the runners in the table proves about the failures that are open.

A test has passed if the output says so, or if it was bound to run, the run got past it, every
failure is named, and it cannot be among those skipped.
"""

import posixpath
import re
from collections.abc import Container, Iterable, Iterator
from fnmatch import fnmatchcase
from functools import cached_property

from stateplane_core.base.text import fingerprint
from stateplane_core.capture.console.report import Totals
from stateplane_core.capture.runners.results import DEEPEST_SUITE, OWN_LIBRARY, WITHIN, Test
from stateplane_core.capture.runners.scripts import SOMEWHERE
from stateplane_core.capture.runners.sightings import Tested, ToolRun
from stateplane_core.capture.runners.table import Runner
from stateplane_core.capture.shell.identity import identity_of
from stateplane_core.recording.runs.coverage import runs_by_event, runs_that_saw
from stateplane_core.recording.runs.places import Places, is_same_path, is_under
from stateplane_core.state.ledger import WorkspaceLedger
from stateplane_core.state.records import Failure, TestRun

_MOST_NAMESAKES = 50
_MOST_FILTERS = 20
_NEARBY = 200


def marks_of(run: ToolRun, part: Tested, totals: Totals | None) -> tuple[str, ...]:
    """What a later run is compared by: its variant, its script's name, and how many it skipped."""
    skipped = totals.skipped + totals.deselected if totals else 0
    marks = (part.selection.variant, run.script, skipped)
    return tuple(fingerprint(repr(mark))[:12] if mark else "" for mark in marks)


class Known:
    """A runner's failures so far. An output may name one more fully than before, or less."""

    def __init__(self, space: WorkspaceLedger, runner: Runner) -> None:
        self._runner = runner
        self.open = {t: f for t, f in space.open_failures.items() if f.framework == runner.name}
        closed = (*space.resolved_failures.values(), *space.gone_failures.values())
        ids = [*self.open, *(each.test_id for each in closed if each.framework == runner.name)]
        self._ids = set(ids)
        self._tests = Tests(map(self.test_of, ids), runner)

    def test_of(self, test_id: str) -> Test:
        unit, _, name = test_id.partition("::")
        name = name.replace(f"{SOMEWHERE}{WITHIN}", WITHIN, 1)
        return Test("" if unit == f"({self._runner.name})" else unit, name)

    def id_for(self, test: Test, taken: Container[str] = ()) -> str:
        """`taken` are the ids of this run's other failures."""
        if self._spelled(test) in self._ids:
            return self._spelled(test)
        namesakes = [self._spelled(each) for each in self._tests.like(test)]
        namesakes = [each for each in namesakes if not (test.unit and each in taken)]
        namesakes = [each for each in namesakes if each in self.open] or namesakes
        return namesakes[0] if len(namesakes) == 1 else self._spelled(test)

    def is_ambiguous(self, test: Test) -> bool:
        """It is one of several open failures, and the output does not say which."""
        namesakes = {self._spelled(each) for each in self._tests.like(test)} & self.open.keys()
        return len(namesakes) > 1 and self._spelled(test) not in namesakes

    def is_suite(self, test: Test) -> bool:
        """An open failure is within it."""
        return bool(self._suites.like(test))

    @cached_property
    def _suites(self) -> "Tests":
        tests = map(self.test_of, self.open)
        holders = (holder for test in tests for holder in _holders(test, self._runner))
        return Tests((holder for holder in holders if holder.name), self._runner)

    def _spelled(self, test: Test) -> str:
        name = SOMEWHERE + test.name if test.name.startswith(WITHIN) else test.name
        return "::".join(filter(None, (test.unit or f"({self._runner.name})", name)))


class Tests:
    """Tests that can be looked up by any spelling of theirs."""

    def __init__(self, tests: Iterable[Test], runner: Runner) -> None:
        self._runner = runner
        self._exact = set(tests)
        self._by_title: dict[str, list[Test]] = {}
        for test in sorted(self._exact):
            self._by_title.setdefault(self._title(test), []).append(test)

    def like(self, test: Test) -> list[Test]:
        namesakes = self._by_title.get(self._title(test), [])
        if test.unit and test in self._exact and len(namesakes) > _MOST_NAMESAKES:
            return [test]
        return [each for each in namesakes[:_MOST_NAMESAKES] if self._may_be(each, test)]

    def _title(self, test: Test) -> str:
        if self._runner.unit == "class" and test.name:
            return _method(test)
        return test.name.rpartition(WITHIN)[2] or re.split("[/.]", _stem(test.unit))[-1]

    def _may_be(self, one: Test, other: Test) -> bool:
        is_same_name = one.name == other.name or any(
            end.startswith(WITHIN) and f"{WITHIN}{whole}".endswith(end)
            for end, whole in ((one.name, other.name), (other.name, one.name))
        )
        if self._runner.unit == "class" and one.name and other.name:
            # Maven's closing list leaves out a test's parameters.
            is_same_name |= one.name == _method(other) or other.name == _method(one)
        if not (one.unit and other.unit):
            return is_same_name and bool(one.name)
        return is_same_name and is_same_unit(one.unit, other.unit, self._runner)


def is_same_unit(one: str, other: str, runner: Runner) -> bool:
    if runner.unit == "class":
        if ("$" in one) != ("$" in other):
            one, other = one.partition("$")[0], other.partition("$")[0]
        return one == other or one.endswith(f".{other}") or other.endswith(f".{one}")
    return is_same_path(one, other) if runner.unit == "file" else one == other


def _holders(test: Test, runner: Runner) -> Iterator[Test]:
    """Its unit and its suites. If one of them failed, the test may not have run."""
    names = test.name.split(runner.within, DEEPEST_SUITE) if test.name else []
    for count in range(len(names)):
        yield Test(test.unit, runner.within.join(names[:count]))


def _method(test: Test) -> str:
    return re.split(r"[(\[]", test.name, maxsplit=1)[0]


def _stem(unit: str) -> str:
    return re.sub(r"\.[a-z]{1,4}$", "", unit)


class Proof:
    def __init__(
        self,
        space: WorkspaceLedger,
        run: ToolRun,
        part: Tested,
        folder: str,
        places: Places,
        known: Known,
    ) -> None:
        self._space, self._run, self._places, self._known = space, run, places, known
        self._runner, self._selection, self._results = part.runner, part.selection, part.results
        self._folder, self._runs = folder, runs_by_event(space)
        results = part.results
        self._totals = results.totals or Totals()
        self._marks = marks_of(run, part, results.totals)
        self._failed = Tests([*results.failures, *results.failed_within], part.runner)
        self._blocking = Tests(results.failures, part.runner)
        self._passed = Tests(results.passed, part.runner)
        self._skipped = Tests(results.skipped, part.runner)
        self._units = Tests(map(Test, results.entered), part.runner)
        self._gave_up = part.selection.bails and results.is_red
        self._ran_all = results.names_all_failures and not (results.stopped or self._gave_up)
        self._lists_passes = 0 < self._totals.passed <= results.named_passes
        self._is_filtered = bool(self._selection.names or self._selection.is_narrowed)

    def verdicts(self) -> dict[str, str]:
        if self._folder == SOMEWHERE and not self._run.is_green:
            return {}
        verdicts = ((test, self._verdict(failure)) for test, failure in self._known.open.items())
        return {test: verdict for test, verdict in verdicts if verdict}

    def _verdict(self, failure: Failure) -> str:
        test = self._known.test_of(failure.test_id)
        earlier = next(iter(runs_that_saw(failure, self._runs)), None)
        if self._failed.like(test) or (self._folder == SOMEWHERE and not self._repeats(failure)):
            return ""
        if test.name and any(is_same_path(test.unit, unit) for unit in self._results.silent):
            return "gone" if self._lacks(failure, test) else ""
        passes = self._passed.like(test)
        if test.unit and any(each.unit for each in passes) and not self._skipped.like(test):
            return "passed"
        if any(self._blocking.like(holder) for holder in _holders(test, self._runner)):
            return ""
        if self._skipped.like(test):
            is_asked_for = self._selects(failure, test) and self._includes(failure, test)
            return "skipped" if is_asked_for and not self._is_filtered and not passes else ""
        if passes:
            # A namesake in another file may be the one that passed.
            is_plain = self._repeats(failure) or self._includes(failure, test)
            is_likely = self._runner.within in test.name and not self._selection.targets
            is_likely = is_likely and self._includes_folder(failure, test)
            return "passed" if self._ran_all and (is_plain or is_likely) else ""
        if not test.name and self._shows_tests_of(test):
            return "passed"
        if not self._got_past(failure, test, earlier):
            return ""
        if test.name and not self._selects(failure, test):
            return ""
        return self._inferred(failure, test, earlier)

    def _shows_tests_of(self, whole: Test) -> bool:
        return any(is_same_unit(unit, whole.unit, self._runner) for unit in self._loaded)

    @cached_property
    def _loaded(self) -> set[str]:
        results = self._results
        tests = (*results.passed, *results.failures)
        return {test.unit for test in tests if test.unit and test.name}

    def _repeats(self, failure: Failure) -> bool:
        """The same command has shown it failing."""
        root = self._run.paths.root if not self._run.paths.remote else None
        ours = identity_of(self._run.command, root)
        runs = runs_that_saw(failure, self._runs)
        return any(identity_of(run.command, root) == ours for run in runs)

    def _unit_of(self, test: Test) -> str | None:
        shown = self._units.like(Test(test.unit)) if test.unit else []
        return shown[0].unit if len(shown) == 1 else None

    def _got_past(self, failure: Failure, test: Test, earlier: TestRun | None) -> bool:
        results, runner = self._results, self._runner
        repeats, unit = self._repeats(failure), self._unit_of(test)
        variant, script, _ = (
            earlier.left_out if earlier and len(earlier.left_out) == 3 else 3 * [""]
        )
        is_same_variant = repeats or variant in ("", self._marks[0])
        if unit in results.finished and not self._gave_up:
            return is_same_variant or runner.unit == "file"
        if OWN_LIBRARY in results.finished and self._is_in_own_library(failure, test):
            return is_same_variant
        is_part = runner.counts_by_unit and not self._run.view.is_whole
        lists_units = results.unit_count is not None and len(results.entered) >= results.unit_count
        if not self._ran_all or not is_same_variant:
            return False
        if test.unit and not unit and lists_units and not is_part:
            return False
        if unit and runner.unit == "package":
            # It had no tests to run.
            return False
        if not (repeats or unit or self._includes(failure, test)):
            return False
        if unit or self._names_file(failure):
            return True
        if not repeats and self._selection.is_guessed and script != self._marks[1]:
            return False
        if not results.totals or (is_part and self._run.view.has_end) or not earlier:
            return True
        # Configuration, or an earlier `cd`, can leave a file out, and only the count shows it.
        is_chosen = self._selection.names and not repeats
        return bool(is_chosen) or not self._has_shrunk(earlier)

    def _is_in_own_library(self, failure: Failure, test: Test) -> bool:
        file = failure.file or (failure.location or "").rpartition(":")[0]
        return "/" not in test.unit and is_under(file, self._places.file("src", self._folder))

    def _has_shrunk(self, earlier: TestRun) -> bool:
        """By more than the failures that a full listing shows to be missing."""
        missing = self._missing if self._lists_passes else 0
        return sum(self._totals) + missing < (earlier.passed or 0) + (earlier.failed or 0)

    @cached_property
    def _missing(self) -> int:
        shown = (self._passed, self._failed, self._skipped)
        tests = map(self._known.test_of, self._known.open)
        return sum(not any(each.like(test) for each in shown) for test in tests)

    def _includes(self, failure: Failure, test: Test) -> bool:
        """Whether the command's targets hold its file."""
        selection, file = self._selection, failure.file
        if selection.parts or (selection.is_guessed and selection.variant):
            return self._repeats(failure)
        if self._runner.unit == "package" and not selection.is_guessed:
            folder = posixpath.dirname(self._places.in_package("_", test.unit, self._folder)) or "."
            folder = (posixpath.dirname(file) or ".") if file else folder
            return any(self._holds_package(t, folder, test) for t in selection.targets or ".")
        if not selection.targets:
            return self._includes_folder(failure, test)
        return any(self._holds(target, file) for target in selection.targets) if file else False

    def _includes_folder(self, failure: Failure, test: Test) -> bool:
        return is_under(failure.file, self._folder) if failure.file else self._folder == "."

    def _holds_package(self, target: str, folder: str, test: Test) -> bool:
        start, is_tree = target.removesuffix("...").rstrip("/") or ".", target.endswith("...")
        if not target.startswith("."):
            return test.unit == start or (is_tree and test.unit.startswith(f"{start}/"))
        start = self._places.file(start, self._folder)
        return is_under(folder, start) if is_tree else is_same_path(folder, start)

    def _holds(self, target: str, file: str) -> bool:
        path = self._places.file(target, self._folder)
        if is_under(file, path):
            return True
        if not is_under(file, self._folder):
            return False
        if self._runner.matches_part_of_path:
            return target in file.removeprefix(f"{self._folder}/")
        start = "*/" if file.startswith(("/", SOMEWHERE)) and path[0] != "/" else ""
        is_deep = "**" in path or start or path.count("/") == file.count("/")
        return bool(is_deep) and fnmatchcase(file, start + path.replace("**/", "*"))

    def _names_file(self, failure: Failure) -> bool:
        paths = (self._places.file(target, self._folder) for target in self._selection.targets)
        return any(failure.file and is_same_path(failure.file, path) for path in paths)

    def _selects(self, failure: Failure, test: Test) -> bool:
        """Whether the options that pick tests by name keep it."""
        selection, totals = self._selection, self._results.totals
        is_all = totals and not totals.skipped and not totals.deselected
        if is_all and self._runner.counts_filtered and self._run.view.is_whole:
            return True
        kept = [self._runner.keeps(name, test) for name in selection.names[:_MOST_FILTERS]]
        if kept and set(kept) == {False}:
            return False
        if self._repeats(failure):
            return True
        if selection.is_narrowed or (self._totals.deselected and not kept):
            return False
        # Cargo runs what any filter keeps. With the others, the last may replace the rest.
        return any(kept) if kept and self._runner.unit == "binary" else all(kept)

    def _inferred(self, failure: Failure, test: Test, earlier: TestRun | None) -> str:
        results, totals = self._results, self._totals
        is_edited = self._places.last_edit(failure.file) > failure.event
        if not test.name:
            return "passed" if not results.totals or totals.passed or totals.failed else ""
        if is_edited and self._lacks(failure, test):
            return "gone"
        # With these runners, `.only` on one test hides the others without a trace.
        may_be_hidden = self._runner.unit == "file" and not self._runner.counts_filtered
        is_comparable = earlier and self._repeats(failure)
        if may_be_hidden and earlier and is_comparable and self._has_shrunk(earlier):
            return ""
        if self._lists_passes:
            return self._unlisted(failure, test, bool(is_comparable) or not may_be_hidden)
        unit = self._unit_of(test)
        skips = results.finished.get(unit or "")
        if skips is None:
            skips = totals.skipped - len(results.skipped)
        is_part = self._runner.counts_by_unit and not self._run.view.is_whole
        if results.totals and not totals.passed and not is_part:
            is_skipped = skips > 0 and not self._is_filtered
            return "skipped" if is_skipped else ""
        if not results.totals and not (unit and self._runner.unit == "class"):
            return "" if self._may_skip_unseen(failure, test, is_edited) else "passed"
        if skips <= 0:
            return "passed"
        return self._beside_skips(failure, test, earlier, is_edited)

    def _unlisted(self, failure: Failure, test: Test, is_trusted: bool) -> str:
        """Every pass has a line, and none is this test's."""
        start = test.name + self._runner.within
        if any(each.name.startswith(start) for each in self._results.passed):
            # A suite whose hook had failed.
            return "passed"
        is_sure = self._unit_of(test) or self._repeats(failure) or self._names_file(failure)
        is_listed = self._totals.skipped <= len(self._results.skipped)
        return "gone" if is_sure and is_trusted and is_listed and not self._is_filtered else ""

    def _beside_skips(
        self, failure: Failure, test: Test, earlier: TestRun | None, is_edited: bool
    ) -> str:
        if not self._is_filtered and self._is_plain_in_source(failure, test):
            return "passed"
        if earlier and self._repeats(failure):
            ran_before = (earlier.passed or 0) + (earlier.failed or 0)
            ran = self._totals.passed + self._totals.failed
            if earlier.left_out[2:] == self._marks[2:] and ran >= ran_before:
                return "passed"
            if self._totals.passed == earlier.passed and ran < ran_before:
                return "skipped" if earlier.failed == self._totals.failed + 1 else ""
        if failure.skipped and not is_edited:
            return ""
        if self._selection.names:
            # The filter accounts for the skips, unless an edit has added one.
            title = test.name.rpartition(self._runner.within)[2]
            is_named = any(title in name for name in self._selection.names)
            return "passed" if is_named or not is_edited else ""
        # Only an edit to its own file could have made it one of them.
        is_watched = failure.file and next(reversed(self._space.patches), 0) > failure.event
        return "passed" if is_watched and not is_edited else ""

    def _is_plain_in_source(self, failure: Failure, test: Test) -> bool:
        project, runner = self._places.project, self._runner
        text = project.text(failure.file) if project and failure.file else None
        return bool(text) and runner.is_unskipped(
            text or "", test.name.rpartition(runner.within)[2]
        )

    def _may_skip_unseen(self, failure: Failure, test: Test, is_edited: bool) -> bool:
        mark, file = self._runner.skip_mark, failure.file
        if not is_edited or not mark or not file:
            return failure.skipped
        project = self._places.project
        if text := project and project.text(file):
            at = text.find(re.split(r"[^\w$]", test.name)[0] + "(")
            return bool(re.search(mark, text[max(at - _NEARBY // 2, 0) : at + _NEARBY]))
        touched = (
            each for path, each in self._space.touched_files.items() if is_same_path(path, file)
        )
        # An added line, or what a substitution puts in.
        added = rf"(?:(?:^|\| )\+ |\bs/[^/]*+/)[^|]*?(?:{mark})"
        return any(re.search(added, each.summary) for each in touched)

    def _lacks(self, failure: Failure, test: Test) -> bool:
        """Whether its file no longer has the words of its name."""
        project, within = self._places.project, self._runner.within
        title = test.name.partition(within)[0] if within == "/" else test.name.rpartition(within)[2]
        words = re.findall(r"[A-Za-z_]\w++", title)[: None if within == WITHIN else 1]
        return bool(project and failure.file) and any(
            project and project.lacks_name(failure.file or "", word) for word in words
        )
