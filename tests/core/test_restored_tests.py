"""Removing a failing test does not fix it: it is open again when its file comes back."""

import subprocess

import pytest

from tests.chat import make_repository
from tests.pytest_plugin.project import Project

FAILING = "def test_x(): assert 0\n"
PASSING = "def test_y(): pass\n"


@pytest.fixture
def project(tmp_path):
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
