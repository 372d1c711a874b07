"""A step late in a conversation, beside an early one.

Each has a process of its own, or the early one would pay for collecting the late one's garbage.
"""

from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from itertools import islice
from multiprocessing import get_context
from pathlib import Path
from typing import Any

from benchmarks.speed.bench import Bench, Row, require
from benchmarks.speed.workload import OPENING, calls
from stateplane import StatePlaneSession

_EARLY, _LATE = 1_000, 5_000
_RUNS, _TURNS, _STEPS_A_TURN = 3, 20, 25
_TIMED = _TURNS * _STEPS_A_TURN


def measure(bench: Bench) -> list[Row]:
    late, early = zip(*(_run(bench, seed) for seed in range(_RUNS)), strict=True)
    return [Row("The mean at step 5,000", "The same at step 1,000", late, early)]


def _run(bench: Bench, seed: int) -> tuple[float, float]:
    spawn = get_context("spawn")
    with ProcessPoolExecutor(1, spawn) as late, ProcessPoolExecutor(1, spawn) as early:

        def advance(middle: int, steps: int) -> float:
            side, folder = late if middle == _LATE else early, bench.folder(f"{middle}-{seed}")
            return side.submit(_advance, bench.clock, folder, seed, steps).result()

        for middle in (_LATE, _EARLY):
            advance(middle, middle - _TIMED // 2)
        turns = [[advance(at, _STEPS_A_TURN) for at in (_LATE, _EARLY)] for _ in range(_TURNS)]
    return sum(turn[0] for turn in turns) / _TIMED, sum(turn[1] for turn in turns) / _TIMED


def _advance(clock: Callable[[], float], folder: Path, seed: int, steps: int) -> float:
    return sum(islice(_steps(clock, folder, seed), steps))


@cache
def _steps(clock: Callable[[], float], folder: Path, seed: int) -> Iterator[float]:
    """The seconds of each step of this process's conversation."""
    transcript: list[Any] = list(OPENING)
    with StatePlaneSession.local(folder / "state.db", workspace=None) as session:
        for done, call in enumerate(calls(seed), 1):
            transcript.extend(call.messages())
            started = clock()
            session.prepare_messages(transcript)
            seconds = clock() - started
            require(session.state().usage.prompts == done, "a recorded prompt for each step")
            yield seconds
