"""Listing files, hashing them as git does, and keeping recent contents to compare."""

import hashlib
import os
import re
import stat
import time
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import NamedTuple

from stateplane_core.state.files import ABSENT
from stateplane_core.workspace.git import Git, WorkspaceError
from stateplane_core.workspace.names import Unwatched, spelled

LARGEST_HASHED = 128 * 2**20
TOTAL_HASHED = 2**30
LARGEST_KEPT = 2**20
TOTAL_KEPT = 32 * 2**20
# Starts what stands in for the hash of a file that is too large to read, or may not be read.
UNREAD = "unread:"

_SECOND = 10**9
MOST_ENTRIES = 50_000
# Git converts line ends, `$Id$` and encodings. Content with none of these it takes as it is.
_CONVERTIBLE = re.compile(rb"[\r\0\x80-\xff]|\$Id")
_LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\n"
_OPEN_FLAGS = getattr(os, "O_NOFOLLOW", 0) | getattr(os, "O_NONBLOCK", 0)


class _Known(NamedTuple):
    # None while the file is so new that another write could leave its times as they are.
    stamp: tuple[int, ...] | None
    plain_hash: str
    hash: str


class Contents:
    def __init__(self, root: Path) -> None:
        self._root = os.path.join(bytes(root), b"")
        self._known: dict[bytes, _Known] = {}
        self._known_by = ("", False)
        self._kept: dict[str, bytes] = {}
        self._kept_size = 0

    def get(self, hash: str) -> bytes | None:
        return b"" if hash == ABSENT else self._kept.get(hash)

    def hashes(self, paths: Iterable[bytes], algorithm: str, git: Git | None) -> dict[bytes, str]:
        """The hash of each of these that is a file or a link."""
        earlier = self._known if self._known_by == (algorithm, bool(git)) else {}
        known: dict[bytes, _Known] = {}
        to_convert: dict[bytes, str] = {}
        now = time.time_ns()
        is_direct = cache(lambda folder: os.path.realpath(folder) == os.path.normpath(folder))
        files = {
            path: facts
            for path in paths
            # A folder that has become a link holds other files, perhaps outside the workspace.
            if is_direct(os.path.dirname(self._root + path))
            and (facts := _file_facts(self._root + path))
        }
        if sum(f.st_size for f in files.values() if f.st_size <= LARGEST_HASHED) > TOTAL_HASHED:
            raise WorkspaceError(
                f"the workspace {os.fsdecode(self._root)} holds more than 1 GiB of files that are "
                "not committed to git. Commit or ignore them, or name a smaller folder."
            )
        for path, facts in files.items():
            stamp = (facts.st_size, facts.st_mtime_ns, facts.st_ctime_ns, facts.st_ino)
            before = earlier.get(path)
            if before and before.stamp == stamp:
                known[path] = before
                continue
            plain = hash = self._read(self._root + path, facts, algorithm)
            if before and before.plain_hash == plain:
                hash = before.hash
            elif stat.S_ISREG(facts.st_mode) and plain and not plain.startswith(UNREAD):
                to_convert[path] = plain
            known[path] = _Known(stamp if _has_settled(facts, now) else None, plain, hash)
        if git and to_convert:
            for path, hash in self._if_added(to_convert, algorithm, git).items():
                known[path] = known[path]._replace(hash=hash)
        for file in known.values():
            if file.hash != file.plain_hash and file.plain_hash in self._kept:
                self.keep(file.hash, self._kept[file.plain_hash].replace(b"\r\n", b"\n"))
        self._known, self._known_by = known, (algorithm, bool(git))
        return {path: file.hash for path, file in known.items() if file.hash != ABSENT}

    def _if_added(self, plain: dict[bytes, str], algorithm: str, git: Git) -> dict[bytes, str]:
        hashes = {
            path: self._lfs_hash(path, algorithm) or plain[path] for path in git.in_lfs(plain)
        }
        rest = {
            path: hash
            for path, hash in plain.items()
            if path not in hashes and _CONVERTIBLE.search(self._kept.get(hash, b"\0"))
        }
        return hashes | (git.hashes_if_added(rest) if rest else {})

    def _lfs_hash(self, path: bytes, algorithm: str) -> str | None:
        """That of the pointer which LFS would commit. None for a file that it leaves as it is."""
        with open(self._root + path, "rb", opener=_no_link) as file:
            if file.read(len(_LFS_POINTER)) in (b"", _LFS_POINTER):
                return None
            file.seek(0)
            digest = hashlib.file_digest(file, "sha256").hexdigest().encode()
            pointer = b"%soid sha256:%s\nsize %d\n" % (_LFS_POINTER, digest, file.tell())
        return blob_hash(pointer, algorithm)

    def is_still(self, path: str, unread: str) -> bool:
        facts = _file_facts(self._root + path.encode())
        return facts is not None and _unread(facts) == unread

    def _read(self, path: bytes, facts: os.stat_result, algorithm: str) -> str:
        if facts.st_size > LARGEST_HASHED:
            return _unread(facts)
        try:
            if stat.S_ISLNK(facts.st_mode):
                content = os.readlink(path)
            else:
                with open(path, "rb", opener=_no_link) as file:
                    if facts.st_size > LARGEST_KEPT:
                        header = hashlib.new(algorithm, b"blob %d\0" % facts.st_size)
                        return hashlib.file_digest(file, lambda: header).hexdigest()
                    content = file.read()
        except FileNotFoundError:
            return ABSENT
        except OSError:
            return _unread(facts)
        hash = blob_hash(content, algorithm)
        self.keep(hash, content)
        return hash

    def keep(self, hash: str, content: bytes) -> None:
        self._kept_size += len(content) - len(self._kept.pop(hash, b""))
        self._kept[hash] = content
        while self._kept_size > TOTAL_KEPT:
            self._kept_size -= len(self._kept.pop(next(iter(self._kept))))


