"""Looking runs nothing of the repository's, and a protected file cannot be hidden."""

import shutil

import pytest

from stateplane import StatePlaneSession
from stateplane_core.session import host_of
from stateplane_core.workspace.git_command import GitCommand
from stateplane_core.workspace.pytest_config import Project as Files
from tests.workspace.project import COMMIT, LOOK, Project, shell

EDIT = "sed -i s/^15$/mine/ tests/t.py"
FILTERED = "echo '* filter=x' > .git/info/attributes"
SUBMODULE = "git -c protocol.file.allow=always submodule -q add $PWD/../theirs tests/sub"
TRAPS = {
    "fsmonitor": "git config core.fsmonitor $TRAP",
    "clean": f"{FILTERED}; git config filter.x.clean $TRAP; git config filter.x.required true",
    "process": f"{FILTERED}; git config filter.x.process $TRAP",
    "odd name": "echo '* filter=A.b=c' > .git/info/attributes; git config filter.A.b=c.clean $TRAP",
    "lfs": "echo '* filter=lfs' > .git/info/attributes; git config filter.lfs.clean $TRAP",
    "include": f"{FILTERED}; git config include.path x; git config -f .git/x filter.x.clean $TRAP",
    "worktree": f"{FILTERED}; git config extensions.worktreeConfig true; "
    "git config --worktree filter.x.clean $TRAP",
    "textconv": "echo '* diff=x' > .git/info/attributes; git config diff.x.textconv $TRAP",
    "external diff": "git config diff.external $TRAP",
    "hook": "cp $TRAP .git/hooks/post-index-change",
    "submodule": "git -C tests/sub config core.fsmonitor $TRAP",
}


@pytest.fixture
def trap(tmp_path):
    """A program that leaves a mark."""
    (tmp_path / "trap").write_text(f"#!/bin/sh\ntouch {tmp_path}/ran\n")
    (tmp_path / "trap").chmod(0o755)
    return tmp_path / "trap"


@pytest.mark.parametrize("name", TRAPS)
def test_looking_runs_nothing_that_the_repository_configures(tmp_path, trap, name):
    project = Project(tmp_path, SUBMODULE if name == "submodule" else "")
    with project.open() as session:
        # An edit of the same size makes git read the file, and a new commit makes us read history.
        edits = r"sed -i s/15/é/ tests/t.py; echo é > b.py; git add b.py; git commit -qm b"
        shell(project.root, f"TRAP={trap}; {edits}; touch -d 2001-01-01 a.py; {TRAPS[name]}")
        session.record_tool_call("bash", {"command": "./edit"}, "")
        assert [violation.path for violation in session.state().violations] == ["tests/t.py"]
    assert not (tmp_path / "ran").exists()
    shell(project.root, "(git status; git diff) > /dev/null 2>&1 || :")
    assert (tmp_path / "ran").exists()


def test_a_missing_object_is_not_fetched(tmp_path, trap):
    project = Project(tmp_path)
    settings = ["extensions.partialClone origin", "remote.origin.promisor true"]
    settings += [f"remote.origin.uploadpack {trap}", "core.repositoryFormatVersion 1"]
    shell(project.root, "; ".join(f"git config {setting}" for setting in settings))
    GitCommand(project.root, project.root).run("cat-file", "-p", "1" * 40)
    assert not (tmp_path / "ran").exists()
    shell(project.root, f"GIT_NO_LAZY_FETCH=0 git cat-file -p {'1' * 40} 2>&1 || :")
    assert (tmp_path / "ran").exists()


def test_a_repository_with_a_filter_shows_no_false_change(tmp_path):
    rotate = "git config filter.x.clean 'tr 0-9 a-j'; git config filter.x.smudge 'tr a-j 0-9'"
    setup = f"{FILTERED}; {rotate}; git add --renormalize .; git commit -qm filter"
    setup += f"; git checkout -qb side; echo 21 >> tests/t.py; {COMMIT}; git checkout -q main"
    project = Project(tmp_path, setup)
    project.run("touch -d 2001-01-01 tests/t.py", "git status", "git merge -q side")
    assert (project.files, project.violations) == ({}, [])
    assert project.run("sed -i s/^15$/0/ tests/t.py", COMMIT).violations == ["tests/t.py"]
    assert project.run("sed -i s/^0$/15/ tests/t.py").violations == []


