"""The stores under real agents' runs."""

import io
from contextlib import closing

import pytest

from stateplane import StatePlaneContextPolicy, StatePlaneSession
from stateplane_core.log.transfer import export_session
from stateplane_core.log.verification import verify
from stateplane_core.store import open_store
from tests.shared_data import messages_in, needs_shared_data, trajectory_paths
from tests.store.stores import import_lines

pytestmark = needs_shared_data


def session_in(target, name, **options):
    connect = StatePlaneSession.connect if "://" in str(target) else StatePlaneSession.local
    return connect(target, session_id=name, workspace=None, **options)


def replay(session, messages):
    for end, message in enumerate(messages):
        if message["role"] == "assistant":
            session.prepare_messages(messages[:end])


@pytest.fixture(scope="module")
def all_runs(tmp_path_factory):
    path = tmp_path_factory.mktemp("runs") / "state.db"
    for run in trajectory_paths():
        with session_in(path, run.stem) as session:
            replay(session, messages_in(run))
    return path


def test_the_store_is_at_most_half_as_large_again_as_the_transcripts(all_runs):
    transcripts = sum(run.stat().st_size for run in trajectory_paths())
    stored = sum(path.stat().st_size for path in all_runs.parent.iterdir())
    assert 0.2 * transcripts < stored <= 1.5 * transcripts


def test_every_run_verifies(all_runs):
    with closing(open_store(all_runs, create=False)) as store:
        results = [verify(store, run.stem) for run in trajectory_paths()]
    assert all(result.events for result in results)
    assert [problem for result in results for problem in result.problems] == []


def test_an_imported_run_has_the_same_state_recall_and_next_prompt(tmp_path, store, target):
    policy = StatePlaneContextPolicy(history_tokens=4000)
    messages = messages_in(min(trajectory_paths(), key=lambda run: run.stat().st_size))
    with session_in(tmp_path / "source.db", "s", policy=policy) as original:
        replay(original, messages)
        with closing(open_store(tmp_path / "source.db", create=False)) as source:
            export_session(source, "s", out := io.StringIO())
        import_lines(store, out.getvalue().splitlines())
        with session_in(target, "s", policy=policy) as copy:
            assert copy.state() == original.state()
            assert "[out-" in copy.recall("test") == original.recall("test")
            assert copy.prepare_messages(messages) == original.prepare_messages(messages)
