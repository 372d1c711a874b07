"""A session as JSON Lines: a header, then one line for each event, with the texts it first names.

Bodies are carried as strings, byte for byte, so the hash chain holds in the copy.
"""

import json
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple, TextIO

from stateplane_core.base.errors import CorruptLogError, InvalidInputError
from stateplane_core.base.text import fingerprint, mend
from stateplane_core.events.stored import CHAIN_START, StoredEvent, check_link, decode
from stateplane_core.log import snapshots
from stateplane_core.log.deletion import require_session
from stateplane_core.log.journal import batch_of
from stateplane_core.state.ledger import Ledger
from stateplane_core.state.reducer import apply
from stateplane_core.store.protocol import Batch, Blob, Store

# The first key of an export's first line. Its value is the export's format version.
EXPORT_KEY = "stateplane_export"

_VERSION = 1


class Import(NamedTuple):
    session: str
    events: int
    # How many of them the store did not hold yet.
    added: int


def export_session(store: Store, session: str, out: TextIO) -> int:
    """Write the session as it is now, in ASCII, and count its events.

    A damaged log raises CorruptLogError part of the way; no import accepts what was written.
    """
    events = require_session(store, session)
    _write(out, {EXPORT_KEY: _VERSION, "session": session, "events": events})
    last = StoredEvent(0, "", CHAIN_START)
    seen: set[str] = set()
    for stored in store.read(session, 0, events):
        check_link(stored, last.number, last.hash)
        hashes = [hash for hash in decode(stored).payload.blob_hashes() if hash not in seen]
        seen.update(hashes)
        texts = {hash: text for hash in hashes if (text := store.blob(session, hash)) is not None}
        _write(out, {**stored._asdict(), "texts": texts} if texts else stored._asdict())
        last = stored
    if last.number != events:
        raise CorruptLogError(f"event {last.number + 1} is missing from the log")
    return events


def import_session(store: Store, lines: Iterable[str], session: str | None = None) -> Import:
    """Add an export, whole or not at all, under `session` or else the name that it had.

    Events that the session holds already are passed over, so a second import changes nothing, and
    a later export of the same log adds only its new events. A different log is refused.
    """
    exported_as, whole, ledger = check_export(lines)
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

    store.append(name, 0, rest)
    store.create_session(name)
    if held < count:
        snapshots.save(store, name, ledger, whole.events[-1].hash)
    return Import(name, count, max(0, count - held))


def check_export(lines: Iterable[str]) -> tuple[str, Batch, Ledger]:
    """The session's name, all that it holds, and its fold. A faulty export raises."""
    numbered = ((number, line) for number, line in enumerate(lines, 1) if line.strip())
    try:
        exported_as, count = _header(next(numbered, (1, ""))[1])
        return exported_as, *_checked(numbered, count)
    except UnicodeDecodeError:
        raise InvalidInputError("the export is not UTF-8 text. Nothing was imported.") from None


def _write(out: TextIO, record: dict[str, Any]) -> None:
    out.write(json.dumps(record, separators=(",", ":")) + "\n")


def _header(line: str) -> tuple[str, int]:
    match _parsed(line.removeprefix("\ufeff")):
        case {"stateplane_export": int(version)} if version > _VERSION:
            raise InvalidInputError(
                f"the export was written by a newer StatePlane (format {version}; "
                f"this one reads up to {_VERSION}). Upgrade StatePlane."
            )
        case {"stateplane_export": int(), "session": str(session), "events": int(events)}:
            return session, events
    raise InvalidInputError("this is not a StatePlane export: its first line is not a header")


def _checked(lines: Iterator[tuple[int, str]], count: int) -> tuple[Batch, Ledger]:
    events: list[StoredEvent] = []
    texts: dict[str, str] = {}
    blobs: dict[str, Blob] = {}
    keys: dict[str, int] = {}
    ledger = Ledger()
    for line_number, line in lines:
        try:
            stored, new_texts = _event_line(line)
            check_link(stored, len(events), events[-1].hash if events else CHAIN_START)
            event = decode(stored)
            if event.number != stored.number:
                raise CorruptLogError(f"event {stored.number} was moved")
        except CorruptLogError as error:
            raise InvalidInputError(
                f"line {line_number} of the export: {error}. Nothing was imported."
            ) from None
        apply(ledger, event)
        events.append(stored)
        texts.update(new_texts)
        batch = batch_of([event], [stored], texts)
        keys.update(batch.keys)
        for blob in batch.blobs:
            searchable = blob.searchable or blobs.get(blob.hash, blob).searchable
            blobs[blob.hash] = blob._replace(searchable=searchable)
    if len(events) != count:
        raise InvalidInputError(
            f"the export holds {len(events):,} events, but its header says {count:,}: "
            "it was cut short or changed. Nothing was imported."
        )
    return Batch(events, list(blobs.values()), keys), ledger


def _event_line(line: str) -> tuple[StoredEvent, dict[str, str]]:
    match record := _parsed(line):
        case {"number": int(number), "body": str(body), "hash": str(hash)} if body == mend(body):
            texts = record.get("texts", {})
            if not isinstance(texts, dict) or not all(
                isinstance(text, str) and fingerprint(text) == name for name, text in texts.items()
            ):
                raise CorruptLogError(f"a text of event {number} was changed")
            return StoredEvent(int(number), body, hash), texts
    raise CorruptLogError("it is not an event")


def _parsed(line: str) -> Any:
    try:
        return json.loads(line)
    except (ValueError, RecursionError):
        return None
