"""One durable append to SQLite, beside the Agents SDK's session. Both sync a write-ahead log."""

import asyncio
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from itertools import islice

from agents import SQLiteSession

from benchmarks.speed.bench import Bench, Row, require
from benchmarks.speed.events import append_event, append_event_with_output
from benchmarks.speed.workload import Call, calls
from stateplane import StatePlaneSession
from stateplane_core.log.journal import Journal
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
        for_event, for_journal, for_session, for_item, for_sdk = (_calls() for _ in range(5))

        async def add_items(call: Call, *, with_output: bool) -> float:
            text = call.output if with_output else call.arguments["command"]
            started = bench.clock()
            await sdk.add_items(
                [{"type": "function_call_output", "call_id": call.id, "output": text}]
            )
            return bench.clock() - started

        # Timed inside the loop, so that starting and stopping it is not charged to the SDK.
        small: list[float] = []
        large: list[float] = []
        with asyncio.Runner() as loop:
            events, outputs, whole_calls, _, _ = bench.paired(
                lambda: append_event(journal, next(for_event)),
                lambda: append_event_with_output(journal, next(for_journal)),
                lambda: session.record_tool_call(*next(for_session)),
                lambda: small.append(loop.run(add_items(next(for_item), with_output=False))),
                lambda: large.append(loop.run(add_items(next(for_sdk), with_output=True))),
                rounds=_ROUNDS,
                calls=_CALLS,
            )
            kept = len(loop.run(sdk.get_items()))
            require(kept == journal.state().event == 2 * _APPENDS, "all events")
    peer, items = "The same with the output", _by_round(large)
    return [
        Row(
            "Appending one event", "`SQLiteSession.add_items`", events, _by_round(small), at_most=1
        ),
        Row("With a searchable 2 KB output and two keys", peer, outputs, items, at_most=1),
        Row(
            "All of `record_tool_call`: also redacting, parsing, screening",
            peer,
            whole_calls,
            items,
            at_most=2.5,
        ),
    ]


def _by_round(seconds: list[float]) -> list[float]:
    return [sum(seconds[at : at + _CALLS]) / _CALLS for at in range(_CALLS, _APPENDS, _CALLS)]


def _calls() -> Iterator[Call]:
    return iter(list(islice(calls(), _APPENDS)))
