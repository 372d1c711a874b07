"""Running jobs on the cores that we may use, with progress on stderr."""

import multiprocessing
import os
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from typing import TypeVar

Job = TypeVar("Job")
Result = TypeVar("Result")

_SECONDS_BETWEEN_LINES = 5
_MOST_WORKERS = 8


def each(what: str, work: Callable[[Job], Result], jobs: Sequence[Job]) -> list[Result]:
    """The results, in the order of the jobs."""
    if not jobs:
        return []
    workers = min(len(jobs), len(os.sched_getaffinity(0)), _MOST_WORKERS)
    # Workers fork pytest, which is safe only in a process that has no threads.
    pool = ProcessPoolExecutor(workers, mp_context=multiprocessing.get_context("spawn"))
    try:
        futures = [pool.submit(work, job) for job in jobs]
        print(f"{what}: 0 of {len(jobs)}", file=sys.stderr, flush=True)
        said = time.monotonic()
        for done, future in enumerate(as_completed(futures), 1):
            future.result()
            if done == len(jobs) or time.monotonic() - said > _SECONDS_BETWEEN_LINES:
                print(f"{what}: {done} of {len(jobs)}", file=sys.stderr, flush=True)
                said = time.monotonic()
        return [future.result() for future in futures]
    finally:
        pool.shutdown(cancel_futures=True)
