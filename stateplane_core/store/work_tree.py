"""What we keep in a work tree: a `.stateplane` folder that ignores itself, and a link to the store.

Both can be lost at any time. Neither is made again while a stash holds it, or the pop would fail.
"""

import os
import subprocess
from contextlib import suppress
from pathlib import Path

from stateplane_core.base import locations


def ignore_folder(folder: Path) -> None:
    ignore = folder / ".gitignore"
    with suppress(OSError):
        is_ours = folder.name == locations.STORE_PATH.parent.name and not ignore.is_symlink()
        if is_ours and not _has_content(ignore):
            ignore.write_text("*\n")


def restore_folder(name: Path) -> bool:
    """Make the folder of a checkout's default store, and say whether we may put the link in it."""
    folders = locations.git_folders(name.parents[1])
    if not folders or _is_stashed(folders[1]):
        return False
    name.parent.mkdir(0o700, exist_ok=True)
    ignore_folder(name.parent)
    return True


def restore_link(name: Path, file: Path) -> None:
    """For other programs, such as `sqlite3`. We find the store without it."""
    with suppress(OSError):
        is_file = not name.is_symlink() and _has_content(name)
        is_in_the_way = is_file or locations.is_linked_away(name)
        if not is_in_the_way and name.resolve() != file.resolve() and restore_folder(name):
            link(name, file)


def link(name: Path, file: Path) -> None:
    draft = name.with_name(f"link-{os.urandom(8).hex()}")
    # Relative, so that a copy of the checkout leads to its own store.
    draft.symlink_to(os.path.relpath(file, name.parent.resolve()))
    draft.replace(name)


def _has_content(file: Path) -> bool:
    # An empty file is what a full disk or a kill left behind.
    return file.exists() and file.stat().st_size > 0


def _is_stashed(git_folder: Path) -> bool:
    def git(*arguments: str, lines: str = "") -> str:
        command = ["git", f"--git-dir={git_folder}", *arguments]
        # Fetching a missing object would run what the repository configures.
        env = {**os.environ, "GIT_ALLOW_PROTOCOL": ""}
        done = subprocess.run(
            command, input=lines.encode(), env=env, capture_output=True, timeout=5
        )
        return done.stdout.decode("ascii", "replace")

    if not any((git_folder / mark).exists() for mark in ("logs/refs/stash", "reftable")):
        return False
    try:
        stashes = git("rev-list", "--walk-reflogs", "refs/stash", "--").split()
        # A stash's third parent holds its untracked and ignored files.
        asked = "".join(f"{stash}^3:{locations.STORE_PATH.parent}\n" for stash in stashes)
        return "tree" in git("cat-file", "--batch-check=%(objecttype)", lines=asked).split()
    except (OSError, subprocess.TimeoutExpired):
        return True
