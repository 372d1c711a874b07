"""A seeded agent at work on a project of 100 files and 200 tests.

Of ten calls, six read a file, two search, one edits and one runs the tests. Each output has 2,000
characters and is unlike any other. The text is the standard library's source.
"""

import json
import random
import sysconfig
from collections.abc import Iterator
from functools import cache
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

OUTPUT_CHARS = 2_000
OPENING = (
    {"role": "system", "content": "You are a coding agent."},
    {"role": "user", "content": "Make the tests of the shop package pass."},
)
_FILES, _TESTS = 100, 200


class Call(NamedTuple):
    """The arguments of `record_tool_call`, in order."""

    name: str
    arguments: dict[str, str]
    output: str
    id: str

    def messages(self) -> list[dict[str, Any]]:
        function = {"name": self.name, "arguments": json.dumps(self.arguments)}
        asked = [{"id": self.id, "type": "function", "function": function}]
        return [
            {"role": "assistant", "content": "I will check this next.", "tool_calls": asked},
            {"role": "tool", "tool_call_id": self.id, "content": self.output},
        ]


def calls(seed: int = 0) -> Iterator[Call]:
    choose = random.Random(seed)
    for number in count():
        start = choose.randrange(len(source()) - OUTPUT_CHARS)
        text = f"# {seed}.{number}\n{source()[start : start + OUTPUT_CHARS]}"
        path, end = f"shop/part_{choose.randrange(_FILES)}.py", ""
        if number % 10 == 9:
            command, end = "python -m pytest -q", _test_summary(choose)
        elif number % 10 == 8:
            command = f"sed -i 's/limit_{number}/bound_{number}/' {path} && head -50 {path}"
        elif number % 10 in (0, 4):
            command = f"grep -rh -C 9 limit_{number} shop"
        else:
            command = f"sed -n '{number % 400 + 1},{number % 400 + 50}p' {path}"
        output = text[: OUTPUT_CHARS - len(end)] + end
        yield Call("bash", {"command": command}, output, f"call_{seed}_{number}")


@cache
def source() -> str:
    files = sorted(Path(sysconfig.get_path("stdlib")).glob("[a-z]*.py"))
    return "".join(file.read_text("utf-8", "replace") for file in files)


def _test_summary(choose: random.Random) -> str:
    failed = [
        f"FAILED tests/test_shop.py::test_{test} - assert {test} == {test + 1}"
        for test in choose.sample(range(_TESTS), 3)
    ]
    heading = f"{'=' * 27} short test summary info {'=' * 28}"
    return "\n".join(["", heading, *failed, f"3 failed, {_TESTS - 3} passed in 1.52s", ""])
