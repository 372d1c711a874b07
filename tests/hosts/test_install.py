import json

import pytest

from stateplane.hosts.settings import HOSTS
from tests.hosts.project import RULE, Agent, failing_output, git

THEIRS = {
    "permissions": {"allow": ["Bash(ls)"]},
    "env": {"NAME": "Zoë"},
    "hooks": {"Stop": [{"hooks": [{"type": "command", "command": "notify-me stateplane"}]}]},
}


@pytest.fixture(params=HOSTS)
def host(request):
    return request.param


@pytest.fixture
def file(root, host):
    file = root / HOSTS[host].file
    file.parent.mkdir()
    return file


def findings(cli):
    return {
        (f["subject"], f["status"]): f["text"] for f in cli("doctor", "--json").json()["findings"]
    }


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_users_settings_outlast_installing_twice_and_uninstalling(cli, host, file, encoding):
    file.write_bytes(json.dumps(THEIRS, indent=4).replace("\n", "\r\n").encode(encoding))
    file.chmod(0o600)
    done = cli("hooks", "install", host)
    assert str(file) in done.out and HOSTS[host].approval in done.out and "no tokens" in done.out
    once = file.read_bytes()
    assert cli("hooks", "install", host, "--json").json()["changed"] is False
    assert file.read_bytes() == once and file.stat().st_mode & 0o777 == 0o600
    settings = json.loads(once)
    assert settings["permissions"] == THEIRS["permissions"]
    assert set(settings["hooks"]) == set(HOSTS[host].events)
    assert settings["hooks"]["Stop"][:-1] == THEIRS["hooks"]["Stop"]
    assert cli("hooks", "uninstall", host).code == 0
    assert json.loads(file.read_text()) == THEIRS


def test_a_hook_that_the_user_put_beside_ours_stays(cli, host, file):
    cli("hooks", "install", host)
    settings, theirs = json.loads(file.read_text()), {"type": "command", "command": "lint"}
    settings["hooks"]["Stop"][0]["hooks"].append(theirs)
    file.write_text(json.dumps(settings))
    cli("hooks", "install", host)
    cli("hooks", "uninstall", host)
    assert json.loads(file.read_text()) == {"hooks": {"Stop": [{"hooks": [theirs]}]}}


@pytest.mark.parametrize(
    "text",
    [
        *(b'{"a": 1,}', b'{"a": NaN}', b"// mine\n{}", b"[]"),
        b'{"hooks": []}',
        b'{"hooks": {"Stop": [1]}}',
        b"\xff{",
    ],
)
def test_broken_settings_are_refused_and_left_unchanged(cli, root, host, file, text):
    file.write_bytes(text)
    for action in ("install", "uninstall"):
        assert f"{file} was left unchanged" in cli("hooks", action, host).refusal()
    assert file.read_bytes() == text and not (root / ".stateplane").exists()
    assert cli("doctor").code == 1


def test_installing_from_a_subfolder_leaves_git_nothing_to_commit(cli, root, host, monkeypatch):
    exclude = (root / ".git/info/exclude").read_text()
    monkeypatch.chdir(root / "docs")
    cli("hooks", "install", host)
    assert (root / HOSTS[host].file).is_file() and git(root, "status", "--short") == ""
    cli("hooks", "uninstall", host)
    assert not (root / HOSTS[host].file).exists()
    assert (root / ".git/info/exclude").read_text() == exclude


def test_a_linked_settings_file_stays_a_link(cli, host, file, tmp_path):
    (tmp_path / "dotfile").write_text("{}")
    file.symlink_to(tmp_path / "dotfile")
    cli("hooks", "install", host)
    assert file.is_symlink() and "hooks" in json.loads((tmp_path / "dotfile").read_text())


def test_a_worktree_shares_the_rules_and_has_its_own_failures(cli, root, host, state, monkeypatch):
    cli("rule", RULE)
    git(root, "worktree", "add", "-q", tree := root.parent / "tree")
    monkeypatch.chdir(tree)
    cli("hooks", "install", host)
    assert ((root if host == "codex" else tree) / HOSTS[host].file).is_file()
    assert (tree / HOSTS[host].file).parent.is_dir()
    agent = Agent(root, cwd=str(tree))
    assert RULE in agent.start()
    agent.ran("pytest -q", failing_output(), 1)
    assert len(state()["open_failures"]) == 1
    monkeypatch.chdir(root)
    assert state()["open_failures"] == []


