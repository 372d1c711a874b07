import pytest

from tests.cli.shell import cli
from tests.hosts.project import RULE, Agent, make_repository

__all__ = ["cli"]


@pytest.fixture
def root(cli, tmp_path, monkeypatch):
    root = make_repository(tmp_path / "my project")
    monkeypatch.chdir(root)
    return root


@pytest.fixture
def agent(cli, root):
    """A conversation that has begun, in a repository whose tests are protected."""
    assert cli("hooks", "install", "claude-code").code == 0
    assert cli("rule", RULE, "--protects", "tests/**").code == 0
    agent = Agent(root)
    agent.start()
    agent.slow.clear()
    return agent


@pytest.fixture
def state(cli):
    return lambda *flags: cli("state", "--json", *flags).json()
