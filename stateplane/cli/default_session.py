"""Which session a command means, where none is named and the store holds imported logs."""

import re

from stateplane_core.events.envelope import DEFAULT_WORKSPACE
from stateplane_core.log.journal import Journal
from stateplane_core.store.records import SessionInfo
from stateplane_core.store.sql import Store

IMPORTED = "import-"
_IMPORTED_NAME = re.compile(rf"{IMPORTED}[a-z]+-[0-9a-f]{{8}}")


def is_imported(name: str) -> bool:
    return bool(_IMPORTED_NAME.fullmatch(name))


def newest_import(store: Store, rivals: list[str]) -> str | None:
    """The log that was imported last, unless one of `rivals` was written to since."""
    sessions = store.sessions()
    if not any(is_imported(each.id) for each in sessions):
        return None

    def written_at(session: SessionInfo) -> float:
        last = Journal(store, session.id, DEFAULT_WORKSPACE).event(session.events)
        return last.time if last else 0

    newest = max((s for s in sessions if is_imported(s.id) or s.id in rivals), key=written_at)
    return newest.id if is_imported(newest.id) else None
