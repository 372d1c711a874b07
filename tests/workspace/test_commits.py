"""Others' commits are not the agent's changes, and its own edits stay its own."""

import os
import random

import pytest

from tests.workspace.project import COMMIT, LOOK, Project, shell

THEIRS = "sed -i s/^2$/theirs/ a.py tests/t.py; git rm -q tests/u.py; echo new > tests/v.py"
EDIT = "sed -i s/^15$/mine/ tests/t.py"
MINE = {"tests/t.py": ("modified", 1, 1)}
MERGE, REBASE = "git pull -q --no-rebase", "git pull -q --rebase"


@pytest.fixture
def project(tmp_path):
    project = Project(tmp_path)
    project.others_commit(THEIRS)
    return project


@pytest.mark.parametrize(
    "commands",
    [
        ["git pull -q"],
        ["git fetch -q", "git checkout -q origin/main", "git checkout -q main"],
        ["git fetch -q; git reset -q --hard origin/main"],
        ["git fetch -q; git reset -q origin/main"],
        ["git switch -q --orphan pages", "git switch -q main"],
        ["git config core.logAllRefUpdates false; rm -r .git/logs; git pull -q"],
        ["git pull -q --no-rebase --no-ff"],
        ["git pull -q --no-rebase --no-ff --no-commit", "git commit -qm merge"],
        ["git pull -q --no-rebase --no-ff --no-commit", "git merge --abort"],
    ],
    ids=" / ".join,
)
def test_others_commits_are_neither_changes_nor_violations(project, commands):
    for command in commands:
        assert (project.run(command).files, project.violations) == ({}, [])


@pytest.mark.parametrize(
    "commands",
    [
        [EDIT, COMMIT, MERGE],
        [EDIT, COMMIT, REBASE],
        [f"{EDIT}; {COMMIT}; {MERGE}"],
        [f"{EDIT}; {COMMIT}; {REBASE}"],
        [f"git pull -q; {EDIT}; {COMMIT}"],
        [f"git pull -q; {EDIT}"],
        ["git pull -q", f"{EDIT}; git commit -qa --amend --no-edit"],
        [EDIT, "git stash -q", "git pull -q", "git stash pop -q"],
        [EDIT, f"{REBASE} --autostash"],
        [f"{EDIT}; {COMMIT}; git push -q origin HEAD:side"],
        [f"git checkout -qb side; {EDIT}; {COMMIT}; git checkout -q main; git merge -q side"],
        [
            f"git checkout -qb side; {EDIT}; {COMMIT}",
            "git checkout -q main; git pull -q",
            "git merge -q side",
        ],
        [f"{EDIT}; {COMMIT}", MERGE, "git checkout -q origin/main", "git checkout -q main"],
        [
            f"{EDIT}; {COMMIT}",
            "git switch -q --orphan pages; git commit -qm first --allow-empty",
            "git switch -q main",
        ],
        [f"{EDIT}; {COMMIT}; git reflog expire --expire=now --all"],
    ],
    ids=lambda commands: " / ".join(commands).replace(EDIT, "edit").replace(COMMIT, "commit"),
)
def test_the_agents_edit_stays_its_own(project, commands):
    assert (project.run(*commands).files, project.violations) == (MINE, ["tests/t.py"])
    assert project.state.touched_files[0].summary == "+ mine | - 15"
    assert project.run("sed -i s/mine/15/ tests/t.py").violations == []
    assert project.files == {"tests/t.py": ("reverted", 0, 0)}


@pytest.mark.parametrize(
    ("pull", "go_on"), [(MERGE, "git commit -q"), (REBASE, "git rebase --continue")]
)
@pytest.mark.parametrize("at_once", [False, True])
def test_a_conflict_that_it_resolves_is_its_edit(project, pull, go_on, at_once):
    project.run(f"sed -i s/^2$/mine/ a.py; {COMMIT}", f"{pull} || :")
    assert (list(project.files), project.violations) == (["a.py"], [])
    steps = ["seq 20 | sed s/^2$/both/ > a.py", f"git add a.py; {go_on}"]
    project.run(*(["; ".join(steps)] if at_once else steps))
    assert (project.files, project.violations) == ({"a.py": ("modified", 1, 1)}, [])
    assert project.state.touched_files[0].summary == "+ both | - theirs"


@pytest.mark.parametrize("pull", [MERGE, REBASE])
def test_a_conflict_between_two_others_is_a_violation_only_once_edited(tmp_path, pull):
    project = Project(tmp_path, f"sed -i s/^2$/users/ tests/t.py; {COMMIT}")
    project.others_commit(THEIRS)
    assert (project.run(f"{pull} || :").files, project.violations) == ({}, [])
    project.run("seq 20 | sed s/^2$/both/ > tests/t.py")
    assert (project.files, project.violations) == (MINE, ["tests/t.py"])


