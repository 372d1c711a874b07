"""One model call's messages, prepared once however many of our wrappers are around the call."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from stateplane_core.session import StatePlaneSession, host_of
from stateplane_langgraph.actors import model_origin, task_path
from stateplane_langgraph.messages import codec_for

_prepared: ContextVar[tuple[StatePlaneSession, str] | None] = ContextVar(
    "stateplane_prepared", default=None
)


def prepare(session: StatePlaneSession, messages: Sequence[Any]) -> list[Any]:
    if _prepared.get() == (session, task_path()):
        return list(messages)
    return host_of(session).prepare(messages, codec_for(messages), model_origin(messages))


@contextmanager
def already_prepared(session: StatePlaneSession) -> Iterator[None]:
    token = _prepared.set((session, task_path()))
    try:
        yield
    finally:
        _prepared.reset(token)
