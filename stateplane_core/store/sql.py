"""What a store does, as far as the same SQL serves both databases.

In a statement, `?` is a parameter, and `@` marks a table's name, which PostgreSQL prefixes.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import Any

from stateplane_core.base.errors import CorruptLogError, StoreError
from stateplane_core.events.stored import CHAIN_START, StoredEvent
from stateplane_core.store.packing import compress, expand, key_hash
from stateplane_core.store.records import Batch, Blob, Index, SessionInfo, Snapshot
from stateplane_core.store.terms import holds, query_terms

SESSION_ID = "(SELECT id FROM @sessions WHERE name = ?)"

# It starts the name of a session that is half imported or half deleted. Users' names are printable.
HIDDEN = "\x01"

_LAST_NUMBER = 2**63 - 1
_PAGE = 500
_BLOB_PAGE = 16
_SNAPSHOTS_KEPT = 3


class Store(ABC):
    """Every method is thread-safe and fails only with a StoreError."""

    # Its absolute path, or its URL without any password.
    label: str

    @abstractmethod
    def delete_session(self, session: str) -> None: ...

    @abstractmethod
    def append(self, session: str, after: int, build: Callable[[list[StoredEvent]], Batch]) -> None:
        """Write the batch that `build` makes from an up-to-date log.

        `build` is given the events past `after` that it has not been given yet, and may read from
        this store. It may be called again if another writer got in first; only its last batch
        counts, and that batch may be empty. A first event creates its session.
        """

    @abstractmethod
    def prune(self, session: str, before: int) -> int:
        """Delete blobs that no event from `before` on names, and count them."""

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def _rows(self, sql: str, *parameters: object) -> list[Any]:
        """Run one statement that is safe to repeat."""

    @abstractmethod
    def _candidates(self, session: str, terms: Sequence[str]) -> list[str]:
        """The hashes of the searchable blobs that may hold these terms, newest first."""

    def sessions(self) -> list[SessionInfo]:
        rows = self._rows("SELECT name, head FROM @sessions")
        return sorted(SessionInfo(name, head) for name, head in rows if not name.startswith(HIDDEN))

    def append_all(self, session: str, build: Callable[[list[StoredEvent]], Batch]) -> None:
        """Like `append` from the log's start, for a batch of any size."""
        self.append(session, 0, build)

    def finish_deleting(self) -> None:  # noqa: B027
        """For a store whose deletions can be interrupted."""

    def create_session(self, session: str) -> None:
        """Does nothing if it exists."""
        # Looking first spares a write lock to all but the first caller.
        if not self._rows("SELECT 1 FROM @sessions WHERE name = ?", session):
            self._rows("INSERT INTO @sessions (name) VALUES (?) ON CONFLICT DO NOTHING", session)

    def head(self, session: str) -> tuple[int, str]:
        """The last event's number and hash, kept apart from the log so that a lost tail shows."""
        rows = self._rows("SELECT head, head_hash FROM @sessions WHERE name = ?", session)
        return (rows[0][0], rows[0][1]) if rows else (0, CHAIN_START)

    def read(self, session: str, after: int = 0, until: int | None = None) -> Iterator[StoredEvent]:
        """Events in order, fetched in pages so that no lock is held between them."""
        while True:
            page = self._rows(
                f"SELECT number, CAST(body AS TEXT), hash FROM @events WHERE session = {SESSION_ID}"
                f" AND number > ? AND number <= ? ORDER BY number LIMIT {_PAGE}",
                session,
                _in_range(after),
                _in_range(until),
            )
            yield from map(StoredEvent._make, page)
            if len(page) < _PAGE:
                return
            after = page[-1][0]

    def find(self, session: str, keys: Sequence[str]) -> dict[str, int]:
        """The event number under each of these keys that exists."""
        found = {}
        for start in range(0, len(keys), _PAGE):
            named = {key_hash(key): key for key in keys[start : start + _PAGE]}
            rows = self._rows(
                f"SELECT key, number FROM @lookups WHERE session = {SESSION_ID}"
                f" AND key IN ({_marks(len(named))})",
                session,
                *named,
            )
            found.update({named[key]: number for key, number in rows})
        return found

    def has_key(self, key: str) -> bool:
        """Whether any session has it."""
        found = "EXISTS (SELECT 1 FROM @lookups WHERE session = s.id AND key = ?)"
        names = self._rows(f"SELECT name FROM @sessions s WHERE {found}", key_hash(key))
        return any(not name.startswith(HIDDEN) for (name,) in names)

    def index(self, session: str) -> Index:
        # One statement, because a writer moves keys and blobs on to newer events.
        rows = self._rows(
            "SELECT head, CAST(NULL AS bigint), NULL, false FROM @sessions WHERE name = ? UNION ALL"
            f" SELECT number, key, NULL, false FROM @lookups WHERE session = {SESSION_ID} UNION ALL"
            f" SELECT number, NULL, hash, searchable FROM @blobs WHERE session = {SESSION_ID}",
            *[session] * 3,
        )
        return Index(
            next((number for number, key, hash, _ in rows if key is None and not hash), 0),
            {key: number for number, key, _, _ in rows if key is not None},
            {hash: (number, bool(searchable)) for number, _, hash, searchable in rows if hash},
        )

    def blob(self, session: str, hash: str) -> str | None:
        # A model may ask for any id, and one that a database cannot bind names nothing.
        hashes = [hash] if hash.isprintable() else []
        return next((blob.text for blob in self._blobs(session, hashes)), None)

    def search(self, session: str, words: Sequence[str], limit: int) -> list[Blob]:
        """Searchable blobs that hold all the words, newest first. Words are never query syntax."""
        words = [word for word in words if word.strip()]
        if not words or limit <= 0:
            return []
        if terms := query_terms(words):
            hashes = self._candidates(session, terms)
        else:
            rows = self._rows(
                f"SELECT hash FROM @blobs WHERE session = {SESSION_ID} AND searchable"
                " ORDER BY number DESC, hash",
                session,
            )
            hashes = [hash for (hash,) in rows]
        matches = (blob for blob in self._blobs(session, hashes) if holds(blob.text, words))
        return list(islice(matches, limit))

    def save_snapshot(self, session: str, snapshot: Snapshot) -> None:
        """Keep it, with the few before it."""
        self._rows(
            "INSERT INTO @snapshots (session, number, data)"
            " SELECT id, ?, ? FROM @sessions WHERE name = ?"
            " ON CONFLICT (session, number) DO UPDATE SET data = excluded.data",
            snapshot.number,
            compress(snapshot.body),
            session,
        )
        self._rows(
            f"DELETE FROM @snapshots WHERE session = {SESSION_ID} AND number <= ("
            f" SELECT number FROM @snapshots WHERE session = {SESSION_ID}"
            f" ORDER BY number DESC LIMIT 1 OFFSET {_SNAPSHOTS_KEPT})",
            session,
            session,
        )

    def load_snapshot(self, session: str, at_most: int | None = None) -> Snapshot | None:
        rows = self._rows(
            f"SELECT number, data FROM @snapshots WHERE session = {SESSION_ID} AND number <= ?"
            " ORDER BY number DESC LIMIT 1",
            session,
            _in_range(at_most),
        )
        # A snapshot is only a cache: a damaged one is empty, and its reader passes it over.
        return next((Snapshot(number, expand(data) or "") for number, data in rows), None)

    def _blobs(self, session: str, hashes: Sequence[str]) -> Iterator[Blob]:
        for start in range(0, len(hashes), _BLOB_PAGE):
            page = hashes[start : start + _BLOB_PAGE]
            rows = self._rows(
                f"SELECT hash, number, data, searchable FROM @blobs WHERE session = {SESSION_ID}"
                f" AND hash IN ({_marks(len(page))})",
                session,
                *page,
            )
            for hash, number, data, searchable in sorted(rows, key=lambda row: page.index(row[0])):
                if (text := expand(data)) is None:
                    raise CorruptLogError(
                        f"{self._naming(session)}: the text stored with event {number} is damaged. "
                        "Prune it, or restore a backup."
                    )
                yield Blob(hash, number, text, bool(searchable))

    def _hopeful(
        self, session: str, after: int, build: Callable[[list[StoredEvent]], Batch]
    ) -> Batch | None:
        """Most sessions have one writer, so this assumes that nothing was missed."""
        try:
            return build([])
        except Exception:
            # What it objects to may have been put right by events that it has not seen.
            if self.head(session)[0] == after:
                raise
        return None

    def _missed(self, session: str, after: int) -> list[StoredEvent]:
        head, _ = self.head(session)
        if head < after:
            raise self._replaced(session)
        missed = list(self.read(session, after, head)) if head > after else []
        if len(missed) != head - after:
            raise CorruptLogError(
                f"{self._naming(session)}: events are missing from the log. "
                "Run `stateplane verify`."
            )
        return missed

    def _replaced(self, session: str) -> StoreError:
        return StoreError(
            f"{self._naming(session)} was deleted or replaced while it was open. Open it again."
        )

    def _naming(self, session: str) -> str:
        return f'session "{session}" in {self.label}'


def _marks(count: int) -> str:
    return ",".join("?" * count)


def _in_range(number: int | None) -> int:
    return _LAST_NUMBER if number is None else max(-1, min(number, _LAST_NUMBER))
