"""A session of 100,000 events beside short ones, all recorded through `record_tool_call`."""

import shutil
from collections.abc import Callable
from contextlib import closing
from functools import cache
from itertools import islice
from pathlib import Path

from benchmarks.speed.bench import Bench, Row, Trial, require
from benchmarks.speed.processes import capped, python
from benchmarks.speed.workload import calls
from stateplane import StatePlaneSession
from stateplane_core.store import open_store

_LONG = 100_000
_ROUNDS, _CALLS = 9, 50
_MOST_MEGABYTES = 150
# Nearly the most that a cold start has to replay after the last snapshot.
_UNSNAPSHOTTED = 240


def warm(bench: Bench) -> list[Row]:
    # Copies, so that the stores stay as the other row needs them.
    long, short = (
        StatePlaneSession.local(
            shutil.copy(_store(bench, events), bench.folder("warm")), workspace=None
        )
        for events in (_LONG, 1_000)
    )
    with long, short:
        sides = bench.paired(_stepper(long), _stepper(short), rounds=_ROUNDS, calls=_CALLS)
    work = "Recording a call and building the context, at 100,000 events"
    return [Row(work, "The same at 1,000", *sides, at_most=1.5)]


def cold(bench: Bench) -> list[Row | Trial]:
    folder = bench.folder("cold")
    long, short = (
        ("stateplane", "context", "--db", str(_store(bench, events))) for events in (_LONG, 100)
    )
    sides = bench.paired(
        lambda: python(bench, folder, "-m", *long),
        lambda: python(bench, folder, "-m", *short),
        rounds=20,
    )
    block, seconds, peak = capped(bench, folder, _MOST_MEGABYTES, *long)
    require("tests/test_shop.py::" in block, "open failures in the context")
    work = "`stateplane context` from cold, at 100,000 events"
    return [
        Row(work, "The same at 100", *sides, at_most=1.5),
        Trial(work, "Prints the block", seconds, peak, _MOST_MEGABYTES, peak < _MOST_MEGABYTES),
    ]


def _stepper(session: StatePlaneSession) -> Callable[[], object]:
    coming = iter(list(islice(calls(seed=1), (_ROUNDS + 1) * _CALLS)))
    return lambda: (session.record_tool_call(*next(coming)), session.context())


@cache
def _store(bench: Bench, events: int) -> Path:
    path = bench.folder("growth") / f"{events}.db"
    with (
        StatePlaneSession.local(path, workspace=None) as session,
        closing(open_store(path, create=False)) as store,
    ):
        session.record_goal("Make the tests of the shop package pass")
        session.record_user_constraint("api", text="Keep the public names.")
        for call in calls():
            if (last := session.record_tool_call(*call)) >= events:
                snapshot = store.load_snapshot("default") if events == _LONG else None
                if not snapshot or last - snapshot.number >= _UNSNAPSHOTTED:
                    break
                require(last < events + 10 * _UNSNAPSHOTTED, "fewer snapshots")
    return path
