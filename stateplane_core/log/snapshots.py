"""Snapshots of a ledger: a cache that spares a cold start the whole log."""

from contextlib import suppress
from functools import cache

from pydantic import TypeAdapter

from stateplane_core.base.errors import StoreError
from stateplane_core.base.text import fingerprint
from stateplane_core.state.ledger import Ledger
from stateplane_core.store.records import Snapshot
from stateplane_core.store.sql import Store

# Raise this with any change to the reducer or its records: older snapshots are then ignored.
REDUCER_VERSION = "3"


@cache
def _adapter() -> TypeAdapter[Ledger]:
    return TypeAdapter(Ledger)


def pack(ledger: Ledger, event_hash: str) -> Snapshot:
    body = _adapter().dump_json(ledger).decode()
    return Snapshot(ledger.event, f"{REDUCER_VERSION} {fingerprint(event_hash, body)} {body}")


def save(store: Store, session: str, ledger: Ledger, event_hash: str) -> None:
    # The events are safe already; a missing snapshot only slows the next start.
    with suppress(StoreError):
        store.save_snapshot(session, pack(ledger, event_hash))


def is_current(snapshot: Snapshot) -> bool:
    """Whether this release's reducer made it. Only a whole number names another release."""
    version = snapshot.body.partition(" ")[0]
    return version == REDUCER_VERSION or not version.isdigit()


def unpack(snapshot: Snapshot, event_hash: str) -> Ledger | None:
    """None unless it is intact, and was made by this reducer at the event with this hash."""
    try:
        version, checksum, body = snapshot.body.split(" ", 2)
        if version == REDUCER_VERSION and checksum == fingerprint(event_hash, body):
            return _adapter().validate_json(body)
    except ValueError:
        pass
    return None
