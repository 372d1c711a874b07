"""The one form into which every agent's log is read."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

from stateplane_core.base.errors import InvalidInputError
from stateplane_core.base.text import one_line
from stateplane_core.capture.host_text import own_words
from stateplane_core.transcript.items import Call, Item, Result
from stateplane_core.transcript.usage import Counts, counts_in

MAIN = ""


@dataclass(frozen=True, eq=False)
class Message:
    """The model's messages that follow each other with one id are parts of one reply."""

    item: Item
    id: str | None = None
    usage: Counts | None = None
    # A command that the user ran. The item shows it to the model.
    ran: tuple[Call, Result] | None = None


class Compacted(NamedTuple):
    summary: str = ""


class Rewound(NamedTuple):
    """The conversation goes on from the message with this id, or with None, from its start."""

    to: str | None
    keeps_it: bool = True


class WorksIn(NamedTuple):
    folder: str


class Named(NamedTuple):
    """What tells this run from all others, however long its log grows."""

    id: str


class Skipped(NamedTuple):
    """A record of a type that we do not know."""

    type: str


class Damaged(NamedTuple):
    place: str


Entry = Message | Compacted | Rewound | WorksIn | Named | Skipped | Damaged
# An entry with its thread: MAIN, or a sub-agent's name.
Threaded = tuple[str, Entry]


class Record(NamedTuple):
    place: str
    # None if it is not JSON.
    value: Any


def read_each(
    records: Iterable[Record], read: Callable[[Any], Iterable[Entry]], thread: str = MAIN
) -> Iterator[Threaded]:
    return read_threads(records, lambda value: ((thread, entry) for entry in read(value)))


def read_threads(
    records: Iterable[Record], read: Callable[[Any], Iterable[Threaded]]
) -> Iterator[Threaded]:
    """A record that lacks its type's shape is left out whole, and the rest of the log is read."""
    for place, value in records:
        try:
            entries = list(read(value))
        except (KeyError, IndexError, TypeError, AttributeError, ValueError, RecursionError):
            entries = [(MAIN, Damaged(place))]
        yield from entries


def numbered(values: Iterable[Any], noun: str) -> Iterator[Record]:
    return (Record(f"{noun} {number}", value) for number, value in enumerate(values, 1))


def skipped(*kinds: object) -> Skipped:
    return Skipped(one_line("/".join(str(kind) for kind in kinds if kind), 60) or "no type")


def string(value: object) -> str:
    if not isinstance(value, str):
        raise TypeError("not a string")
    return value


def from_user(text: str, id: str | None = None, attachments: int = 0) -> Message:
    return Message(Item("user", string(text), attachments=attachments), id)


def from_host(text: str) -> Message:
    # The core looks for the end of a background job in the user's role.
    is_notice = "<task-notification>" in string(text) and not own_words(text)
    return Message(Item("user" if is_notice else "system", text))


def from_both(
    texts: Iterable[str], typed: Callable[[str], str], id: str | None, attachments: int = 0
) -> Iterator[Message]:
    """A message in the user's role. `typed` gives the user's own part of each of its texts."""
    words = []
    for text in texts:
        own = own_words(typed(text))
        words += [own] if own else []
        if added := (text.replace(own, "", 1) if own else text).strip():
            yield from_host(added)
    if words or attachments:
        yield from_user("\n".join(words), id, attachments)


def from_tool(*results: Result, attachments: int = 0) -> Message:
    return Message(Item("tool", results=results, attachments=attachments))


def run_by_user(id: str, command: str, output: str, exit_code: int | None = None) -> Message:
    ran = Call(id, "bash", {"command": command}), Result(id, output, exit_code)
    return Message(Item("system", f"{command}\n{output}"), ran=ran)


def whole_number(value: object) -> int | None:
    """A program that saved the log again may have written 7 as 7.0, or as text."""
    match value:
        case float() if value.is_integer():
            value = int(value)
        case str() if value.isdecimal() and len(value) < 16:
            value = int(value)
    return value if type(value) is int and abs(value) < 2**48 else None


def count(value: object) -> int:
    return max(0, whole_number(value) or 0)


def counts_of(*numbers: object) -> Counts | None:
    """The fields of `Counts`, in order. Hosts write zeros for a call that was never answered."""
    counts = Counts(*map(count, numbers))
    return counts if counts.input_tokens else None


def providers_counts(usage: object) -> Counts | None:
    """A count that cannot be read leaves the estimate, and is no reason to refuse a run."""
    with suppress(InvalidInputError):
        return counts_of(*counts_in(_with_whole_numbers(usage)))
    return None


def _with_whole_numbers(value: object) -> object:
    if isinstance(value, dict):
        return {name: _with_whole_numbers(each) for name, each in value.items()}
    return value if (number := whole_number(value)) is None else number
