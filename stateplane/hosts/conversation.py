"""What the hooks remember of one conversation in a host. Losing it only makes them say more."""

from contextlib import suppress
from typing import Self

from pydantic import BaseModel, Field, ValidationError

from stateplane.hosts.event import Event
from stateplane_core.base.spool import LOOKOUT, Spool
from stateplane_core.log.journal import Journal
from stateplane_core.recording.spooled import owner_mark

_KEPT_SECONDS = 30 * 24 * 3600


class Conversation(BaseModel):
    owner: str = ""
    # The last event before it began.
    began: int | None = None
    # It has heard of the state as of this event.
    told: int = 0
    # Later events are the work on the user's newest request.
    since: int = 0
    # What it has been stopped for.
    objections: list[str] = Field(default_factory=list)

    @classmethod
    def load(cls, spool: Spool, event: Event, journal: Journal) -> Self:
        known, owner = cls._read(spool, event), owner_mark(journal).decode()
        is_of_this_log = known.owner == owner and known.told <= journal.ledger().event
        return known if is_of_this_log else cls(owner=owner)

    @classmethod
    def forget_what_was_told(cls, spool: Spool, event: Event) -> None:
        cls._read(spool, event).model_copy(update={"told": 0}).save(spool, event)
        spool.remove(LOOKOUT)
        for name in spool.names():
            if name.startswith(("told-", "start-")) and spool.age(name) > _KEPT_SECONDS:
                spool.remove(name)

    def save(self, spool: Spool, event: Event) -> None:
        spool.write(f"told-{event.file_name}", self.model_dump_json().encode())

    @classmethod
    def _read(cls, spool: Spool, event: Event) -> Self:
        with suppress(ValidationError):
            return cls.model_validate_json(spool.read(f"told-{event.file_name}"))
        return cls()
