"""A test run in a command's output becomes an event, unless the plugin has recorded it."""

import posixpath
import re
import shlex
from dataclasses import replace
from itertools import islice
from pathlib import Path

from stateplane_core.base.text import counted
from stateplane_core.capture.console.report import Fault
from stateplane_core.capture.paths import Paths, is_absolute
from stateplane_core.capture.reading import ConsoleRun
from stateplane_core.capture.runs.ids import file_of, function_of, name_of, respell
from stateplane_core.events.payloads import TestFailure, TestsRan
from stateplane_core.recording.runs.coverage import scope_in
from stateplane_core.recording.runs.inference import Inference, left_out
from stateplane_core.state.ledger import WorkspaceLedger
from stateplane_core.state.records import Failure, TestRun
from stateplane_core.workspace.pytest_config import Project


def settle_console_run(
    space: WorkspaceLedger, run: ConsoleRun, project: Project | None, shell_folder: str
) -> TestsRan:
    report, verdicts = run.report, {}
    if space.open_failures:
        verdicts = Inference(space, run, project, shell_folder).verdicts()

    def having(verdict: str) -> tuple[str, ...]:
        return tuple(test for test in space.open_failures if verdicts.get(test) == verdict)

    return TestsRan(
        command=run.command,
        framework=report.framework,
        source="console",
        exit_code=run.exit_code,
        failures=tuple(
            _failure(test, fault, space.open_failures.get(test))
            for test, fault in report.failures.items()
        ),
        passed=having("passed"),
        skipped=having("skipped"),
        gone=having("gone"),
        flaky=tuple(sorted(report.rerun - report.failures.keys())),
        passed_count=report.totals.passed if report.totals else None,
        failed_count=report.totals.failed if report.totals else None,
        finished=run.finished,
        running=None if run.finished else report.running,
        error=_unnamed_failures(run) or report.objection or run.reason or None,
        left_out=left_out(run),
    )


def _unnamed_failures(run: ConsoleRun) -> str | None:
    """Without this, a red run whose output was cut would leave no trace in the context."""
    report = run.report
    if report.names_all_failures or not report.totals or not report.totals.failed:
        return None
    failed = counted(report.totals.failed, "failure")
    return f"it counts {failed}, and its output names {len(report.failures):,}"


def _failure(test: str, fault: Fault, known: Failure | None) -> TestFailure:
    # The short summary trims a message to the terminal's width.
    shown = fault.headline
    if known and not any(fault):
        # A cut-off run shows that it still fails, and not why.
        fault = Fault(known.error_type, known.message, known.location)
    elif known and shown.endswith("...") and len(shown) > 10:
        starts = (shown[:-3], fault.message[:-3] or shown)
        whole = (known.message, f"{known.error_type}: {known.message}")
        if any(text.startswith(starts) for text in whole):
            fault = Fault(known.error_type, known.message, known.location)
    _, bracket, parameters = name_of(test).partition("[")
    name = function_of(test) + bracket + parameters
    return TestFailure(test_id=test, file=file_of(test), name=name or None, **fault._asdict())


def needs_more(command: str) -> bool:
    """Whether it sets variables or an environment, which a plugin inside pytest cannot tell."""
    return bool(
        re.search(r"(?:^|&& |\benv )(?:[A-Za-z_]\w*+=|export |source |\. |uv run )", command)
    )


def with_folder(command: str, folder: str) -> str:
    """A command that relied on an earlier call's `cd` needs that to be of use later."""
    return command if command.startswith("cd ") else f"cd {shlex.quote(folder)} && {command}"


def shell_folder(space: WorkspaceLedger, paths: Paths) -> str:
    """Where a recent call's `cd` led. Only some harnesses keep their shell."""
    event, typed = space.last_cd
    folder = paths.spell_test_file(typed)
    return folder if event in space.actions and not is_absolute(folder) else "."


