"""No mixture of the real tools' lines, however damaged, makes a reader or the reducer raise."""

import json
import random

from stateplane_core.capture.runners.table import RUNNER_NAMES
from tests.capture.reading.test_fuzzing import damaged
from tests.capture.runners.record import OUTPUTS
from tests.capture.runners.replay import Replay

ENDINGS = ["", "", "", " 2>&1 | tail -5", " | head -9", " | grep x", " && make", " -t '('", " $x"]


def mutated(lines, others, rng):
    lines = list(lines)
    for _ in range(rng.randrange(1, 6)):
        at, length = rng.randrange(len(lines) + 1), rng.choice([1, 1, 3, 30])
        start = rng.randrange(len(others) + 1)
        stretch = lines[at : at + length]
        lines[at : at + length] = rng.choice(
            [
                [],
                stretch * 2,
                stretch[::-1],
                [damaged(line, rng) for line in stretch],
                [line.lstrip() for line in stretch],
                others[start : start + length],
            ]
        )
    return "\n".join(lines)


def test_damaged_and_mixed_outputs():
    tools = [json.loads(path.read_text("utf-8")) for path in sorted(OUTPUTS.glob("*.json"))]
    everything, opened = [run for runs in tools for run in runs], set()
    for seed in range(150):
        rng, replay = random.Random(seed), Replay()
        runs = rng.choice(tools)
        for _ in range(10):
            *_, command, exit_code, output = rng.choice(runs)
            other = rng.choice(everything)
            text = mutated(output.split("\n"), other[-1].split("\n"), rng)
            command = rng.choice([command, command, command, other[-3]]) + rng.choice(ENDINGS)
            replay.tell(command, text, rng.choice([exit_code, exit_code, None, 0]))
            opened |= {failure.framework for failure in replay.space.open_failures.values()}
    assert opened >= RUNNER_NAMES
