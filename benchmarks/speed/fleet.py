"""64 threads, each writing its own session on a real PostgreSQL server, beside plain inserts."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from functools import partial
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

_WRITERS, _ROUNDS, _WRITES = 64, 7, 40
_TABLE = "CREATE TABLE {} (session integer, id text, body text, PRIMARY KEY (session, id))"


def measure(bench: Bench) -> list[Row]:
    with ExitStack() as stack:
        try:
            url = stack.enter_context(running_server()).new_database()
        except PostgresUnavailable as reason:
            raise Unavailable(reason) from None
        store = stack.enter_context(closing(open_store(url, create=True)))
        threads = stack.enter_context(ThreadPoolExecutor(_WRITERS))
        everyone = range(_WRITERS)
        clients = [stack.enter_context(psycopg.connect(url, autocommit=True)) for _ in everyone]
        for table in ("small", "large"):
            clients[0].execute(_TABLE.format(table))
        sessions = [
            stack.enter_context(
                StatePlaneSession.connect(url, session_id=f"call-{n}", workspace=None)
            )
            for n in everyone
        ]
        sides: list[Sequence[Writer]] = [
            [partial(append_event, Journal(store, f"event-{n}", "default")) for n in everyone],
            [partial(_insert_command, clients[n], n) for n in everyone],
            [
                partial(append_event_with_output, Journal(store, f"output-{n}", "default"))
                for n in everyone
            ],
            [partial(_insert_output, clients[n], n) for n in everyone],
            [partial(_record, session) for session in sessions],
        ]
        seconds = bench.paired(*(_round_of(side, threads) for side in sides), rounds=_ROUNDS)
        for name, _ in store.sessions():
            written, problems = verify(store, name)
            require(written >= (_ROUNDS + 1) * _WRITES and not problems, f"a whole log in {name}")
    events, small, outputs, large, whole_calls = (
        [_WRITERS * _WRITES / taken for taken in side] for side in seconds
    )
    peer = "Plain inserts of the output"
    return [
        Row(
            "PostgreSQL, 64 writers: events alone",
            "Plain inserts",
            events,
            small,
            "/s",
            at_least=0.5,
        ),
        Row(
            "Each with a searchable 2 KB output and two keys",
            peer,
            outputs,
            large,
            "/s",
            at_least=0.5,
        ),
        Row("All of `record_tool_call`", peer, whole_calls, large, "/s"),
    ]


def _round_of(writers: Sequence[Writer], threads: ThreadPoolExecutor) -> Callable[[], object]:
    """Any writer's error ends the benchmark."""
    coming = [iter(list(islice(calls(n), (_ROUNDS + 1) * _WRITES))) for n in range(_WRITERS)]

    def work(writer: int) -> None:
        for call in islice(coming[writer], _WRITES):
            writers[writer](call)

    return lambda: list(threads.map(work, range(_WRITERS)))


def _insert_command(client: psycopg.Connection[Any], session: int, call: Call) -> None:
    row = (session, call.id, call.arguments["command"])
    client.execute("INSERT INTO small VALUES (%s, %s, %s)", row)


def _insert_output(client: psycopg.Connection[Any], session: int, call: Call) -> None:
    client.execute("INSERT INTO large VALUES (%s, %s, %s)", (session, call.id, call.output))


def _record(session: StatePlaneSession, call: Call) -> None:
    session.record_tool_call(*call)
