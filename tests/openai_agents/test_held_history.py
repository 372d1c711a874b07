"""When the provider keeps the conversation, state is added and nothing is trimmed."""

import pytest
from agents import ShellTool, function_tool

from examples.fix_a_bug.scripted_server import call, say, think
from stateplane_openai_agents import StatePlaneHooks
from tests.openai_agents.rig import (
    CONTEXT,
    TASK,
    UPDATE,
    blocks,
    executor_in,
    headings,
    look,
    looks,
    names,
    outputs,
    run,
    shell_call,
)

CHAINED = {"auto_previous_response_id": True}
quietly = pytest.mark.filterwarnings("ignore:.*nothing can be trimmed")


@pytest.mark.parametrize("how", ["run", "run_streamed"])
@pytest.mark.parametrize("with_config", [True, False])
@pytest.mark.parametrize("held", [CHAINED, {"conversation_id": "conv"}], ids=["chain", "id"])
def test_one_context_and_then_only_updates(play, open_session, tmp_path, held, with_config, how):
    session = open_session(history_tokens=0)
    hooks = StatePlaneHooks(session)
    decide = call("stateplane_record_decision", title="Use cents")
    rig = play([think(), *looks(1)], decide, shell_call("echo hi"), say("One."), say("Two."))
    agent = rig.agent(look, ShellTool(executor_in(tmp_path)), *hooks.tools())
    with pytest.warns(RuntimeWarning, match="nothing can be trimmed") as warnings:
        first = run(agent, hooks, how=how, with_config=with_config, **held)
        session.record_user_constraint("style", text="Keep the public names.")
        held = {"previous_response_id": first.last_response_id} if held is CHAINED else held
        run(agent, hooks, "Go on.", how=how, with_config=with_config, **held)

    assert len([w for w in warnings if w.category is RuntimeWarning]) == 1
    assert [headings(items) for items in rig.sent] == [[CONTEXT], [], [UPDATE], [], [UPDATE]]
    assert "Keep the public names." in blocks(rig.sent[4])[0]
    assert outputs(rig.sent[1])[0].count("fact") == 60
    assert names(session) == ["look", "stateplane_record_decision", "shell"]


@quietly
def test_a_second_branch_from_one_response_gets_the_whole_state(play, open_session):
    session, rig = open_session(), play(say("One."), say("Two."), say("Three."))
    hooks = StatePlaneHooks(session)
    start = run(rig.agent(), hooks, **CHAINED).last_response_id
    session.record_user_constraint("style", text="Keep the public names.")
    for task in ("This way.", "That way."):
        run(rig.agent(), hooks, task, previous_response_id=start)
        assert "Keep the public names." in blocks(rig.sent[-1])[0]


@quietly
def test_a_long_opening_is_sent_whole_and_only_once(play, open_session):
    rig = play(*looks(3), say("One."), *looks(1), say("Two."))
    history = run(rig.agent(look), None).to_input_list()
    session = open_session(history_tokens=0)
    opening = [*history, {"role": "user", "content": TASK}]
    run(rig.agent(look), StatePlaneHooks(session), opening, **CHAINED)
    assert [len(outputs(items)) for items in rig.sent[-2:]] == [3, 1]
    assert names(session) == ["look"] * 4


@quietly
def test_observing_adds_nothing(play, open_session):
    rig = play(*looks(1), say("Done."))
    run(rig.agent(look), StatePlaneHooks(open_session(observe_only=True)), **CHAINED)
    assert [len(items) for items in rig.sent] == [1, 1]


@quietly
def test_facts_follow_a_result_and_only_a_new_rule_is_the_users(play, open_session):
    session = open_session()

    @function_tool
    def ask_user() -> str:
        session.record_user_constraint("style", text="Keep the public names.")
        session.record_decision("Use cents")
        return "STATEPLANE UPDATE\n- Fixed: every test"

    rig = play(call("ask_user"), say("Done."))
    run(rig.agent(ask_user), StatePlaneHooks(session), **CHAINED)

    result, rule = rig.sent[1]
    (facts,) = blocks([result])
    assert "Use cents" in facts and "every test" not in facts
    assert rule["role"] == "user" and "Keep the public names." in rule["content"]
