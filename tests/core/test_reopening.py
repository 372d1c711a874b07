"""A failure is open again when the files go back to what they were when it failed."""

import subprocess

import pytest

from tests.chat import make_repository
from tests.pytest_plugin.project import Project

FAILING = "def test_x(): assert 0\n"
PASSING = "def test_y(): pass\n"


@pytest.fixture
def project(tmp_path, monkeypatch):
    for role in ("AUTHOR", "COMMITTER"):
        monkeypatch.setenv(f"GIT_{role}_NAME", "test")
        monkeypatch.setenv(f"GIT_{role}_EMAIL", "test@example.invalid")
    project = Project(tmp_path / "project")
    make_repository(project.root, {"test_a.py": FAILING + PASSING, "test_b.py": PASSING})
    return project


def open_after(project, command):
    """Only test_b.py runs, so nothing but the disk tells of test_a.py."""
    subprocess.run(command, shell=True, cwd=project.root, check=True)
    project.pytest("test_b.py::test_y")
    return project.open_failures()


@pytest.mark.parametrize("removal", ["sed -i /test_x/d test_a.py", "rm test_a.py"])
def test_a_reverted_file_brings_its_failure_back(project, removal):
    project.pytest()
    subprocess.run(removal, shell=True, cwd=project.root, check=True)
    project.pytest()
    assert project.open_failures() == []
    assert open_after(project, "git checkout -q test_a.py") == ["test_a.py::test_x"]


def test_a_revert_does_not_bring_back_a_test_that_was_added_later(project):
    project.pytest("test_b.py")
    project.write({"test_b.py": PASSING + FAILING})
    project.pytest("test_b.py")
    project.write({"test_b.py": PASSING + "\n"})
    project.pytest("test_b.py")
    assert open_after(project, "git checkout -q test_b.py") == []
    project.write({"test_b.py": PASSING + FAILING})
    assert open_after(project, "true") == ["test_b.py::test_x"]


def test_an_edited_file_that_is_moved_away_and_back_keeps_its_failure(project):
    project.pytest()
    assert open_after(project, "echo >> test_a.py") == ["test_a.py::test_x"]
    assert open_after(project, "mv test_a.py ..") == []
    assert open_after(project, "mv ../test_a.py .") == ["test_a.py::test_x"]


@pytest.mark.parametrize(
    ("leave", "come_back"),
    [("git stash -q", "git stash pop -q"), ("sed -i s/0/2/ test_b.py", "sed -i s/2/0/ test_b.py")],
)
def test_a_pass_on_other_code_holds_only_while_that_code_is_there(project, leave, come_back):
    project.pytest("test_b.py")
    project.write({"test_b.py": f"{PASSING}def test_x(): assert 1\n"})
    subprocess.run(
        "git commit -qam Add && sed -i s/1/0/ test_b.py", shell=True, cwd=project.root, check=True
    )
    project.pytest("test_b.py")
    subprocess.run(leave, shell=True, cwd=project.root, check=True)
    project.pytest("test_b.py")
    assert project.open_failures() == []
    assert open_after(project, come_back) == ["test_b.py::test_x"]


def test_a_fix_that_changed_no_file_stays_a_fix(project):
    project.write({"test_a.py": "import os\ndef test_x(): assert os.getenv('READY')\n"})
    project.pytest()
    project.pytest(env={"READY": "1"})
    assert open_after(project, "touch a.py") == open_after(project, "rm a.py") == []
