"""Telling, without the core, that there is nothing to say. In any doubt, there may be.

Each run of the handler leaves what this needs (see `posting`): how the protected files and the
store's marks looked then, and which conversations had heard all the news.
"""

import os

from stateplane.hosts.event import json_object
from stateplane_core.base.spool import LOOKOUT, Spool

# A rule that is set from another machine leaves no mark here.
_TRUSTED_SECONDS = 60


def stamp(path: str) -> int:
    """It changes with a file's content, or with the names in a folder."""
    try:
        status = os.lstat(path)
    except OSError:
        return 0
    return status.st_ctime_ns + status.st_mtime_ns + status.st_size


def listing(folder: str) -> str:
    try:
        return "/".join(sorted(set(os.listdir(folder)) - {"__pycache__"}))
    except OSError:
        return ""


class Lookout:
    def __init__(self, spool: Spool) -> None:
        self._root = spool.root
        try:
            seen = json_object(spool.read(LOOKOUT))
        except ValueError:
            seen = {}
        self.seen = seen if seen.get("root") == spool.root else {}
        self._is_current = (
            bool(self.seen)
            and spool.age(LOOKOUT) < _TRUSTED_SECONDS
            and all(stamp(path) == then for path, then in self.seen["marks"].items())
        )

    def has_told(self, conversation: str) -> bool:
        return self._is_current and conversation in self.seen["told"]

    def may_protect(self, paths: list[str]) -> bool:
        if not self._is_current:
            return True
        spelled = [spell(path) for path in paths for spell in (os.path.normpath, os.path.realpath)]
        inside = [path.removeprefix(self._root).replace(os.sep, "/").lower() for path in spelled]
        return any(
            all(part in path for part in parts) for parts in self.seen["globs"] for path in inside
        )

    def saw_protected_change(self) -> bool:
        files, folders = self.seen.get("files", {}), self.seen.get("folders", {})
        return any(stamp(path) != then for path, then in files.items()) or any(
            stamp(path) != then and listing(path) != names
            for path, (then, names) in folders.items()
        )
