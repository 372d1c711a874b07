"""The command that `install` writes, run as a host runs it."""

import json
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from stateplane.hosts import hook, launch
from stateplane.hosts.settings import HOSTS
from stateplane_core.base.locations import default_store, store_file
from stateplane_core.base.spool import CHECKS, Spool
from tests.hosts.project import FIXED, RULE, Agent, InstalledAgent, context_in, denial_in, git
from tests.shared_data import SHARED

SECRET = "ghp_" + "a1B2" * 9


@pytest.fixture
def installed(agent):
    return InstalledAgent(agent.root)


@pytest.mark.parametrize("host", HOSTS)
def test_what_a_real_host_sent_is_recorded(cli, root, state, host):
    if not (file := SHARED / "data" / "hook-events" / f"{host}.jsonl").is_file():
        pytest.skip("the hosts' recorded inputs are not in ../shared/data")
    git(root, "mv", "tests/test_calc.py", ".")
    cli("hooks", "install", host)
    cli("rule", RULE)
    agent, spoke = InstalledAgent(root, host), []
    for line in file.read_text().replace('"/repo', f'"{root}').splitlines():
        event = json.loads(line)
        if event["hook_event_name"] == "PostToolUse" and event["tool_name"] != "Bash":
            (root / "calc.py").write_text(FIXED)
        if answer := agent.feed(line.encode()):
            assert RULE in context_in(json.loads(answer))
            spoke.append(event.get("source"))
    assert spoke == ["startup", "compact"]
    now = state()
    assert [f["test_id"] for f in now["resolved_failures"]] == ["test_calc.py::test_add"]
    assert [file["path"] for file in now["touched_files"]] == ["calc.py"]
    assert len(now["actions"]) == 3


@pytest.mark.parametrize(
    "data",
    [b"", b"{", b"[1]", b"\xff\xfe\x00", b"{}", b"[" * 100_000, b'{"hook_event_name": 7}'],
    ids=lambda data: repr(data[:12]),
)
def test_bad_input_gives_one_warning_and_no_decision(installed, data):
    answer = json.loads(installed.feed(data))
    assert list(answer) == ["systemMessage"] and "the input" in answer["systemMessage"]


def test_odd_input_is_recorded_or_passed_over(installed, state):
    assert installed.fire("SomethingNew") is None
    odd = {"tool_name": "Bash", "tool_input": "ls", "tool_response": [1, None], "cwd": None}
    assert installed.fire("PostToolUse", **odd) is None
    event = {**installed.fields, "hook_event_name": "PostToolUse", "tool_name": "mcp__a__b"}
    text = json.dumps({**event, "tool_response": "half \ud83d \x00"}, indent=1)
    assert installed.feed(text.replace("\n", "\r\n").encode("utf-8-sig")) == b""
    assert [action["tool"] for action in state()["actions"]] == ["Bash", "mcp__a__b"]


def test_no_secret_reaches_the_spool(installed):
    installed.ran(f"curl -H 'Authorization: Bearer {SECRET}' localhost", f"token {SECRET}")
    installed.write("settings.py", f'KEY = "{SECRET}"')
    installed.call("mcp__a__b", {SECRET: 1}, lambda: {"tool_response": {"password": "hunter2!x"}})
    spool = Spool(str(installed.root))
    notes = b"".join(map(spool.read, spool.waiting()))
    assert len(spool.waiting()) == 3 and SECRET.encode() not in notes and b"hunter2" not in notes


def test_a_locked_store_warns_once_loses_nothing_and_still_guards(cli, installed, state):
    with closing(sqlite3.connect(store_file(default_store(installed.root)))) as other:
        other.execute("BEGIN IMMEDIATE")
        installed.ran("ls", "calc.py")
        answer = installed.fire("SessionStart", source="compact")
        assert "locked" in answer["systemMessage"] and RULE in context_in(answer)
        assert installed.ran("pwd") is None
        assert RULE in denial_in(installed.write("tests/test_calc.py", ""))
    assert "locked" in cli("doctor").err
    assert installed.stop() is None
    summaries = [action["summary"] for action in state()["actions"]]
    assert summaries == ["ls", "pwd", "write tests/test_calc.py"]
    assert cli("doctor").code == 0


def test_a_handler_that_hangs_is_ended(agent, monkeypatch):
    monkeypatch.setattr(hook, "HANDLER_SECONDS", 0.01)
    agent._handled = hook._handled
    assert "no answer" in agent.stop()["systemMessage"]
    assert agent.stop() is None


def test_a_damaged_note_is_a_gap_and_holds_up_no_other(agent, state):
    Spool(str(agent.root)).add(b'{"kind": "ca', CHECKS)
    agent.ran("ls")
    now = state()
    assert len(now["gaps"]) == len(now["actions"]) == 1


def test_the_spool_outlasts_git_clean(agent, state):
    agent.ran("ls")
    git(agent.root, "clean", "-fdx")
    Agent(agent.root).ran("pwd")
    assert [action["summary"] for action in state()["actions"]] == ["ls", "pwd"]


def test_a_hook_whose_program_is_gone_denies_nothing(agent):
    settings = json.loads((agent.root / HOSTS["claude-code"].file).read_text())
    command = settings["hooks"]["PreToolUse"][0]["hooks"][0]["command"].replace("launch", "gone")
    assert subprocess.run(command, shell=True, capture_output=True).returncode == 1


def test_a_moved_project_carries_on(agent, state, monkeypatch):
    moved = shutil.move(agent.root, agent.root.with_name("moved"))
    monkeypatch.chdir(moved)
    Agent(agent.root, cwd=str(moved)).ran("ls")
    assert len(state()["actions"]) == 1


@pytest.mark.parametrize(
    ("name", "barred"), [("PreToolUse", {"re", "json"}), ("PostToolUse", {"typing", "hashlib"})]
)
def test_the_quick_half_stays_light(agent, name, barred):
    event = {**agent.fields, "hook_event_name": name, "tool_name": "Bash"}
    command = [sys.executable, "-IS", "-X", "importtime", launch.__file__, "codex", agent.root]
    data = json.dumps({**event, "tool_input": {"command": "ls"}})
    done = subprocess.run(command, input=data, capture_output=True, text=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "stateplane.hosts.lookout" in imported and done.stdout == ""
    assert not imported & {*barred, "pathlib", "subprocess", "pydantic"}
