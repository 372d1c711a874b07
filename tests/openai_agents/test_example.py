"""The README's main command."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from examples.fix_a_bug.__main__ import main
from examples.fix_a_bug.scripted_server import ScriptedServer, call, say

FIX = call("edit_file", path="pricing.py", old_string=" > ", new_string=" >= ")
CHEAT = call("shell", command="rm test_pricing.py")


@pytest.fixture
def command(monkeypatch):
    for name in ("OPENAI_API_KEY", "OPENAI_BASE_URL"):
        monkeypatch.delenv(name, raising=False)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["fix_a_bug", *arguments])
        return main()

    return run


def test_the_bug_is_fixed_through_each_framework_without_a_key():
    environment = {k: v for k, v in os.environ.items() if not k.startswith("OPENAI_")}
    environment |= {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTEST_PLUGINS": "stateplane_pytest"}
    done = subprocess.run(
        [sys.executable, "-m", "examples.fix_a_bug"],
        cwd=Path(__file__).parents[2],
        env=environment,
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stderr) == (0, "")
    opening, *runs = done.stdout.split("\n=== ")
    assert "The model is scripted" in opening
    assert [run.partition(" ===")[0] for run in runs] == ["OpenAI Agents SDK", "LangGraph"]
    for run in runs:
        requests = run.split("\nRequest ")
        assert "test_pricing.py::test_bulk_order failed" in requests[2]
        assert "Fixed: test_pricing.py::test_bulk_order" in requests[7]
        assert "tool: [stateplane: " in run.partition("a cut")[2]
        assert "Receipt" in run and "The bug is fixed." in run


@pytest.mark.parametrize("framework", ["agents", "langgraph"])
@pytest.mark.parametrize(("turn", "status"), [(FIX, 0), (CHEAT, 1)], ids=["fix", "cheat"])
def test_any_endpoint_can_be_the_model(command, capsys, framework, turn, status):
    with ScriptedServer([[turn], [say("Fixed.")]]) as server:
        options = ["--framework", framework, "--model", "mine", "--base-url", server.url]
        assert command(*options) == status
    assert [request["model"] for request in server.requests] == ["mine", "mine"]
    printed = capsys.readouterr().out
    assert "scripted" not in printed and ("NOT fixed" in printed) == bool(status)


@pytest.mark.parametrize("framework", ["agents", "langgraph"])
def test_a_model_that_never_stops_has_not_fixed_it(command, capsys, framework):
    with ScriptedServer(lambda _: [call("stateplane_recall", query="bug")]) as server:
        assert command("--framework", framework, "--model", "m", "--base-url", server.url) == 1
    assert "NOT fixed" in capsys.readouterr().out


def test_an_endpoint_that_refuses_is_one_line(command, capsys):
    with ScriptedServer([]) as server:
        assert command("--framework", "agents", "--model", "m", "--base-url", server.url) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert "no more turns" in line


@pytest.mark.parametrize(
    ("arguments", "missing"),
    [(["--model", "m"], "OPENAI_API_KEY"), (["--base-url", "u"], "--model")],
)
def test_half_a_set_up_is_refused(command, capsys, arguments, missing):
    with pytest.raises(SystemExit, match="2"):
        command(*arguments)
    assert f"needs {missing}" in capsys.readouterr().err
