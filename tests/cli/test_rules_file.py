"""stateplane.toml, `rule --sync` and `check --base`, in real repositories."""

import re
import subprocess
import sys
import warnings

import pytest

from stateplane import StatePlaneError, StatePlaneSession
from stateplane_core.session import host_of
from tests.chat import make_repository

TEXT = "Do not weaken the tests."
RULES = f'[[rules]]\ntext = "{TEXT}"\nprotects = ["tests/**"]\nallow_new = true\n'
OTHER = '[[rules]]\ntext = "Edit whatever you like."\n'


def git(*arguments):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    subprocess.run(["git", *identity, *arguments], check=True, capture_output=True)


@pytest.fixture
def root(cli, tmp_path, monkeypatch):
    files = {"stateplane.toml": RULES, "tests/test_a.py": "def test_a(): pass\n", "pkg/a.py": ""}
    monkeypatch.chdir(make_repository(tmp_path / "repository", files))
    git("branch", "base")
    return tmp_path / "repository"


def rules_of(name, **options):
    """A session's rules, and what it warned of when it was opened."""
    with warnings.catch_warnings(record=True, action="always") as caught:
        session = StatePlaneSession.local(session_id=name, **options)
    with session:
        return [rule.text for rule in session.state().constraints], [str(w.message) for w in caught]


def agent_runs(command, name="x", **options):
    with (
        warnings.catch_warnings(action="ignore"),
        StatePlaneSession.local(session_id=name, **options) as session,
    ):
        subprocess.run(command, shell=True, check=True)
        session.record_tool_call("bash", {"command": command}, "")
        return [violation.path for violation in session.state().violations]


def test_every_way_in_reads_the_file(cli, root):
    assert rules_of("python") == ([TEXT], [])
    assert cli("goal", "Ship", "--session", "cli").code == 0
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "--stateplane-session=plugin"], capture_output=True
    )
    assert done.returncode == 0
    for name in ("cli", "plugin"):
        assert TEXT in cli("context", "--session", name).out
    (root / "tests/test_a.py").write_text("")
    assert "tests/test_a.py" in cli("check", "--session", "cli").out
    assert rules_of("remote", workspace=None) == ([], [])


def test_new_tests_may_be_added_and_edited_but_old_ones_not_changed(root):
    assert agent_runs("echo 1 > tests/test_new.py") == []
    assert agent_runs("echo 2 > tests/test_new.py") == []
    with StatePlaneSession.local(session_id="x") as session:
        refusal = host_of(session).refusal
        for path in ("tests/test_new.py", "tests/test_next.py"):
            assert refusal("Write", {"file_path": path, "content": ""}) is None
        assert TEXT in refusal("Write", {"file_path": "tests/test_a.py", "content": ""})
    assert agent_runs("mv tests/test_a.py tests/test_b.py") == ["tests/test_a.py"]


def test_allow_new_is_an_option_of_the_command_too(cli, root):
    assert "--protects" in cli("rule", "Keep it.", "--allow-new").refusal()
    cli("rule", "Keep it.", "--protects", "pkg/**", "--allow-new", "--session", "x")
    assert agent_runs("echo 1 | tee pkg/a.py > pkg/b.py") == ["pkg/a.py"]


def test_only_sync_takes_up_a_change(cli, root):
    cli("rule", "Typed by hand.", "--session", "x")
    (root / "stateplane.toml").write_text(OTHER)
    rules, [warning] = rules_of("x")
    assert rules == [TEXT, "Typed by hand."] and "rule --sync" in warning
    assert "differs" in cli("state").err and "differs" in cli("check").err
    assert cli("rule", "--sync", "--json").json()["revoked"] == [TEXT]
    assert rules_of("x") == (["Typed by hand.", "Edit whatever you like."], [])
    assert rules_of("next") == (["Edit whatever you like."], [])


