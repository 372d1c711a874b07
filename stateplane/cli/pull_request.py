"""`check --base`: a branch's changes against the rules of the branch that it will join."""

import os
from collections.abc import Iterator
from pathlib import Path

from stateplane.cli.terminal import Line, Result, heading
from stateplane_core.base.errors import InvalidInputError
from stateplane_core.base.locations import repository_root
from stateplane_core.base.text import counted, one_line
from stateplane_core.state.files import ABSENT
from stateplane_core.state.protection import matches
from stateplane_core.workspace.git import Git
from stateplane_core.workspace.names import spelled
from stateplane_core.workspace.rules_file import RULES_FILE, in_commit, rules_in

_CHANGES = {b"A": "created", b"D": "deleted"}
_FETCH = "In a shallow clone, run `git fetch --unshallow` first, or check out with fetch-depth: 0."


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
    changes = _changes_since(git, fork)
    broken = [
        {"path": path, "change": change, "key": rule.key, "rule": rule.text}
        for path, change in sorted(changes.items())
        for rule in rules
        if any(matches(glob, path) for glob in rule.protects)
        and not (rule.allow_new and change == "created")
    ]
    checked = sum(bool(rule.protects) for rule in rules)
    data = {"ok": not broken, "base": commit, "rules_checked": checked, "violations": broken}
    paths = counted(len({each["path"] for each in broken}), "protected path")
    lines = _lines(name, broken, checked, changes)
    return Result(data, lines, f"check failed: {paths} changed" if broken else None)


def _answer(git: Git, *arguments: str) -> str:
    return os.fsdecode(git.run(*arguments).stdout).strip()


def _changes_since(git: Git, fork: str) -> dict[str, str]:
    """With what is not committed yet. A rename is a deletion and a creation."""
    asked = ("diff-tree", "-r", "-z", "--name-status", "--no-renames", "--ignore-submodules=none")
    words = git.ask(*asked, fork, "HEAD").split(b"\0")
    changes = {
        path: "created" if old == ABSENT else "modified" if _is_there(git, path) else "deleted"
        for path, old in git.status().committed.items()
    }
    for letter, path in zip(words[::2], words[1::2], strict=False):
        changes[path] = _CHANGES.get(letter, "modified")
    return {spelled(path): change for path, change in changes.items()}


def _is_there(git: Git, path: bytes) -> bool:
    return os.path.lexists(git.root / os.fsdecode(path))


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