def test_hooks_work_outside_git(cli, tmp_path, state, monkeypatch):
    cli("hooks", "install", "claude-code")
    (folder := tmp_path / "src").mkdir()
    agent = Agent(tmp_path, cwd=str(folder))
    agent.start()
    agent.write("src/a.py", "x = 1\n")
    monkeypatch.chdir(folder)
    assert [file["path"] for file in state()["touched_files"]] == ["src/a.py"]


def test_commands_keep_to_the_hooks_session_among_others(cli, agent, state):
    cli("goal", "Elsewhere", "--session", "other")
    cli("goal", "Here")
    assert [goal["title"] for goal in state()["goals"]] == ["Here"]
    assert "Here" in agent.start() and "Elsewhere" not in agent.start()


def test_a_session_named_for_pytest_is_the_hooks_too(cli, root, state):
    (root / "pytest.ini").write_text("[pytest]\nstateplane_session = main\n")
    assert "main" in cli("hooks", "install", "codex", "--session", "other").refusal()
    assert cli("hooks", "install", "codex", "--json").json()["session"] == "main"
    Agent(root).ran("ls", "calc.py")
    assert len(state("--session", "main")["actions"]) == 1
    assert "stateplane_session" in cli("hooks", "new-task").refusal()


def test_a_new_task_keeps_only_the_rules(cli, agent, state):
    agent.ask("Add the CSV export.")
    agent.call("TodoWrite", {"todos": [{"content": "Quote newlines", "status": "pending"}]})
    agent.ran("pytest -q", failing_output(), 1)
    assert cli("hooks", "new-task", "--json").json()["session"] == "task-2"
    said = Agent(agent.root, session_id="two").start()
    assert RULE in said and not any(old in said for old in ("CSV", "Quote", "test_add"))
    assert agent.write("tests/test_calc.py", "")["hookSpecificOutput"]["permissionDecision"]
    assert len(state("--session", "default")["open_failures"]) == 1
    cli("hooks", "uninstall", "claude-code")
    assert cli("hooks", "install", "codex", "--json").json()["session"] == "task-2"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["install"], "name the host"),
        (["install", "vim"], "claude-code"),
        (["install", "codex", "--db", "x.db"], "stateplane_db"),
        (["new-task"], "hooks install"),
    ],
)
def test_bad_arguments_are_refused(cli, root, arguments, cause):
    assert cause in cli("hooks", *arguments).refusal()


def test_doctor_sets_nothing_up(cli, root):
    assert cli("doctor").code == 0
    assert "no hooks are installed" in findings(cli)["codex", "note"]
    assert not list(root.glob("**/*stateplane*"))


def test_doctor_tells_which_hooks_fired_and_which_are_missing(cli, agent):
    found = findings(cli)
    assert found["claude-code SessionStart", "ok"].startswith("last fired")
    assert found["claude-code Stop", "note"] == "has never fired"
    assert "is whole" in found["store", "ok"]
    file = agent.root / HOSTS["claude-code"].file
    settings = json.loads(file.read_text().replace("/python", "/gone/python"))
    del settings["hooks"]["Stop"]
    file.write_text(json.dumps(settings))
    found = findings(cli)
    assert "is missing" in found["claude-code Stop", "fault"]
    assert "is gone" in found["claude-code PreToolUse", "fault"]
    assert cli("doctor").code == 1
    cli("hooks", "install", "claude-code")
    assert cli("doctor").code == 0


def test_doctor_names_a_framework_that_we_do_not_support(cli, root, monkeypatch):
    monkeypatch.setattr("stateplane.cli.doctor.version", lambda package: "0.9.12")
    assert findings(cli)["langgraph", "fault"].startswith("0.9.12 is installed, and we support")


def test_installing_runs_nothing_that_the_repository_configures(cli, root, host):
    git(root, "config", "core.fsmonitor", "touch ran; false")
    assert cli("hooks", "install", host).code == 0
    assert not (root / "ran").exists()
    git(root, "status")
    assert (root / "ran").exists()
