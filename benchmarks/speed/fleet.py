"""64 writers in 8 processes, each with a session on one PostgreSQL server, beside plain inserts."""

import multiprocessing
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import ExitStack, closing
from functools import cache, partial
from itertools import islice
from typing import Any

import psycopg

from benchmarks.speed.bench import Bench, Row, Unavailable, require
from benchmarks.speed.events import append_event, append_event_with_output
from benchmarks.speed.workload import Call, calls
from stateplane import StatePlaneSession
from stateplane_core.log.journal import Journal
from stateplane_core.log.verification import verify
from stateplane_core.store import open_store
from tests.postgres_server import PostgresUnavailable, running_server

Writer = Callable[[Call], object]

_PROCESSES, _THREADS, _ROUNDS, _WRITES = 8, 8, 7, 40
_SIDES = 5
_TABLE = "CREATE TABLE {} (session integer, id text, body text, PRIMARY KEY (session, id))"


def measure(bench: Bench) -> list[Row]:
    with ExitStack() as stack:
        try:
            url = stack.enter_context(running_server()).new_database()
        except PostgresUnavailable as reason:
            raise Unavailable(reason) from None
        store = stack.enter_context(closing(open_store(url, create=True)))
        with psycopg.connect(url, autocommit=True) as client:
            for table in ("small", "large"):
                client.execute(_TABLE.format(table))
        spawn = multiprocessing.get_context("spawn")
        # A pool for each, so that a process keeps its own writers from round to round.
        machines = [stack.enter_context(ProcessPoolExecutor(1, spawn)) for _ in range(_PROCESSES)]

        def one_round(side: int) -> None:
            """Any writer's error ends the benchmark."""
            for done in [m.submit(_write, url, n, side) for n, m in enumerate(machines)]:
                done.result()

        seconds = bench.paired(*(partial(one_round, n) for n in range(_SIDES)), rounds=_ROUNDS)
        for name, _ in store.sessions():
            written, problems = verify(store, name)
            require(written >= (_ROUNDS + 1) * _WRITES and not problems, f"a whole log in {name}")
    events, small, outputs, large, whole_calls = (
        [_PROCESSES * _THREADS * _WRITES / taken for taken in side] for side in seconds
    )
    peer = "Plain inserts of the output"
    return [
        Row("PostgreSQL, 64 writers: events alone", "Plain inserts", events, small, "/s"),
        Row("Each with a searchable 2 KB output and two keys", peer, outputs, large, "/s"),
        Row("All of `record_tool_call`", peer, whole_calls, large, "/s"),
    ]


def _write(url: str, process: int, side: int) -> None:
    _rounds(url, process)[side]()


@cache
def _rounds(url: str, process: int) -> list[Callable[[], object]]:
    """What one process does in a round, for each side."""
    own = range(process * _THREADS, (process + 1) * _THREADS)
    store, threads = open_store(url, create=False), ThreadPoolExecutor(_THREADS)
    clients = {n: psycopg.connect(url, autocommit=True) for n in own}
    sessions = [StatePlaneSession.connect(url, session_id=f"call-{n}", workspace=None) for n in own]
    sides: list[Sequence[Writer]] = [
        [partial(append_event, Journal(store, f"event-{n}", "default")) for n in own],
        [partial(_insert_command, clients[n], n) for n in own],
        [partial(append_event_with_output, Journal(store, f"output-{n}", "default")) for n in own],
        [partial(_insert_output, clients[n], n) for n in own],
        [partial(_record, session) for session in sessions],
    ]
    work = [list(islice(calls(n), (_ROUNDS + 1) * _WRITES)) for n in own]
    return [_round_of(side, work, threads) for side in sides]


def _round_of(
    writers: Sequence[Writer], work: list[list[Call]], threads: ThreadPoolExecutor
) -> Callable[[], object]:
    coming = list(map(iter, work))

    def write(writer: int) -> None:
        for call in islice(coming[writer], _WRITES):
            writers[writer](call)

    return lambda: list(threads.map(write, range(_THREADS)))


def _insert_command(client: psycopg.Connection[Any], session: int, call: Call) -> None:
    row = (session, call.id, call.arguments["command"])
    client.execute("INSERT INTO small VALUES (%s, %s, %s)", row)


def _insert_output(client: psycopg.Connection[Any], session: int, call: Call) -> None:
    client.execute("INSERT INTO large VALUES (%s, %s, %s)", (session, call.id, call.output))


def _record(session: StatePlaneSession, call: Call) -> None:
    session.record_tool_call(*call)
