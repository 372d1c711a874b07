import pytest

from tests.capture.reading.sandbox import A, B, Sandbox, write_two_tests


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


@pytest.fixture
def fixed(sandbox):
    """Two failures are open, and both tests would pass now."""
    write_two_tests(sandbox)
    sandbox.tell("pytest -q", f"FF\nFAILED {A} - assert 0\nFAILED {B}\n2 failed, 1 passed in 1s", 1)
    write_two_tests(sandbox, "pass", "pass")
    assert sandbox.open == [A, B]
    return sandbox
