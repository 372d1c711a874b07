"""What a call showed or wrote, read once for all the cuts to come."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

from stateplane_core.capture.reading import Reading
from stateplane_core.transcript.steps import Exchange
from stateplane_core.window.passages import Passage, names_in, split

Kind = Literal["read", "wrote", "found", "ran", "output", "said"]

_MOST_CHARS = 120_000
# A shorter one only announces the call that follows it.
_SHORTEST_NOTE = 200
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
    # The files that it names, each with the path as the agent spelled it.
    paths: Mapping[str, str]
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
    # A recall shows an old output as it was, whatever has changed since.
    elif reading.kind in ("shell", "other") and not reading.is_recall:
        texts.append(("output", None, reading.output))
    # The agent's reasons, without the code that they quote: that may have changed.
    if len(note := _FENCED.sub("", said[:_MOST_CHARS]).strip()) >= _SHORTEST_NOTE:
        texts.append(("said", None, note))
    paths = [*reading.viewed, *(edit.path for edit in reading.edits), *reading.failed_edits]
    return PastCall(
        event=exchange.event or 0,
        reading=reading,
        command=command,
        names=names_in(command),
        paths={path: _as_spelled(path, command) for path in paths},
        sources=[
            Source(kind, path, split(screened(text[:_MOST_CHARS]), count))
            for kind, path, text in texts
            if text.strip()
        ],
    )


def _as_spelled(path: str, command: str) -> str:
    """A tool that wants absolute paths will want this one again, not the short one in state."""
    spellings = (line for line in command.split("\n") if line.endswith(f"/{path}"))
    return next((line for line in spellings if " " not in line.removesuffix(path)), path)
