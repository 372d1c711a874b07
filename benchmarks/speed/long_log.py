"""Importing a long Claude Code log under a memory cap, beside one a tenth as long."""

import json
from collections.abc import Iterator
from typing import Any

from benchmarks.speed.bench import Bench, Trial, require
from benchmarks.speed.processes import capped
from benchmarks.speed.workload import OPENING, calls

_CAP_MEGABYTES = 1_000
_OUTPUTS_JOINED = 10
# The model's window would be full.
_CALLS_TO_A_COMPACTION = 35


def measure(bench: Bench) -> list[Trial]:
    return [_trial(bench, megabytes) for megabytes in (20, 200)]


def _trial(bench: Bench, megabytes: int) -> Trial:
    folder, made = bench.folder(f"log-{megabytes}"), 0
    with (folder / "log.jsonl").open("w") as file:
        for number, record in enumerate(_records()):
            links = {"uuid": f"u{number}", "parentUuid": f"u{number - 1}", "sessionId": "bench"}
            print(json.dumps({**record, **links, "cwd": "/shop"}), file=file)
            made += record["type"] == "assistant"
            if record["type"] == "user" and file.tell() >= megabytes * 10**6:
                break
    command = ("stateplane", "import", "log.jsonl", "--json")
    output, seconds, peak = capped(bench, folder, _CAP_MEGABYTES, *command)
    done = json.loads(output)
    require(done["tool_calls"] == done["usage"]["prompts"] == made, f"{made} calls recorded")
    outcome = f"{made:,} tool calls and {done['compactions']:,} compactions"
    work = f"Importing a {megabytes} MB Claude Code log"
    return Trial(work, outcome, seconds, peak, _CAP_MEGABYTES, is_met=True)


def _records() -> Iterator[dict[str, Any]]:
    yield {"type": "user", "message": OPENING[1]}
    fillers = [calls(seed) for seed in range(1, _OUTPUTS_JOINED)]
    for number, call in enumerate(calls(), 1):
        use = {"type": "tool_use", "id": call.id, "name": "Bash", "input": call.arguments}
        yield {"type": "assistant", "message": {"id": f"m{number}", "content": [use]}}
        output = "\n".join([*(next(each).output[:1_600] for each in fillers), call.output])
        result = {"type": "tool_result", "tool_use_id": call.id, "content": output}
        # The host writes each output twice.
        yield {
            "type": "user",
            "message": {"content": [result]},
            "toolUseResult": {"stdout": output},
        }
        if number % _CALLS_TO_A_COMPACTION == 0:
            yield {"type": "user", "message": {"content": "So far."}, "isCompactSummary": True}
