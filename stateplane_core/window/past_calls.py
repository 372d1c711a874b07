"""What a call showed or wrote, read once for all the cuts to come."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple

from stateplane_core.capture.reading import Reading
from stateplane_core.window.passages import Passage, names_in, split
from stateplane_core.window.transcript import Exchange

Kind = Literal["read", "wrote", "found", "ran", "output", "said"]

_MOST_CHARS = 120_000
_FENCED = re.compile(r"```.*?(?:```|\Z)", re.DOTALL)


@dataclass(frozen=True, eq=False)
class Source:
    kind: Kind
    # The file whose content this is.
    path: str | None
    passages: tuple[Passage, ...]


class PastCall(NamedTuple):
    event: int
    reading: Reading
    # The text of its arguments, and the names in it.
    command: str
    names: frozenset[str]
    paths: frozenset[str]
    sources: list[Source]


def past_call(
    exchange: Exchange,
    reading: Reading,
    said: str,
    screened: Callable[[str], str],
    count: Callable[[str], int],
) -> PastCall:
    arguments = exchange.arguments().values()
    command = "\n".join(value for value in arguments if isinstance(value, str))[:_MOST_CHARS]
    texts: list[tuple[Kind, str | None, str]] = [
        ("wrote", written.path, written.new) for written in reading.written
    ]
    if reading.kind == "shell" and not reading.written and "\n" in command.strip():
        texts.append(("ran", None, command))
    if reading.kind == "view" and len(reading.viewed) == 1 and not reading.failed:
        texts.append(("read", reading.viewed[0], reading.output))
    elif reading.kind in ("view", "search"):
        texts.append(("found", None, reading.output))
    elif reading.kind in ("shell", "other"):
        texts.append(("output", None, reading.output))
    # The agent's reasons, without the code that they quote: that may have changed.
    texts.append(("said", None, _FENCED.sub("", said[:_MOST_CHARS]).strip()))
    edited = [edit.path for edit in reading.edits]
    return PastCall(
        event=exchange.event or 0,
        reading=reading,
        command=command,
        names=names_in(command),
        paths=frozenset([*reading.viewed, *edited, *reading.failed_edits]),
        sources=[
            Source(kind, path, split(screened(text[:_MOST_CHARS]), count))
            for kind, path, text in texts
            if text.strip()
        ],
    )
