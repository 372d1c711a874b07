"""Where a host's hooks keep their files, and which session they record to.

The hook around each tool call imports this, and has no time to import `pathlib`.
"""

import os

_FOLDER = "stateplane-hooks"
_OUTSIDE_GIT = os.path.join(".stateplane", "hooks")


def hooks_folder(root: str) -> str:
    """Of this work tree alone. Inside git's own folder, `git clean` and `git stash` pass it by."""
    git = _git_folder(root)
    return os.path.join(git, _FOLDER) if git else os.path.join(root, _OUTSIDE_GIT)


def session_file(root: str) -> str:
    """It names the session, for all work trees of the repository."""
    git = _git_folder(root)
    folder = os.path.join(_common(git), _FOLDER) if git else hooks_folder(root)
    return os.path.join(folder, "session")


def hooked_root(start: str) -> str | None:
    """The work tree around `start`, if its repository has hooks."""
    while not os.path.exists(session_file(start)):
        if _git_folder(start) or start == (start := os.path.dirname(start)):
            return None
    return start


def hooked_session(start: str) -> str | None:
    root = hooked_root(start)
    return (root and _line_in(session_file(root))) or None


def _git_folder(root: str) -> str | None:
    git = os.path.join(root, ".git")
    if os.path.isdir(git):
        return git
    link = _line_in(git)
    return os.path.join(root, link.removeprefix("gitdir: ")) if link else None


def _common(git: str) -> str:
    return os.path.normpath(os.path.join(git, _line_in(os.path.join(git, "commondir"))))


def _line_in(path: str) -> str:
    try:
        with open(path, "rb") as file:
            return file.readline().decode("utf-8", "surrogateescape").rstrip("\r\n")
    except (OSError, ValueError):
        return ""