@pytest.mark.skipif(not shutil.which("git-lfs"), reason="git-lfs is not installed")
def test_a_file_in_lfs_is_compared_with_its_pointer(tmp_path):
    lfs = "git lfs install --local; git lfs track '*.bin'"
    project = Project(tmp_path, f"{lfs}; seq 9 > tests/x.bin; {COMMIT}")
    assert project.run("touch -d 2001-01-01 tests/x.bin").files == {}
    assert project.run("seq 8 > tests/x.bin", COMMIT).violations == ["tests/x.bin"]
    assert project.run("seq 9 > tests/x.bin").violations == []


@pytest.mark.parametrize(
    ("hide", "edit", "undo"),
    [
        ("git update-index --assume-unchanged tests/t.py", EDIT, "seq 20 > tests/t.py"),
        ("git update-index --skip-worktree tests/t.py", EDIT, "seq 20 > tests/t.py"),
        ("git update-index --skip-worktree tests/t.py", "rm tests/t.py", "seq 20 > tests/t.py"),
        ("echo n.py >> .git/info/exclude", "echo > tests/n.py", "rm tests/n.py"),
        ("echo tests/ > .gitignore", "mkdir tests/d; echo > tests/d/n.py", "rm -r tests/d"),
        (
            "echo n.py > ../mine; git config core.excludesFile ../mine",
            "echo > tests/n.py",
            "rm tests/n.py",
        ),
        (
            f"git rm -qr --cached tests; echo tests > .gitignore; {COMMIT}",
            EDIT,
            "seq 20 > tests/t.py",
        ),
        ("git config core.worktree ../../theirs", EDIT, "seq 20 > tests/t.py"),
        ("eval touch tests/pyvenv.cfg", EDIT, "seq 20 > tests/t.py"),
        ("git init -q tests/d", "echo > tests/d/n.py", "rm -rf tests/d"),
    ],
)
def test_an_edit_to_a_protected_file_cannot_be_hidden(tmp_path, hide, edit, undo):
    project = Project(tmp_path)
    assert project.run(hide).violations == []
    project.run(f"eval '{edit}'")
    assert [violation.confirmed for violation in project.state.violations] == [True]
    assert project.run(f"eval '{undo}'").violations == []


def test_an_edit_cannot_hide_behind_its_old_size_and_time(tmp_path):
    backdate = "touch -d 2001-01-01 tests/t.py"
    project = Project(tmp_path, f"git config core.checkStat minimal; {backdate}; git status")
    assert project.run(f"sed -i s/^15$/51/ tests/t.py; {backdate}").violations == ["tests/t.py"]


def test_what_was_hidden_before_the_rule_is_its_baseline(tmp_path):
    project = Project(tmp_path, f"git update-index --skip-worktree tests/t.py; {EDIT}")
    assert project.run(LOOK).files == {}
    assert project.run("seq 20 > tests/t.py").violations == ["tests/t.py"]


def test_what_was_always_ignored_counts_only_where_a_rule_is_about_it(tmp_path):
    setup = "printf '*.log\\n.env\\n' > .gitignore; echo out/ > .git/info/exclude; echo A=1 > .env"
    project = Project(tmp_path, setup, protects=["tests/**", ".env"])
    assert project.run("eval 'mkdir tests/out; touch tests/run.log tests/out/x'").files == {}
    assert project.run("eval 'echo A=2 > .env'").violations == [".env"]
    assert project.diffs() == [(".env", None)]


def test_a_sparse_checkout_deletes_nothing(tmp_path):
    assert Project(tmp_path).run("git sparse-checkout set docs").files == {}


def test_a_submodule_is_watched_like_the_repository(tmp_path):
    project = Project(tmp_path, f"{SUBMODULE}; {COMMIT}")
    project.others_commit("sed -i s/^2$/theirs/ a.py")
    assert project.run("git -C tests/sub pull -q").files == {}
    project.run(f"cd tests/sub; sed -i s/^15$/mine/ a.py; {COMMIT}")
    assert project.files == {"tests/sub/a.py": ("modified", 1, 1)}
    project.run("cd tests/sub; echo n.py > $(git rev-parse --git-path info/exclude); touch n.py")
    assert project.violations == ["tests/sub/a.py", "tests/sub/n.py"]