def blob_hash(content: bytes, algorithm: str) -> str:
    return hashlib.new(algorithm, b"blob %d\0%s" % (len(content), content)).hexdigest()


def is_lfs_pointer(content: bytes) -> bool:
    return content.startswith(_LFS_POINTER)


def _no_link(path: bytes | str, flags: int) -> int:
    # The file may have been swapped since we looked at it.
    return os.open(path, flags | _OPEN_FLAGS)


def _file_facts(path: bytes) -> os.stat_result | None:
    try:
        facts = os.lstat(path)
    except (FileNotFoundError, NotADirectoryError):
        return None
    # Reading a pipe would wait for ever.
    return facts if stat.S_ISREG(facts.st_mode) or stat.S_ISLNK(facts.st_mode) else None


def _unread(facts: os.stat_result) -> str:
    return f"{UNREAD}{facts.st_size}:{facts.st_mtime_ns}"


def _has_settled(facts: os.stat_result, now: int) -> bool:
    changed = max(facts.st_ctime_ns, facts.st_mtime_ns)
    clock_tick = _SECOND // 20 if changed % _SECOND else 2 * _SECOND
    return now - changed > clock_tick


def list_files(root: Path, unwatched: Unwatched, start: bytes = b"") -> list[bytes]:
    """For a folder that git does not track. `start` ends with a slash."""
    files: list[bytes] = []
    folders = [start]
    for folder in folders:
        try:
            entries = os.scandir(os.path.join(bytes(root), folder))
        except (FileNotFoundError, NotADirectoryError, PermissionError):
            if not folder:
                raise
            continue
        with entries:
            for entry in entries:
                path = folder + entry.name
                if entry.is_dir(follow_symlinks=False):
                    if not unwatched.folder(spelled(path)):
                        folders.append(path + b"/")
                elif not unwatched.file(spelled(path)):
                    files.append(path)
                if len(files) + len(folders) > MOST_ENTRIES:
                    if start:
                        # One huge ignored folder must not blind us to all the others.
                        return files
                    raise WorkspaceError(
                        f"the workspace {root} is not a git repository and holds more than "
                        f"{MOST_ENTRIES:,} files. Run `git init` there, or name a smaller folder."
                    )
    return files
