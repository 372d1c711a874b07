"""Reading each call from the folder that the agent worked in, which may be on another machine."""

import re
from collections.abc import Iterable
from pathlib import Path

from stateplane_core.base.locations import repository_root
from stateplane_core.capture.call import ToolCall
from stateplane_core.capture.paths import is_within
from stateplane_core.capture.reading import Reading
from stateplane_core.recording.hook import Reader
from stateplane_core.state.ledger import put
from stateplane_core.transcript.items import Call

_CALLS_KEPT = 10_000
_WORKTREE = re.compile(r".*/\.claude/worktrees/[^/]+")


class FolderReader(Reader):
    """Paths are spelt from the project's root, as they are in a live session."""

    def __init__(self, start: str) -> None:
        super().__init__()
        self._root = _root_of(start.replace("\\", "/")) if start else None
        self._folders: dict[str | None, str] = {}

    def note(self, calls: Iterable[Call], folder: str) -> None:
        for call in calls if folder else ():
            put(self._folders, call.id, folder.replace("\\", "/"), _CALLS_KEPT)

    def read(self, call: ToolCall, root: Path | None) -> Reading:
        if self._root is None:
            return super().read(call, None)
        folder = self._folders.get(call.call_id, self._root)
        top = worktree[0] if (worktree := _WORKTREE.match(folder)) else self._root
        self._start = (folder[len(top) :].strip("/") or ".") if is_within(folder, top) else folder
        return super().read(call, Path(top))


def _root_of(start: str) -> str:
    try:
        here = Path(start)
        root = repository_root(here) if here.is_absolute() and here.is_dir() else None
    except (OSError, ValueError):
        return start
    # The log's own spelling is kept, which may go through a link.
    above = (at for at in (here, *here.parents) if root and at.resolve() == root)
    return next(above, here).as_posix()
