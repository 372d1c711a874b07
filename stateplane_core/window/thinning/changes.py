"""What later steps have outdated. Old code must never pass for current."""

import re
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

from stateplane_core.window.thinning.deeds import Deed, file_name, paths_in
from stateplane_core.window.thinning.past import PastStep

# Stands for files that a call shows without naming them.
SOME_FILES = "*"
# A step's index, and a deed's place in it.
When = tuple[int, int]

_SHOWS_UNNAMED_FILES = re.compile(
    r"\bgit (?:-C \S+ )?(?:show|diff)\b|\bxargs\b| -exec |--no-filename"
    r"|\b(?:cat|head|tail|nl|sed|awk) [^|;&\n]{0,200}\*|\b(?:grep|rg) (?:-\w+ )*-\w*[hI]"
)


class Changes:
    """When each file, and each of its lines, was last changed."""

    def __init__(self, steps: Sequence[PastStep], on_disk: Sequence[tuple[int, str]]) -> None:
        self._order = {deed: (s.index, n) for s in steps for n, deed in enumerate(s.deeds)}
        # By bare name first: a long run would compare hundreds of paths with hundreds.
        self._files: dict[str, dict[str, When]] = {}
        self._folders_and_patterns: dict[str, When] = {}
        self._removed: dict[str, dict[str, When]] = {}
        self._removed_since: dict[Deed, frozenset[str]] = {}
        self._latest = (-1, 0)
        self._asked = {deed.identity: deed for deed in self._order}
        deeds = list(self._order)
        pending = list(reversed(on_disk))
        for deed, following in zip(deeds, [*deeds[1:], None], strict=False):
            self._add(deed)
            while pending and (following is None or pending[-1][0] < (following.event or 0)):
                event, path = pending.pop()
                if event > (deed.event or 0):
                    self._add_from_disk(path, self._order[deed])

    def is_edited(self, name: str) -> bool:
        return name in self._files

    def repeat_of(self, deed: Deed) -> Deed | None:
        """The last later call that asked for the same."""
        last = self._asked[deed.identity]
        return None if last is deed else last

    def since(self, deed: Deed, paths: Iterable[str]) -> list[str]:
        """Those of the paths that changed after the deed."""
        when = self._order[deed]
        if self._latest <= when:
            return []
        broad = [path for path, at in self._folders_and_patterns.items() if at > when]
        return [
            path
            for path in paths
            if path == SOME_FILES
            or self._last_change(path) > when
            or any(_holds(other, path) for other in broad)
        ]

    def removed_since(self, deed: Deed) -> frozenset[str]:
        """The lines that later edits took out of the deed's files."""
        if deed not in self._removed_since:
            self._removed_since[deed] = self._find_removed_since(deed)
        return self._removed_since[deed]

    def _find_removed_since(self, deed: Deed) -> frozenset[str]:
        when = self._order[deed]
        names = (
            path
            for own in deed.files
            for path in self._files.get(file_name(own), ())
            if _is_same(own, path)
        )
        files = (self._removed.get(path, {}) for path in names)
        return frozenset(line for lines in files for line, at in lines.items() if at > when)

    def _add(self, deed: Deed) -> None:
        when = self._order[deed]
        moved = (
            [path for own in self._files.values() for path in own] if deed.moves_the_tree else []
        )
        for path in (*deed.changes, *moved):
            self._note(path, when)
        if moved:
            # The lines that edits took out may be back.
            self._removed.clear()
        for path, lines in deed.removed:
            self._removed.setdefault(path, {}).update(dict.fromkeys(lines, when))

    def _add_from_disk(self, path: str, after: When) -> None:
        """The log knows of changes that no call owns up to: a formatter's, or the user's."""
        step, place = after
        if self._last_change(path)[0] != step:
            self._note(path, (step, place + 1))

    def _note(self, path: str, when: When) -> None:
        name = file_name(path)
        if "*" in path or "." not in name[1:]:
            self._folders_and_patterns[path] = when
        self._files.setdefault(name, {})[path] = when
        self._latest = max(self._latest, when)

    def _last_change(self, path: str) -> When:
        alike = self._files.get(file_name(path), {})
        return max((at for other, at in alike.items() if _is_same(other, path)), default=(-1, 0))


def files_shown(deed: Deed, text: str) -> list[str]:
    """The files whose content may be in this text, which is from the deed's result."""
    if deed.reading.kind == "edit" or (
        deed.reading.kind == "view" and len(deed.reading.viewed) == 1
    ):
        return list(deed.files)
    unnamed = [SOME_FILES] if text and _SHOWS_UNNAMED_FILES.search(deed.command) else []
    return list(dict.fromkeys([*deed.files, *paths_in(text), *unnamed]))


def _is_same(path: str, other: str) -> bool:
    """Calls spell one file in several ways."""
    path, other = path.removeprefix("./"), other.removeprefix("./")
    return path == other or path.endswith(f"/{other}") or other.endswith(f"/{path}")


def _holds(folder_or_pattern: str, path: str) -> bool:
    if folder_or_pattern == "." or f"/{folder_or_pattern}/" in f"/{path}":
        return True
    return "*" in folder_or_pattern and fnmatchcase(f"/{path}", f"*{folder_or_pattern}")
