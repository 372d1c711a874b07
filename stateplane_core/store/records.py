"""What goes into a store and comes out of it."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from stateplane_core.events.stored import StoredEvent


class Blob(NamedTuple):
    """A text that an event names by hash. It can be pruned without touching the log."""

    hash: str
    # The newest event that names it.
    number: int
    text: str
    searchable: bool


class Batch(NamedTuple):
    """Written whole or not at all."""

    events: Sequence[StoredEvent]
    blobs: Sequence[Blob]
    # A lookup key's hash to its event; a key that exists moves to the newer number.
    keys: Mapping[int, int]
    # The hash of the event before these. A log that ends otherwise is not the writer's log.
    follows: str | None = None


class Index(NamedTuple):
    """All that is stored beside a log at one moment. It needs no knowledge of the events."""

    head: int
    keys: dict[int, int]
    # A blob's hash to its event, and whether it is searchable.
    blobs: dict[str, tuple[int, bool]]


class Snapshot(NamedTuple):
    number: int
    body: str


class SessionInfo(NamedTuple):
    id: str
    events: int
