"""Reading a file, whose content tells its format."""

import json
import re
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from stateplane.importing.decoding import BOM, decode
from stateplane.importing.transcripts import Transcript, parse_transcript
from stateplane_core.base.errors import InvalidInputError
from stateplane_core.base.text import one_line
from stateplane_core.capture.junit.cases import JunitReport, parse_junit

_MOST_MEGABYTES = 128
_MOST_EXPORT_MEGABYTES = 4096
_HEAD_BYTES = 4096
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


def read_file(path: Path) -> JunitReport | Transcript | Export:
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
            _check_size(status.st_size, _MOST_MEGABYTES)
            text = decode(head + file.read(status.st_size))
        match text.lstrip()[:1]:
            case "<":
                return parse_junit(text, path)
            case "[" | "{":
                return parse_transcript(text)
            case "":
                raise InvalidInputError("it is empty")
        raise InvalidInputError(
            "it is not a JUnit XML report, a JSON chat transcript or a StatePlane export "
            f"(it starts with {text.lstrip()[:30]!r})"
        )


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
