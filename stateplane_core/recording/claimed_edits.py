"""Weighing the edits that a call claims against the disk, and against the files that we know."""

import posixpath
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase

from stateplane_core.capture.call import Edited
from stateplane_core.capture.edits import claim_of
from stateplane_core.capture.paths import is_absolute, is_temporary, is_within, unmounted
from stateplane_core.capture.runs.ids import file_of
from stateplane_core.capture.shell.command import paths_for
from stateplane_core.capture.shell.steps import steps_of
from stateplane_core.capture.shell.syntax import parse
from stateplane_core.events.payloads import FileChanged
from stateplane_core.state.ledger import WorkspaceLedger

_NOT_WORK = re.compile(r"(?:^|/)(?:__pycache__|\.\w{1,20}_cache|\.git)(?:/|$)|\.pyc$")


def names_file(claim: FileChanged, change: FileChanged) -> bool:
    """Whether the claim is about this change on disk, perhaps by a sandbox's name for the file."""
    claimed = {unmounted(claim.path), claim.path.lstrip("/")}
    return any(
        _holds(name, path) for name in claimed for path in (change.path, change.old_path) if path
    )


def unconfirmed(claim: FileChanged, space: WorkspaceLedger) -> list[FileChanged]:
    """The claim as patches of single files, each under the name that it has in the ledger."""
    if _NOT_WORK.search(claim.path):
        return []
    touched = space.touched_files
    path = _known_name(claim.path, space)
    old_path = claim.old_path and _known_name(claim.old_path, space)
    group = old_path or path
    is_group = path == "." or _is_pattern(group)
    members = []
    if is_group or claim.change in ("deleted", "renamed", "reverted"):
        members = [file for file in _present_files(space) if file != group and _holds(group, file)]
    if claim.change == "reverted" or claim.summary_kind == "unstash":
        members = [file for file in members if _git_undoes(claim, file, space)]
    if claim.change == "renamed" and members:
        target = posixpath.dirname(path) if _is_pattern(path) else path
        start = posixpath.dirname(group) if _is_pattern(group) else group
        moves = {file: f"{target}/{file[len(start) :].lstrip('/')}" for file in members}
        return [
            claim.model_copy(update={"path": new, "old_path": old}) for old, new in moves.items()
        ]
    if members or is_group:
        return _short_of_commits([claim.model_copy(update={"path": f}) for f in members], space)
    is_known = touched[path].change != "deleted" if path in touched else path in space.viewed_files
    change = "modified" if claim.change == "created" and is_known else claim.change
    # A patch without a summary keeps the last one, which may no longer be true of a script.
    was_editor = path in space.summarized_by and space.summarized_by[path].script_edits
    update = {"path": path, "old_path": old_path, "change": change}
    if was_editor and not claim.summary and change != "deleted":
        update |= {"summary": "rewritten", "summary_kind": "text"}
    return _short_of_commits([claim.model_copy(update=update)], space)


def _short_of_commits(patches: list[FileChanged], space: WorkspaceLedger) -> list[FileChanged]:
    """A checkout or a stash goes back to the last commit, and what the agent committed stands."""
    kept = []
    for patch in patches:
        is_to_head = patch.change == "reverted" and patch.summary_kind != "text"
        earlier = space.patches.items() if is_to_head and space.committed else ()
        edits = [at for at, path in earlier if path == patch.path]
        commit = max(_commits_of(patch.path, space), default=0) if edits else 0
        if not edits or commit < edits[0]:
            kept.append(patch)
        elif commit < edits[-1] and patch.summary_kind != "stash":
            back = {"change": "modified", "summary": "as last committed", "summary_kind": "text"}
            kept.append(patch.model_copy(update=back))
    return kept


def _commits_of(path: str, space: WorkspaceLedger) -> Iterator[int]:
    for added, event in space.committed.items():
        is_in_full = is_absolute(path) and f"/{added}/" in f"{path}/"
        if added == "." or is_in_full or _holds(added, path):
            yield event


def edits_by_script(command: str, space: WorkspaceLedger, root: str | None) -> list[FileChanged]:
    """What a command that succeeded has edited, if it ran a script that the agent wrote."""
    steps = steps_of(parse(command).commands)
    if not steps or not (script := steps[-1].script) or (cwd := steps[-1].cwd) is None:
        return []
    paths = paths_for(root, steps)
    known = space.summarized_by.get(_known_name(paths.spell(script, cwd), space))
    return [
        claim_of(Edited(file, summary=f"edited by {posixpath.basename(script)}"), paths, cwd)
        for file in (known.script_edits if known else ())
    ]


def _git_undoes(claim: FileChanged, path: str, space: WorkspaceLedger) -> bool:
    file, patch = space.touched_files.get(path), space.summarized_by.get(path)
    if file and claim.summary_kind == "unstash":
        return file.change == "reverted" and patch is not None and patch.summary_kind == "stash"
    # Git leaves alone the files that it does not track.
    return file is not None and file.change == "modified"


def _present_files(space: WorkspaceLedger) -> list[str]:
    ran_here = (test for test, failure in space.open_failures.items() if failure.source != "junit")
    files = dict.fromkeys([*space.touched_files, *map(file_of, ran_here)])
    touched = space.touched_files
    return [file for file in files if file not in touched or touched[file].change != "deleted"]


def _is_pattern(path: str) -> bool:
    return "*" in path or "?" in path


def _holds(group: str, path: str) -> bool:
    if not _is_pattern(group):
        return is_within(path, group)
    # A shell's * does not cross a slash.
    patterns, parts = group.split("/"), path.split("/")
    return len(parts) >= len(patterns) and all(map(fnmatchcase, parts, patterns))


def _known_name(path: str, space: WorkspaceLedger) -> str:
    """Where the root is unknown, `/home/me/project/a.py` and `a.py` may be one file."""
    if path in space.touched_files or is_temporary(path):
        return path
    known = [file for file in space.touched_files if not is_temporary(file)]
    full_names = [file for file in (path, *known, *space.viewed_files) if is_absolute(file)]
    for file in known if full_names else ():
        full, short = (path, file) if is_absolute(path) else (file, path)
        if is_absolute(full) and not is_absolute(short) and full.endswith(f"/{short}"):
            root = full[: -len(short)]
            # A bare name is in many folders, so all else that we know must fit this root.
            if "/" in short or all(n.startswith(root) or is_temporary(n) for n in full_names):
                return file
    return path
