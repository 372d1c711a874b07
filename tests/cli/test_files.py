import json
import stat

import pytest

from stateplane import StatePlaneSession
from tests.chat import make_repository
from tests.cli.shell import failure
from tests.postgres_server import postgres
from tests.report.sample_run import exchange
from tests.shared_data import JUNIT, needs_shared_data
from tests.store.stores import new_target, run_sql, target

__all__ = ["new_target", "postgres", "target"]

REPORT = """<testsuite><testcase classname="cart" name="adds"><failure message="1 != 2"/></testcase>
<testcase classname="cart" name="empties"/></testsuite>"""
OUTPUT = "FAILED t.py::test_a - assert 1 == 2\n========= 1 failed in 0.01s ========="
MESSAGES = [
    {"role": "user", "content": "Fix it"},
    *exchange("1", "pytest", OUTPUT),
    *exchange("2", "sed -i s/a/b/ remote.py", ""),
]


@pytest.mark.parametrize(
    ("content", "kind", "failing"),
    [(REPORT, "junit", "adds"), (json.dumps(MESSAGES), "transcript", "t.py::test_a")],
    ids=["junit", "transcript"],
)
def test_importing_twice_changes_nothing(cli, project, content, kind, failing):
    project.write({"my-run.txt": content})
    first = cli("import", "my-run.txt", "--json").json()
    assert (first["session"], first["kind"]) == ("my-run", kind)
    state = cli("state", "--json").json()
    [open_failure] = state["open_failures"]
    assert failing in open_failure["test_id"]
    assert "Nothing changed" in cli("import", "my-run.txt").out
    assert cli("state", "--json").json() == state


def test_a_transcript_is_not_about_this_disk_and_was_never_sent(cli, project):
    project.write({"run.json": json.dumps(MESSAGES)})
    assert "Estimate: through StatePlane the input would have" in cli("import", "run.json").out
    assert "would have been sent" in cli("state").out
    [file] = cli("state", "--json").json()["touched_files"]
    assert (file["path"], file["confirmed"]) == ("remote.py", False)


def test_an_import_joins_the_only_session_or_else_gets_its_own(cli, tmp_path):
    (tmp_path / "junit.xml").write_text(REPORT)
    cli("goal", "g", "--session", "a")
    assert cli("import", "junit.xml", "--json").json()["session"] == "a"
    cli("goal", "g", "--session", "b")
    assert cli("import", "junit.xml", "--json").json()["session"] == "junit"


@pytest.mark.parametrize(
    "content",
    [
        "",
        REPORT[:-9],
        json.dumps([*MESSAGES, {"role": "wizard"}]),
        '{"stateplane_export":1,"session":"s","events":3}\n',
    ],
    ids=["empty", "junit", "transcript", "export"],
)
def test_a_broken_file_creates_nothing(cli, tmp_path, content):
    (tmp_path / "file").write_text(content)
    cli("import", "file").refusal()
    assert [path.name for path in tmp_path.iterdir()] == ["file"]


@needs_shared_data
def test_every_real_junit_report_imports(cli):
    reports = sorted(JUNIT.glob("*.xml"))
    assert {cli("import", report, "--session", report.stem).code for report in reports} == {0}
    assert len(cli("sessions", "--json").json()) == len(reports)


def test_a_session_moves_to_another_store_and_is_cleared_out(cli, session, tmp_path, target):
    session.record_test_run("pytest", 1, failures=[failure("t.py::é")])
    event = session.record_tool_call("bash", {"command": "make"}, "rare zebra")
    assert cli("export", "--out", "x.jsonl").code == 0
    assert cli("export").out == (tmp_path / "x.jsonl").read_text()
    assert stat.S_IMODE((tmp_path / "x.jsonl").stat().st_mode) == 0o600
    there = ["--db", target]
    assert cli("import", "x.jsonl", *there, "--json").json()["added_events"] == event
    assert "Nothing changed" in cli("import", "x.jsonl", *there).out
    assert cli("state", "--json", *there).out == cli("state", "--json").out
    assert cli("prune", "--before", event + 1, *there, "--json").json()["pruned"] == 1
    assert "pruned" in cli("recall", f"out-{event}", *there).out
    assert cli("verify", *there).code == 0
    assert "--session" in cli("delete", *there).refusal()
    assert cli("delete", "--session", "x", *there).code == 0
    assert cli("sessions", "--json", *there).json() == []


@pytest.mark.parametrize("command", ["export", "report"])
def test_out_never_overwrites_a_store_or_leaves_a_part(cli, session, tmp_path, command):
    session.record_goal("g")
    cli("goal", "g", "--db", "other.db")
    for out in (".stateplane/state.db", "other.db", "missing/folder", ".stateplane", ""):
        assert "--out" in cli(command, "--out", out).refusal()
    assert cli("verify").code == 0
    (tmp_path / "old").write_text("old")
    run_sql(tmp_path / ".stateplane/state.db", "UPDATE @events SET number = 2")
    cli(command, "--out", "old").refusal()
    assert (tmp_path / "old").read_text() == "old"
    assert not list(tmp_path.glob(".stateplane-*"))


def test_the_default_report_is_not_taken_for_an_edit(cli, tmp_path, monkeypatch):
    root = make_repository(tmp_path / "shop", {"docs/a.md": ""})
    monkeypatch.chdir(root / "docs")
    cli("rule", "Leave the docs.", "--protects", "*.md")
    with StatePlaneSession.local() as session:
        session.record_test_run("pytest", 0)
    assert ["info/exclude" in cli("report").out for _ in range(2)] == [True, False]
    assert cli("check", "--strict").code == 0
    assert "info/exclude" not in cli("report", "--out", "named.html").out
    assert cli("check", "--strict").code == 1


def test_verify_finds_damage_in_any_session(cli, tmp_path):
    for name in ("a", "b", "b", "b"):
        cli("goal", "g", "--session", name, "--db", "s.db")
    assert cli("verify", "--db", "s.db", "--json").json()["ok"] is True
    run_sql(tmp_path / "s.db", "DELETE FROM @events WHERE number = 2")
    done = cli("verify", "--db", "s.db")
    assert (done.code, done.err) == (
        1,
        'stateplane: session "b": event 2 is missing from the log\n',
    )
    assert cli("verify", "--db", "s.db", "--session", "a").code == 0
    assert "damaged" in cli("sessions", "--db", "s.db").out
    (tmp_path / "s.db").write_bytes((tmp_path / "s.db").read_bytes()[:5000])
    assert cli("verify", "--db", "s.db").code == 1


def test_a_transcript_does_not_mix_into_the_only_session(cli, project):
    cli("goal", "Live work", "--session", "live")
    project.write({"old.json": json.dumps(MESSAGES)})
    assert "`stateplane state --session old`" in cli("import", "old.json").out
    assert cli("state", "--session", "live", "--json").json()["event"] == 1


def test_a_transcript_without_tool_results_says_so(cli, project):
    project.write({"chat.json": json.dumps([MESSAGES[0], {"role": "assistant", "content": "No."}])})
    assert "no tool result" in cli("import", "chat.json").out


def test_two_runs_with_one_file_name_get_two_sessions(cli, project):
    other = [MESSAGES[0], *exchange("1", "pytest", "== 1 passed in 0.01s ==")]
    project.write({"a/run.json": json.dumps(MESSAGES), "b/run.json": json.dumps(other)})
    names = [cli("import", f"{at}/run.json", "--json").json()["session"] for at in "abab"]
    assert names[0] == "run" != names[1] and names[:2] == names[2:]
