"""Real sessions of people with their agents leave the state that their transcripts show."""

import pytest

from stateplane import StatePlaneSession
from tests.capture.audit.comparison import wrong_facts, wrong_on_the_way
from tests.capture.audit.truth import TRUTH
from tests.shared_data import SHARED, messages_in

RUNS = SHARED / "data" / "interactive"
needs_the_runs = pytest.mark.skipif(
    not RUNS.is_dir(), reason="the interactive runs are not in ../shared/data"
)


@needs_the_runs
@pytest.mark.parametrize("name", TRUTH)
def test_the_state_is_what_the_transcript_shows(name, open_session):
    session, truth, wrong = open_session(), TRUTH[name], []
    messages = messages_in(RUNS / f"{name}.json")
    results = {m["tool_call_id"]: m["content"] for m in messages if m["role"] == "tool"}
    for at, message in enumerate(messages):
        for call in message.get("tool_calls") or ():
            if call["id"] in results:
                tool = call["function"]
                session.record_tool_call(tool["name"], tool["arguments"], results[call["id"]])
        if at in truth.failing or at in truth.broken:
            wrong += wrong_on_the_way(session.state(), truth, at)
    assert wrong + wrong_facts(session.state(), truth) == []


@needs_the_runs
@pytest.mark.parametrize("name", TRUTH)
def test_an_import_leaves_the_same(name, cli, tmp_path):
    cli("import", RUNS / f"{name}.json", "--session", "s", "--db", store := tmp_path / "state.db")
    with StatePlaneSession.local(store, session_id="s", workspace=None) as session:
        assert wrong_facts(session.state(), TRUTH[name]) == []