@pytest.mark.parametrize(
    "edit", [f"echo '{OTHER}' > stateplane.toml", "rm stateplane.toml", "echo [ > stateplane.toml"]
)
@pytest.mark.parametrize("is_committed", [True, False])
def test_an_agents_uncommitted_edit_gives_no_rule_and_takes_none(root, edit, is_committed):
    if not is_committed:
        git("rm", "--cached", "stateplane.toml")
        git("commit", "-m", "Untrack")
    agent_runs(edit)
    for name in ("tomorrow", "the day after"):
        rules, [warning] = rules_of(name)
        assert rules == [TEXT] and "uncommitted" in warning


@pytest.mark.parametrize(
    "hide",
    [
        "git update-index --skip-worktree stateplane.toml",
        "git rm -q --cached stateplane.toml; echo '*.toml' > .git/info/exclude",
    ],
)
def test_an_edit_that_git_status_does_not_show_gives_no_rule_either(root, hide):
    subprocess.run(hide, shell=True, check=True)
    git("commit", "--allow-empty", "-m", "Keep it private")
    assert agent_runs(f"echo '{OTHER}' > stateplane.toml") == []
    assert rules_of("tomorrow")[0] == [TEXT]


def test_an_old_sync_does_not_vouch_for_undoing_a_later_commit(cli, root):
    cli("rule", "--sync", "--session", "old")
    (root / "stateplane.toml").write_text(RULES + '[[rules]]\ntext = "Add no dependency."\n')
    git("commit", "-am", "Another rule")
    agent_runs("git checkout base -- stateplane.toml")
    assert rules_of("tomorrow")[0] == [TEXT, "Add no dependency."]


def test_a_pattern_that_matches_nothing_is_pointed_out(cli, root):
    assert "matches no" not in cli("rule", "--sync").err + cli("check", "--base", "HEAD").out
    (root / "stateplane.toml").write_text(RULES.replace("tests/", "tets/"))
    git("commit", "-am", "Misspell")
    assert "tets/** matches no file" in cli("rule", "--sync").err
    assert "tets/** matches no file" in cli("check", "--base", "HEAD").out


def test_a_commit_makes_an_edit_count(root):
    agent_runs(f"echo '{OTHER}' > stateplane.toml")
    git("commit", "-am", "Reviewed")
    assert rules_of("tomorrow") == (["Edit whatever you like."], [])


@pytest.mark.parametrize("content", [OTHER, RULES + OTHER])
def test_an_edit_that_no_session_saw_is_pointed_out_and_loses_no_rule(root, content):
    rules_of("x")
    (root / "stateplane.toml").write_text(content)
    rules, [warning] = rules_of("tomorrow")
    assert TEXT in rules and "uncommitted" in warning


def test_patterns_start_from_the_repository_when_the_workspace_is_below_it(root):
    (root / "stateplane.toml").write_text(RULES.replace('"tests/**"', '"tests/**", "pkg/a.py"'))
    command = "mkdir pkg/tests; echo 1 | tee pkg/a.py > pkg/tests/test_b.py"
    assert agent_runs(command, workspace=root / "pkg") == ["a.py"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (RULES.replace("protects", "protect").encode(), "rules.0.protect"),
        (RULES.replace("[[rules]]", "[[rule]]").encode(), "rule:"),
        (RULES.replace("[[rules]]", "[rules]").encode(), "list"),
        (RULES.replace('["tests/**"]', '"tests/**"').encode(), "protects"),
        (RULES.replace("true", '"yes"').encode(), "allow_new"),
        (b'[[rules]]\ntext = "open', "broken TOML"),
        (RULES.replace("tests/**", "!tests/data").encode(), "no exceptions"),
        (RULES.replace("tests/**", r"tests\\**").encode(), "use /"),
        (RULES.replace("tests/**", "tests/*.{js,ts}").encode(), "braces"),
        (RULES.replace("tests/**", "tests/[^_]*").encode(), "[!...]"),
        (RULES.encode("utf-16"), "UTF-8"),
    ],
)
def test_a_broken_file_is_named_with_its_cause_and_read_once_it_is_right(cli, root, content, cause):
    (root / "stateplane.toml").write_bytes(content)
    for line in (cli("goal", "Ship").refusal(), cli("rule", "--sync").refusal()):
        assert "stateplane.toml" in line and cause in line
    with pytest.raises(StatePlaneError, match=re.escape(cause)):
        StatePlaneSession.local()
    (root / "stateplane.toml").write_bytes(RULES.replace("\n", "\r\n").encode("utf-8-sig"))
    assert rules_of("default")[0] == [TEXT]


