import pytest

from stateplane import StatePlaneSession
from tests.cli.shell import cli
from tests.pytest_plugin.project import Project

__all__ = ["cli"]


@pytest.fixture
def session(cli):
    with StatePlaneSession.local(session_id="x", workspace=None) as session:
        yield session


@pytest.fixture
def project(cli, tmp_path, monkeypatch):
    project = Project(tmp_path / "project")
    monkeypatch.chdir(project.root)
    return project
