"""Handoffs, agents as tools, approvals, and runs side by side."""

import asyncio
import json
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

import pytest
from agents import RunConfig, Runner, function_tool

from examples.fix_a_bug.scripted_server import call, say, think
from stateplane_openai_agents import StatePlaneHooks
from tests.openai_agents.resume import careful_agent, resume
from tests.openai_agents.rig import (
    CONTEXT,
    TASK,
    blocks,
    events,
    headings,
    look,
    looks,
    names,
    outputs,
    recorded,
    run,
    shell_call,
)

each_set_up = pytest.mark.parametrize("with_config", [True, False], ids=["config", "hooks_alone"])


def actors(session, kind):
    return [event.actor for event in events(session, kind)]


@each_set_up
@pytest.mark.parametrize("nested", [False, True])
def test_a_handoff_keeps_the_state_and_the_task(play, open_session, nested, with_config):
    session = open_session(history_tokens=700)
    hooks = StatePlaneHooks(session)
    rig = play(
        [think(), call("stateplane_record_decision", title="Use cents")],
        [think(), call("transfer_to_coder")],
        *looks(5),
        say("Done."),
    )
    triage = rig.agent(*hooks.tools(), name="triage", handoffs=[rig.agent(look)])
    run(triage, hooks, with_config=with_config, config=RunConfig(nest_handoff_history=nested))

    assert headings(rig.sent[2]) == [CONTEXT] and "Use cents" in blocks(rig.sent[2])[0]
    assert json.dumps(rig.sent[-1]).count(" fact ") < 5 * 60
    assert TASK in rig.sent[-1][0]["content"]
    assert [name for name in names(session) if name != "transfer_to_coder"] == [
        "stateplane_record_decision",
        *["look"] * 5,
    ]
    assert actors(session, "prompt_sent") == ["triage"] * 2 + ["coder"] * 6


@pytest.mark.parametrize(
    ("with_config", "pass_hooks"), [(True, False), (False, True), (True, True)]
)
def test_an_agent_used_as_a_tool_has_its_own_window(play, open_session, with_config, pass_hooks):
    session = open_session(history_tokens=700)
    hooks = StatePlaneHooks(session)
    outer = play(*looks(1, "outer"), call("ask", input="Dig."), say("Done."))
    decide = call("stateplane_record_decision", title="Use cents")
    inner = play(*looks(4, "inner"), decide, say("Dug."))
    digger = inner.agent(look, *hooks.tools(), name="digger")
    ask = digger.as_tool("ask", "Ask.", hooks=hooks if pass_hooks else None)
    run(outer.agent(look, ask), hooks, with_config=with_config)

    assert str(outputs(inner.sent[-1])).count(" fact ") < 4 * 60
    assert all(after[: len(before)] == before for before, after in pairwise(outer.sent))
    assert "Use cents" in blocks(outer.sent[-1])[-1]
    assert actors(session, "tool_called") == ["coder", *["digger"] * 5, "coder"]
    assert actors(session, "prompt_sent") == ["coder"] * 2 + ["digger"] * 6 + ["coder"]
    assert session.state().goals == []


@each_set_up
@pytest.mark.parametrize("second_name", ["coder", "reviewer"])
def test_one_hooks_object_serves_runs_at_once(play, open_session, with_config, second_name):
    session = open_session(history_tokens=None)
    hooks = StatePlaneHooks(session)
    config = hooks.run_config() if with_config else None
    # Both servers give out the same call ids.
    rigs = {topic: play(*looks(3, topic), say("Done.")) for topic in ("apples", "pears")}

    async def both():
        in_step = asyncio.Barrier(2)

        @function_tool(name_override="look")
        async def look_together(topic: str):
            await in_step.wait()
            return f"all about {topic}"

        agents = {
            "apples": rigs["apples"].agent(look_together),
            "pears": rigs["pears"].agent(look_together, name=second_name),
        }
        runs = [Runner.run(a, task, hooks=hooks, run_config=config) for task, a in agents.items()]
        await asyncio.gather(*runs)

    asyncio.run(both())
    for topic, rig in rigs.items():
        assert outputs(rig.sent[-1]) == [f"all about {topic}{number}" for number in range(3)]
        assert all(after[: len(before)] == before for before, after in pairwise(rig.sent))
        assert headings(rig.sent[-1]).count(CONTEXT) == 1
    assert len({called.summary for called in recorded(session)}) == len(recorded(session)) == 6
    assert len(events(session, "prompt_sent")) == 8


def test_a_run_resumed_in_a_new_process_sends_the_same_request(play, open_session, tmp_path):
    def pause(session):
        rig = play(*looks(1), [think(), *looks(1, "b"), shell_call("ls absent")], say("Done."))
        paused = run(careful_agent(tmp_path, rig.server.url), StatePlaneHooks(session))
        (tmp_path / "run.json").write_text(saved := paused.to_state().to_string())
        assert "STATEPLANE" not in saved
        assert names(session) == ["look", "look"]
        return rig

    here, there = open_session("here"), open_session("s")
    same_process = pause(here)
    resume(tmp_path, same_process.server.url, here)
    new_process = pause(there)
    command = [sys.executable, "-m", "tests.openai_agents.resume", tmp_path, new_process.server.url]
    subprocess.run(command, cwd=Path(__file__).parents[2], check=True)

    assert new_process.sent == same_process.sent
    assert new_process.sent[2][: len(new_process.sent[1])] == new_process.sent[1]
    assert names(there) == names(here) == ["look", "look", "shell"]
    assert recorded(there)[-1].summary == "ls absent" and recorded(there)[-1].failed


def test_a_rejected_command_neither_passes_nor_fails_a_test(play, open_session, tmp_path):
    session, rig = open_session(), play(shell_call("pytest"), say("Done."))
    session.record_test_run("pytest", 1, failures=[{"test_id": "test_a.py::test_a"}])
    hooks, agent = StatePlaneHooks(session), careful_agent(tmp_path, rig.server.url)
    state = run(agent, hooks).to_state()
    state.reject(*state.get_interruptions())
    run(agent, hooks, state)
    assert [(called.exit_code, called.failed) for called in recorded(session)] == [(None, True)]
    assert [failure.test_id for failure in session.state().open_failures] == ["test_a.py::test_a"]
