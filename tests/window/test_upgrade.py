"""Conversations that release 0.1.0 began on each adapter."""

import json
import shutil
from itertools import pairwise
from pathlib import Path

import pytest
from langchain_core.messages import messages_from_dict
from langchain_openai import ChatOpenAI

from examples.fix_a_bug.scripted_server import ScriptedServer, call, say
from stateplane_core.session import engine_of
from stateplane_core.window.explain import past_prompt
from stateplane_core.window.step_forms import calls_by_step
from stateplane_openai_agents import StatePlaneHooks
from tests.chat import extends, logged
from tests.langgraph_adapter import agents
from tests.openai_agents import rig

pytestmark = pytest.mark.filterwarnings("error:stateplane")

BEGUN = Path(__file__).parent / "begun_under_first_release"


def on_the_sdk(session, server, history):
    hooks = StatePlaneHooks(session)
    rig.run(rig.Rig(server, "responses").agent(*hooks.tools()), hooks, history)
    return [request["input"] for request in server.requests]


def on_langgraph(session, server, history):
    model = ChatOpenAI(model="scripted", base_url=server.url, api_key="unused")
    graph = agents.with_middleware(model, [], session)
    graph.invoke({"messages": messages_from_dict(history)}, agents.thread())
    return agents.sent(server)


@pytest.mark.parametrize(("name", "go_on"), [("agents", on_the_sdk), ("langgraph", on_langgraph)])
def test_it_carries_on_with_one_cut(open_session, tmp_path, monkeypatch, name, go_on):
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    (tmp_path / ".stateplane").mkdir()
    shutil.copy(BEGUN / "state.db", tmp_path / ".stateplane")
    session = open_session(name, history_tokens=2_000)
    old = logged(session, "prompt_sent")
    ids = [{"id": f"new_{number}", "call_id": f"later_{number}"} for number in range(2)]
    turns = [[call("stateplane_record_decision", title=each["id"]) | each] for each in ids]

    with ScriptedServer([*turns, [say("Done.")]]) as server:
        sent = go_on(session, server, json.loads((BEGUN / f"{name}.json").read_text()))

    new = [event.payload for event in logged(session, "prompt_sent")[len(old) :]]
    assert [prompt.cut and prompt.cut.reason for prompt in new] == ["upgraded", None, None]
    assert all(extends(now, before) for before, now in pairwise(sent))
    first = json.dumps(sent[0])
    assert "Use cents" in first and "Do not edit the tests." in first and "DIGEST" not in first
    assert len(agents.calls_logged(session)) == 9 + 2
    assert logged(session, "branch_forked") == []
    journal, newest = engine_of(session).journal, session.state().usage.last_prompt_event
    assert all(len(calls) == 1 and all(calls) for calls in calls_by_step(journal, newest)[:9])
    assert "topic0" in past_prompt(journal, old[-1].number).layout.digest
