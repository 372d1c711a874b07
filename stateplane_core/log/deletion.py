"""Deleting a session, or only its old evidence."""

from stateplane_core.base.errors import InvalidInputError
from stateplane_core.base.text import one_line
from stateplane_core.store.sql import Store


def require_session(store: Store, session: str) -> int:
    """The session's number of events. If there is none of that name, the error lists the others."""
    events = dict(store.sessions())
    if session not in events:
        names = one_line(", ".join(events), 200) or "none"
        raise InvalidInputError(
            f'no session "{one_line(session)}" in {store.label} (it has: {names})'
        )
    return events[session]


def delete_session(store: Store, session: str) -> int:
    """Delete a session with all that is stored for it, and count its events."""
    store.finish_deleting()
    events = require_session(store, session)
    store.delete_session(session)
    return events


def prune_evidence(store: Store, session: str, before: int) -> int:
    """Delete the stored texts that only events numbered below `before` name, and count them.

    The log and the state stay as they are; `recall` no longer finds those texts.
    """
    events = require_session(store, session)
    if before < 1:
        raise InvalidInputError(f"cannot prune before event {before}: events count from 1")
    return store.prune(session, min(before, events + 1))
