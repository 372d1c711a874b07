"""The stored form of an event: JSON text in a hash chain."""

import json
from functools import reduce
from operator import getitem
from typing import Any, NamedTuple, get_args

from pydantic import ValidationError

from stateplane_core.base.errors import CorruptLogError, StoreError
from stateplane_core.base.text import fingerprint, one_line
from stateplane_core.base.warn import Warner
from stateplane_core.events.envelope import SCHEMA_VERSION, Event
from stateplane_core.events.payloads import PAYLOADS, Authority, Payload
from stateplane_core.events.upcast import upcast

CHAIN_START = ""

# What pydantic says of a later release's field, and of its new value for a Literal.
_LATER = ("extra_forbidden", "literal_error")
_warner = Warner()
_compact = json.JSONEncoder(separators=(",", ":"), ensure_ascii=False).encode


class StoredEvent(NamedTuple):
    number: int
    body: str
    hash: str


class PartlyRead(Event):
    """A later release's event, without the parts that this one does not know."""

    skipped: tuple[str, ...]
    unsafe: bool


class NewerEventError(StoreError):
    """The log holds an event that this release can neither read nor skip."""


class _Unknown(Payload):
    """Stands for an event that is skipped whole. The reducer does nothing with it."""


def chain_hash(previous_hash: str, body: str) -> str:
    return fingerprint(previous_hash, body)


def encode(event: Event, previous_hash: str) -> StoredEvent:
    fields = vars(event).items()
    envelope = {name: value for name, value in fields if name != "payload" and value is not None}
    payload = event.payload.model_dump_json(exclude_defaults=True)
    mark = event.payload.unsafe_to_skip
    if isinstance(mark, tuple):
        mark = tuple(name for name in json.loads(payload) if name in mark)
    if mark:
        envelope["unsafe_to_skip"] = mark
    head = _compact(envelope)
    body = f'{head[:-1]},"payload":{payload}}}'
    return StoredEvent(event.number, body, chain_hash(previous_hash, body))


def decode(stored: StoredEvent) -> Event:
    try:
        event = _event(json.loads(stored.body))
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise CorruptLogError(
            f"event {stored.number} cannot be read: {one_line(str(error), 120)}"
        ) from None
    if event.number != stored.number:
        raise CorruptLogError(
            f"event {stored.number} was moved: it was written as event {event.number}"
        )
    return event


def _event(fields: dict[str, Any]) -> Event:
    mark = fields.pop("unsafe_to_skip", False)
    if fields["version"] > SCHEMA_VERSION:
        return _skipped_whole(fields, f"schema {fields['version']}", unsafe=True)
    if fields["type"] not in PAYLOADS:
        return _skipped_whole(fields, "its kind", unsafe=bool(mark))
    if fields["authority"] not in get_args(Authority):
        return _skipped_whole(fields, "its authority", unsafe=bool(mark))
    kind, payload = PAYLOADS[fields["type"]], upcast(fields["type"], fields["payload"])
    try:
        return Event.model_validate({**fields, "payload": kind.model_validate(payload)})
    except ValidationError:
        unknown = _remove_unknown(kind, payload)
    skipped = (
        *(".".join(map(str, path)) for path in unknown),
        *(name for name in fields if name not in Event.model_fields),
    )
    try:
        known = {**_known_envelope(fields), "payload": kind.model_validate(payload)}
    except ValidationError:
        # The new value was of a field that has no default.
        return _skipped_whole(fields, ", ".join(skipped), unsafe=bool(mark))
    unsafe = mark is True or any(path[0] in (mark or ()) for path in unknown)
    return PartlyRead(**known, skipped=skipped, unsafe=unsafe)


def _remove_unknown(kind: type[Payload], payload: Any) -> list[tuple[str | int, ...]]:
    """Take out the fields, and the values of a Literal, that `kind` lacks. Other faults raise."""
    try:
        kind.model_validate(payload)
        return []
    except ValidationError as error:
        if any(fault["type"] not in _LATER for fault in error.errors()):
            raise
        paths = [fault["loc"] for fault in error.errors()]
    for *parents, last in reversed(paths):
        del reduce(getitem, parents, payload)[last]
    return paths


def _known_envelope(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if name in Event.model_fields}


def _skipped_whole(fields: dict[str, Any], part: str, *, unsafe: bool) -> PartlyRead:
    known = {**_known_envelope(fields), "authority": "system", "payload": _Unknown()}
    return PartlyRead(**known, skipped=(part,), unsafe=unsafe)


def refusal(event: PartlyRead, where: str) -> NewerEventError:
    return NewerEventError(f"{_found(event, where)}. That is unsafe to skip: upgrade StatePlane.")


def warn_of_skipping(event: PartlyRead, where: str) -> None:
    _warner.once(where, f"{_found(event, where)}. It skips such parts, which stay in the log.")


def _found(event: PartlyRead, where: str) -> str:
    return (
        f"{where}: event {event.number} ({one_line(event.type)}) is from a newer StatePlane, "
        f"and this one does not know {one_line(', '.join(event.skipped))}"
    )


def check_link(stored: StoredEvent, previous_number: int, previous_hash: str) -> None:
    if stored.number != previous_number + 1:
        raise CorruptLogError(f"event {previous_number + 1} is missing from the log")
    if stored.hash != chain_hash(previous_hash, stored.body):
        raise CorruptLogError(
            f"event {stored.number} was changed or moved: its hash does not match"
        )
