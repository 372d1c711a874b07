"""A checker's errors, one for each file, and which earlier ones its run clears."""

import posixpath
from collections.abc import Iterator, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import lru_cache

from stateplane_core.capture.paths import Paths
from stateplane_core.capture.runners.scripts import SOMEWHERE, words_of
from stateplane_core.capture.runners.selection import (
    CommandLine,
    Selection,
    arguments_for,
    selection_of,
)
from stateplane_core.capture.runners.sightings import Checked, ToolRun
from stateplane_core.capture.shell.identity import identity_of, is_same_file
from stateplane_core.capture.shell.steps import steps_of
from stateplane_core.capture.shell.syntax import parse
from stateplane_core.events.payloads import CommandCleared, CommandFailed, Payload
from stateplane_core.recording.runs.places import Places, is_same_path, is_under
from stateplane_core.state.ledger import HISTORY, WorkspaceLedger
from stateplane_core.state.records import CommandError


def cleared(error: CommandError) -> CommandCleared:
    return CommandCleared(command=error.command, checker=error.checker, file=error.file)


def is_about_removed_file(
    error: CommandError, removed: Sequence[str], folder: str, root: str | None
) -> bool:
    """`folder` is the workspace's place in its repository."""
    if error.file:
        return any(is_under(error.file, Paths().spell_test_file(p, folder)) for p in removed)
    identity = identity_of(error.command, root)
    files = [identity.script] if identity.script else identity.arguments
    return any(is_same_file(file, path) for file in files for path in removed)


def outdated_errors(space: WorkspaceLedger, run: ToolRun, root: str | None) -> Iterator[Payload]:
    """A tool that did not start, as with a misspelt option, has now got as far as its work."""
    runners = [each.runner.line for each in run.tested]
    # A compiler's command may also run the program, and that is not what has been checked.
    working = (each.checker for each in run.checked if each.errors or each.is_complete)
    checkers = [checker.line for checker in working if not checker.is_staged]
    ours = identity_of(run.command, root)
    for error in space.command_errors.values() if run.finished else ():
        if error.file:
            continue
        lines = checkers if error.location else runners + checkers
        is_repeat = (run.tested or run.is_red) and identity_of(error.command, root) == ours
        if is_repeat or any(_asked_by(error.command, line) for line in lines):
            yield cleared(error)


def settle_checks(
    space: WorkspaceLedger, run: ToolRun, places: Places, root: str | None
) -> Iterator[Payload]:
    known = [error for error in space.command_errors.values() if error.file]
    folders = [_folder(each, places) for each in run.checked]
    raised: dict[tuple[str, str], CommandFailed] = {}
    for each, folder in zip(run.checked, folders, strict=True):
        for printed, fault in list(each.errors.items())[:HISTORY]:
            file = places.file(printed, folder)
            same = (e.file for e in known if e.checker == each.owner and e.file)
            file = next((path for path in same if is_same_path(path, file)), file)
            location = f"{file}:{(fault.location or '').rpartition(':')[2]}"
            fields = fault._replace(location=location)._asdict()
            failed = CommandFailed(command=run.command, checker=each.owner, file=file, **fields)
            raised.setdefault((each.owner, file), failed)
    ours = identity_of(run.command, root)
    new = {file for owner, file in raised} - {error.file for error in known}
    for error in known:
        if (error.checker, error.file) not in raised:
            repeats = identity_of(error.command, root) == ours
            parts = zip(run.checked, folders, strict=True)
            if any(_clears(each, folder, error, places, new, repeats) for each, folder in parts):
                yield cleared(error)
    # The newest error is the current one, and an agent starts with the first.
    yield from reversed(raised.values())


def _folder(checked: Checked, places: Places) -> str:
    section = checked.section
    if section.failed_in and not section.stated:
        section = replace(section, stated=section.failed_in)
    return places.folder(section, checked.errors)


def _clears(
    run: Checked, folder: str, error: CommandError, places: Places, new: set[str], repeats: bool
) -> bool:
    checker, file = run.checker, error.file or ""
    if error.checker not in (checker.name, *checker.includes):
        return False
    if any(is_same_path(places.file(printed, folder), file) for printed in run.errors):
        # The same file, now under another checker's name.
        return error.checker != checker.name or run.owner in checker.includes
    if any(is_same_path(places.file(printed, folder), file) for printed in run.compiled):
        return True
    if not run.is_complete or (checker.passes_over and file.endswith(checker.passes_over)):
        return False
    if (
        checker.is_staged
        and run.errors
        and {posixpath.dirname(f) for f in new} - {posixpath.dirname(file)}
    ):
        return False
    if repeats and (run.section.folder == "." or is_under(file, folder)):
        return True
    selection = run.selection
    if not selection or selection.is_narrowed or folder == SOMEWHERE:
        return False
    if earlier := _asked_by(error.command, checker.line):
        cwd, asked = earlier
        if not set(asked.variant) <= set(selection.variant):
            return False
        if checker.has_projects and asked.variant != selection.variant:
            return False
        if checker.has_projects and cwd != "." and not is_same_path(places.file(cwd, "."), folder):
            return cwd.startswith("/") and folder == "."
    return _covers(selection, folder, file, places)


def _covers(selection: Selection, folder: str, file: str, places: Places) -> bool:
    if selection.parts:
        # A module or a package, which is mostly named as its folder is.
        stem = f"/{posixpath.splitext(file)[0]}/".replace("-", "_")
        names = (part.replace(".", "/").replace("-", "_") for part in selection.parts)
        return any(f"/{name}/" in stem for name in names)
    is_go = file.endswith(".go")
    for target in selection.targets or (["./..."] if not is_go or selection.is_guessed else ["."]):
        path = places.file(target.removesuffix("...") or ".", folder)
        if is_go and not target.endswith(("...", ".go")):
            if is_same_path(posixpath.dirname(file) or ".", path):
                return True
        elif (
            is_under(file, path)
            or fnmatchcase(file, path.replace("**/", "*"))
            or (
                "*" in path
                and file.startswith("/")
                and fnmatchcase(file, f"*/{path}".replace("**/", "*"))
            )
        ):
            return True
    return False


@lru_cache(maxsize=256)
def _asked_by(command: str, line: CommandLine) -> tuple[str, Selection] | None:
    """The folder and the options with which an earlier command started this checker itself."""
    for step in steps_of(parse(command).commands)[-1:]:
        if (words := arguments_for(line, words_of(step))) is not None:
            return step.cwd or ".", selection_of(line, words)
    return None
