"""Checking a log, and everything that is derived from it."""

from collections.abc import Iterator
from typing import NamedTuple

from stateplane_core.base.errors import CorruptLogError
from stateplane_core.base.text import counted, fingerprint
from stateplane_core.base.warn import warn
from stateplane_core.events.stored import CHAIN_START, PartlyRead, StoredEvent, check_link, decode
from stateplane_core.log import snapshots
from stateplane_core.log.deletion import require_session
from stateplane_core.state.ledger import Ledger
from stateplane_core.state.reducer import apply
from stateplane_core.store.packing import key_hash
from stateplane_core.store.records import Snapshot
from stateplane_core.store.sql import Store

_MOST_PROBLEMS = 100


class Verification(NamedTuple):
    events: int
    # One line each; none if all is well.
    problems: list[str]


def verify(store: Store, session: str) -> Verification:
    """Replay a session, and check its hash chain, texts, lookup keys and snapshots.

    It writes nothing, and may run beside writers. A pruned text is no problem.
    """
    require_session(store, session)
    replay = _Replay(store, session)
    problems: list[str] = []
    try:
        for problem in replay.problems():
            problems.append(problem)
    except CorruptLogError as error:
        problems.append(str(error))
    if replay.partly_read:
        warn(
            f'session "{session}" has {counted(len(replay.partly_read), "event")} from a newer '
            "StatePlane, whose lookup keys and later snapshots this one cannot check."
        )
    if len(problems) > _MOST_PROBLEMS:
        problems[_MOST_PROBLEMS:] = [f"and {len(problems) - _MOST_PROBLEMS:,} more"]
    return Verification(replay.events, problems)


class _Replay:
    def __init__(self, store: Store, session: str) -> None:
        self.store = store
        self.session = session
        self.events = 0
        self.last = StoredEvent(0, "", CHAIN_START)
        self.ledger = Ledger()
        self.index = store.index(session)
        self.keys: dict[int, int] = {}
        self.partly_read: set[int] = set()
        # Past a fault in the log, what is derived from it cannot be judged.
        self.intact = True

    def problems(self) -> Iterator[str]:
        # Writers only add, so all that is read before the log must be in the log.
        kept = {snapshot.number: snapshot for snapshot in self._snapshots()}
        head, head_hash = self.store.head(self.session)
        for stored in self.store.read(self.session):
            if fault := self._take(stored):
                self.intact = False
                yield fault
            elif stored.number == head and stored.hash != head_hash:
                yield f"event {head} was replaced: it is not the one that was written last"
            snapshot = kept.pop(stored.number, None)
            if snapshot and self.intact and not self._agrees(snapshot):
                yield f"the snapshot at event {stored.number} disagrees with the log"
        if self.last.number < head:
            self.intact = False
            first = self.last.number + 1
            lost = f"event {head} is" if first == head else f"events {first} to {head} are"
            yield f"{lost} missing from the end of the log"
        elif self.last.number > (head := self.store.head(self.session)[0]):
            yield f"the log goes on past event {head}, the last that was written"
        yield from self._text_problems()
        if self.intact:
            yield from (f"the snapshot at event {number} has no event" for number in kept)
            yield from self._key_problems()

    def _take(self, stored: StoredEvent) -> str | None:
        previous, self.last = self.last, stored
        self.events += 1
        try:
            check_link(stored, previous.number, previous.hash)
            event = decode(stored)
        except CorruptLogError as error:
            return str(error)
        if isinstance(event, PartlyRead):
            self.partly_read.add(event.number)
        if event.number <= self.index.head:
            self.keys.update({key_hash(key): event.number for key in event.payload.lookup_keys()})
        if self.intact:
            apply(self.ledger, event)
        return None

    def _snapshots(self) -> Iterator[Snapshot]:
        at_most = None
        while snapshot := self.store.load_snapshot(self.session, at_most):
            # Another release's snapshot is never used, so it can do no harm.
            if snapshots.is_current(snapshot):
                yield snapshot
            if snapshot.number <= 0:
                return
            at_most = snapshot.number - 1

    def _agrees(self, snapshot: Snapshot) -> bool:
        hash = self.last.hash
        ledger = snapshots.unpack(snapshot, hash)
        if ledger and self.partly_read:
            return True
        # Packed, because the order of a ledger's dicts counts.
        return bool(ledger and snapshots.pack(ledger, hash) == snapshots.pack(self.ledger, hash))

    def _text_problems(self) -> Iterator[str]:
        for hash, (number, _) in self.index.blobs.items():
            try:
                text = self.store.blob(self.session, hash)
                changed = text is not None and fingerprint(text) != hash
            except CorruptLogError:
                changed = True
            if changed:
                yield f"the text stored with event {number} was changed"

    def _key_problems(self) -> Iterator[str]:
        found = self.index.keys
        # Which keys a later release's event has cannot be known here.
        judged = {key for key in found | self.keys if found.get(key) not in self.partly_read}
        for key, number in self.keys.items():
            if key in judged and found.get(key) != number:
                yield f"a lookup key of event {number} is missing or leads elsewhere"
        if strays := judged - self.keys.keys():
            yield f"found {counted(len(strays), 'lookup key')} that no event has"
