import pytest

from evals import parallel
from evals.coding_continuation.suites import episodes_of
from tests.evals.commands import SMOKE, run


@pytest.fixture(scope="session")
def smoke(tmp_path_factory):
    """The folder that the smoke lab wrote."""
    out = tmp_path_factory.mktemp("smoke")
    run("evals.state_value.run", *SMOKE, "--out", out)
    return out


@pytest.fixture(scope="session")
def episodes():
    return {episode.id: episode for episode in episodes_of("smoke", 0)}


@pytest.fixture
def in_this_process(monkeypatch):
    """Spares each worker the import of the frameworks."""
    monkeypatch.setattr(parallel, "each", lambda _, work, jobs: list(map(work, jobs)))
