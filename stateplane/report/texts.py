"""The page's long texts: outputs, diffs and words. Each is stored once, and they share a size."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from stateplane_core.base.text import fingerprint, printable
from stateplane_core.log.journal import Journal

# Where texts must be shortened, what explains a failure gets this many times the room.
_TELLING = 8
_SHRINK = 0.9
# What a shortened text takes beside its two ends.
_OVERHEAD = 32

# All of it, or [its start, how many characters are left out, its end]. None if it was pruned.
Shown = str | tuple[str, int, str] | None


def encoded(value: Any) -> str:
    """JSON without a "<", so that no recorded text can end the element that holds it."""
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False).replace("<", "\\u003c")


def size_of(value: Any) -> int:
    return len(encoded(value).encode())


@dataclass
class _Text:
    place: int
    weight: int = 1
    # None for one that is read from the store, which may hold more than fits in memory.
    given: str | None = None


class Texts:
    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._by_hash: dict[str, _Text] = {}

    def stored(self, hash: str, *, is_telling: bool = False) -> int:
        text = self._by_hash.setdefault(hash, _Text(len(self._by_hash)))
        text.weight = _TELLING if is_telling else text.weight
        return text.place

    def given(self, text: str) -> int:
        hash = fingerprint(text)
        place = self.stored(hash)
        self._by_hash[hash].given = text
        return place

    def within(self, room: int) -> list[Shown]:
        """In the order of their numbers. The longest lose their middles until all fit."""
        sizes = [size_of(self._read(hash)) for hash in self._by_hash]
        weights = [text.weight for text in self._by_hash.values()]
        share = _share(sizes, weights, room - _OVERHEAD * len(sizes))
        return [
            _shortened(self._read(hash), size, int(min(size, share * weight)))
            for hash, size, weight in zip(self._by_hash, sizes, weights, strict=True)
        ]

    def _read(self, hash: str) -> str | None:
        text = self._by_hash[hash].given
        text = self._journal.blob(hash) if text is None else text
        # A progress bar redraws its line with carriage returns.
        return text and printable(text.replace("\r\n", "\n").replace("\r", "\n")).strip("\n")


def _share(sizes: Sequence[int], weights: Sequence[int], room: int) -> float:
    """The most bytes that a text may have for each unit of its weight."""
    left = sum(weights)
    for size, weight in sorted(zip(sizes, weights, strict=True), key=lambda t: t[0] / t[1]):
        if size / weight > room / left:
            return max(0, room) / left
        room, left = room - size, left - weight
    return float("inf")


def _shortened(text: str | None, size: int, most: int) -> Shown:
    if text is None or size <= most + _OVERHEAD // 2:
        return text
    half = len(text) * most // size // 2
    while half and size_of(text[:half] + text[-half:]) > most:
        half = int(half * _SHRINK)
    start, end = text[:half], text[len(text) - half :]
    start, end = start.rpartition("\n")[0] or start, end.partition("\n")[2] or end
    return start, len(text) - len(start) - len(end), end
