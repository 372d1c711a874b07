from contextlib import ExitStack

import pytest

from examples.fix_a_bug.project import Project
from examples.fix_a_bug.scripted_server import ScriptedServer
from tests.openai_agents.rig import Rig


@pytest.fixture
def project(tmp_path, monkeypatch):
    # The development environment's other plugins would triple each run's start-up.
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    monkeypatch.setenv("PYTEST_PLUGINS", "stateplane_pytest")
    (tmp_path / "project").mkdir()
    return Project.create(tmp_path / "project")


@pytest.fixture
def play():
    """Starts a server with these turns. A request that it had to refuse fails the test."""
    rigs = []
    with ExitStack() as servers:

        def start(*turns, script=None, api="responses", count=None):
            turns = [turn if isinstance(turn, list) else [turn] for turn in turns]
            rigs.append(Rig(servers.enter_context(ScriptedServer(script or turns, count)), api))
            return rigs[-1]

        yield start
    assert [fault for rig in rigs for fault in rig.server.rejections] == []
