import json
import os

import pytest

from stateplane.cli import terminal
from tests.cli.shell import failure, start

CODES = "\x1b[31m\x1b]0;title\x07\r\x08\x9b\u202e"


def on_a_terminal(*argv, env):
    pty = pytest.importorskip("pty")
    ours, theirs = pty.openpty()
    with start(*argv, env={"TERM": "xterm", **env}, stdout=theirs) as process:
        assert process.wait() == 0
    shown = os.read(ours, 10_000)
    os.close(ours)
    os.close(theirs)
    return shown


def test_colour_only_on_a_terminal_that_wants_it(cli, session):
    session.record_test_run("pytest", 1, failures=[failure("t.py::a")])
    assert b"\x1b[31mOpen failures" in on_a_terminal("state", env={"NO_COLOR": ""})
    assert b"\x1b" not in on_a_terminal("state", env={"NO_COLOR": "1"})
    assert "\x1b" not in cli("state").out


@pytest.mark.parametrize("flags", [[], ["--json"]])
@pytest.mark.parametrize(
    "command", ["state", "log", "context", "receipt", "diff 0", "check", "why word", "recall word"]
)
def test_recorded_text_cannot_drive_the_terminal(cli, session, command, flags):
    text = f"a{CODES} word"
    session.record_goal(text)
    session.record_user_constraint(text, text=text)
    session.record_test_run(text, 1, failures=[failure(text, text)])
    session.record_tool_call(text, {"command": text}, text)
    out = cli(*command.split(), *flags).out
    assert "word" in out and out.replace("\n", "").isprintable()


@pytest.mark.parametrize(("command", "code"), [("log", 0), ("export", 0), ("check --json", 1)])
def test_a_closed_pipe_is_quiet_and_keeps_the_exit_code(session, command, code):
    session.record_test_run("pytest", 1, failures=[failure(f"t.py::t{n}") for n in range(500)])
    reader, writer = os.pipe()
    os.close(reader)
    with start(*command.split(), stdout=writer) as process:
        os.close(writer)
        said = process.stderr.read()
    assert process.returncode == code
    assert said == (b"stateplane: check failed: 500 open failures\n" if code else b"")


def test_an_ascii_locale_loses_nothing(cli):
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    with start("goal", "café 日本", env=ascii_only) as process:
        out, err = process.communicate()
    assert (process.returncode, err) == (0, b"") and b"caf" in out
    assert json.loads(cli("state", "--json").out)["goals"][0]["title"] == "café 日本"


def test_progress_waits_a_moment_and_then_counts_tenths(monkeypatch, capsys):
    now = 0
    monkeypatch.setattr(terminal.time, "monotonic", lambda: now)
    progress = terminal.Progress("calls")
    for done in range(1, 101):
        now = 5 if done > 79 else 0
        progress(done, 100)
    assert capsys.readouterr().err.splitlines() == [
        f"stateplane: {done} of 100 calls" for done in (80, 90, 100)
    ]


def test_context_imports_only_what_it_needs(session):
    with start("context", env={"PYTHONPROFILEIMPORTTIME": "1"}) as process:
        _, trace = process.communicate()
    imported = {line.rpartition("|")[2].strip() for line in trace.decode().splitlines()}
    assert "stateplane_core.log.journal" in imported
    heavy = {"mcp", "pytest", "psycopg", "tiktoken", "stateplane_core.engine.host"}
    assert not imported & {*heavy, "stateplane.report.page", "stateplane.importing"}
