"""The default store lives in git's folder, where an agent's commands leave it alone."""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from stateplane import StatePlaneSession
from stateplane.cli import main
from stateplane_core.base import locations
from stateplane_core.capture.call import tool_call
from stateplane_core.events.envelope import NOBODY

NAME = Path(".stateplane/state.db")
RELEASED = Path(__file__).parents[1] / "releases" / "0.1.0" / "state.db"
FAILURE = {"test_id": "test_a.py::test_a", "message": "no"}
# Like 0.1.0, it opens the name once and keeps the connection.
HOLDER = """
import sqlite3, sys
connection = sqlite3.connect(".stateplane/state.db", isolation_level=None)
for name in sys.stdin:
    connection.execute("INSERT INTO sessions (name) VALUES (?)", [name.strip()])
    print(connection.execute("SELECT count(*) FROM sessions").fetchone()[0], flush=True)
"""


def git(*arguments):
    identity = ["-c", "user.name=t", "-c", "user.email=t@example.com"]
    command = ["git", *identity, *map(str, arguments)]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


@pytest.fixture
def root(tmp_path, monkeypatch):
    git("init", root := tmp_path / "shop")
    monkeypatch.chdir(root)
    Path("test_a.py").write_text("import os\ndef test_a(): assert not os.path.exists('broken')\n")
    git("add", ".")
    git("commit", "-m", "Start")
    return root


@pytest.fixture
def tree(root):
    git("worktree", "add", tree := root.with_name("feature"))
    return tree


def opened(**options):
    return StatePlaneSession.local(NAME, session_id="s", **options)


def goals():
    with opened() as session:
        return sorted(goal.title for goal in session.state().goals)


def sessions(file=NAME):
    with closing(sqlite3.connect(file)) as connection:
        return {name for (name,) in connection.execute("SELECT name FROM sessions")}


def old_store():
    NAME.parent.mkdir()
    (NAME.parent / ".gitignore").write_text("*\n")
    shutil.copy(RELEASED, NAME)


