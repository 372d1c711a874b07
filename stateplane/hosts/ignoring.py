"""Keeping a file that we wrote out of commits, and out of the reach of `git clean -fd`."""

from contextlib import suppress
from pathlib import Path

from stateplane_core.base.locations import git_folders
from stateplane_core.workspace.git_command import GitCommand, WorkspaceError


def add(root: Path, file: str, entry: bytes | None = None) -> Path | None:
    """The list that the file was added to, if git would otherwise have shown it as untracked."""
    exclude = _exclude_file(root)
    if not exclude or not _git_lists(root, file, "--others", "--exclude-standard"):
        return None
    exclude.parent.mkdir(exist_ok=True)
    old = exclude.read_bytes() if exclude.exists() else b""
    exclude.write_bytes(old + (b"\n" if old[-1:].strip() else b"") + (entry or _entry(file)))
    return exclude


def remove(root: Path, file: str) -> None:
    exclude = _exclude_file(root)
    if exclude and exclude.exists() and _entry(file) in (old := exclude.read_bytes()):
        exclude.write_bytes(old.replace(_entry(file), b""))


def is_tracked(root: Path, file: str) -> bool:
    return _git_lists(root, file, "--cached")


def _entry(file: str) -> bytes:
    return f"# StatePlane's hooks name paths on this machine.\n/{file}\n".encode()


def _exclude_file(root: Path) -> Path | None:
    folders = git_folders(root)
    return folders[1] / "info" / "exclude" if folders else None


def _git_lists(root: Path, file: str, *options: str) -> bool:
    with suppress(WorkspaceError):
        return bool(GitCommand(root, root).ask("ls-files", *options, "--", file))
    return False