@pytest.mark.parametrize(
    ("then", "commands"),
    [
        (COMMIT, [REBASE]),
        (COMMIT, [MERGE]),
        (COMMIT, ["git checkout -q HEAD~", "git checkout -q main"]),
        (":", [f"{REBASE} --autostash"]),
        (":", [COMMIT, "git checkout -q HEAD~", "git checkout -q main"]),
    ],
)
def test_what_the_user_did_before_is_not_the_agents(tmp_path, then, commands):
    project = Project(tmp_path, f"{EDIT}; {then}")
    project.others_commit(THEIRS)
    assert (project.run(*commands).files, project.violations) == ({}, [])


@pytest.mark.parametrize("is_agents", [True, False])
def test_an_edit_follows_a_file_that_others_rename(tmp_path, is_agents):
    edit = f"{EDIT}; {COMMIT}"
    project = Project(tmp_path, "" if is_agents else edit)
    project.others_commit("git mv tests/t.py tests/w.py; sed -i s/^2$/theirs/ tests/w.py")
    project.run(edit if is_agents else LOOK, MERGE)
    assert project.files == ({"tests/w.py": ("modified", 1, 1)} if is_agents else {})
    assert project.violations == list(project.files)


def test_a_file_that_it_made_stays_its_own_when_others_edit_it(tmp_path):
    project = Project(tmp_path).run(f"seq 5 > n.py; {COMMIT}; git push -q origin HEAD:side")
    project.others_commit("git merge -q side; echo 6 >> n.py")
    assert project.run("git pull -q").files == {"n.py": ("created", 6, 0)}


def test_undoing_what_the_same_command_pulled_is_its_edit(project):
    project.run("git pull -q; rm tests/v.py; git checkout -q HEAD~ -- tests/t.py")
    assert project.files == {**MINE, "tests/v.py": ("deleted", 0, 1)}
    assert project.violations == ["tests/t.py", "tests/v.py"]


def test_an_ignore_rule_that_others_commit_is_respected(tmp_path):
    project = Project(tmp_path)
    project.others_commit("echo '*.log' > .gitignore")
    project.run("git pull -q; eval touch tests/a.log", "eval touch tests/b.log")
    assert (project.files, project.violations) == ({}, [])


def test_in_a_clone_nothing_shows_that_a_commit_is_someone_elses(project, tmp_path):
    shell(project.root, f"{EDIT}; {COMMIT}; git clone -q . ../clone")
    project.root = tmp_path / "clone"
    assert project.run(LOOK).violations == ["tests/t.py"]


def test_a_pass_on_another_branch_holds_only_there(project):
    def run_tests(code, **result):
        with project.open() as session:
            session.record_test_run("pytest", code, **result)

    run_tests(1, failures=[{"test_id": "tests/t.py::a"}])
    project.run("git fetch -q; git checkout -q origin/main")
    run_tests(0, passed=["tests/t.py::a"])
    assert project.run(LOOK).state.open_failures == []
    assert len(project.run("git checkout -q main").state.open_failures) == 1


@pytest.mark.parametrize("seed", range(int(os.getenv("STATEPLANE_TEST_SEEDS", "2"))))
def test_after_any_history_the_agents_lines_are_those_that_it_wrote(tmp_path, seed):
    choose, project = random.Random(seed), Project(tmp_path)
    commit = f"git diff --quiet HEAD || {{ {COMMIT}; }}"
    moves = [
        *(commit, f"{commit}; {MERGE}", f"{commit}; {REBASE}", f"{REBASE} --autostash"),
        f"{commit}; git checkout -q --detach origin/main",
    ]

    def edit(word, lines):
        name = choose.choice(["a.py", "tests/t.py"])
        return f"sed -i {choose.choice(lines)}s/.*/{word}{choose.random()}/ {name}"

    for _ in range(8):
        project.others_commit(edit("theirs", [1, 7, 13]))
        steps = [choose.choice([edit("mine", [4, 10, 16]), choose.choice(moves)]) for _ in "ab"]
        project.run("; ".join(["git checkout -q main", *steps[: 1 if "detach" in steps[0] else 2]]))
        counts = {
            name: (project.root / name).read_text().count("mine") for name in ("a.py", "tests/t.py")
        }
        wanted = {name: ("modified", count, count) for name, count in counts.items() if count}
        assert {name: net for name, net in project.files.items() if net[0] != "reverted"} == wanted
        assert project.violations == [name for name in wanted if name != "a.py"]
