"""One session's log, and its ledger kept in step with every other writer."""

import os
import time
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress

from stateplane_core.base.errors import CorruptLogError, InvalidInputError
from stateplane_core.base.locks import Lock
from stateplane_core.events.envelope import NOBODY, Event, Origin
from stateplane_core.events.payloads import DiskSeen, FileChanged, Payload, PromptSent
from stateplane_core.events.stored import (
    CHAIN_START,
    PartlyRead,
    StoredEvent,
    check_link,
    decode,
    encode,
    refusal,
    warn_of_skipping,
)
from stateplane_core.log import snapshots
from stateplane_core.state.ledger import Ledger, put
from stateplane_core.state.records import State
from stateplane_core.state.reducer import apply
from stateplane_core.state.view import view
from stateplane_core.store import steering_mark
from stateplane_core.store.packing import key_hash
from stateplane_core.store.records import Batch, Blob
from stateplane_core.store.sql import Store

# Makes payloads from an up-to-date ledger, which it must not change. It may be called again.
Build = Callable[[Ledger], Sequence[Payload]]

_SNAPSHOT_EVERY = 250
_PROMPTS_KEPT = 8
# Their texts rebuild prompts and diffs, and are not evidence to search.
_UNSEARCHED = (PromptSent, FileChanged, DiskSeen)


class Journal:
    def __init__(self, store: Store, session_id: str, workspace_id: str) -> None:
        self.store = store
        self.session_id = session_id
        self.workspace_id = workspace_id
        self.lock = Lock()
        self._ledger: Ledger | None = None
        self._hash = CHAIN_START
        self._snapshot_event = 0
        self._has_skipped = False
        self._where = f'session "{session_id}" in {store.label}'
        # The newest that it wrote, because the next prompt asks for its parent.
        self._prompts: dict[int, Event] = {}
        _journals.add(self)

    def ledger(self) -> Ledger:
        """The live ledger, caught up with the log. Hold `lock` while reading it."""
        with self.lock:
            ledger = self._loaded()
            self._fold(ledger, self.store.read(self.session_id, ledger.event))
            return ledger

    def state(
        self, at: int | None = None, branch: str | None = None, sub_agent: str | None = None
    ) -> State:
        with self.lock:
            ledger = self.ledger()
            if at is not None and at != ledger.event:
                if not 0 <= at <= ledger.event:
                    raise InvalidInputError(
                        f'no event {at} in session "{self.session_id}": it has {ledger.event}'
                    )
                ledger = self._replayed(at)
            return view(ledger, self.workspace_id, branch, sub_agent)

    def events(self, after: int = 0, until: int | None = None) -> Iterator[Event]:
        return map(self._read, self.store.read(self.session_id, after, until))

    def event(self, number: int) -> Event | None:
        return self._prompts.get(number) or next(self.events(number - 1, number), None)

    def find(self, keys: Sequence[str]) -> dict[str, int]:
        return self.store.find(self.session_id, keys) if keys else {}

    def blob(self, hash: str) -> str | None:
        return self.store.blob(self.session_id, hash)

    def write(
        self, build: Build, origin: Origin = NOBODY, blobs: Mapping[str, str] | None = None
    ) -> int:
        """Append what `build` returns, all or nothing, and give the last event's number.

        `blobs` holds the texts that the payloads name, by fingerprint.
        """
        with self.lock:
            ledger = self._ledger or self.ledger()
            events: list[Event] = []
            stored: list[StoredEvent] = []

            def make_batch(missed: list[StoredEvent]) -> Batch:
                # `build` may have caught the ledger up by itself.
                self._fold(ledger, [event for event in missed if event.number > ledger.event])
                events[:] = self._enveloped(build(ledger), ledger, origin)
                stored.clear()
                for event in events:
                    stored.append(encode(event, stored[-1].hash if stored else self._hash))
                return batch_of(events, list(stored), blobs or {})._replace(follows=self._hash)

            self.store.append(self.session_id, ledger.event, make_batch)
            for event in events:
                apply(ledger, event)
                if isinstance(event.payload, PromptSent):
                    put(self._prompts, event.number, event, _PROMPTS_KEPT)
            if stored:
                self._hash = stored[-1].hash
                self._snapshot_if_due(ledger)
            if any(event.authority == "user" for event in events):
                with suppress(OSError):
                    os.utime(steering_mark(self.store.label))
            return ledger.event

    def _enveloped(
        self, payloads: Sequence[Payload], ledger: Ledger, origin: Origin
    ) -> list[Event]:
        now = round(time.time(), 6)
        return [
            Event(
                number=number,
                type=payload.type,
                time=now,
                run_id=origin.run_id,
                actor=origin.actor,
                sub_agent=origin.sub_agent,
                authority=payload.authority,
                workspace=self.workspace_id,
                branch=origin.branch or ledger.branch_of(self.workspace_id),
                payload=payload,
            )
            for number, payload in enumerate(payloads, ledger.event + 1)
        ]

    def _loaded(self) -> Ledger:
        if self._ledger is None:
            self._ledger, self._hash = self._from_snapshot(None)
            self._snapshot_event = self._ledger.event
        return self._ledger

    def _read(self, stored: StoredEvent) -> Event:
        event = decode(stored)
        if isinstance(event, PartlyRead):
            if event.unsafe:
                raise refusal(event, self._where)
            warn_of_skipping(event, self._where)
            self._has_skipped = True
        return event

    def _fold(self, ledger: Ledger, missed: Iterable[StoredEvent]) -> None:
        for stored in missed:
            try:
                check_link(stored, ledger.event, self._hash)
            except CorruptLogError as error:
                raise CorruptLogError(f"{self._where}: {error}") from None
            apply(ledger, self._read(stored))
            self._hash = stored.hash

    def _replayed(self, until: int) -> Ledger:
        ledger, _ = self._from_snapshot(until)
        for event in self.events(ledger.event, until):
            apply(ledger, event)
        return ledger

    def _from_snapshot(self, at_most: int | None) -> tuple[Ledger, str]:
        if snapshot := self.store.load_snapshot(self.session_id, at_most):
            for stored in self.store.read(self.session_id, snapshot.number - 1, snapshot.number):
                if ledger := snapshots.unpack(snapshot, stored.hash):
                    return ledger, stored.hash
        return Ledger(), CHAIN_START

    def _snapshot_if_due(self, ledger: Ledger) -> None:
        # A later release would take a snapshot for the whole truth.
        if ledger.event - self._snapshot_event >= _SNAPSHOT_EVERY and not self._has_skipped:
            self._snapshot_event = ledger.event
            snapshots.save(self.store, self.session_id, ledger, self._hash)


_journals: weakref.WeakSet[Journal] = weakref.WeakSet()


def _recover_after_fork() -> None:
    for journal in _journals:
        # A thread that did not come along may have left the ledger half changed.
        if journal.lock.was_abandoned:
            journal._ledger = None


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_recover_after_fork)


def batch_of(
    events: Sequence[Event], stored: Sequence[StoredEvent], texts: Mapping[str, str]
) -> Batch:
    """Events with their lookup keys, and with those of the texts that they name."""
    blobs = {
        hash: Blob(hash, event.number, texts[hash], not isinstance(event.payload, _UNSEARCHED))
        for event in events
        for hash in event.payload.blob_hashes()
        if hash in texts
    }
    keys = {key_hash(key): event.number for event in events for key in event.payload.lookup_keys()}
    return Batch(stored, list(blobs.values()), keys)
