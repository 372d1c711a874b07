"""Reading a file, whose content tells its format."""

import json
import re
import stat
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from stateplane.importing.decoding import BOM, decode
from stateplane.importing.entries import Record, Threaded, numbered
from stateplane.importing.formats import Format, format_of
from stateplane.importing.lines import first_values, records_in
from stateplane.importing.logs import Log, tally_of
from stateplane.importing.transcripts import dialect_of, entries_in, messages_in, values_in
from stateplane_core.base.errors import InvalidInputError
from stateplane_core.base.text import counted, one_line
from stateplane_core.capture.junit.cases import JunitReport, parse_junit

_MOST_MEGABYTES = 128
_MOST_EXPORT_MEGABYTES = 4096
_HEAD_BYTES = 4096
_FIRST_RECORDS = 50
_EXPORT = re.compile(rf'[{BOM}\s]*+\{{\s*+"stateplane_export"')


@dataclass(frozen=True)
class Export:
    path: Path
    encoding: str

    @property
    def lines(self) -> Iterator[str]:
        """Read from the disk as they are needed, without their line ends."""
        with _reading(self.path), self.path.open(encoding=self.encoding) as file:
            for line in file:
                yield line.lstrip(BOM).removesuffix("\n")


def read_file(path: Path) -> JunitReport | Log | Export:
    with _reading(path):
        status = path.stat()
        if stat.S_ISDIR(status.st_mode):
            raise InvalidInputError("it is a folder. Import its files one at a time")
        if not stat.S_ISREG(status.st_mode):
            raise InvalidInputError("it is a pipe or a device. Save its content to a file first")
        with path.open("rb") as file:
            head = file.read(_HEAD_BYTES)
            form = json.detect_encoding(head)
            if _EXPORT.match(head.decode(form, "replace")):
                _check_size(status.st_size, _MOST_EXPORT_MEGABYTES)
                return Export(path, form)
            if known := format_of(first_values(path)):
                return _log(known, partial(records_in, path), path)
            _check_size(status.st_size, _MOST_MEGABYTES)
            text = decode(head + file.read(status.st_size))
        match text.lstrip()[:1]:
            case "<":
                return parse_junit(text, path)
            case "[" | "{":
                return _from_json(text, path)
            case "":
                raise InvalidInputError("it is empty")
        raise InvalidInputError(
            "it is not a JUnit XML report, an agent's log in JSON or a StatePlane export "
            f"(it starts with {text.lstrip()[:30]!r})"
        )


def _from_json(text: str, path: Path) -> Log:
    values = records = list(values_in(text))
    match values:
        case [(_, list(items))]:
            records = list(numbered(items, "record"))
    if known := format_of(record.value for record in records[:_FIRST_RECORDS]):
        return _log(known, lambda: records, path)
    entries = partial(entries_in, messages := messages_in(values))
    title = f"a transcript of {counted(len(messages), 'message')}"
    return Log(dialect_of(messages), title, entries, tally_of(entries()), is_transcript=True)


def _log(known: Format, records: Callable[[], Iterable[Record]], path: Path) -> Log:
    def entries() -> Iterator[Threaded]:
        with _reading(path):
            yield from known.read(records, path)

    return Log(known.name, known.title, entries, tally_of(known.read(records, path)))


def _check_size(size: int, megabytes: int) -> None:
    if size > megabytes * 10**6:
        raise InvalidInputError(
            f"it has {size:,} bytes, and the limit is {megabytes:,} MB. Split it into smaller files"
        )


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError) as error:
        reason = one_line(getattr(error, "strerror", None) or str(error), 400)
        if isinstance(error, UnicodeDecodeError):
            reason = f"it is not {error.encoding.upper()} text ({error.reason}). Save it as UTF-8"
        raise InvalidInputError(f"cannot import {one_line(str(path))}: {reason}.") from None