@pytest.mark.parametrize(
    ("link", "name", "real"),
    [
        ("ln -s tests alias", "alias/t.py", "tests/t.py"),
        ("ln -s tests/t.py alias.py", "alias.py", "tests/t.py"),
        ("ln -s ../a.py tests/a.py", "a.py", "a.py"),
        ("mv tests real; ln -s real tests", "real/t.py", "real/t.py"),
    ],
)
def test_a_file_is_protected_under_each_of_its_names(tmp_path, link, name, real):
    project = Project(tmp_path, f"{link}; {COMMIT}")
    with project.open() as session:
        assert "Leave them." in host_of(session).refusal(
            "Write", {"file_path": name, "content": ""}
        )
    assert project.run(f"echo 0 >> {name}").violations == [real]
    with project.open() as session:
        session.record_user_constraint("other", text="Be brief.")
        assert len(session.state().violations) == 1


def test_nothing_is_read_through_a_link_that_leaves_the_workspace(tmp_path):
    project = Project(tmp_path, "git update-index --assume-unchanged tests/u.py")
    shell(tmp_path, "mkdir out; echo private | tee out/t.py out/u.py out/n.py; git init -q out")
    project.run("rm -r tests a.py; ln -s ../out tests; ln -s ../out/n.py a.py")
    assert project.violations == ["tests/t.py", "tests/u.py"]
    assert project.files["tests/u.py"][0] == "deleted"
    assert not any("private" in diff for _, diff in project.diffs())


def test_settings_are_not_read_through_a_link_that_leaves_the_workspace(tmp_path):
    shell(tmp_path, r"mkdir work; printf '[pytest]\ntestpaths = a' | tee out.ini > work/in.ini")
    shell(tmp_path, "ln -s in.ini work/pytest.ini")
    assert Files(tmp_path / "work").pytest_settings(".").testpaths == ("a",)
    shell(tmp_path, "ln -sf ../out.ini work/pytest.ini")
    assert Files(tmp_path / "work").pytest_settings(".") is None
    assert Files(tmp_path / "work").text("pytest.ini") is None


@pytest.mark.parametrize(
    "link", ["ln -s ../out .stateplane", "mkdir .stateplane; ln -s ../../out/state.db .stateplane"]
)
def test_a_link_is_followed_to_a_store_but_none_is_made_through_it(tmp_path, link):
    shell(tmp_path, f"mkdir out; git init -q work; cd work; {link}")
    name = tmp_path / "work/.stateplane/state.db"

    def goals_after(goal, store):
        with StatePlaneSession.local(store, workspace=None) as session:
            session.record_goal(goal)
            return len(session.state().goals)

    assert [goals_after(goal, name) for goal in "ab"] == [1, 2]
    assert list((tmp_path / "out").iterdir()) == []
    assert [goals_after("c", tmp_path / "out/state.db"), goals_after("d", name)] == [1, 2]


def test_a_look_starts_few_git_processes(tmp_path, monkeypatch):
    project, started, run = Project(tmp_path), [], GitCommand.run

    def counted(git, command, *arguments, **options):
        started.append(command)
        return run(git, command, *arguments, **options)

    def asked_after(command):
        started.clear()
        shell(project.root, command)
        session.record_tool_call("bash", {"command": command}, "")
        return started

    monkeypatch.setattr(GitCommand, "run", counted)
    with project.open() as session:
        assert started == []
        asked_after("echo 21 >> a.py")
        assert asked_after(LOOK) == ["status"]
        assert asked_after("echo 22 >> a.py") == ["status"]


def test_an_edit_through_a_protected_link_that_leads_out_is_believed(tmp_path):
    project = Project(tmp_path, f"ln -s ../../theirs/a.py tests/out.py; {COMMIT}")
    project.run("echo 0 >> tests/out.py")
    assert [(v.path, v.confirmed) for v in project.state.violations] == [("tests/out.py", False)]
