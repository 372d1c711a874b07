"""One oversized input, by name. It prints the outcome, and fails unless that is the right one."""

import os
import sys
from pathlib import Path
from typing import Any

from benchmarks.speed.bench import require
from benchmarks.speed.workload import OPENING, Call, source
from stateplane import StatePlaneSession

_FAILURES = 50_000
_CHARS = 100_000_000
_LAST_LINE = "\nlastword\n"


def failures(session: StatePlaneSession) -> str:
    failed = [
        {"test_id": _test_id(n), "error_type": "AssertionError", "message": f"assert {n} == -1"}
        for n in range(_FAILURES)
    ]
    session.record_test_run("pytest", 1, failures=failed)
    return f"{_all_open(session)}; a context of {session.context().tokens:,} tokens"


def console(session: StatePlaneSession) -> str:
    lines = [
        f"{'=' * 27} short test summary info {'=' * 28}",
        *(f"FAILED {_test_id(n)} - assert {n} == -1" for n in range(_FAILURES)),
        f"{_FAILURES} failed in 60.00s",
    ]
    prompt = _next_prompt(session, "pytest -q", "\n".join(lines))
    return f"{_all_open(session)}; {prompt}"


def plugin(session: StatePlaneSession) -> str:
    _failing_run("-p", "stateplane", "--stateplane-session=default", "--stateplane-db=state.db")
    return _all_open(session)


def bare(_: StatePlaneSession) -> str:
    _failing_run()
    return "Nothing is recorded"


def output(session: StatePlaneSession) -> str:
    return _cut(session, (source() * (_CHARS // len(source()) + 1))[:_CHARS] + _LAST_LINE)


def line(session: StatePlaneSession) -> str:
    return _cut(session, os.urandom(_CHARS // 2).hex() + _LAST_LINE)


def nesting(session: StatePlaneSession) -> str:
    arguments: dict[str, Any] = {}
    for _ in range(100_000):
        arguments = {"inner": arguments}
    session.record_tool_call("configure", arguments, "Done.")
    require("nested too deeply" in session.recall("nested deeply"), "a marker")
    return "Cut with a marker"


def _failing_run(*flags: str) -> None:
    import pytest

    cases = f"@pytest.mark.parametrize('n', range({_FAILURES}))"
    Path("test_it.py").write_text(f"import pytest\n{cases}\ndef test_it(n): assert n == -1\n")
    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    # Printing the tracebacks would take minutes more.
    require(pytest.main(["-q", "--tb=no", "-rN", *flags]) == 1, "failed tests")


def _cut(session: StatePlaneSession, text: str) -> str:
    prompt = _next_prompt(session, "cat build.log", text)
    require("lastword" in session.recall("lastword"), "the output's end to be kept")
    require("too many to keep" in session.recall("stateplane many keep"), "a marker")
    return f"Cut with a marker; {prompt}"


def _next_prompt(session: StatePlaneSession, command: str, text: str) -> str:
    session.prepare_messages([*OPENING, *Call("bash", {"command": command}, text, "1").messages()])
    usage = session.state().usage
    require(0 < usage.sent_tokens < 50_000, f"a short prompt, not {usage}")
    return f"a prompt of {usage.sent_tokens:,} tokens"


def _all_open(session: StatePlaneSession) -> str:
    count = len(session.state().open_failures)
    require(count == _FAILURES, f"every failure to be open, not {count}")
    return "All are open"


def _test_id(number: int) -> str:
    return f"tests/test_{number // 100}.py::test_{number}"


if __name__ == "__main__":
    every = (failures, console, plugin, bare, output, line, nesting)
    floods = {flood.__name__: flood for flood in every}
    with StatePlaneSession.local("state.db", workspace=None) as opened:
        print(floods[sys.argv[1]](opened))
