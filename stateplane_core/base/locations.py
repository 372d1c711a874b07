"""Where the repository and its store are. The hooks import this on every call, so keep it light.

Users name the store `.stateplane/state.db`. In a checkout, its home is inside git's own folder,
which `git clean` and `git stash` leave alone and every worktree can find.
"""

import os
import zlib
from contextlib import suppress
from pathlib import Path

STORE_PATH = Path(".stateplane", "state.db")

_HOME = Path("stateplane", "state.db")
_WORKSPACE_ID = "stateplane-workspace"


def repository_root(start: Path) -> Path | None:
    # In a linked work tree or a submodule, `.git` is a file.
    return _nearest_holding(Path(".git"), start)


def default_store(start: Path) -> Path:
    """The store's name. `store_file` says where it is."""
    root = repository_root(start) or _nearest_holding(STORE_PATH, start) or start.resolve()
    return root / STORE_PATH


def store_file(name: Path) -> Path:
    """The file that a store's path names. It may not exist yet."""
    if not (home := store_home(name)):
        return name
    # In this order, because a move fills the home first.
    unmoved = unmoved_store(name)
    return home if not unmoved or os.path.exists(home) else unmoved


def store_home(name: Path) -> Path | None:
    """Its place in git's folder. None for any path but a checkout's default store."""
    if not (folders := _git_folders_of_store(name)):
        return None
    own, shared = folders
    has_its_own = own != shared and (_is_taken(name) or os.path.exists(own / _HOME))
    return (own if has_its_own else shared) / _HOME


def unmoved_store(name: Path) -> Path | None:
    """What stands in a work tree in place of the link to this store's home."""
    if not (folders := _git_folders_of_store(name)):
        return None
    if _is_taken(name):
        return name
    own, shared = folders
    if own == shared or shared.name != ".git" or os.path.exists(own / _HOME):
        return None
    return main if _is_taken(main := shared.parent / STORE_PATH) else None


def pending_folders(name: Path) -> list[Path]:
    """Where writes wait for this store: by its home, or by its name if git's folder is shut."""
    best, *others = (Path(f"{file}.pending") for file in (store_home(name), name) if file)
    # A link could lead out of the work tree.
    return [best, *(f for f in others if not (os.path.islink(f) or os.path.islink(f.parent)))]


def gather_pending(name: Path) -> None:
    """Take waiting writes out of the reach of `git clean`, if we may."""
    safe, *exposed = pending_folders(name)
    for folder in exposed:
        for below, _, files in os.walk(folder):
            for file in (Path(below, file) for file in files):
                with suppress(OSError):
                    moved = safe / file.relative_to(folder)
                    make_private_folder(moved.parent)
                    file.rename(moved)


def make_private_folder(folder: Path) -> None:
    for step in (*reversed(folder.parents), folder):
        if not step.exists():
            step.mkdir(0o700, exist_ok=True)


def worktree_id(start: Path, store: Path | None) -> str | None:
    """The id of the linked worktree around `start`, or None. `store` is None for a server."""
    root = repository_root(start)
    folders = git_folders(root) if root else None
    if not root or not folders or folders[0] == folders[1]:
        return None
    own = folders[0]
    # No other checkout uses a store of this worktree's, and 0.1.0 wrote there as "default".
    if store and any(map(store_file(store).resolve().is_relative_to, (root, own))):
        return None
    with suppress(OSError):
        if kept := (own / _WORKSPACE_ID).read_text("ascii", "replace").strip():
            return kept
    # Git writes this file once. So a sandboxed command, which cannot keep the id, gets the same.
    made = os.stat(own / "commondir")
    label = own.name.encode("ascii", "ignore").decode()[:40]
    fresh = f"{label}-{zlib.crc32(b'%d %d' % (made.st_mtime_ns, made.st_ino)):08x}"
    with suppress(OSError):
        (own / _WORKSPACE_ID).write_text(fresh)
    return fresh


def git_folders(root: Path) -> tuple[Path, Path] | None:
    """A checkout's own git folder and its repository's. They differ only in a linked worktree."""
    own = _followed(root / ".git", b"gitdir: ") or (root / ".git").resolve()
    if not os.path.exists(own / "HEAD"):
        return None
    return own, _followed(own / "commondir", b"") or own


def _git_folders_of_store(name: Path) -> tuple[Path, Path] | None:
    is_default = name.parts[-2:] == STORE_PATH.parts
    # Users may link to a store that they have. We make none where a link leads: anyone can set it.
    if not is_default or (is_linked_away(name) and os.path.exists(name)):
        return None
    return git_folders(name.parents[1])


def is_linked_away(name: Path) -> bool:
    return os.path.islink(name.parent) or _is_users_link(name)


def _is_users_link(name: Path) -> bool:
    try:
        target = name.readlink()
    except OSError:
        return False
    return target.is_absolute() or target.parts[-2:] != _HOME.parts


def _is_taken(name: Path) -> bool:
    try:
        size = name.stat().st_size
        return _is_users_link(name) if name.is_symlink() else size > 0
    except OSError:
        return False


def _followed(file: Path, prefix: bytes) -> Path | None:
    try:
        line = file.read_bytes().removeprefix(prefix).rstrip(b"\r\n")
        return (file.parent / os.fsdecode(line)).resolve()
    except (OSError, ValueError):
        return None


def _nearest_holding(entry: Path, start: Path) -> Path | None:
    start = start.resolve()
    return next((at for at in (start, *start.parents) if os.path.exists(at / entry)), None)
