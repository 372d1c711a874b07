"""Questions to git about one folder of a repository. None of them writes to it."""

import os
import re
import subprocess
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

from stateplane_core.base.errors import StatePlaneError
from stateplane_core.base.text import one_line
from stateplane_core.state.files import ABSENT
from stateplane_core.workspace.names import spelled

_TIMEOUT_SECONDS = 120
_MOST_PATH_ARGUMENTS = 100
_OBJECT_ID = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
_NEEDS_QUOTING = re.compile(rb'[\x00-\x1f"\\]')
_SETTINGS = {"GIT_OPTIONAL_LOCKS": "0", "GIT_NO_LAZY_FETCH": "1", "GIT_TERMINAL_PROMPT": "0"}
# A git hook that runs the tests sets these for its own repository and index.
_INHERITED = re.compile(r"GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|PREFIX|\w+_PATHSPECS)")


class WorkspaceError(StatePlaneError):
    """The workspace could not be looked at."""


class Status(NamedTuple):
    head: str | None
    # Each file that may differ from HEAD, with its hash there; None in a merge conflict.
    committed: dict[bytes, str | None]
    deleted: set[bytes]


class Git:
    """Paths in and out are relative to `root`, which may be a subfolder of the repository."""

    def __init__(self, root: Path, repository: Path) -> None:
        self._root = root
        self.prefix = b"" if root == repository else bytes(root.relative_to(repository)) + b"/"

    def status(self) -> Status:
        output = self._ask(
            *("status", "--porcelain=v2", "-z", "--branch", "--no-ahead-behind", "--no-renames"),
            *("--untracked-files=all", "--ignore-submodules=all"),
            *(("--", ".") if self.prefix else ()),
        )
        head = None
        committed: dict[bytes, str | None] = {}
        deleted = set()
        start = len(self.prefix)
        for entry in output.split(b"\0"):
            if entry.startswith(b"? ") and not entry.endswith(b"/"):
                committed.setdefault(entry[2 + start :], ABSENT)
            elif entry.startswith(b"1 "):
                _, states, _, mode, _, _, blob, _, path = entry.split(b" ", 8)
                committed[path[start:]] = ABSENT if mode == b"000000" else blob.decode()
                if states.endswith(b"D"):
                    deleted.add(path[start:])
            elif entry.startswith(b"u "):
                committed[entry.split(b" ", 10)[10][start:]] = None
            elif entry.startswith(b"# branch.oid ") and not entry.endswith(b"(initial)"):
                head = entry.split()[2].decode()
        return Status(head, committed, deleted)

    def hash_algorithm(self, head: str | None) -> str:
        if head:
            return "sha256" if len(head) == 64 else "sha1"
        return "sha256" if b"sha256" in self._ask("rev-parse", "--show-object-format") else "sha1"

    def hashes_if_added(self, plain: dict[bytes, str]) -> dict[bytes, str]:
        """Given the hashes of files' bytes, the ones that they get after git's conversions."""
        names = b"".join(_quoted(self.prefix + path) + b"\n" for path in plain)
        output = self._ask("hash-object", "--stdin-paths", input=names).decode()
        hashes = dict(zip(plain, output.split(), strict=True))
        if converted := [path for path in plain if hashes[path] != plain[path]]:
            # `git add` leaves the line ends of a file that was committed with CRLF alone, unless
            # it is declared as text. `hash-object` does not know that rule.
            for entry in self._ask("ls-files", "--eol", "-z", *_only(converted)).split(b"\0"):
                facts, _, path = entry.partition(b"\t")
                is_declared = b"attr/text" in facts and b"text=auto" not in facts
                if path in plain and facts.startswith((b"i/crlf", b"i/mixed")) and not is_declared:
                    hashes[path] = plain[path]
        return hashes

    def knows(self, commit: str) -> bool:
        return bool(_OBJECT_ID.fullmatch(commit)) and b" tree " in self._ask(
            "cat-file", "--batch-check", input=f"{commit}^{{tree}}\n".encode()
        )

    def changed_between(self, old: str | None, new: str | None) -> set[str]:
        if not old or not new:
            return set(self.tree(old or new, None))
        names = self._ask("diff-tree", "-r", "-z", "--name-only", "--relative", old, new)
        return {spelled(name) for name in names.split(b"\0") if name}

    def tree(self, commit: str | None, paths: Collection[str] | None) -> dict[str, str]:
        """The hashes of at least these files in a commit, or of all its files."""
        if not commit or (paths is not None and not paths):
            return {}
        are_plain = paths and not any("\\x" in path for path in paths)
        only = _only([path.encode() for path in paths]) if paths and are_plain else ()
        hashes = {}
        for entry in self._ask("ls-tree", "-r", "-z", commit, *only).split(b"\0"):
            facts, _, path = entry.partition(b"\t")
            if b" blob " in facts:
                hashes[spelled(path)] = facts.split()[2].decode()
        return hashes

    def blobs(self, hashes: Collection[str], largest: int, total: int) -> dict[str, bytes]:
        """Those of these contents that the repository holds, within the two sizes."""
        names = "".join(f"{hash}\n" for hash in hashes if _OBJECT_ID.fullmatch(hash))
        if not names:
            return {}
        wanted = ""
        for line in self._ask("cat-file", "--batch-check", input=names.encode()).splitlines():
            hash, kind, *size = line.decode().split()
            if kind == "blob" and int(size[0]) <= min(largest, total):
                wanted += f"{hash}\n"
                total -= int(size[0])
        output = self._ask("cat-file", "--batch", input=wanted.encode()) if wanted else b""
        contents, at = {}, 0
        while at < len(output):
            start = output.index(b"\n", at) + 1
            hash, _, length = output[at:start].decode().split()
            contents[hash] = output[start : start + int(length)]
            at = start + int(length) + 1
        return contents

    def ignores(self, path: str) -> bool:
        name = b"./" + path.encode("utf-8", "replace") + b"\0"
        return self._run(("check-ignore", "-z", "--stdin"), name).returncode == 0

    def _ask(self, *arguments: str | bytes, input: bytes = b"") -> bytes:
        result = self._run(("--literal-pathspecs", *arguments), input)
        if result.returncode:
            cause = one_line(result.stderr.decode(errors="replace"), 400)
            raise WorkspaceError(f"git cannot read the workspace {self._root}: {cause}")
        return result.stdout

    def _run(
        self, arguments: Sequence[str | bytes], input: bytes
    ) -> subprocess.CompletedProcess[bytes]:
        inherited = {key: text for key, text in os.environ.items() if not _INHERITED.fullmatch(key)}
        try:
            return subprocess.run(
                ["git", "-C", self._root, *arguments],
                input=input,
                capture_output=True,
                env=inherited | _SETTINGS,
                timeout=_TIMEOUT_SECONDS,
                check=False,
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise WorkspaceError(
                f"cannot run git in the workspace {self._root}: {error}. "
                "Check that `git status` works there."
            ) from None


def _only(paths: Sequence[bytes]) -> Sequence[bytes]:
    # A command line is of limited length, and listing everything is as quick by then.
    return (b"--", *paths) if len(paths) <= _MOST_PATH_ARGUMENTS else ()


def _quoted(path: bytes) -> bytes:
    return b'"%s"' % _NEEDS_QUOTING.sub(lambda match: b"\\%03o" % match[0][0], path)
