"""What a file held, by hash: from memory, from git, or from the log's redacted copy."""

from collections.abc import Callable, Collection, Iterable, Mapping

from stateplane_core.base.text import fingerprint
from stateplane_core.safety.redaction import REDACTED
from stateplane_core.safety.storable import storable
from stateplane_core.state.files import ABSENT
from stateplane_core.workspace.contents import (
    LARGEST_KEPT,
    TOTAL_KEPT,
    Contents,
    blob_hash,
    is_lfs_pointer,
)
from stateplane_core.workspace.git import Git
from stateplane_core.workspace.lines import Comparison, merged
from stateplane_core.workspace.names import holds_secrets

LONGEST_DIFF = 64_000
# Of the diffs, and again of the copies, that one look stores.
MOST_STORED = 300
TOTAL_STORED = 2 * 2**20

_BINARY_PROBE = 8000


class Texts:
    """The log's stored texts, and those that the next write adds."""

    def __init__(self, read: Callable[[str], str | None], new: dict[str, str]) -> None:
        self._read, self._new = read, new

    def get(self, name: str) -> str | None:
        return self._new[name] if name in self._new else self._read(name)

    def add(self, text: str) -> str:
        self._new[name := fingerprint(text)] = text
        return name

    def add_diff(self, diff: str) -> str:
        """It must be redacted already, so that the cap cuts no secret in two."""
        if len(diff) > LONGEST_DIFF:
            kept = diff[: diff.rfind("\n", 0, LONGEST_DIFF) + 1]
            left_out = diff.count("\n", len(kept))
            diff = f"{kept}[stateplane: {left_out:,} more lines were too many to keep]\n"
        return self.add(diff)


class _Allowance:
    def __init__(self) -> None:
        self._count, self._size = MOST_STORED, TOTAL_STORED

    def takes(self, size: int) -> bool:
        if not self._count or size > self._size:
            return False
        self._count, self._size = self._count - 1, self._size - size
        return True


class Versions:
    """For one look."""

    def __init__(
        self, contents: Contents, copies: Mapping[str, str], texts: Texts, private: Collection[str]
    ) -> None:
        self._private = private
        self.new_copies: dict[str, str] = {}
        self._contents, self._copies, self._texts = contents, copies, texts
        self._found: dict[str, bytes | None] = {}
        self._made: set[str] = set()
        self._redacted: dict[str, bytes] = {}
        self._diffs, self._copied = _Allowance(), _Allowance()

    def load(self, hashes: Iterable[str | None], git: Git | None) -> None:
        """Ask git in one go for those that are nowhere else."""
        missing = {
            hash
            for hash in hashes
            if hash and hash not in self._found and self._contents.get(hash) is None
        }
        missing -= {hash for hash in missing if self._is_copied_whole(hash)}
        if git and missing:
            for hash, content in git.blobs(sorted(missing), LARGEST_KEPT, TOTAL_KEPT).items():
                self._found[hash] = content
                self._contents.keep(hash, content)

    def text(self, hash: str | None) -> bytes | None:
        """None if it is unknown or no text."""
        if hash is None:
            return None
        if (content := self._contents.get(hash)) is None:
            if hash not in self._found:
                self._found[hash] = self._copy(hash)
            content = self._found[hash]
        if content is None or b"\0" in content[:_BINARY_PROBE] or is_lfs_pointer(content):
            return None
        return content

    def compare(
        self, before: str | None, after: str, *, to_show: bool = False
    ) -> Comparison | None:
        old, new = self.text(before), self.text(after)
        if before is None or old is None or new is None:
            return None
        # A redacted copy is comparable only with a text that is redacted too.
        if to_show or REDACTED.encode() in old or REDACTED.encode() in new:
            old, new = self._safe(before, old), self._safe(after, new)
        return Comparison(old, new)

    def may_show(self, path: str, *hashes: str | None) -> bool:
        size = sum(len(self.text(hash) or b"") for hash in hashes)
        return not self._is_private(path) and self._diffs.takes(size // len(hashes))

    def diff(self, before: str, after: str) -> str | None:
        comparison = self.compare(before, after, to_show=True)
        if not comparison or not comparison.hunks:
            return None
        return self._texts.add_diff(b"".join(comparison.unified()).decode())

    def merge(self, base: str, ours: str, theirs: str) -> str:
        """The hash of both sides' changes together. In doubt, theirs."""
        if base in (ours, theirs):
            return theirs if base == ours else ours
        old, one, other = self.text(base), self.text(ours), self.text(theirs)
        if ABSENT in (base, ours, theirs) or old is None or one is None or other is None:
            return theirs
        plain = {ours: one, theirs: other}
        if any(REDACTED.encode() in text for text in (old, one, other)):
            old = self._safe(base, old)
            plain = {hash: self._safe(hash, text) for hash, text in plain.items()}
        text = merged(old, plain[ours], plain[theirs])
        hash = blob_hash(text, "sha256" if len(theirs) == 64 else "sha1")
        hash = next((side for side in (theirs, ours) if plain[side] == text), hash)
        if self.text(hash) is None:
            self._found[hash] = text
            self._made.add(hash)
        return hash

    def is_made(self, hash: str | None) -> bool:
        return hash in self._made

    def keep(self, path: str, hash: str | None) -> None:
        """Store a copy, so that a later process can compare with it."""
        if not hash or hash in self._copies or hash in self.new_copies or self._is_private(path):
            return
        if (text := self.text(hash)) and self._copied.takes(len(text)):
            self.new_copies[hash] = self._texts.add(self._safe(hash, text).decode())

    def _is_private(self, path: str) -> bool:
        return path in self._private or holds_secrets(path)

    def _copy(self, hash: str) -> bytes | None:
        text = self._texts.get(self._copies[hash]) if hash in self._copies else None
        return None if text is None else text.encode()

    def _is_copied_whole(self, hash: str) -> bool:
        copy = self._copy(hash)
        if copy is None or hash not in (blob_hash(copy, "sha1"), blob_hash(copy, "sha256")):
            return False
        self._found[hash] = copy
        return True

    def _safe(self, hash: str, text: bytes) -> bytes:
        if hash not in self._redacted:
            self._redacted[hash] = storable(text.decode(errors="replace")).encode()
        return self._redacted[hash]
