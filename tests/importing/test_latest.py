"""What a new user tries first: `import --latest`, and then `report`."""

import os

import pytest

from tests.hosts.project import Agent, git, make_repository
from tests.importing.own_logs import FAILED, RUN, ClaudeLog, CodexLog, save


@pytest.fixture
def root(cli, tmp_path, monkeypatch):
    root = make_repository(tmp_path / "shop")
    monkeypatch.chdir(root / "docs")
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(tmp_path / "claude"))
    monkeypatch.setenv("CODEX_HOME", str(tmp_path / "codex"))
    return root


@pytest.fixture
def keep(tmp_path):
    """Saves a log where its host would. Each is newer than the last."""
    paths = []

    def keep_one(log):
        folder = "claude/projects/p" if isinstance(log, ClaudeLog) else "codex/sessions/2026/01/01"
        paths.append(save(tmp_path / folder / f"rollout-{len(paths)}.jsonl", log.records))
        os.utime(paths[-1], (len(paths), len(paths)))

    return keep_one


def first_request(cli):
    return cli("import", "--latest", "--json").json()["first_request"]


def test_it_takes_this_repositorys_newest_log_that_has_work_in_it(cli, root, keep):
    keep(ClaudeLog(root).user("Old.").say("Yes."))
    assert first_request(cli) == "Old."
    keep(CodexLog(root / "docs").user("New.").say("Yes."))
    keep(ClaudeLog(root, "s-2").user("<command-name>/clear</command-name>"))
    keep(ClaudeLog(f"{root}-old", "s-3").user("Another project.").say("Yes."))
    spawned = {"subagent": {"thread_spawn": {"parent_thread_id": "c-9"}}}
    keep(CodexLog(root, "c-2", source=spawned).user("A sub-agent's task.").say("Yes."))
    assert first_request(cli) == "New."
    git(root, "worktree", "add", "-q", root.parent / "tree")
    keep(ClaudeLog(root.parent / "tree", "s-4").user("In a worktree.").say("Yes."))
    assert first_request(cli) == "In a worktree."


def test_with_no_log_it_says_where_it_looked_and_creates_nothing(cli, root, tmp_path):
    refusal = cli("import", "--latest").refusal()
    assert str(tmp_path / "claude") in refusal and str(tmp_path / "codex") in refusal
    assert not list(root.glob("**/*stateplane*"))


@pytest.mark.parametrize("has_hooks", [False, True])
def test_report_then_needs_no_flag(cli, root, keep, has_hooks):
    if has_hooks:
        cli("hooks", "install", "claude-code")
        Agent(root).ran("ls", "calc.py")
    keep(ClaudeLog(root).user("Fix it.").call("Bash", RUN, FAILED).say("It fails."))
    assert "Next: `stateplane report`," in cli("import", "--latest").out
    assert cli("report", "--json").json()["session"].startswith("import-claudecode-")
    assert "test_total" in (root / "docs/stateplane-report.html").read_text()
    # A live session's checks are not about a finished run.
    assert cli("check").code == (0 if has_hooks else 1)


def test_the_hint_names_the_session_where_report_would_show_another(cli, root, keep):
    keep(ClaudeLog(root).user("Fix it.").say("Yes."))
    session = cli("import", "--latest", "--json").json()["session"]
    cli("goal", "Later work")
    assert f"`stateplane report --session {session}`" in cli("import", "--latest").out


def test_the_savings_line_takes_no_credit_for_a_short_run(cli, root, keep):
    keep(ClaudeLog(root).user("Fix it.").call("Bash", RUN, FAILED).say("It fails."))
    said = cli("import", "--latest").out
    assert "2,000 input tokens, 1,200 from the cache" in said
    assert "more. No cut would have paid yet." in said and "hooks save no tokens" in said


def test_the_savings_line_of_a_long_run_agrees_with_its_figures(cli, tmp_path):
    log = ClaudeLog().user("Look around.")
    for number in range(60):
        lines = (f"{number}:{line}: a line of the search's output" for line in range(200))
        log.call("Bash", {"command": f"grep -rn word{number} ."}, "\n".join(lines))
    for record in log.records:
        record["message"].pop("usage", None)
    said = cli("import", save(tmp_path / "log", log.records)).out
    cost = cli("import", tmp_path / "log", "--json").json()["estimated_input_cost"]
    saved = 1 - cost["with_stateplane"] / cost["as_run"]
    assert cost["cuts"] and saved > 0 and f"would have cost {saved:.0%} less." in said
