"""Posting the lookout: what the quick half of a hook must watch until the handler runs again."""

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path

from stateplane.hosts.lookout import Lookout, listing, stamp
from stateplane_core.base.spool import LOOKOUT, Spool
from stateplane_core.base.text import fingerprint
from stateplane_core.state.protection import matches
from stateplane_core.state.records import State
from stateplane_core.store import pending_folders, steering_mark
from stateplane_core.workspace.names import Unwatched

_WILDCARD = re.compile(r"\*\*/|[*?]|\[[^\]]*\]")
# Past this many, stamps would cost more than the handler. Its next look finds the rest.
_MOST_STAMPS = 20_000


class Posting:
    """Each stamp is taken before the handler reads what it stands for, so no change slips by."""

    def __init__(self, spool: Spool, store: str) -> None:
        self._spool = spool
        mark = steering_mark(store)
        if not mark.exists():
            mark.parent.mkdir(0o700, parents=True, exist_ok=True)
            mark.touch()
        self._marks = {str(mark): stamp(str(mark))}
        self._store = store
        self._globs: list[str] = []
        self._files: dict[str, int] = {}
        self._folders: dict[str, tuple[int, str]] = {}

    def watch(self, root: Path, globs: list[str]) -> None:
        self._globs = [glob.rstrip("/").removeprefix("./") for glob in globs]
        for glob in self._globs:
            top = _fixed_start(glob)
            if not (root / top).is_dir():
                self._files[str(root / top)] = stamp(str(root / top))
            for folder, names in self._walk(root, top):
                self._folders[str(folder)] = stamp(str(folder)), listing(str(folder))
                for file in (folder / name for name in names):
                    if matches(glob, file.relative_to(root).as_posix()):
                        self._files[str(file)] = stamp(str(file))

    def post(self, state: State, told: str | None) -> None:
        """`told` is a conversation that has just heard all that this state has for it."""
        newest = (state.open_failures[-1:], state.dismissed[-1:])
        groups = (state.constraints, state.goals, state.violations, *newest)
        news = fingerprint(*(str(record.event) for group in groups for record in group))
        before = Lookout(self._spool).seen
        others = before["told"] if before.get("news") == news else []
        # A test run in a sandbox leaves its notes in the last of these.
        outbox = str(pending_folders(self._store)[-1])
        seen = {
            "root": self._spool.root,
            "marks": {**self._marks, outbox: stamp(outbox)},
            "news": news,
            "told": [other for other in others[-100:] if other != told]
            + [told] * (told is not None),
            "globs": [_WILDCARD.split(glob.lower()) for glob in self._globs],
            "files": self._files,
            "folders": self._folders,
        }
        self._spool.write(LOOKOUT, json.dumps(seen).encode())

    def _walk(self, root: Path, top: str) -> Iterator[tuple[Path, list[str]]]:
        unwatched = Unwatched(root, [])
        for folder, subfolders, files in os.walk(root / top):
            if len(self._files) + len(self._folders) > _MOST_STAMPS:
                return
            here = Path(folder).relative_to(root)
            subfolders[:] = [s for s in subfolders if not unwatched.folder((here / s).as_posix())]
            yield Path(folder), files


def _fixed_start(glob: str) -> str:
    """The path that holds all that the glob matches. Without a slash, it matches at any depth."""
    if "/" not in glob:
        return ""
    fixed, *rest = _WILDCARD.split(glob.lstrip("/"))
    return fixed.rpartition("/")[0] if rest else fixed
