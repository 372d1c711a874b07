"""`check --base`: a branch's changes against the rules of the branch that it will join."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from stateplane.cli.terminal import Line, Result, heading
from stateplane_core.base.errors import InvalidInputError
from stateplane_core.base.locations import repository_root
from stateplane_core.base.text import counted, one_line
from stateplane_core.state.files import ABSENT
from stateplane_core.state.protection import matches, names_of
from stateplane_core.workspace.git import Git
from stateplane_core.workspace.names import spelled
from stateplane_core.workspace.rules_file import RULES_FILE, in_commit, rules_in
from stateplane_core.workspace.scan import Scan
from stateplane_core.workspace.watcher import Workspace

_CHANGES = {b"A": "created", b"D": "deleted"}
_LINK_OR_SUBMODULE = (b":120000", b":160000")
_FETCH = (
    "In a shallow clone, check out with fetch-depth: 0, "
    "or run `git fetch --unshallow origin BRANCH:refs/remotes/origin/BRANCH`."
)


def check_against(base: str) -> Result:
    root = repository_root(Path.cwd())
    if root is None:
        raise InvalidInputError(f"check --base needs a git repository, and {Path.cwd()} is in none")
    git, name = Git(root, root), one_line(base, 100)
    commit = _answer(git, "rev-parse", "--verify", "-q", "--end-of-options", f"{base}^{{commit}}")
    if not commit:
        raise InvalidInputError(f'check --base: no commit "{name}" here. Fetch it. {_FETCH}')
    if not (fork := _answer(git, "merge-base", commit, "HEAD")):
        raise InvalidInputError(f'check --base: "{name}" and HEAD share no commit here. {_FETCH}')
    rules = rules_in(in_commit(git, commit) or b"", f"{RULES_FILE} in {name}")
    globs = [glob for rule in rules for glob in rule.protects]
    scan = Workspace(root).scan(protects=globs)
    committed, folders = _committed_since(git, fork)
    changes = _uncommitted(git, scan) | committed
    broken = [
        {"path": path, "change": change, "key": rule.key, "rule": rule.text}
        for path, change in sorted(changes.items())
        for rule in rules
        if _covers(rule.protects, names_of(path, scan.watch.links), is_folder=path in folders)
        and not (rule.allow_new and change == "created")
    ]
    checked = sum(bool(rule.protects) for rule in rules)
    data = {"ok": not broken, "base": commit, "rules_checked": checked, "violations": broken}
    paths = counted(len({each["path"] for each in broken}), "protected path")
    known = [*git.tree(commit, None), *scan.files, *changes] if globs else []
    known = [name for path in known for name in names_of(path, scan.watch.links)]
    idle = [
        heading(f"{one_line(glob)} matches no file.", "warn")
        for glob in dict.fromkeys(globs)
        if not _covers([glob], known, is_folder=False)
    ]
    lines = [*_lines(name, broken, checked, changes), *idle]
    return Result(data, lines, f"check failed: {paths} changed" if broken else None)


def _covers(globs: Sequence[str], names: Sequence[str], *, is_folder: bool) -> bool:
    return any(
        matches(glob, name)
        or (is_folder and glob.removeprefix("./").lstrip("/").startswith(f"{name}/"))
        for glob in globs
        for name in names
    )


def _answer(git: Git, *arguments: str) -> str:
    return os.fsdecode(git.run(*arguments).stdout).strip()


def _committed_since(git: Git, fork: str) -> tuple[dict[str, str], set[str]]:
    """Also those of the paths that may stand for a folder. A rename deletes and creates."""
    asked = ("diff-tree", "-r", "-z", "--raw", "--no-renames", "--ignore-submodules=none")
    words = git.ask(*asked, fork, "HEAD").split(b"\0")
    entries = dict(zip(map(spelled, words[1::2]), words[::2], strict=False))
    changes = {path: _CHANGES.get(entry[-1:], "modified") for path, entry in entries.items()}
    return changes, {
        path for path, entry in entries.items() if entry.startswith(_LINK_OR_SUBMODULE)
    }


def _uncommitted(git: Git, scan: Scan) -> dict[str, str]:
    at_head = git.tree(scan.head, scan.files)
    changes: dict[str, str] = {}
    for path, hash in scan.files.items():
        if path not in at_head:
            # No pull request carries an ignored file, or one of another repository.
            changes |= {} if path in scan.hidden else {path: "created"}
        elif hash == ABSENT:
            changes[path] = "deleted"
        elif path not in scan.filtered:
            changes[path] = "modified"
    return changes


def _lines(
    base: str, broken: list[dict[str, str]], checked: int, changes: dict[str, str]
) -> Iterator[Line]:
    if broken:
        yield heading(f"The changes since {base} break its rules.", "bad")
    elif checked:
        files, rules = counted(len(changes), "changed file"), counted(checked, "rule")
        yield heading(f"No rule is broken ({files}, against {rules} of {base}).", "good")
    else:
        yield heading(f"Nothing was checked: no {RULES_FILE} in {base} protects a path.", "warn")
    for each in broken:
        yield f'  {one_line(each["path"])} was {each["change"]}, against "{one_line(each["rule"])}"'
    if RULES_FILE in changes:
        yield heading(f"{RULES_FILE} has changed. That counts once it is in {base}.", "warn")
