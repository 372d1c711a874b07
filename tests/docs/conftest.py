import os
import sys
from pathlib import Path

import pytest

from examples.fix_a_bug.project import Project


@pytest.fixture
def project(tmp_path, monkeypatch):
    """The sample repository, as the current folder of a user who has installed StatePlane."""
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    monkeypatch.setenv("PYTEST_PLUGINS", "stateplane_pytest")
    monkeypatch.setenv("OPENAI_API_KEY", "unused")
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    return Project.create(tmp_path / "project")
