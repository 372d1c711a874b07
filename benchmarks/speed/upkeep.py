"""How long another writer waits while a session of 100,000 events is imported, pruned, deleted."""

import io
import multiprocessing
import time
from collections.abc import Callable
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any

from benchmarks.speed.bench import Bench, Row, require
from benchmarks.speed.events import append_event, with_output
from benchmarks.speed.workload import calls
from stateplane_core.log.deletion import delete_session, prune_evidence
from stateplane_core.log.journal import Journal
from stateplane_core.log.transfer import check_export, export_session, import_session
from stateplane_core.store import open_store
from stateplane_core.store.sqlite_file import LOCK_WAIT_SECONDS

_EVENTS, _AT_ONCE = 100_000, 1_000


def measure(bench: Bench) -> list[Row]:
    folder = bench.folder("upkeep")
    with closing(open_store(folder / "source.db", create=True)) as source:
        journal, coming = Journal(source, "long", "default"), calls()
        for _ in range(_EVENTS // _AT_ONCE):
            pairs = [with_output(call) for call in islice(coming, _AT_ONCE)]
            texts = {hash: text for _, blobs in pairs for hash, text in blobs.items()}
            journal.write(lambda _, pairs=pairs: [event for event, _ in pairs], blobs=texts)
        export_session(source, "long", lines := io.StringIO())
    export = check_export(lines.getvalue().splitlines())
    with closing(open_store(path := folder / "shared.db", create=True)) as store:
        jobs: dict[str, Callable[[], object]] = {
            "importing": lambda: require(import_session(store, export).added == _EVENTS, "all"),
            "pruning half of": lambda: require(prune_evidence(store, "long", _EVENTS // 2), "some"),
            "deleting": lambda: require(delete_session(store, "long") == _EVENTS, "all events"),
        }
        return [
            Row(
                f"Another writer's longest wait, while {job} 100,000 events with outputs",
                "The wait at which it gives up",
                [_longest_wait(path, work)],
                [LOCK_WAIT_SECONDS],
                at_most=0.5,
            )
            for job, work in jobs.items()
        ]


def _longest_wait(path: Path, work: Callable[[], object]) -> float:
    context = multiprocessing.get_context("spawn")
    started, done, longest = context.Event(), context.Event(), context.Value("d")
    writer = context.Process(target=_write_until, args=(path, started, done, longest))
    writer.start()
    try:
        require(started.wait(60), "a second writer")
        work()
    finally:
        done.set()
        writer.join()
    require(writer.exitcode == 0, "a writer that never failed")
    return float(longest.value)


def _write_until(path: Path, started: Any, done: Any, longest: Any) -> None:
    with closing(open_store(path, create=True)) as store:
        journal = Journal(store, "other", "default")
        for call in calls():
            before = time.perf_counter()
            append_event(journal, call)
            longest.value = max(longest.value, time.perf_counter() - before)
            started.set()
            if done.wait(0.05):
                return
