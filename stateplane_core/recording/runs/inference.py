"""What a run's console output proves about the failures that are open.

Most runs name only what failed. A pass is inferred when the test was bound to run, the run
finished, every failure is named, and the test cannot be among those skipped.
"""

import re
from functools import cache

from stateplane_core.base.text import fingerprint
from stateplane_core.capture.console.report import Totals, count_letters
from stateplane_core.capture.reading import ConsoleRun
from stateplane_core.capture.runners.table import RUNNER_NAMES
from stateplane_core.capture.runs.ids import file_of, function_of, lineage, name_of, reach_of
from stateplane_core.recording.runs.coverage import Coverage, runs_that_saw, scope_in, tests_run
from stateplane_core.state.ledger import WorkspaceLedger
from stateplane_core.state.records import Failure, TestRun
from stateplane_core.workspace.pytest_config import Project, configures_pytest


def left_out(run: ConsoleRun) -> tuple[str, ...]:
    """Two hashes: of how many tests this selection left out, and of their places, if known."""
    totals, scope = run.report.totals, run.scope
    if not totals or not (totals.skipped or totals.deselected):
        return ()
    if not run.report.summary and (scope.keyword or scope.filters):
        return ()
    selection = sorted(scope.targets) if scope.targets else run.command
    counts = repr((selection, scope.keyword, scope.filters, totals.skipped, totals.deselected))
    letters = "".join(run.report.letters.values())
    places = repr([skip.start() for skip in re.finditer("[sx]", letters)])
    keys = [fingerprint(counts), *([fingerprint(counts, places)] if letters else [])]
    return tuple(key[:12] for key in keys)


