"""Giving a run's ids from the repository's root, as the plugin does."""

import posixpath
from collections.abc import Callable
from dataclasses import replace
from itertools import islice
from pathlib import Path

from stateplane_core.capture.console.report import Fault
from stateplane_core.capture.paths import Paths, is_absolute
from stateplane_core.capture.reading import ConsoleRun
from stateplane_core.capture.runs.ids import file_of
from stateplane_core.capture.shell.steps import steps_of
from stateplane_core.capture.shell.syntax import parse
from stateplane_core.recording.runs.verdicts import respell
from stateplane_core.state.ledger import WorkspaceLedger
from stateplane_core.workspace.pytest_config import Project


def shell_folder(space: WorkspaceLedger, paths: Paths) -> str:
    """Where the newest `cd` of an earlier call led. Only some harnesses keep their shell."""
    for action in reversed(space.actions.values()):
        if "cd " in action.summary:
            steps = steps_of(parse(action.summary).commands + parse("pwd").commands)
            if any(step.program == "cd" for step in steps):
                folder = paths.spell_test_file(steps[-1].cwd or ".")
                return "." if is_absolute(folder) else folder
    return "."


def placed(run: ConsoleRun, root: Path | None, repository: Path | None, earlier: str) -> ConsoleRun:
    """`earlier` is the folder that the shell may still be in."""
    paths, cwd = run.paths, run.cwd
    if root and repository:
        if not is_absolute(cwd):
            cwd = _folder_with_its_files(run, Project(root), earlier)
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
            spell(test): _placed(fault, spell)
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


def _placed(fault: Fault, spell: Callable[[str], str]) -> Fault:
    return fault._replace(location=spell(fault.location)) if fault.location else fault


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
