"""Protected files that `git status` passes over: flagged, ignored, or in another repository."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from stateplane_core.base.text import fingerprint
from stateplane_core.events.payloads import Checkout, Watch
from stateplane_core.state.protection import matches, names_of
from stateplane_core.workspace.contents import list_files
from stateplane_core.workspace.git import Git, Status, WorkspaceError
from stateplane_core.workspace.history import merge_in_progress, newest_made, reflog
from stateplane_core.workspace.names import Unwatched, real_name, spelled

_MOST_LINKS = 200
_BEFORE_WILDCARD = re.compile(r"[^*?\[]*")


class Protected:
    def __init__(self, globs: Sequence[str], links: Mapping[str, str]) -> None:
        self.globs, self.links = globs, links

    def file(self, path: str) -> bool:
        names = names_of(path, self.links)
        return any(matches(glob, name) for glob in self.globs for name in names)

    def may_be_in(self, folder: str) -> bool:
        inside = [link for link, target in self.links.items() if target.startswith(f"{folder}/")]
        names = [*names_of(folder, self.links), *inside]
        return any(_may_reach(glob, name) for glob in self.globs for name in names)


def links_among(root: Path, paths: Iterable[bytes]) -> dict[str, str]:
    """Where each link leads, unless that is out of the workspace or to a folder above the link."""
    links = {}
    for path in sorted(path for path in paths if os.path.islink(root / os.fsdecode(path))):
        link, target = spelled(path), real_name(root, os.fsdecode(path))
        if target and target != "." and not f"{link}/".startswith(f"{target}/"):
            links[link] = spelled(os.fsencode(target))
    return dict(list(links.items())[:_MOST_LINKS])


class Hidden:
    """One search for them. Paths start from the workspace."""

    def __init__(
        self, root: Path, protected: Protected, known: Watch, unwatched: Unwatched
    ) -> None:
        # Each with its hash in the index, where only a difference from that is worth keeping.
        self.files: dict[bytes, str | None] = {}
        self.ignored: set[bytes] = set()
        self.checkouts: dict[str, Checkout] = {}
        self._root, self._protected, self._known = root, protected, known
        self._unwatched = unwatched

    def search(self, git: Git, status: Status, checkout: Checkout, folder: bytes = b"") -> None:
        if checkout.ignore_rules is None:
            checkout = checkout.model_copy(update={"ignore_rules": _ignore_rules(git, status)})
        self.checkouts[spelled(folder) if folder else ""] = checkout
        is_sparse = git.settings().get("core.sparsecheckout") == "true"
        nested = list(status.nested)
        for entry in git.tracked(only_unusual=not folder):
            path = folder + entry.path
            if entry.is_submodule:
                nested.append(entry.path)
            elif (folder or entry.is_passed_over) and self._wanted(path):
                is_left_out = is_sparse and entry.may_be_left_out
                if not is_left_out or os.path.lexists(self._root / os.fsdecode(path)):
                    self.files[path] = None if folder else entry.hash
        if folder:
            self._add(folder + path for path in status.committed)
        self._add_ignored(git, status, checkout, folder)
        for path in nested:
            if self._may_hold(folder + path):
                self._search_nested(folder + path + b"/")

    def _search_nested(self, folder: bytes) -> None:
        root = self._root / os.fsdecode(folder)
        git = Git(root, root)
        try:
            status = git.status(ignored=True) if (git.own_folder() / "HEAD").is_file() else None
        except WorkspaceError:
            status = None
        if not status:
            self._add(list_files(self._root, self._unwatched, folder))
            return
        if not (checkout := self._known.checkouts.get(spelled(folder))):
            checkout = Checkout(began=newest_made(reflog(git)))
        place = {"head": status.head, "merging": merge_in_progress(git, status.head)}
        self.search(git, status, checkout.model_copy(update=place), folder)

    def _add_ignored(self, git: Git, status: Status, checkout: Checkout, folder: bytes) -> None:
        """What an old rule ignores stays unwatched, unless a glob is about just such files."""
        entries = [
            path
            for path in status.ignored
            if (self._may_hold if path.endswith(b"/") else self._wanted)(folder + path.rstrip(b"/"))
        ]
        if not entries:
            return
        globs = {} if folder else self._as_paths(self._protected.globs)
        rules = git.ignore_rules_for([*entries, *globs])
        named = Protected([globs[path] for path in globs if path in rules], self._protected.links)
        for entry in entries:
            is_old = entry in rules and _rule_id(*rules[entry]) in (checkout.ignore_rules or ())
            wanted, path = named if is_old else self._protected, folder + entry
            found = [path]
            if entry.endswith(b"/"):
                is_worth_it = wanted.may_be_in(spelled(path[:-1]))
                found = list_files(self._root, self._unwatched, path) if is_worth_it else []
            found = [file for file in found if wanted.file(spelled(file))]
            self.ignored.update(found)
            self._add(found)

    def _as_paths(self, globs: Iterable[str]) -> dict[bytes, str]:
        paths = {glob.removeprefix("./").lstrip("/"): glob for glob in globs}
        # Git refuses the whole question for one path that leads through a link.
        return {
            path.encode(): glob
            for path, glob in paths.items()
            if real_name(self._root, folder := os.path.dirname(path) or ".") == folder
            and path not in ("", "..")
        }

    def _add(self, paths: Iterable[bytes]) -> None:
        self.files |= dict.fromkeys(filter(self._wanted, paths))

    def _wanted(self, path: bytes) -> bool:
        return self._protected.file(name := spelled(path)) and not self._unwatched.file(name)

    def _may_hold(self, folder: bytes) -> bool:
        name = spelled(folder)
        if self._unwatched.folder(name) or not self._protected.may_be_in(name):
            return False
        return real_name(self._root, os.fsdecode(folder)) == os.fsdecode(folder)


def _may_reach(glob: str, folder: str) -> bool:
    if "/" not in glob.rstrip("/"):
        return True
    start = _BEFORE_WILDCARD.findall(glob.removeprefix("./").lstrip("/"))[0]
    return start.startswith(f"{folder}/") or f"{folder}/".startswith(start)


def _ignore_rules(git: Git, status: Status) -> tuple[str, ...]:
    # A file of rules may ignore itself, and is then not listed.
    in_use = git.ignore_rules_for([path for path in status.ignored if path]).values()
    return tuple(sorted({_rule_id(*rule) for rule in (*in_use, *_written_rules(git))}))


def _written_rules(git: Git) -> Iterator[tuple[bytes, bytes]]:
    asked = ("ls-files", "-z", "--cached", "--others", "--exclude-standard", "--full-name")
    names = git.ask(*asked, "--", ":(top,glob)**/.gitignore", literal=False).split(b"\0")
    inside = [name for name in names if name and real_name(git.repository, os.fsdecode(name))]
    users = Path(os.getenv("XDG_CONFIG_HOME") or "~/.config", "git/ignore")
    files = [
        *((name, git.repository / os.fsdecode(name)) for name in inside),
        (b"", git.shared_folder() / "info/exclude"),
        (b"", git.repository / os.path.expanduser(git.settings().get("core.excludesfile", users))),
    ]
    for source, file in files:
        for line in _rules_in(file.read_bytes() if os.path.isfile(file) else b""):
            yield source, line


def with_others_rules(watch: Watch, git: Git, files: Mapping[str, bytes]) -> Watch:
    """The rules in these .gitignore files came with others' commits, so they count as old."""
    checkout = watch.checkouts[""]
    if checkout.ignore_rules is None:
        return watch
    rules = {
        _rule_id(git.prefix + path.encode(), line)
        for path, text in files.items()
        for line in _rules_in(text)
    }
    update = {"ignore_rules": tuple(sorted(rules.union(checkout.ignore_rules)))}
    checkouts = watch.checkouts | {"": checkout.model_copy(update=update)}
    return watch.model_copy(update={"checkouts": checkouts})


def _rules_in(text: bytes) -> list[bytes]:
    lines = text.removeprefix(b"\xef\xbb\xbf").splitlines()
    return [line for line in lines if line.strip() and not line.startswith(b"#")]


def _rule_id(source: bytes, line: bytes) -> str:
    is_in_tree = os.path.basename(source) == b".gitignore" and not os.path.isabs(source)
    return fingerprint(os.fsdecode(source if is_in_tree else b""), os.fsdecode(line.strip()))[:10]