class Inference:
    def __init__(
        self, space: WorkspaceLedger, run: ConsoleRun, project: Project | None, shell_folder: str
    ) -> None:
        self._space, self._report, self._project = space, run.report, project
        self._coverage = Coverage(space, run, project, shell_folder)
        self._scope = self._coverage.scope
        self._asked, self._scope_of = run.scope, cache(scope_in)
        self._left_out = left_out(run)
        report = run.report
        self._totals = report.totals or Totals()
        # With -qq, pytest does not say that it deselected any.
        is_quietly_narrowed = not report.summary and (self._scope.keyword or self._scope.filters)
        self._is_narrowed = bool(self._totals.deselected or is_quietly_narrowed)
        self._by_file = {} if "" in report.letters else report.letters
        self._blocked = set(map(reach_of, report.failures))
        self._guessed = {name_of(test) for test in report.guessed}
        shown = (*report.passed, *report.skipped, *self._by_file)
        failing = (test for test in report.failures if not _is_holder(test))
        self._entered = {holder for test in (*shown, *failing) for holder in lineage(test)}
        gave_up = 0 < self._scope.most_failures <= self._totals.failed
        self._collected_all = bool(report.totals) and report.names_all_failures and not gave_up
        self._ran_all = bool(report.totals) and (
            report.reached_end or not (report.stopped or gave_up)
        )
        self._files = set(map(file_of, self._scope.targets or ()))
        self._last_patch = {path: event for event, path in space.patches.items()}

    def verdicts(self) -> dict[str, str]:
        verdicts: dict[str, str] = {}
        unnamed: dict[str, list[Failure]] = {}
        for test, failure in self._space.open_failures.items():
            if test in self._report.failures or failure.framework in RUNNER_NAMES:
                continue
            if test in self._report.passed:
                verdicts[test] = "passed"
            elif test in self._report.skipped:
                verdicts[test] = "skipped"
            elif _is_holder(test):
                verdicts[test] = "passed" if self._has_loaded(failure) else ""
            elif self._would_be_named(failure):
                if self._is_gone(failure):
                    verdicts[test] = "gone"
                else:
                    unnamed.setdefault(file_of(test) if self._by_file else "", []).append(failure)
        for file, failures in unnamed.items():
            verdicts |= self._infer(file, failures)
        return verdicts

    def _has_loaded(self, failure: Failure) -> bool:
        """For a file, a conftest.py or a class that failed as a whole."""
        reach, totals = reach_of(failure.test_id), self._totals
        if self._report.framework != "pytest" and not self._collected_all:
            return False
        if reach in self._entered:
            return True
        if not self._collected_all or not self._blocked.isdisjoint(lineage(failure.test_id)):
            return False
        # Pytest stops after collection if a file is broken, and has then tried every file.
        if not self._ran_all and not any(test.endswith(".py") for test in self._report.failures):
            return False
        scope = self._scope
        inside = [reach in lineage(target) for target in scope.targets or ()]
        if reach != failure.test_id:
            # A conftest.py is loaded for the targets below it, and on the way down from above.
            return any(inside) or bool(scope.target_of(reach) and not scope.is_unpredictable)
        if totals.passed and inside and all(inside):
            return True
        is_covered = any(inside) or self._coverage.includes(failure)
        # A file that skips itself counts as one skipped test.
        return is_covered and not totals.skipped and not scope.is_unpredictable

    def _would_be_named(self, failure: Failure) -> bool:
        """If it still failed, the run would have said so."""
        test = failure.test_id
        letters = self._by_file.get(file_of(test))
        is_clean_file = letters is not None and not count_letters(letters).failed
        return (
            (self._ran_all or (is_clean_file and file_of(test) in self._report.finished_files))
            and (self._report.names_all_failures or is_clean_file)
            and self._blocked.isdisjoint(lineage(test))
            and name_of(test) not in self._guessed
            and self._coverage.includes(failure)
            and not self._may_be_skipped_unseen(failure)
        )

    def _may_be_skipped_unseen(self, failure: Failure) -> bool:
        """With -qq, a file that skips itself leaves no trace but a smaller count."""
        if self._report.summary or self._files == {file_of(failure.test_id)}:
            return False
        ran = self._totals.passed + self._totals.failed
        earlier = runs_that_saw(failure, self._coverage.runs)
        return any(ran < tests_run(run) for run in earlier[:1])

    def _is_gone(self, failure: Failure) -> bool:
        file, test = file_of(failure.test_id), failure.test_id
        if self._report.lists_all_tests and file in self._by_file and not self._is_narrowed:
            return True
        is_edited = any(
            event > failure.event and f"/{file}".endswith(f"/{path}")
            for path, event in self._last_patch.items()
        )
        return bool(
            is_edited and self._project and self._project.lacks_name(file, function_of(test))
        )

    def _infer(self, file: str, failures: list[Failure]) -> dict[str, str]:
        """Verdicts on the unnamed tests of one file, or of the whole run if `file` is empty."""
        counts = count_letters(self._by_file.get(file, "")) if file else self._totals
        if file and file not in self._by_file:
            is_emptied = file in (self._scope.targets or ()) and not self._left_out
            return {failure.test_id: "gone" for failure in failures if is_emptied}
        selected = [
            failure
            for failure in failures
            if not self._is_narrowed or self._is_surely_selected(failure)
        ]
        if counts.skipped and not counts.passed:
            return {f.test_id: "skipped" for f in selected if len(selected) <= counts.skipped}
        if counts.skipped or self._report.lists_all_tests:
            selected = []
        if len(selected) > counts.passed:
            # Not all can have passed, so ids have changed, and we cannot tell which.
            named = (
                f for f in selected if file or file_of(f.test_id) in (self._scope.targets or ())
            )
            return {failure.test_id: "gone" for failure in named}
        verdicts = {failure.test_id: "passed" for failure in selected}
        doubtful = [failure for failure in failures if failure.test_id not in verdicts]
        if len(doubtful) <= counts.skipped:
            verdicts |= {f.test_id: "skipped" for f in doubtful if self._has_stopped_running(f)}
        return verdicts | dict.fromkeys(self._by_comparison(doubtful), "passed")

    def _is_surely_selected(self, failure: Failure) -> bool:
        # A test that was asked for by its marker may be one that the configuration deselects.
        earlier = (self._scope_of(r.command) for r in runs_that_saw(failure, self._coverage.runs))
        by_marker = any(scope and scope.selects_by_marker for scope in earlier)
        return not by_marker and self._scope.surely_selects(failure.test_id)

    def _has_stopped_running(self, failure: Failure) -> bool:
        """The same selection has a failure fewer, and not a pass more."""
        ours, totals = self._asked, self._totals
        narrowing = (ours.keyword, ours.filters)
        for run in runs_that_saw(failure, self._coverage.runs)[:1]:
            theirs = self._scope_of(run.command)
            is_same = theirs and ours.targets and theirs.targets == ours.targets
            if theirs and is_same and (theirs.keyword, theirs.filters) == narrowing:
                return totals.passed == run.passed and totals.failed < (run.failed or 0)
        return False

    def _by_comparison(self, failures: list[Failure]) -> list[str]:
        """Tests that failed in a run which left out the same tests as this one."""
        if self._report.lists_all_tests or not self._left_out or not self._totals.passed:
            return []
        return [
            failure.test_id
            for failure in failures
            for run in runs_that_saw(failure, self._coverage.runs)
            if self._left_out_the_same(run, file_of(failure.test_id))
        ]

    def _left_out_the_same(self, earlier: TestRun, file: str) -> bool:
        patched = [path for path, at in self._last_patch.items() if at > earlier.event]
        is_unedited = not any(
            f"/{file}".endswith(f"/{path}") or configures_pytest(path) for path in patched
        )
        if len(earlier.left_out) == len(self._left_out) == 2:
            # Each failing subtest counts as a failure, so a fix can make a run look smaller.
            ran = self._totals.passed + self._totals.failed
            is_as_large = ran >= tests_run(earlier)
            return earlier.left_out == self._left_out and (is_as_large or is_unedited)
        # Equal counts alone could hide one skip taken off and another put on.
        return earlier.left_out[:1] == self._left_out[:1] and is_unedited


def _is_holder(test_id: str) -> bool:
    name = name_of(test_id)
    if not name:
        return test_id.endswith(".py")
    return "::" not in name and "[" not in name and name[0].isupper()
