"""Locks that a fork cannot inherit held. Use these, and none of `threading`'s.

A child has only the thread that forked, so what another held stays held for ever. That includes
locks that are not ours: a module being imported, a `cached_property`, a model being built. So a
fork first waits until no other thread is `busy` with our work.
"""

import os
import threading
import time
import weakref
from collections.abc import Callable
from contextlib import AbstractContextManager, ContextDecorator, ExitStack
from types import FunctionType
from typing import TypeVar

T = TypeVar("T")

FORK_WAIT_SECONDS = 5.0

# Entered for the moment of a fork, once the wait is over.
around_fork: list[Callable[[], AbstractContextManager[object]]] = []

_gate = threading.RLock()
_depths: dict[int, int] = {}
_forking = ExitStack()
_locks: "weakref.WeakSet[Lock]" = weakref.WeakSet()


class _Busy(ContextDecorator):
    def __enter__(self) -> None:
        if (thread := threading.get_ident()) in _depths:
            _depths[thread] += 1
        else:
            with _gate:
                _depths[thread] = 1

    def __exit__(self, *_: object) -> None:
        thread = threading.get_ident()
        if _depths[thread] > 1:
            _depths[thread] -= 1
        else:
            del _depths[thread]


busy = _Busy()


class Lock:
    """Re-entrant. If a fork tires of waiting for it, the child gets it free and `was_abandoned`."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self.was_abandoned = False
        _locks.add(self)

    def __enter__(self) -> None:
        busy.__enter__()
        try:
            self._lock.acquire()
        except BaseException:
            busy.__exit__()
            raise

    def __exit__(self, *_: object) -> None:
        self._lock.release()
        busy.__exit__()


def holding_off_forks(door: type[T]) -> type[T]:
    """Make each public method of a class `busy`."""
    for name, member in list(vars(door).items()):
        if isinstance(member, classmethod):
            setattr(door, name, classmethod(busy(member.__func__)))
        elif isinstance(member, FunctionType) and not name.startswith("_"):
            setattr(door, name, busy(member))
    return door


def _before_fork() -> None:
    _gate.acquire()
    deadline = time.monotonic() + FORK_WAIT_SECONDS
    while set(_depths) - {threading.get_ident()} and time.monotonic() < deadline:
        time.sleep(0.002)
    for hold in around_fork:
        _forking.enter_context(hold())


def _after_fork() -> None:
    try:
        _forking.close()
    finally:
        _gate.release()


def _in_child() -> None:
    for thread in set(_depths) - {threading.get_ident()}:
        del _depths[thread]
    for lock in _locks:
        lock.was_abandoned = not lock._lock.acquire(blocking=False)
        if lock.was_abandoned:
            lock._lock = threading.RLock()
        else:
            lock._lock.release()
    _after_fork()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=_after_fork, after_in_child=_in_child)
