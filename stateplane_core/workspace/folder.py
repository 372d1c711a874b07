"""Listing a workspace that git does not track."""

import os
from pathlib import Path

from stateplane_core.workspace.git import WorkspaceError
from stateplane_core.workspace.names import Unwatched, spelled

MOST_ENTRIES = 50_000


def list_files(root: Path, unwatched: Unwatched) -> list[bytes]:
    files: list[bytes] = []
    folders = [b""]
    for folder in folders:
        try:
            entries = os.scandir(os.path.join(bytes(root), folder))
        except (FileNotFoundError, NotADirectoryError, PermissionError):
            if not folder:
                raise
            continue
        with entries:
            for entry in entries:
                path = folder + entry.name
                if entry.is_dir(follow_symlinks=False):
                    if not unwatched.folder(spelled(path)):
                        folders.append(path + b"/")
                elif not unwatched.file(spelled(path)):
                    files.append(path)
                if len(files) + len(folders) > MOST_ENTRIES:
                    raise WorkspaceError(
                        f"the workspace {root} is not a git repository and holds more than "
                        f"{MOST_ENTRIES:,} files. Run `git init` there, or name a smaller folder."
                    )
    return files
