"""The command that `hooks install` writes, started through a shell as Claude Code starts it."""

import json
import statistics
import subprocess
import venv
from itertools import islice

from benchmarks.speed.bench import Bench, Row, require
from benchmarks.speed.processes import environment, python, repository
from benchmarks.speed.workload import Call, calls

_CALLS, _STOPS = 200, 10
_RULES = '[[rules]]\ntext = "Do not edit the tests."\nprotects = ["tests/**"]\n'
_PEER = "`python -c pass`"


def measure(bench: Bench) -> list[Row]:
    names = ("shop/part_{}.py", "tests/test_{}.py")
    files = {name.format(number): "" for name in names for number in range(100)}
    root = repository(bench.folder("hooks"), {**files, "stateplane.toml": _RULES})
    python(bench, root, "-m", "stateplane", "hooks", "install", "claude-code")
    settings = json.loads((root / ".claude/settings.local.json").read_text())
    command = settings["hooks"]["PostToolUse"][0]["hooks"][0]["command"]
    # What is installed in our own environment would slow the peer's start, and flatter us.
    venv.create(empty := bench.folder("empty-environment"), symlinks=True)

    def run(*words: str, data: bytes = b"") -> float:
        def work() -> None:
            done = subprocess.run(words, input=data, capture_output=True, env=environment())
            require(not done.returncode and b"systemMessage" not in done.stdout, "no fault")

        return bench.seconds(work)

    def fire(name: str, **fields: object) -> float:
        event = {"hook_event_name": name, "session_id": "bench", "cwd": str(root), **fields}
        return run("sh", "-c", command, data=json.dumps(event).encode())

    def around(call: Call) -> float:
        fields = {"tool_name": "Bash", "tool_input": call.arguments, "tool_use_id": call.id}
        before = fire("PreToolUse", **fields)
        if (typed := call.arguments["command"]).startswith("sed -i"):
            (root / typed.split()[-1]).write_text(call.output)
        if "pytest" in typed:
            return before + fire(
                "PostToolUseFailure", **fields, error=f"Exit code 1\n{call.output}"
            )
        return before + fire("PostToolUse", **fields, tool_response={"stdout": call.output})

    def bare() -> float:
        return run(str(empty / "bin/python"), "-c", "pass")

    fire("SessionStart", source="startup")
    ours, theirs = zip(*((around(call), bare()) for call in islice(calls(), _CALLS)), strict=True)
    stops = zip(*((fire("Stop"), bare()) for _ in range(_STOPS)), strict=True)
    events = json.loads(python(bench, root, "-m", "stateplane", "log", "--json"))
    require(sum(each["type"] == "tool_called" for each in events) == _CALLS, "every call recorded")
    means = ([statistics.mean(side)] for side in (ours, theirs))
    return [
        Row("Both hooks around a tool call: the median", _PEER, ours, theirs, at_most=4),
        Row("The mean, with the calls that fold the spool", "The same", *means),
        Row("The hook at a stop, which opens the store", "The same", *stops),
    ]
