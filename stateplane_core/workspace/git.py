"""Questions to git about one folder of a repository. None of them writes to it."""

import os
import re
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

from stateplane_core.state.files import ABSENT
from stateplane_core.workspace.git_command import GitCommand
from stateplane_core.workspace.git_command import WorkspaceError as WorkspaceError
from stateplane_core.workspace.names import spelled

OBJECT_ID = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
LFS = "lfs"

_MOST_PATH_ARGUMENTS = 100
_NEEDS_QUOTING = re.compile(rb'[\x00-\x1f"\\]')
_INDEX_ENTRY = re.compile(rb"\0(\w) (\d+) (\w+) \d\t([^\0]+)")
_UNUSUAL_ENTRY = re.compile(rb"\0(?!H 100)" + _INDEX_ENTRY.pattern[2:])


class Status(NamedTuple):
    head: str | None
    # Each file that may differ from HEAD, with its hash there; None in a merge conflict.
    committed: dict[bytes, str | None]
    # Repositories that lie untracked inside this one.
    nested: list[bytes]
    # What an ignore rule matches, if that was asked. A folder ends with a slash.
    ignored: list[bytes]


class Tracked(NamedTuple):
    path: bytes
    hash: str
    is_link: bool
    is_submodule: bool
    # By --assume-unchanged or --skip-worktree.
    is_passed_over: bool
    may_be_left_out: bool


