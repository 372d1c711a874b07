"""Checking a log, and everything that is derived from it."""

from collections.abc import Iterator
from typing import NamedTuple

from stateplane_core.base.errors import CorruptLogError
from stateplane_core.base.text import counted, fingerprint
from stateplane_core.events.stored import CHAIN_START, StoredEvent, check_link, decode
from stateplane_core.log import snapshots
from stateplane_core.log.deletion import require_session
from stateplane_core.state.ledger import Ledger
from stateplane_core.state.reducer import apply
from stateplane_core.store.protocol import Snapshot, Store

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
        self.keys: dict[str, int] = {}
        self.texts: dict[str, int] = {}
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
        if event.number != stored.number:
            return f"event {stored.number} was moved: it was written as event {event.number}"
        self.keys.update(dict.fromkeys(event.payload.lookup_keys(), event.number))
        self.texts.update(dict.fromkeys(event.payload.blob_hashes(), event.number))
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
        # Packed, because the order of a ledger's dicts counts.
        return bool(ledger and snapshots.pack(ledger, hash) == snapshots.pack(self.ledger, hash))

    def _text_problems(self) -> Iterator[str]:
        for hash, number in self.texts.items():
            try:
                text = self.store.blob(self.session, hash)
                changed = text is not None and fingerprint(text) != hash
            except CorruptLogError:
                changed = True
            if changed:
                yield f"the text stored with event {number} was changed"

    def _key_problems(self) -> Iterator[str]:
        found = self.store.find(self.session, list(self.keys))
        count = self.store.count_keys(self.session, self.last.number)
        head, _ = self.store.head(self.session)
        for key, number in self.keys.items():
            moved_meanwhile = self.last.number < found.get(key, 0) <= head
            if found.get(key) != number and not moved_meanwhile:
                yield f"a lookup key of event {number} is missing or leads elsewhere"
        if count > len(found):
            yield f"found {counted(count - len(found), 'lookup key')} that no event has"
