"""The stored form of an event: JSON text in a hash chain."""

import json
from typing import NamedTuple

from stateplane_core.base.errors import CorruptLogError, StoreError
from stateplane_core.base.text import fingerprint, one_line
from stateplane_core.events.envelope import SCHEMA_VERSION, Event
from stateplane_core.events.payloads import PAYLOADS
from stateplane_core.events.upcast import upcast

CHAIN_START = ""


class StoredEvent(NamedTuple):
    number: int
    body: str
    hash: str


def chain_hash(previous_hash: str, body: str) -> str:
    return fingerprint(previous_hash, body)


def encode(event: Event, previous_hash: str) -> StoredEvent:
    envelope = {name: value for name, value in event if name != "payload" and value is not None}
    head = json.dumps(envelope, separators=(",", ":"), ensure_ascii=False)
    body = f'{head[:-1]},"payload":{event.payload.model_dump_json(exclude_defaults=True)}}}'
    return StoredEvent(event.number, body, chain_hash(previous_hash, body))


def decode(stored: StoredEvent) -> Event:
    try:
        fields = json.loads(stored.body)
        if fields["version"] > SCHEMA_VERSION:
            raise StoreError(
                f"event {stored.number} was written by a newer StatePlane "
                f"(schema {fields['version']}; this one reads {SCHEMA_VERSION}). Upgrade it."
            )
        payload = upcast(fields["type"], fields["payload"])
        fields["payload"] = PAYLOADS[fields["type"]].model_validate(payload)
        return Event.model_validate(fields)
    except (ValueError, KeyError, TypeError) as error:
        raise CorruptLogError(
            f"event {stored.number} cannot be read: {one_line(str(error), 120)}"
        ) from None


def check_link(stored: StoredEvent, previous_number: int, previous_hash: str) -> None:
    if stored.number != previous_number + 1:
        raise CorruptLogError(f"event {previous_number + 1} is missing from the log")
    if stored.hash != chain_hash(previous_hash, stored.body):
        raise CorruptLogError(
            f"event {stored.number} was changed or moved: its hash does not match"
        )
