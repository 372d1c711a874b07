import pytest

from tests.pytest_plugin.project import Project


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "project")


@pytest.fixture
def folder(tmp_path):
    return Project(tmp_path / "folder", git=False)
