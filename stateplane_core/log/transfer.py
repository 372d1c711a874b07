"""A session as JSON Lines: a header, then one line for each event, with the texts it first names.

Bodies are carried as strings, byte for byte, so the hash chain holds in the copy. Each line also
lists its lookup keys and blobs, for an importer that is too old to work them out from the body.
"""

import json
from collections import defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple, TextIO

from stateplane_core.base.errors import CorruptLogError, InvalidInputError
from stateplane_core.base.text import fingerprint, json_in, mend
from stateplane_core.events.stored import (
    CHAIN_START,
    PartlyRead,
    StoredEvent,
    check_link,
    decode,
    refusal,
)
from stateplane_core.log import snapshots
from stateplane_core.log.deletion import require_session
from stateplane_core.log.journal import batch_of
from stateplane_core.state.ledger import Ledger
from stateplane_core.state.reducer import apply
from stateplane_core.store.records import Batch, Blob
from stateplane_core.store.sql import Store

_VERSION = 1


class CheckedExport(NamedTuple):
    session: str
    whole: Batch
    # None if part of it was skipped: a later release would take a snapshot for the whole truth.
    ledger: Ledger | None


class Import(NamedTuple):
    session: str
    events: int
    # How many of them the store did not hold yet.
    added: int


def export_session(store: Store, session: str, out: TextIO) -> int:
    """Write the session as it is now, in ASCII, and count its events.

    A damaged log raises CorruptLogError part of the way; no import accepts what was written.
    """
    require_session(store, session)
    index = store.index(session)
    keys: dict[int, list[int]] = defaultdict(list)
    blobs: dict[int, dict[str, bool]] = defaultdict(dict)
    for key, number in sorted(index.keys.items()):
        keys[number].append(key)
    for hash, (number, searchable) in sorted(index.blobs.items()):
        blobs[number][hash] = searchable
    _write(out, {"stateplane_export": _VERSION, "session": session, "events": index.head})
    last = StoredEvent(0, "", CHAIN_START)
    seen: set[str] = set()
    for stored in store.read(session, 0, index.head):
        check_link(stored, last.number, last.hash)
        named = (*decode(stored).payload.blob_hashes(), *blobs[stored.number])
        hashes = [hash for hash in dict.fromkeys(named) if hash not in seen]
        seen.update(hashes)
        texts = {hash: text for hash in hashes if (text := store.blob(session, hash)) is not None}
        beside = {"texts": texts, "keys": keys[stored.number], "blobs": blobs[stored.number]}
        _write(out, stored._asdict() | {name: value for name, value in beside.items() if value})
        last = stored
    if last.number != index.head:
        raise CorruptLogError(f"event {last.number + 1} is missing from the log")
    return index.head


def import_session(store: Store, export: CheckedExport, session: str | None = None) -> Import:
    """Add an export under `session` or else the name that it had.

    Events that the session holds already are passed over, so a second import changes nothing, and
    a later export of the same log adds only its new events. A different log is refused.
    """
    exported_as, whole, ledger = export
    count = len(whole.events)
    name = exported_as if session is None else session
    if not name.strip() or not name.isprintable():
        raise InvalidInputError(f"{name!r} cannot name a session. Import it under another name.")
    held = 0

    def rest(missed: list[StoredEvent]) -> Batch:
        nonlocal held
        if any(ours != theirs for ours, theirs in zip(missed, whole.events[held:], strict=False)):
            raise InvalidInputError(
                f'session "{name}" in {store.label} holds a different log. '
                "Import under another name, or delete that session first."
            )
        held += len(missed)
        return Batch(
            whole.events[held:],
            [blob for blob in whole.blobs if blob.number > held],
            {key: number for key, number in whole.keys.items() if number > held},
        )

    store.append_all(name, rest)
    store.create_session(name)
    if ledger and held < count:
        snapshots.save(store, name, ledger, whole.events[-1].hash)
    return Import(name, count, max(0, count - held))


def check_export(lines: Iterable[str]) -> CheckedExport:
    numbered = ((number, line) for number, line in enumerate(lines, 1) if line.strip())
    session, count = _header(next(numbered, (1, ""))[1])
    events: list[StoredEvent] = []
    texts: dict[str, str] = {}
    blobs: dict[str, Blob] = {}
    keys: dict[int, int] = {}
    ledger, is_whole = Ledger(), True
    for line_number, line in numbered:
        try:
            stored, listed = _event_line(line, texts)
            check_link(stored, len(events), events[-1].hash if events else CHAIN_START)
            event = decode(stored)
        except CorruptLogError as error:
            raise InvalidInputError(
                f"line {line_number} of the export: {error}. Nothing was imported."
            ) from None
        batches = [batch_of([event], [stored], texts)]
        if isinstance(event, PartlyRead):
            if event.unsafe:
                raise refusal(event, f'the export of session "{session}"')
            batches.append(listed)
            is_whole = False
        apply(ledger, event)
        events.append(stored)
        for batch in batches:
            keys.update(batch.keys)
            for blob in batch.blobs:
                searchable = blob.searchable or blobs.get(blob.hash, blob).searchable
                blobs[blob.hash] = blob._replace(searchable=searchable)
    if len(events) != count:
        raise InvalidInputError(
            f"the export holds {len(events):,} events, but its header says {count:,}: "
            "it was cut short or changed. Nothing was imported."
        )
    whole = Batch(events, list(blobs.values()), keys)
    return CheckedExport(session, whole, ledger if is_whole else None)


def _write(out: TextIO, record: dict[str, Any]) -> None:
    out.write(json.dumps(record, separators=(",", ":")) + "\n")


def _header(line: str) -> tuple[str, int]:
    match json_in(line):
        case {"stateplane_export": int(version)} if version > _VERSION:
            raise InvalidInputError(
                f"the export was written by a newer StatePlane (format {version}; "
                f"this one reads up to {_VERSION}). Upgrade StatePlane."
            )
        case {"stateplane_export": int(), "session": str(session), "events": int(events)}:
            return session, events
    raise InvalidInputError("this is not a StatePlane export: its first line is not a header")


def _event_line(line: str, texts: dict[str, str]) -> tuple[StoredEvent, Batch]:
    """The event, and the keys and blobs that are listed with it. Its texts are added to `texts`."""
    match record := json_in(line):
        case {"number": int(number), "body": str(body), "hash": str(hash)} if body == mend(body):
            stored = StoredEvent(int(number), body, hash)
        case _:
            raise CorruptLogError("it is not an event")
    new, keys, named = record.get("texts", {}), record.get("keys", []), record.get("blobs", {})
    if not isinstance(new, dict) or not all(
        isinstance(text, str) and fingerprint(text) == name for name, text in new.items()
    ):
        raise CorruptLogError(f"a text of event {number} was changed")
    if not (isinstance(named, dict) and isinstance(keys, list) and all(map(_is_key, keys))):
        raise CorruptLogError(f"the keys or blobs of event {number} were changed")
    texts.update(new)
    blobs = [Blob(name, number, texts[name], bool(named[name])) for name in named if name in texts]
    return stored, Batch([stored], blobs, dict.fromkeys(keys, number))


def _is_key(value: object) -> bool:
    return type(value) is int and -(2**63) <= value < 2**63
