import pytest

from tests.capture.reading.sandbox import Sandbox


@pytest.fixture(autouse=True)
def a_call_that_is_not_understood_is_an_error(recwarn):
    yield
    assert [str(w.message) for w in recwarn if "without being understood" in str(w.message)] == []


@pytest.fixture
def sandbox(tmp_path, open_session):
    """A project whose files the session cannot see."""
    return Sandbox(tmp_path / "project", lambda root: open_session())


@pytest.fixture
def local(tmp_path, open_session):
    """A project that is the session's workspace."""
    return Sandbox(tmp_path / "project", lambda root: open_session(workspace=root))
