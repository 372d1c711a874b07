import socket

import pytest

from stateplane.cli.commands import COMMANDS

READERS = [
    *("context", "state", "receipt", "log", "sessions", "verify", "check", "export", "report"),
    *("diff 0", "why x", "recall x", "release r-1", "prune --before 1", "delete --session x"),
    *("goal g --done", "rule --revoke k"),
]
WRONG = [
    [],
    ["nonsense"],
    ["state", "--nonsense"],
    ["state", "--sess", "x"],
    ["state", "--at", "-1"],
    ["state", "--at", "two\nlines"],
    ["state", "--at", "9" * 5000],
    ["context", "--budget", "0"],
    ["goal"],
    ["goal", " "],
    ["goal", "g", "--session", ""],
    ["goal", "g", "--session", "a\x1b[31m"],
    ["goal", "g", "--workspace-id", "w" * 500],
    ["goal", "g", "--db", ""],
    ["goal", "g", "--db", "."],
    ["rule"],
    ["rule", "r", "--protects", ""],
    ["rule", "r", "--revoke", "k"],
    ["import", "missing.xml"],
    ["import", "."],
]


@pytest.mark.parametrize(
    "argv", [*WRONG, *(command.split() for command in READERS)], ids=lambda argv: ascii(argv)[:50]
)
def test_one_line_and_nothing_created(cli, tmp_path, argv):
    assert "\x1b" not in cli(*argv).refusal()
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("command", ["state", "verify", "goal g"])
def test_a_file_that_is_not_a_store_is_left_alone(cli, tmp_path, command):
    (tmp_path / "notes.txt").write_text("my notes")
    assert "not a StatePlane store" in cli(*command.split(), "--db", "notes.txt").refusal()
    assert (tmp_path / "notes.txt").read_text() == "my notes"


def test_an_event_past_the_end(cli, session):
    assert "no event 7" in cli("state", "--at", 7).refusal()


@pytest.mark.parametrize(
    "command", ["state --db {}", "{}", "state {}", "--dbb={} state", "import {}", "diff {}"]
)
@pytest.mark.parametrize("form", ["u:hunter2@{}/d", "u:hunter2\\@x@{}/d", "{}/d?password=hunter2"])
def test_no_error_shows_a_password(cli, command, form):
    # A port of our own on which nothing listens.
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = "postgresql://" + form.format(f"127.0.0.1:{closed.getsockname()[1]}")
        assert "hunter2" not in cli(*command.format(url).split()).refusal()


def test_a_fault_of_ours_is_one_line_too(cli, session, monkeypatch):
    monkeypatch.setattr("stateplane.cli.prompts.current_context", lambda *_: 1 / 0)
    done = cli("context")
    assert (done.code, done.err.count("\n")) == (2, 1) and "ZeroDivisionError" in done.err


def test_the_commands_and_flags_are_pinned(cli):
    assert {name: [flag for flag, _ in c.arguments] for name, c in COMMANDS.items()} == {
        "context": ["--query", "--budget"],
        "receipt": ["--at"],
        "why": ["item", "--at"],
        "state": ["--at"],
        "log": [],
        "diff": ["start", "end"],
        "recall": ["query", "--page"],
        "report": ["--out", "--max-mb", "--no-outputs"],
        "check": ["--strict", "--base"],
        "dismiss": ["item"],
        "doctor": [],
        "hooks": ["action", "host"],
        "goal": ["title", "--done"],
        "rule": ["text", "--key", "--soft", "--protects", "--allow-new", "--sync", "--revoke"],
        "release": ["id"],
        "mcp": [],
        "import": ["file", "--latest"],
        "export": ["--out"],
        "sessions": [],
        "verify": [],
        "prune": ["--before"],
        "delete": [],
    }
    for name in COMMANDS:
        done = cli(name, "--help")
        assert done.code == 0 and "--json" in done.out
