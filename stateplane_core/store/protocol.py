"""What a store must do. Every method is thread-safe and fails only with a StoreError."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple, Protocol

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


class Store(Protocol):
    @property
    def label(self) -> str:
        """The store's absolute path, or its URL without any password."""

    def sessions(self) -> list[SessionInfo]: ...

    def create_session(self, session: str) -> None:
        """Does nothing if it exists."""

    def delete_session(self, session: str) -> None: ...

    def append(self, session: str, after: int, build: Callable[[list[StoredEvent]], Batch]) -> None:
        """Write the batch that `build` makes from an up-to-date log.

        `build` is given the events past `after` that it has not been given yet, and may read from
        this store. It may be called again if another writer got in first; only its last batch
        counts, and that batch may be empty. A first event creates its session.
        """

    def head(self, session: str) -> tuple[int, str]:
        """The last event's number and hash, kept apart from the log so that a lost tail shows."""

    def read(self, session: str, after: int = 0, until: int | None = None) -> Iterator[StoredEvent]:
        """Events in order, fetched in pages so that no lock is held between them."""

    def find(self, session: str, keys: Sequence[str]) -> dict[str, int]:
        """The event number under each of these keys that exists."""

    def index(self, session: str) -> Index: ...

    def blob(self, session: str, hash: str) -> str | None: ...

    def search(self, session: str, words: Sequence[str], limit: int) -> list[Blob]:
        """Searchable blobs that hold all the words, newest first. Words are never query syntax."""

    def prune(self, session: str, before: int) -> int:
        """Delete blobs that no event from `before` on names, and count them."""

    def save_snapshot(self, session: str, snapshot: Snapshot) -> None:
        """Keep it, with the few before it."""

    def load_snapshot(self, session: str, at_most: int | None = None) -> Snapshot | None: ...

    def close(self) -> None: ...