class Git(GitCommand):
    """Paths in and out are relative to `root`, which may be a subfolder of the repository."""

    def __init__(self, root: Path, repository: Path) -> None:
        super().__init__(root, repository)
        self.prefix = b"" if root == repository else bytes(root.relative_to(repository)) + b"/"
        self._listed: dict[tuple[str, ...], tuple[bytes, list[Tracked]]] = {}

    def status(self, *, ignored: bool = False) -> Status:
        output = self.ask(
            *("status", "--porcelain=v2", "-z", "--branch", "--no-ahead-behind", "--no-renames"),
            *("--untracked-files=all", "--ignore-submodules=all"),
            *(("--ignored=matching",) if ignored else ()),
            *(("--", ".") if self.prefix else ()),
        )
        status = Status(None, {}, [], [])
        start = len(self.prefix)
        for entry in output.split(b"\0"):
            if entry.startswith(b"? ") and entry.endswith(b"/"):
                status.nested.append(entry[2 + start : -1])
            elif entry.startswith(b"? "):
                status.committed.setdefault(entry[2 + start :], ABSENT)
            elif entry.startswith(b"! "):
                status.ignored.append(entry[2 + start :])
            elif entry.startswith(b"1 "):
                _, _, _, mode, _, _, blob, _, path = entry.split(b" ", 8)
                status.committed[path[start:]] = ABSENT if mode == b"000000" else blob.decode()
            elif entry.startswith(b"u "):
                status.committed[entry.split(b" ", 10)[10][start:]] = None
            elif entry.startswith(b"# branch.oid ") and not entry.endswith(b"(initial)"):
                status = status._replace(head=entry.split()[2].decode())
        return status

    def tracked(self, *, only_unusual: bool = False) -> list[Tracked]:
        """The index, or those of its entries that are no plain files."""
        return self._list(_UNUSUAL_ENTRY if only_unusual else _INDEX_ENTRY, ())

    def filtered(self) -> list[Tracked]:
        """Tracked files whose committed form only a filter can make. That of LFS we know."""
        names = [name for name in self.filters() if name != LFS and re.fullmatch(r"[\w-]+", name)]
        specs = tuple(f":(attr:filter={name})" for name in names)
        return self._list(_INDEX_ENTRY, specs) if specs else []

    def _list(self, entries: re.Pattern[bytes], specs: tuple[str, ...]) -> list[Tracked]:
        key, stamp = (str(entries.pattern), *specs), self._index_stamp()
        if not (known := self._listed.get(key)) or known[0] != stamp:
            output = self.ask("ls-files", "-z", "-v", "--stage", "--", *specs, literal=False)
            found = [
                Tracked(
                    path,
                    hash.decode(),
                    is_link=mode == b"120000",
                    is_submodule=mode == b"160000",
                    is_passed_over=tag not in b"HM",
                    may_be_left_out=tag in b"Ss",
                )
                for tag, mode, hash, path in entries.findall(b"\0" + output)
            ]
            known = self._listed[key] = (stamp, found)
        return known[1]

    def _index_stamp(self) -> bytes:
        try:
            with open(self.own_folder() / "index", "rb") as index:
                facts = os.fstat(index.fileno())
                # It ends with its own checksum, unless the repository has turned that off.
                index.seek(max(0, facts.st_size - 32))
                return b"%d %d %s" % (facts.st_ino, facts.st_ctime_ns, index.read())
        except FileNotFoundError:
            return b""

    def in_lfs(self, paths: Collection[bytes]) -> set[bytes]:
        if not paths or LFS not in self.filters():
            return set()
        names = b"".join(path + b"\0" for path in paths)
        words = self.ask("check-attr", "-z", "--stdin", "filter", input=names).split(b"\0")
        found = zip(words[::3], words[2::3], strict=False)
        return {path for path, name in found if name == LFS.encode()}

    def hash_algorithm(self, head: str | None) -> str:
        if head:
            return "sha256" if len(head) == 64 else "sha1"
        return "sha256" if b"sha256" in self.ask("rev-parse", "--show-object-format") else "sha1"

    def hashes_if_added(self, plain: dict[bytes, str]) -> dict[bytes, str]:
        """Given the hashes of files' bytes, the ones that they get after git's conversions."""
        names = b"".join(_quoted(self.prefix + path) + b"\n" for path in plain)
        output = self.ask("hash-object", "--stdin-paths", input=names).decode()
        hashes = dict(zip(plain, output.split(), strict=True))
        if converted := [path for path in plain if hashes[path] != plain[path]]:
            # `git add` leaves the line ends of a file that was committed with CRLF alone, unless
            # it is declared as text. `hash-object` does not know that rule.
            for entry in self.ask("ls-files", "--eol", "-z", *_only(converted)).split(b"\0"):
                facts, _, path = entry.partition(b"\t")
                is_declared = b"attr/text" in facts and b"text=auto" not in facts
                if path in plain and facts.startswith((b"i/crlf", b"i/mixed")) and not is_declared:
                    hashes[path] = plain[path]
        return hashes

    def knows(self, commit: str) -> bool:
        return bool(OBJECT_ID.fullmatch(commit)) and b" tree " in self.ask(
            "cat-file", "--batch-check", input=f"{commit}^{{tree}}\n".encode()
        )

    def changed_between(self, old: str | None, new: str | None) -> set[str]:
        if not old or not new:
            return set(self.tree(old or new, None))
        names = self.ask("diff-tree", "-r", "-z", "--name-only", "--relative", old, new)
        return {spelled(name) for name in names.split(b"\0") if name}

    def tree(self, commit: str | None, paths: Collection[str] | None) -> dict[str, str]:
        """The hashes of at least these files in a commit, or of all its files."""
        if not commit or (paths is not None and not paths):
            return {}
        are_plain = paths and not any("\\x" in path for path in paths)
        only = _only([path.encode() for path in paths]) if paths and are_plain else ()
        hashes = {}
        for entry in self.ask("ls-tree", "-r", "-z", commit, *only).split(b"\0"):
            facts, _, path = entry.partition(b"\t")
            if b" blob " in facts:
                hashes[spelled(path)] = facts.split()[2].decode()
        return hashes

    def blobs(self, hashes: Collection[str], largest: int, total: int) -> dict[str, bytes]:
        """Those of these contents that the repository holds, within the two sizes."""
        names = "".join(f"{hash}\n" for hash in hashes if OBJECT_ID.fullmatch(hash))
        if not names:
            return {}
        wanted = ""
        for line in self.ask("cat-file", "--batch-check", input=names.encode()).splitlines():
            hash, kind, *size = line.decode().split()
            if kind == "blob" and int(size[0]) <= min(largest, total):
                wanted += f"{hash}\n"
                total -= int(size[0])
        output = self.ask("cat-file", "--batch", input=wanted.encode()) if wanted else b""
        contents, at = {}, 0
        while at < len(output):
            start = output.index(b"\n", at) + 1
            hash, _, length = output[at:start].decode().split()
            contents[hash] = output[start : start + int(length)]
            at = start + int(length) + 1
        return contents

    def ignores(self, path: str) -> bool:
        name = b"./" + path.encode("utf-8", "replace") + b"\0"
        return self.run("check-ignore", "-z", "--stdin", input=name).returncode == 0

    def ignore_rules_for(self, paths: Collection[bytes]) -> dict[bytes, tuple[bytes, bytes]]:
        """For each of these that is ignored, the file of rules and the line that says so."""
        names = b"".join(b"./" + path + b"\0" for path in paths)
        asked = ("check-ignore", "-z", "--stdin", "--verbose", "--no-index")
        words = self.run(*asked, input=names).stdout.split(b"\0") if paths else []
        return {
            path[2:]: (source, line)
            for source, line, path in zip(words[::4], words[2::4], words[3::4], strict=False)
            if not line.startswith(b"!")
        }


def _only(paths: Sequence[bytes]) -> Sequence[bytes]:
    # A command line is of limited length, and listing everything is as quick by then.
    return (b"--", *paths) if len(paths) <= _MOST_PATH_ARGUMENTS else ()


def _quoted(path: bytes) -> bytes:
    return b'"%s"' % _NEEDS_QUOTING.sub(lambda match: b"\\%03o" % match[0][0], path)
