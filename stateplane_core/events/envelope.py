"""An event: a payload, with its place in the log and where it came from."""

from typing import NamedTuple

from pydantic import SerializeAsAny

from stateplane_core.base.models import Frozen, Text
from stateplane_core.events.payloads import Authority, Payload

SCHEMA_VERSION = 1
DEFAULT_WORKSPACE = "default"
MAIN_BRANCH = "main"


class Event(Frozen):
    number: int
    version: int = SCHEMA_VERSION
    type: str
    # Seconds since the epoch, for people. Order comes from the number.
    time: float = 0
    run_id: Text | None = None
    actor: Text | None = None
    # Set for the work of an agent that another agent started.
    sub_agent: Text | None = None
    authority: Authority
    workspace: Text = DEFAULT_WORKSPACE
    branch: str = MAIN_BRANCH
    payload: SerializeAsAny[Payload]


class Origin(NamedTuple):
    """Who is writing. Without a branch, events go on the one that was last active."""

    run_id: str | None = None
    actor: str | None = None
    branch: str | None = None
    sub_agent: str | None = None


NOBODY = Origin()


def origin_of(event: Event) -> Origin:
    return Origin(event.run_id, event.actor, event.branch, event.sub_agent)
