"""Whether a run that does not name a test was bound to collect it."""

import posixpath
from dataclasses import replace
from fnmatch import fnmatchcase

from stateplane_core.capture.paths import Paths, is_within
from stateplane_core.capture.reading import ConsoleRun
from stateplane_core.capture.runs.ids import file_of, is_doctest, lineage, name_of, respell
from stateplane_core.capture.runs.scope import Scope, pytest_scope, scope_of
from stateplane_core.capture.shell.steps import steps_of
from stateplane_core.capture.shell.syntax import parse
from stateplane_core.state.ledger import WorkspaceLedger
from stateplane_core.state.records import Failure, TestRun
from stateplane_core.workspace.pytest_config import Project, Settings, configures_pytest


class Coverage:
    def __init__(
        self, space: WorkspaceLedger, run: ConsoleRun, project: Project | None, shell_folder: str
    ) -> None:
        """`shell_folder` is where the run took place if the shell outlives a call."""
        self._space, self._run, self._project = space, run, project
        self._shell_folder = shell_folder
        settings = _settings_of(run, project)
        self._settings = settings or Settings()
        self.scope = _configured(run.scope, settings, run.cwd)
        self.runs = runs_by_event(space)
        self._named_files = set(map(file_of, self.scope.targets or ()))
        self._reconfigured = max(
            (event for event, path in space.patches.items() if configures_pytest(path)), default=0
        )
        own = _plain(run.command)
        self._repeated = {
            event
            for event, earlier in self.runs.items()
            if own and _plain(earlier.command) == own and not self._may_have_wandered(earlier.event)
        }

    def includes(self, failure: Failure) -> bool:
        scope, test = self.scope, failure.test_id
        if scope.is_unpredictable:
            return False
        is_shown = file_of(test) in self._run.report.letters
        if not is_shown and self._may_be_out_of_sight(failure):
            return False
        target = scope.target_of(test)
        if failure.event in self._repeated or failure.first_event in self._repeated:
            return scope.framework != "pytest" or scope.targets is None or bool(target)
        if not target or (is_doctest(test) and not scope.runs_doctests and target != test):
            return False
        if scope.framework != "pytest" and failure.framework != scope.framework:
            # Other runners pass over most of what pytest collects.
            return name_of(target) != ""
        if file_of(target) == file_of(test) or is_shown:
            return True
        return self._is_found_in(target, failure)

    def _may_be_out_of_sight(self, failure: Failure) -> bool:
        """Whether a search of a folder may have missed its file."""
        file = file_of(failure.test_id)
        if file in self._named_files:
            return False
        if failure.source == "junit":
            # The report may come from another machine.
            return not (self._project and self._project.has(file))
        if failure.event > self._reconfigured or not (totals := self._run.report.totals):
            return False
        # An edit to the configuration can ignore a file, and only the count shows it.
        return any(
            totals.passed + totals.failed + totals.skipped < tests_run(run)
            for run in runs_that_saw(failure, self.runs)[:1]
        )

    def _is_found_in(self, folder: str, failure: Failure) -> bool:
        file = file_of(failure.test_id)
        between = [f for f in lineage(file) if f not in (file, folder) and is_within(f, folder)]
        patterns = (
            self._settings.python_files
            if self.scope.framework == "pytest"
            else [self.scope.pattern]
        )
        if not any(fnmatchcase(posixpath.basename(file), pattern) for pattern in patterns):
            return False
        for path in between:
            name = posixpath.basename(path)
            if any(fnmatchcase(p, s) for s in self._settings.norecursedirs for p in (name, path)):
                return False
            project = None if self.scope.enters_any_folder else self._project
            if project and not project.has(f"{path}/__init__.py"):
                return False
        seen_by = runs_that_saw(failure, self.runs)
        is_elsewhere = not is_within(file, self._shell_folder)
        if is_elsewhere and all(self._may_have_wandered(run.event) for run in seen_by):
            return False
        if self._project or not self.scope.is_default:
            return True
        # We cannot see `testpaths`, which would pass over a scratch test beside the sources.
        touched = self._space.touched_files.get(file)
        is_scratch = touched and touched.change == "created" and "test" not in "".join(between)
        scopes = (scope_in(run.command) for run in seen_by)
        return not is_scratch or any(scope and scope.is_default for scope in scopes)

    def _may_have_wandered(self, event: int) -> bool:
        """An earlier `cd` may have left the shell in a subfolder, where fewer tests are found."""
        if self._shell_folder == "." or not (totals := self._run.report.totals):
            return False
        earlier = self.runs[event]
        return totals.passed + totals.failed < tests_run(earlier)


def _settings_of(run: ConsoleRun, project: Project | None) -> Settings | None:
    """None if the command names a configuration file that we cannot read."""
    scope = run.scope
    if run.report.framework != "pytest":
        return Settings()
    if not project:
        is_hidden = scope.config_file and not run.report.testpaths
        return None if is_hidden else Settings(run.cwd, testpaths=run.report.testpaths)
    if scope.config_file:
        return project.settings_in(scope.config_file)
    # pytest looks upwards from the folder that holds all its targets.
    files = [file for file in map(file_of, scope.targets or ()) if not file.startswith(("/", ".."))]
    return project.pytest_settings((posixpath.commonpath(files) or ".") if files else run.cwd)


def _configured(scope: Scope, settings: Settings | None, cwd: str) -> Scope:
    if settings is None:
        files = frozenset(t for t in scope.targets or () if file_of(t).endswith(".py"))
        return replace(scope, targets=files or None)
    added = pytest_scope(settings.addopts)
    # Targets in `addopts` take the place of `testpaths`, which count only in the rootdir.
    paths = settings.testpaths if (scope.rootdir or settings.folder) == cwd else ()
    paths = paths if added.is_default else tuple(added.targets or ())
    if scope.is_default and scope.targets and (paths or not added.is_default):
        targets = frozenset(respell(path, Paths(), cwd) for path in paths)
        scope = replace(scope, targets=targets or None)
    return replace(
        scope,
        ignored=(*scope.ignored, *(respell(path, Paths(), cwd) for path in added.ignored)),
        keyword=scope.keyword or added.keyword,
        filters=scope.filters + added.filters,
        is_unpredictable=scope.is_unpredictable or added.is_unpredictable,
        most_failures=scope.most_failures or added.most_failures,
        runs_doctests=scope.runs_doctests or added.runs_doctests,
    )


def _plain(command: str) -> list[str]:
    """A command's words, without a first `cd` to the project's root."""
    words = command.split()
    is_root = words[:1] == ["cd"] and words[2:3] == ["&&"] and Paths().spell(words[1]) == "."
    return words[3:] if is_root else words


def scope_in(command: str) -> Scope | None:
    """The scope of a command's one test runner, with paths from the project's root."""
    steps = steps_of(parse(command).commands)
    runners = [(step.cwd, scope) for step in steps if (scope := scope_of(step))]
    if len(runners) != 1 or (cwd := runners[0][0]) is None:
        return None
    return runners[0][1].respelled(lambda test_id: respell(test_id, Paths(), cwd))


def runs_by_event(space: WorkspaceLedger) -> dict[int, TestRun]:
    return {run.event: run for run in space.test_runs.values()}


def runs_that_saw(failure: Failure, runs: dict[int, TestRun]) -> list[TestRun]:
    """The newest and the first run in which it failed, as far as they are still known."""
    return [runs[event] for event in (failure.event, failure.first_event) if event in runs]


def tests_run(run: TestRun) -> int:
    return (run.passed or 0) + (run.failed or 0)
