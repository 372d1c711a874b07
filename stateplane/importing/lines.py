"""Logs with one record to a line, read as they are needed."""

import heapq
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from stateplane.importing.decoding import BOM
from stateplane.importing.entries import Record, Threaded
from stateplane_core.base.errors import InvalidInputError
from stateplane_core.base.text import json_in, mend

_LONGEST_LINE = 64_000_000

# A log's records, and the reader that is given them one at a time.
Stream = tuple[Callable[[], Iterable[Record]], Callable[[Record], Iterable[Threaded]]]


def records_in(path: Path, label: str = "line") -> Iterator[Record]:
    """The agent may be writing still, so a last line that is not whole is left for next time."""
    with path.open("rb") as head:
        encoding = json.detect_encoding(head.read(4))
    errors = "surrogateescape" if encoding.startswith("utf-8") else "replace"
    with path.open(encoding=encoding, errors=errors) as file:
        lines = iter(lambda: file.readline(_LONGEST_LINE), "")
        unread: list[Record] = []
        for number, line in enumerate(lines, 1):
            while len(line) == _LONGEST_LINE and not line.endswith("\n"):
                line = "?" + next(lines, "")[1:]
            if not (text := line.strip(f"{BOM}\0 \t\n")):
                continue
            yield from unread
            unread.clear()
            record = Record(f"{label} {number}", json_in(text))
            if record.value is None:
                unread += [record] if line.endswith("\n") else []
            elif mend(text) != text:
                raise InvalidInputError(f"{record.place} is not UTF-8 text. Save it as UTF-8")
            else:
                yield record
        yield from unread


def side_records(path: Path) -> Iterator[Record]:
    return records_in(path, f"{path.name}, line")


def first_values(path: Path, most: int = 50) -> Iterator[dict[str, Any]]:
    """Nothing, if the file cannot be read or does not start with a record on a line."""
    with suppress(OSError, ValueError):
        for _, value in islice(records_in(path), most):
            if not isinstance(value, dict):
                return
            yield value


def first_field(path: Path, name: str, within: int = 50) -> Any:
    return next((value[name] for value in first_values(path, within) if value.get(name)), None)


def in_order_of_time(streams: Sequence[Stream]) -> Iterator[Threaded]:
    """Unlike `heapq.merge`, it opens a stream only when due: a run may have hundreds."""
    heap: list[tuple[str, int, Record | None]] = []
    for index, (records, _) in enumerate(streams):
        start = next(filter(None, map(_time_of, records())), "") if index else ""
        heapq.heappush(heap, (start, index, None))
    opened: dict[int, Iterator[Record]] = {}
    while heap:
        time, index, record = heapq.heappop(heap)
        records, read = streams[index]
        if record is None:
            opened[index] = iter(records())
        else:
            yield from read(record)
        if following := next(opened[index], None):
            heapq.heappush(heap, (_time_of(following) or time, index, following))


def _time_of(record: Record) -> str:
    time = record.value.get("timestamp") if isinstance(record.value, dict) else None
    return time if isinstance(time, str) else ""