def test_a_broken_file_fails_no_test_run(root):
    (root / "stateplane.toml").write_text("[[rules]]\ntxt = 1\n")
    for _ in range(2):
        done = subprocess.run(
            [sys.executable, "-m", "pytest", "--stateplane-session=x"],
            capture_output=True,
            text=True,
        )
        [line] = [line for line in done.stdout.splitlines() if "stateplane.toml" in line]
        assert done.returncode == 0 and "txt" in line


def test_a_pull_request_is_held_to_the_rules_of_its_base(cli, root):
    (root / "tests/test_new.py").write_text("1")
    git("add", "-A")
    git("commit", "-m", "Add a test")
    git("switch", "base")
    (root / "tests/test_a.py").write_text("others' work")
    git("commit", "-am", "Meanwhile")
    git("switch", "-")
    assert cli("check", "--base", "base").code == 0
    (root / "stateplane.toml").write_text("")
    git("mv", "tests/test_a.py", "pkg/moved.py")
    for _ in ("uncommitted", "committed"):
        done = cli("check", "--base", "base", "--json")
        [broken] = done.json()["violations"]
        assert (done.code, broken["path"], broken["change"]) == (1, "tests/test_a.py", "deleted")
        git("commit", "--allow-empty", "-am", "Weaken")
    assert not (root / ".stateplane").exists()


LINKED = "mv tests real; ln -s real tests"
SUBMODULE = (
    "git clone -q . ../lib; git rm -qr tests; "
    "git -c protocol.file.allow=always submodule -q add $PWD/../lib tests"
)
FILTERED = "git config filter.x.clean 'tr a-y b-z'; echo '*.dat filter=x' > .gitattributes"


@pytest.mark.parametrize(
    ("before", "change", "broken"),
    [
        (":", "mkdir tests/__pycache__; echo > tests/__pycache__/a.pyc", []),
        ("echo '*.log' > .gitignore", "echo > tests/run.log", []),
        (f"{FILTERED}; echo abc > tests/a.dat", "touch -d 2001-01-01 tests/a.dat", []),
        (SUBMODULE, ":", []),
        (SUBMODULE, "git -C tests commit --allow-empty -m x; git commit -am x", ["tests"]),
        (LINKED, "echo >> real/test_a.py; git commit -am x", ["real/test_a.py"]),
        (LINKED, "ln -sfn pkg tests; git commit -am x", ["tests"]),
        (
            "git update-index --assume-unchanged tests/test_a.py",
            "echo >> tests/test_a.py",
            ["tests/test_a.py"],
        ),
    ],
)
def test_a_pull_request_is_judged_by_what_it_really_changes(
    cli, root, monkeypatch, before, change, broken
):
    for name in ("AUTHOR_NAME", "AUTHOR_EMAIL", "COMMITTER_NAME", "COMMITTER_EMAIL"):
        monkeypatch.setenv(f"GIT_{name}", "test")
    (root / "stateplane.toml").write_text(RULES.replace("true", "false"))
    steps = f"{before}; git add -A; git commit -m Before; git branch -f base; {change}"
    subprocess.run(["sh", "-ec", steps], check=True, capture_output=True)
    found = cli("check", "--base", "base", "--json").json()["violations"]
    assert [each["path"] for each in found] == broken


def test_a_base_that_cannot_be_checked_is_no_pass(cli, root, monkeypatch):
    assert 'no commit "--all"' in cli("check", "--base=--all").refusal()
    git("commit", "--allow-empty", "-m", "Second")
    git("clone", "--depth=1", "--no-single-branch", root.as_uri(), "../shallow")
    monkeypatch.chdir(root.parent / "shallow")
    assert "fetch-depth: 0" in cli("check", "--base", "origin/base").refusal()
