"""One durable append to SQLite, beside the Agents SDK's session. Both sync a write-ahead log."""

import asyncio
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from itertools import islice

from agents import SQLiteSession

from benchmarks.speed.bench import Bench, Row, require
from benchmarks.speed.events import append_event_with_output
from benchmarks.speed.workload import Call, calls
from stateplane import StatePlaneSession
from stateplane_core.journal import Journal
from stateplane_core.store import open_store

_ROUNDS, _CALLS = 9, 250
_APPENDS = (_ROUNDS + 1) * _CALLS
_FULL_SYNC = 2


def measure(bench: Bench) -> list[Row]:
    folder = bench.folder("append")
    with (
        closing(open_store(folder / "events.db", create=True)) as store,
        StatePlaneSession.local(folder / "calls.db", workspace=None) as session,
        closing(SQLiteSession("bench", folder / "sdk.db")) as sdk,
        closing(sqlite3.connect(folder / "sdk.db")) as plain,
    ):
        # The SDK leaves this setting at SQLite's default.
        require(plain.execute("PRAGMA synchronous").fetchone() == (_FULL_SYNC,), "a full sync")
        journal = Journal(store, "bench", "default")
        for_journal, for_session, for_sdk = _calls(), _calls(), _calls()

        async def add_items() -> float:
            call = next(for_sdk)
            started = bench.clock()
            await sdk.add_items(
                [{"type": "function_call_output", "call_id": call.id, "output": call.output}]
            )
            return bench.clock() - started

        # Timed inside the loop, so that starting and stopping it is not charged to the SDK.
        seconds: list[float] = []
        with asyncio.Runner() as loop:
            events, whole_calls, _ = bench.paired(
                lambda: append_event_with_output(journal, next(for_journal)),
                lambda: session.record_tool_call(*next(for_session)),
                lambda: seconds.append(loop.run(add_items())),
                rounds=_ROUNDS,
                calls=_CALLS,
            )
            require(
                len(loop.run(sdk.get_items())) == journal.state().event == _APPENDS, "all events"
            )
    items = [sum(seconds[at : at + _CALLS]) / _CALLS for at in range(_CALLS, _APPENDS, _CALLS)]
    peer = "`SQLiteSession.add_items`"
    return [
        Row("Appending one event with a 2 KB output", peer, events, items, at_most=1),
        Row(
            "All of `record_tool_call`: also redacting, parsing, screening",
            peer,
            whole_calls,
            items,
        ),
    ]


def _calls() -> Iterator[Call]:
    return iter(list(islice(calls(), _APPENDS)))
