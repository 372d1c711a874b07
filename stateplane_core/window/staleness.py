"""Which passages later calls have outdated. Old code must never pass for current."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from itertools import chain, groupby

from stateplane_core.window.passages import Passage, passage
from stateplane_core.window.past_calls import PastCall, Source

_WRITES_FILES = re.compile(r"""open\([^\n]{0,200}['"][wa]\+?['"]|write_text|writeFile""")
_QUOTED_PATH = re.compile(r"""['"]([\w./-]{1,200}\.\w{1,8})['"]""")
_MOVES_THE_TREE = re.compile(
    r"\bgit (?:-C \S+ )?(?:stash|reset|checkout|switch|restore|apply|revert|pull|merge|rebase)\b"
    r"|(?:^|[;&|] ?)patch\b"
)
_SHOWS_UNNAMED_FILES = re.compile(
    r"\bgit (?:-C \S+ )?(?:show|diff|log)\b|\bxargs\b| -exec |--no-filename"
    r"|\b(?:cat|head|tail|nl|sed|awk) [^|;&\n]{0,200}\*|\b(?:grep|rg) (?:-\w+ )*-\w*[hI]"
)
_NAMES_ITS_FILE = re.compile(r"[\w./-]{1,300}\.\w{1,8}(?:[:-]|$)")
# A shorter line, such as a closing bracket, stands in too many places to say which one went.
_TELLING_CHARS = 8

IsOutdated = Callable[[str], bool]


class LaterCalls:
    """Walk a transcript from its end: ask what still holds of a call, then add the call.

    Where an edit says what it replaced, only those lines go. After any other change to a file,
    all that was seen of it goes.
    """

    def __init__(self, edited: Collection[str], count: Callable[[str], int]) -> None:
        self._edited = edited
        self._count = count
        self._replaced: dict[str, set[str]] = {}
        self._removed: set[str] = set()
        self._rewritten: set[str] = set()
        self._created: set[str] = set()
        self._repeated: set[tuple[str, str]] = set()

    def add(self, call: PastCall) -> None:
        reading = call.reading
        self._repeated.add((reading.summary, call.command))
        in_part = {written.path for written in reading.written if not written.whole}
        claimed = (path for edit in reading.edits for path in (edit.path, edit.old_path) if path)
        self.add_rewritten(path for path in claimed if path not in in_part)
        self._created.update(edit.path for edit in reading.edits if edit.change == "created")
        for written in reading.written:
            old = {line for line in map(str.strip, written.old.splitlines()) if line}
            telling = {line for line in old if len(line) >= _TELLING_CHARS}
            gone = {line for line in old if line not in written.new}
            self._replaced.setdefault(written.path, set()).update(
                telling if telling & gone else old
            )
            self._removed |= telling & gone
        # Without a workspace, nothing else tells of a script that rewrites a file.
        scripts = [written.new for written in reading.written if written.whole]
        if reading.kind == "shell":
            scripts.append(call.command)
            if _MOVES_THE_TREE.search(call.command):
                self.add_rewritten(self._edited)
        for script in filter(_WRITES_FILES.search, scripts):
            self.add_rewritten(_QUOTED_PATH.findall(script))

    def add_rewritten(self, paths: Iterable[str]) -> None:
        self._rewritten.update(paths)

    def surviving(self, call: PastCall, source: Source) -> Sequence[Passage]:
        if source.kind == "ran":
            return source.passages
        if source.kind == "said":
            return self._without(source.passages, self._removed)
        if source.kind != "wrote" and (call.reading.summary, call.command) in self._repeated:
            return ()
        if path := source.path:
            if _covering(self._rewritten, path):
                return ()
            replaced = map(self._replaced.__getitem__, _covering(self._replaced, path))
            return self._without(source.passages, set().union(*replaced))
        # An error from before an edit may be fixed by now; state says which ones stand.
        if call.reading.failed and (self._rewritten or self._replaced):
            return ()
        # After a `cd`, a command and its hits spell a path only in part.
        names = {path.rpartition("/")[2] for path in self._rewritten} - {"."}
        if any(name in call.command for name in names if "." in name):
            return ()
        if source.kind == "found" and any("*" in name for name in names):
            return ()
        passages: Sequence[Passage] = source.passages
        if self._rewritten - self._created and _SHOWS_UNNAMED_FILES.search(call.command):
            passages = self._cut(passages, lambda line: not _NAMES_ITS_FILE.match(line))
        hits = {f"{name}{mark}" for name in names for mark in (":-" if "." in name else "/")}
        return self._without(passages, self._removed | hits)

    def _without(self, passages: Sequence[Passage], fragments: set[str]) -> Sequence[Passage]:
        if not fragments:
            return passages
        lines = list(chain.from_iterable(part.lines for part in passages))
        whole = "\n".join(lines)
        present = [fragment for fragment in fragments if fragment in whole]
        if not present:
            return passages
        outdated = {line for fragment in present for line in lines if fragment in line}
        return self._cut(passages, outdated.__contains__)

    def _cut(self, passages: Sequence[Passage], is_outdated: IsOutdated) -> Sequence[Passage]:
        return [rest for part in passages for rest in self._rest_of(part, is_outdated)]

    def _rest_of(self, part: Passage, is_outdated: IsOutdated) -> Iterator[Passage]:
        if not any(map(is_outdated, part.lines)):
            yield part
            return
        offset = 0
        for outdated, run in groupby(part.lines, is_outdated):
            lines = list(run)
            if not outdated:
                number = part.number and part.number + offset
                yield passage(part.start + offset, number, lines, self._count)
            offset += len(lines)


def _covering(changed: Iterable[str], path: str) -> list[str]:
    # The quick test first: a long run compares hundreds of paths with hundreds.
    near = (other for other in changed if other in path or path in other or "*" in other)
    return [other for other in near if _covers(other, path)]


def _covers(changed: str, path: str) -> bool:
    """Calls spell one file in several ways, and a shell names folders and patterns too."""
    if changed == path or path.endswith(f"/{changed}") or changed.endswith(f"/{path}"):
        return True
    return path.startswith(f"{changed}/") or ("*" in changed and fnmatchcase(path, changed))
