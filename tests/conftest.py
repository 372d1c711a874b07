import os

import pytest
from hypothesis import HealthCheck, settings

from stateplane import StatePlaneContextPolicy, StatePlaneSession

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def no_session_from_outside(monkeypatch):
    for name in ("SESSION", "DB", "WORKSPACE_ID"):
        monkeypatch.delenv(f"STATEPLANE_{name}", raising=False)
    monkeypatch.delenv("_STATEPLANE_ROOT", raising=False)


@pytest.fixture
def open_session(tmp_path):
    """Opens sessions on one store. Options that are not the constructor's make the policy."""
    opened = []

    def open_one(session_id="s", workspace=None, workspace_id=None, **policy):
        opened.append(
            StatePlaneSession.local(
                tmp_path / ".stateplane" / "state.db",
                session_id=session_id,
                workspace=workspace,
                workspace_id=workspace_id,
                policy=StatePlaneContextPolicy(**policy),
            )
        )
        return opened[-1]

    yield open_one
    for session in opened:
        session.close()


os.environ["OPENAI_AGENTS_DISABLE_TRACING"] = "1"