def run_pytest():
    command = [sys.executable, "-m", "pytest", "-q", "--stateplane-session=s", "-pstateplane"]
    env = {**os.environ, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    return subprocess.run(command, capture_output=True, text=True, env=env).stdout


@contextmanager
def read_only(folder):
    """Permissions do not bind root, and the immutable flag needs root."""
    shut, reopen = (["chattr", "+i"], ["chattr", "-i"])
    if os.geteuid():
        shut, reopen = (["chmod", "u-w"], ["chmod", "u+w"])
    try:
        if subprocess.run([*shut, "-R", folder], capture_output=True).returncode:
            pytest.skip("cannot make a folder read-only here")
        yield
    finally:
        subprocess.run([*reopen, "-R", folder], capture_output=True)


@pytest.mark.parametrize("command", ["clean -fdx", "clean -ffdx", "clean -fdX", "stash -a"])
def test_the_store_outlives_the_command(root, command):
    with opened() as session:
        session.record_goal("before")
        git(*command.split())
        assert not NAME.exists()
        session.record_goal("after")
        assert goals() == ["after", "before"]
        if command.startswith("stash"):
            git("stash", "pop")
        session.record_goal("last")
    assert goals() == ["after", "before", "last"]
    assert not git("status", "--porcelain")
    with closing(sqlite3.connect(NAME)) as connection:
        connection.execute("VACUUM INTO 'backup.db'")
    assert sessions("backup.db") == {"s"}


def test_a_command_finds_the_store_from_a_subfolder_after_a_clean(root, monkeypatch, capsys):
    with opened() as session:
        session.record_goal("Ship it")
    git("clean", "-fdx")
    Path("sub").mkdir()
    monkeypatch.chdir("sub")
    assert main(["context"]) == 0
    assert "Ship it" in capsys.readouterr().out


def test_what_waits_in_the_outbox_outlives_a_clean(root):
    with opened() as session:
        pass
    session._engine.keep_for_later(tool_call("search", {}, "a needle"), NOBODY)
    git("clean", "-fdx")
    with opened() as later:
        assert "a needle" in later.recall("needle")


def test_a_store_of_an_earlier_release_moves_home(root):
    old_store()
    before = sessions()
    goals()
    git("clean", "-fdx")
    goals()
    assert sessions() == before | {"s"}
    assert main(["verify"]) == 0


@pytest.mark.parametrize("ending", ["close", "kill"])
def test_a_store_moves_while_another_process_writes_to_it(root, ending):
    old_store()
    count = len(sessions())
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", HOLDER], **pipes) as holder:

        def add(name):
            print(name, file=holder.stdin, flush=True)
            return int(holder.stdout.readline())

        assert add("before") == count + 1
        with opened() as session:
            session.record_goal("new")
        assert add("during") == count + 3
        git("clean", "-fdx")
        assert goals() == ["new"]
        assert add("after") == count + 4
        if ending == "kill":
            holder.kill()
    assert sessions() >= {"before", "during", "after", "s"}
    assert main(["verify"]) == 0


def test_a_move_that_was_cut_short_is_finished(root):
    old_store()
    before, home = sessions(), locations.store_home(root / NAME)
    home.parent.mkdir()
    os.link(NAME, home)
    Path(f"{home}-wal").write_bytes(b"stale")
    goals()
    assert NAME.is_symlink()
    assert sessions() == before | {"s"}


def test_a_second_store_under_the_name_is_set_aside(root):
    with opened() as session:
        session.record_goal("ours")
    git("clean", "-fdx")
    old_store()
    theirs = sessions()
    with pytest.warns(RuntimeWarning, match="was moved to"):
        assert goals() == ["ours"]
    [aside] = root.glob(".git/stateplane/found-*.db")
    assert sessions(aside) == theirs


def test_a_copy_of_the_checkout_has_its_own_store(root, monkeypatch):
    goals()
    monkeypatch.chdir(shutil.copytree(root, root.with_name("copy"), symlinks=True))
    with opened() as session:
        session.record_goal("in the copy")
    monkeypatch.chdir(root)
    assert goals() == []


def test_a_store_begun_in_a_sandbox_moves_home_later(root):
    with read_only(".git"), opened() as session:
        session.record_goal("inside")
    assert goals() == ["inside"]
    git("clean", "-fdx")
    assert goals() == ["inside"]


def test_in_a_sandbox_commands_read_and_a_test_run_waits(root, capsys):
    with opened() as session:
        session.record_goal("Ship it")
    Path("broken").touch()
    with read_only(".git"):
        assert "kept for later" in run_pytest()
        assert main(["context"]) == 0
    assert "Ship it" in capsys.readouterr().out
    with opened() as session:
        assert len(session.state().open_failures) == 1


def test_worktrees_share_rules_and_keep_their_own_failures(root, tree, monkeypatch, capsys):
    with opened() as first:
        first.record_user_constraint("deps", text="Add no dependency.")
        first.record_test_run("pytest", 1, failures=[FAILURE])
        monkeypatch.chdir(tree)
        assert "0 new, 0 fixed, 0 still open" in run_pytest()
        assert len(first.state().open_failures) == 1
    with StatePlaneSession.local(session_id="s") as second:
        assert [rule.text for rule in second.state().constraints] == ["Add no dependency."]
        assert not second.state().open_failures
        second.record_test_run("pytest", 1, failures=[{"test_id": "test_b.py::test_b"}])
    git("-C", root, "worktree", "move", tree, moved := tree.with_name("moved"))
    for folder, failing in ((moved, "test_b.py::test_b"), (root, "test_a.py::test_a")):
        monkeypatch.chdir(folder)
        assert main(["state", "--json"]) == 0
        [failure] = json.loads(capsys.readouterr().out)["open_failures"]
        assert failure["test_id"] == failing
    assert locations.worktree_id(root, root / NAME) is None


def test_a_new_worktree_of_the_same_name_starts_afresh(root, tree):
    with opened(workspace=tree) as session:
        session.record_test_run("pytest", 1, failures=[FAILURE])
    git("worktree", "remove", tree)
    git("worktree", "add", tree)
    with opened(workspace=tree) as session:
        assert not session.state().open_failures


def test_a_worktree_finds_the_main_checkouts_earlier_store(root, tree, monkeypatch):
    old_store()
    before = sessions()
    monkeypatch.chdir(tree)
    goals()
    assert sessions() == before | {"s"}


def test_an_earlier_store_inside_a_worktree_still_opens_there(root, tree, monkeypatch):
    goals()
    monkeypatch.chdir(tree)
    old_store()
    before = sessions()
    for _ in range(2):
        with opened() as session:
            assert session._engine.journal.workspace_id == "default"
        assert sessions() == before | {"s"}
        git("clean", "-fdx")
    assert sessions(root / NAME) == {"s"}
