"""Which commits are the agent's: by HEAD's reflog, those made in this work tree since it began."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from stateplane_core.state.files import ABSENT
from stateplane_core.workspace.git import OBJECT_ID, Git
from stateplane_core.workspace.names import spelled

_MOST_ENTRIES = 2000
# HEAD went to a commit that existed already. Git does not translate these words.
_MOVE = re.compile(
    r"(?:checkout|reset|clone|branch): |initial pull"
    r"|(?:pull|merge|rebase)\b(?:.*: fast-forward$|.*? \((?:start|finish|abort|reset)\): )",
    re.IGNORECASE,
)
_REPLAY = re.compile(r"(?:pull|rebase)\b.*? \((?:pick|reword|edit|continue|squash|fixup)\): ")
_FORMAT = "--format=%H%x00%P%x00%at %ae %s%x00%gs"

# The base, this branch's commit, and the other's.
Merging = tuple[str, str, str]


class Entry(NamedTuple):
    commit: str
    parents: list[str]
    # Its author, time and subject, which a rebase keeps.
    authorship: str
    action: str


def reflog(git: Git) -> list[Entry]:
    """Newest first. Empty where the repository keeps none."""
    output = git.run("log", "--walk-reflogs", f"-{_MOST_ENTRIES}", _FORMAT, "HEAD", "--").stdout
    rows = (line.split("\0") for line in output.decode(errors="replace").split("\n"))
    return [Entry(row[0], row[1].split(), *row[2:]) for row in rows if len(row) == 4]


def newest_made(entries: list[Entry]) -> str:
    return next((entry.commit for entry in entries if not _MOVE.match(entry.action)), "")


class OwnCommits:
    def __init__(self, entries: list[Entry], began: str) -> None:
        # Each with the commit at which HEAD stood before, oldest first.
        self.made: list[tuple[Entry, str | None]] = []
        self.merges: list[Entry] = []
        # A rebase stopped at a conflict in a commit that is not the agent's.
        self.resolved: list[Entry] = []
        since = []
        for entry, before in zip(entries, [*entries[1:], None], strict=False):
            if not _MOVE.match(entry.action):
                if entry.commit == began:
                    break
                since.append((entry, before.commit if before else None))
        self.authorships: set[str] = set()
        for entry, commit in reversed(since):
            is_replayed = _REPLAY.match(entry.action)
            if len(entry.parents) > 1 and "(amend)" not in entry.action.partition(":")[0]:
                self.merges.append(entry)
            elif not is_replayed or entry.authorship in self.authorships:
                self.made.append((entry, commit or next(iter(entry.parents), None)))
                self.authorships.add(entry.authorship)
            elif "(continue)" in is_replayed[0]:
                self.resolved.append(entry)


def merge_in_progress(git: Git, head: str | None) -> Merging | None:
    folder = git.own_folder()
    if head and (theirs := _commit_in(folder / "MERGE_HEAD")):
        base = merge_base(git, head, theirs)
        return (base, head, theirs) if base else None
    # Git may leave REBASE_HEAD behind.
    is_rebasing = any(os.path.isdir(folder / name) for name in ("rebase-merge", "rebase-apply"))
    if head and is_rebasing and (ours := _commit_in(folder / "REBASE_HEAD")):
        base = merge_base(git, f"{ours}^", ours)
        return (base, ours, head) if base else None
    return None


def _commit_in(file: Path) -> str | None:
    text = file.read_text(errors="replace") if os.path.isfile(file) else ""
    return found[0] if (found := OBJECT_ID.match(text)) else None


def was_fetched(git: Git, commit: str) -> bool:
    return _commit_in(git.own_folder() / "FETCH_HEAD") == commit


def renames(git: Git, old: str, new: str) -> Iterator[tuple[str, str]]:
    asked = ("diff-tree", "-r", "-z", "--relative", "--name-status", "-M", "--diff-filter=R")
    words = git.ask(*asked, old, new).split(b"\0")
    return zip(map(spelled, words[1::3]), map(spelled, words[2::3]), strict=True)


def merge_base(git: Git, one: str, other: str) -> str | None:
    return git.run("merge-base", one, other).stdout.decode().strip() or None


def changes_in(git: Git, steps: list[tuple[str, str | None]]) -> Iterator[tuple[str, str, str]]:
    """Path, old hash and new hash, for each commit against the one that is given with it."""
    lines = "".join(f"{commit} {before or ''}".strip() + "\n" for commit, before in steps)
    asked = ("diff-tree", "--stdin", "-r", "-z", "--raw", "--root", "--relative", "--no-renames")
    words = iter(git.ask(*asked, input=lines.encode()).split(b"\0") if steps else ())
    for word in words:
        if word.startswith(b":"):
            old, new = (hash if hash.strip("0") else ABSENT for hash in word.decode().split()[2:4])
            yield spelled(next(words)), old, new
