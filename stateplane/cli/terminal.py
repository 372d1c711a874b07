"""Everything that the command prints. No recorded text reaches the terminal but through here."""

import io
import json
import os
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any, NamedTuple, TextIO

from pydantic import BaseModel

from stateplane.report.rows import Row, Tone
from stateplane_core.base.text import one_line, printable

MOST_LISTED = 25

_CODES: dict[Tone, str] = {"strong": "1", "faint": "2", "bad": "31", "good": "32", "warn": "33"}
_QUIET_SECONDS = 1.0


@dataclass(frozen=True)
class Toned:
    text: str
    tone: Tone | None


Line = str | Sequence[str | Toned]


class Result(NamedTuple):
    # For --json. An iterator is streamed as a list, and None prints nothing.
    data: object
    lines: Iterable[Line]
    # Why a check failed.
    failure: str | None = None


def heading(text: str, tone: Tone = "strong") -> Line:
    return [Toned(text, tone)]


def section(title: str, rows: Sequence[Row], tone: Tone = "strong") -> Iterator[Line]:
    if rows:
        yield ""
        yield heading(f"{title} ({len(rows):,})" if len(rows) > 1 else title, tone)
    for row in rows[:MOST_LISTED]:
        yield ["  ", *spans(row)]
    if len(rows) > MOST_LISTED:
        yield heading(f"  and {len(rows) - MOST_LISTED:,} more; --json lists them all", "faint")


def spans(row: Row) -> list[str | Toned]:
    return [row.title, "  ", Toned(row.detail, "faint")] if row.detail else [row.title]


def allow_any_text() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")


def show(result: Result, *, as_json: bool) -> None:
    if not as_json:
        colour = _is_terminal(sys.stdout) and not os.environ.get("NO_COLOR")
        write(f"{_painted(line, colour=colour)}\n" for line in result.lines)
    elif isinstance(result.data, Iterator):
        write(_json_list(result.data))
    elif result.data is not None:
        write([json.dumps(result.data, indent=2, default=_plain), "\n"])


def write(pieces: Iterable[str]) -> None:
    with standard_output() as out:
        out.writelines(pieces)


@contextmanager
def standard_output() -> Iterator[TextIO]:
    """A reader that has left, such as `head`, ends the output and is no error."""
    # It is None if the command was started with it closed.
    out = sys.stdout or io.StringIO()
    try:
        yield out
        out.flush()
    except BrokenPipeError:
        _discard(out)
    except OSError:
        _discard(out)
        raise


def note(message: str) -> None:
    _to_stderr(f"stateplane: {one_line(message, 2_000).removeprefix('stateplane: ')}\n")


class Progress:
    """Silent for quick work. Then one line that is rewritten, or in a log, one for each tenth."""

    def __init__(self, what: str) -> None:
        self._what = what
        self._started = time.monotonic()
        self._shown: int | None = None

    def __call__(self, done: int, total: int) -> None:
        rewrites = _is_terminal(sys.stderr)
        mark = done * (100 if rewrites else 10) // total
        if mark != self._shown and time.monotonic() - self._started >= _QUIET_SECONDS:
            self._shown = mark
            end = "\r" if rewrites and done < total else "\n"
            _to_stderr(f"stateplane: {done:,} of {total:,} {self._what}{end}")


def _to_stderr(text: str) -> None:
    if sys.stderr:
        try:
            print(text, end="", file=sys.stderr, flush=True)
        except OSError:
            _discard(sys.stderr)


def _discard(stream: TextIO) -> None:
    # Python flushes once more as it exits, and would complain then.
    with suppress(OSError), open(os.devnull, "w") as nowhere:
        os.dup2(nowhere.fileno(), stream.fileno())


def _is_terminal(stream: TextIO | None) -> bool:
    return stream is not None and stream.isatty() and os.environ.get("TERM") != "dumb"


def _painted(line: Line, *, colour: bool) -> str:
    parts = []
    for span in [line] if isinstance(line, str) else line:
        text, tone = (span, None) if isinstance(span, str) else (span.text, span.tone)
        text = printable(text)
        parts.append(f"\x1b[{_CODES[tone]}m{text}\x1b[0m" if colour and tone else text)
    return "".join(parts)


def _json_list(items: Iterator[object]) -> Iterator[str]:
    yield "["
    for place, item in enumerate(items):
        yield f"{',' if place else ''}\n{json.dumps(item, default=_plain)}"
    yield "\n]\n"


def _plain(model: BaseModel) -> dict[str, Any]:
    return model.model_dump(mode="json")
