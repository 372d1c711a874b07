"""One look at the disk."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from stateplane_core.events.payloads import Checkout, Watch
from stateplane_core.state.files import ABSENT
from stateplane_core.workspace.contents import Contents, list_files
from stateplane_core.workspace.git import Git
from stateplane_core.workspace.hidden import Hidden, Protected, links_among
from stateplane_core.workspace.history import merge_in_progress, newest_made, reflog
from stateplane_core.workspace.names import Unwatched, spelled


class Scan(NamedTuple):
    """A commit, and the hash of each file that differs from it. Outside git, all files differ."""

    head: str | None
    files: dict[str, str]
    watch: Watch
    # Files that are here only because they are protected, and those of them that git ignores.
    hidden: frozenset[str] = frozenset()
    ignored: frozenset[str] = frozenset()
    # These are always here, since we run no filter to compare them with a commit.
    filtered: frozenset[str] = frozenset()
    # The hashes at `head` that this look happened to learn.
    committed: dict[str, str] | None = None


def scan_folder(root: Path, contents: Contents, unwatched: Unwatched, known: Watch) -> Scan:
    hashes = contents.hashes(list_files(root, unwatched), "sha1", None)
    links = links_among(root, hashes) if known.protects else {}
    watch = Watch(checkouts={"": Checkout()}, protects=known.protects, links=links)
    return Scan(None, {spelled(path): hashes[path] for path in sorted(hashes)}, watch)


def scan_repository(git: Git, contents: Contents, unwatched: Unwatched, known: Watch) -> Scan:
    status = git.status(ignored=bool(known.protects))
    checkout = known.checkouts.get("") or Checkout(began=newest_made(reflog(git)))
    checkout = checkout.model_copy(update={"merging": merge_in_progress(git, status.head)})
    listed = {
        path: at for path, at in status.committed.items() if not unwatched.file(spelled(path))
    }
    filtered = [entry for entry in git.filtered() if not unwatched.file(spelled(entry.path))]
    links: dict[str, str] = {}
    if known.protects:
        tracked = (entry.path for entry in git.tracked(only_unusual=True) if entry.is_link)
        ignored = (path for path in status.ignored if not path.endswith(b"/"))
        links = links_among(git.root, {*tracked, *listed, *ignored})
    hidden = Hidden(git.root, Protected(known.protects, links), known, unwatched)
    if known.protects:
        hidden.search(git, status, checkout)
    committed = hidden.files | {entry.path: entry.hash for entry in filtered} | listed
    hashes = contents.hashes(committed, git.hash_algorithm(status.head), git)
    files = {
        spelled(path): hash
        for path in committed
        if (hash := hashes.get(path, ABSENT)) != committed[path]
        # A file of another repository is in no commit of this one.
        and (hash or committed[path] or path in listed)
    }
    return Scan(
        status.head,
        files,
        Watch(checkouts=hidden.checkouts or {"": checkout}, protects=known.protects, links=links),
        hidden=_names(hidden.files.keys() - listed.keys()),
        ignored=_names(hidden.ignored),
        filtered=_names(entry.path for entry in filtered),
        committed={spelled(path): hash for path, hash in listed.items() if hash is not None},
    )


def _names(paths: Iterable[bytes]) -> frozenset[str]:
    return frozenset(map(spelled, paths))
