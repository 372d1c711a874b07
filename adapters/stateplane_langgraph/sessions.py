"""The running thread's session."""

import asyncio
from collections import OrderedDict
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from inspect import iscoroutinefunction
from weakref import WeakValueDictionary

from stateplane import StatePlaneSession
from stateplane_core.adapter_api import InvalidInputError, Lock, StoreError, Warner, host_of
from stateplane_langgraph.actors import thread_id

SessionSource = StatePlaneSession | Callable[[str], StatePlaneSession]

# An open SQLite store takes three file descriptors, and a process often has 1,024.
THREADS_KEPT = 128


@dataclass
class _Slot:
    lock: Lock = field(default_factory=Lock)
    session: StatePlaneSession | None = None


class Sessions:
    def __init__(self, source: SessionSource) -> None:
        self.source = source
        # For a thread whose own session will not open: whether the last one to open only observes.
        self.observed_last = False
        self._slots: OrderedDict[str, _Slot] = OrderedDict()
        self._lock = Lock()
        self._warner = Warner()

    def current(self) -> StatePlaneSession | None:
        """None while the thread's store cannot be opened."""
        if isinstance(self.source, StatePlaneSession):
            return self.source
        thread = thread_id()
        if thread is None:
            raise InvalidInputError(
                "the session depends on the thread, but this run has no thread id. "
                'Pass config={"configurable": {"thread_id": ...}}.'
            )
        slot = self._slot(thread)
        with slot.lock:
            slot.session = slot.session or self._open(self.source, thread)
            return slot.session

    async def acurrent(self) -> StatePlaneSession | None:
        if isinstance(self.source, StatePlaneSession):
            return self.source
        return await asyncio.to_thread(self.current)

    def _slot(self, thread: str) -> _Slot:
        with self._lock:
            slot = self._slots.setdefault(thread, _Slot())
            self._slots.move_to_end(thread)
            idle = self._slots.popitem(last=False)[1] if len(self._slots) > THREADS_KEPT else None
        if idle and idle.session:
            # Whoever still holds it loses nothing: a closed session connects again when used.
            idle.session.close()
        return slot

    def _open(
        self, open_session: Callable[[str], StatePlaneSession], thread: str
    ) -> StatePlaneSession | None:
        try:
            session = open_session(thread)
        except StoreError as error:
            self._warner.once("store", f"{error} Threads run without StatePlane while this lasts.")
            return None
        if not isinstance(session, StatePlaneSession):
            raise InvalidInputError(
                f"the session function gave {type(session).__name__} for thread {thread!r}. "
                "Return a StatePlaneSession."
            )
        self.observed_last = host_of(session).observes_only
        return session


_shared: WeakValueDictionary[Hashable, Sessions] = WeakValueDictionary()


def sessions_from(source: SessionSource) -> Sessions:
    """A graph's nodes and its tools share one, so that a thread's session is opened once."""
    is_function = callable(source) and not iscoroutinefunction(source)
    if not is_function and not isinstance(source, StatePlaneSession):
        raise InvalidInputError(
            f"session: got {type(source).__name__}. Give a StatePlaneSession, "
            "or a plain (not async) function from a thread id to one."
        )
    return _shared.setdefault(
        source if isinstance(source, Hashable) else id(source), Sessions(source)
    )