def from_repository_root(
    run: ConsoleRun, root: Path | None, repository: Path | None, earlier: str
) -> ConsoleRun:
    """With ids as the plugin gives them. `earlier` is the folder that the shell may still be in."""
    if folder := _folder_by_full_targets(run):
        run = replace(run, cwd=folder)
    paths, cwd = run.paths, run.cwd
    if root and repository:
        if not is_absolute(cwd):
            cwd = _folder_with_its_files(run, Project(root), earlier)
            if run.command and cwd == posixpath.join(earlier, run.cwd) and earlier != ".":
                run = replace(run, command=with_folder(run.command, posixpath.normpath(cwd)))
        cwd = cwd if is_absolute(cwd) else posixpath.join(root.as_posix(), cwd)
        paths = Paths(repository.as_posix(), remote=False)

    def spell(test_id: str) -> str:
        if test_id not in run.report.from_rootdir:
            return respell(test_id, paths, cwd)
        if run.report.rootdir and not is_absolute(
            stated := respell(test_id, paths, run.report.rootdir)
        ):
            return stated
        here = paths.spell_test_file(cwd)
        is_from_root = test_id.startswith(f"{here}/") and not is_absolute(here)
        return test_id if is_from_root else respell(test_id, paths, cwd)

    report, scope = run.report, run.scope.respelled(spell)
    # A traceback may give a file in full, which is no id while the project's root is unknown.
    is_outside = any(map(is_absolute, (spell("."), *(scope.targets or ()))))
    unplaced = {test for test in report.guessed if is_absolute(spell(test)) and not is_outside}
    report = replace(
        report,
        failures={
            spell(test): fault._replace(location=fault.location and spell(fault.location))
            for test, fault in report.failures.items()
            if test not in unplaced
        },
        names_all_failures=report.names_all_failures and not unplaced,
        guessed=set(map(spell, report.guessed)),
        passed=set(map(spell, report.passed)),
        skipped=set(map(spell, report.skipped)),
        rerun=set(map(spell, report.rerun)),
        letters={file and spell(file): letters for file, letters in report.letters.items()},
        finished_files=set(map(spell, report.finished_files)),
        running=report.running and spell(report.running),
    )
    return replace(run, report=report, scope=scope, cwd=spell("."))


def _folder_by_full_targets(run: ConsoleRun) -> str | None:
    """Pytest prints paths from the shell's folder, which a target that is given in full reveals."""
    report, targets = run.report, {file_of(each) for each in run.scope.targets or ()}
    if run.cwd != "." or report.framework != "pytest" or not all(map(is_absolute, targets)):
        return None
    named = (*islice(report.failures, 3), *islice(report.passed, 3), *islice(report.letters, 3))
    shown = {file_of(each) for each in named if each not in report.from_rootdir}
    spelled = {run.paths.spell(target) for target in targets}
    folders = {
        target.removesuffix(f"/{file}")
        for file in shown - spelled
        for target in spelled
        if target.endswith(f"/{file}") and not is_absolute(target)
    }
    return folders.pop() if len(folders) == 1 else None


def _folder_with_its_files(run: ConsoleRun, project: Project, earlier: str) -> str:
    report = run.report
    named = (
        *islice(report.failures, 3),
        *islice(report.letters, 3),
        *sorted(run.scope.targets or ()),
    )
    files = [f for f in map(file_of, named[:10]) if f.endswith(".py") and not is_absolute(f)]
    folders = [run.cwd, posixpath.join(earlier, run.cwd), run.paths.spell(report.rootdir or ".")]
    for folder in folders:
        if not is_absolute(folder) and any(project.has(f"{folder}/{file}") for file in files):
            return folder
    return run.cwd


def plugin_run_for(run: ConsoleRun, space: WorkspaceLedger, last_prompt: int) -> TestRun | None:
    """The same run, if the pytest plugin has recorded it already."""
    report = run.report
    if report.framework != "pytest":
        return None
    recorded = [known for known in space.test_runs.values() if known.source == "plugin"]
    if report.plugin_event is not None:
        # The line may be about another session or store, with its own event numbers.
        named = (known for known in recorded if known.event == report.plugin_event)
        return next((known for known in named if _agrees(run, known, space)), None)
    if report.shows_end and run.finished and not report.plugin_kept_it:
        return None
    # This call was made after the last prompt, and after each run that an earlier call showed.
    shown = (k.event for k in space.test_runs.values() if k.claimed or k.source != "plugin")
    since = max([last_prompt or next(reversed(space.actions), 0), *shown])
    for known in recorded:
        is_fresh = known.started_event > since and not known.claimed
        if is_fresh and _asks_the_same(run, known) and _agrees(run, known, space):
            return known
    return None


def _asks_the_same(run: ConsoleRun, known: TestRun) -> bool:
    ours, theirs = run.scope, scope_in(known.command)
    if ours.targets is None or not theirs:
        return run.report.totals is not None and run.report.totals.passed == known.passed
    is_same_place = ours.targets == theirs.targets or (ours.is_default and run.cwd != ".")
    return is_same_place and (ours.keyword, ours.filters) == (theirs.keyword, theirs.filters)


def _agrees(run: ConsoleRun, known: TestRun, space: WorkspaceLedger) -> bool:
    totals = run.report.totals
    if totals and known.finished and not known.error:
        # Pytest counts a test with a failing teardown or subtest as passed too.
        surplus = totals.passed - (known.passed or 0)
        if bool(totals.failed) != bool(known.failed) or not 0 <= surplus <= totals.failed:
            return False
    if run.report.plugin_event is not None or not known.finished:
        return True
    groups = (space.open_failures, space.resolved_failures, space.gone_failures)
    return all(
        any(test in group and group[test].event >= known.event for group in groups)
        for test in run.report.failures
    )
