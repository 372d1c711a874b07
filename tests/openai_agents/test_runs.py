"""State reaches the next request, however the run is started."""

import asyncio
import copy
import json
from itertools import pairwise

import pytest
from agents import (
    MaxTurnsExceeded,
    ModelSettings,
    RunConfig,
    SQLiteSession,
    ToolOutputImage,
    ToolOutputText,
    function_tool,
)
from agents.models.chatcmpl_converter import Converter
from agents.run_config import ModelInputData

from examples.fix_a_bug.scripted_server import call, say, think
from stateplane_openai_agents import StatePlaneHooks
from tests.openai_agents.rig import (
    CONTEXT,
    TASK,
    UPDATE,
    blocks,
    events,
    headings,
    look,
    looks,
    names,
    outputs,
    run,
)

BULK = "test_pricing.py::test_bulk_order"
PICTURE = "data:image/png;base64," + "iVBORw0K" * 5_000
each_set_up = pytest.mark.parametrize("with_config", [True, False], ids=["config", "hooks_alone"])


@pytest.mark.parametrize(
    ("api", "how", "with_config"),
    [
        ("responses", "run", True),
        ("responses", "run_streamed", False),
        ("chat", "run_sync", False),
        ("chat", "run_streamed", True),
    ],
)
def test_a_failure_is_in_the_next_request_and_then_fixed(
    play, project, open_session, api, how, with_config
):
    session = open_session(workspace=project.root)
    rig = play(
        [think(), call("shell", command="pytest -q")],
        [think(), call("edit_file", path="pricing.py", old_string=" > ", new_string=" >= ")],
        [think(), call("shell", command="pytest -q")],
        say("Fixed."),
        api=api,
    )
    agent = rig.agent(function_tool(project.shell), function_tool(project.edit_file))
    result = run(agent, StatePlaneHooks(session), how=how, with_config=with_config)

    assert result.final_output == "Fixed."
    first, failed, edited, passed = (blocks(items)[-1] for items in rig.sent)
    assert first.startswith(CONTEXT) and BULK not in first
    assert BULK in failed and "assert 1000 == 900" in failed
    assert "pricing.py" in edited
    assert f"Fixed: {BULK}" in passed
    assert all(after[: len(before)] == before for before, after in pairwise(rig.sent))
    assert names(session) == ["shell", "edit_file", "shell"]
    # The plugin saw both runs, and the tool's output did not count them again.
    assert [event.payload.source for event in events(session, "tests_ran")] == ["plugin"] * 2
    assert "STATEPLANE" not in json.dumps(result.to_input_list())


@each_set_up
@pytest.mark.parametrize("how", ["run", "run_sync", "run_streamed"])
@pytest.mark.parametrize("api", ["responses", "chat"])
def test_old_steps_are_cut_and_each_thing_is_done_once(play, open_session, api, how, with_config):
    """With hooks alone this rests on the SDK sending the very list that `on_llm_start` is given."""
    session = open_session(history_tokens=1_500)
    session.record_user_constraint("style", text="Keep the public names.")
    turns = [[think(), say("Next."), one, call("look", topic="more")] for one in looks(6)]
    rig = play(*turns, say("Done."), api=api)
    run(rig.agent(look), StatePlaneHooks(session), how=how, with_config=with_config)

    last = rig.sent[-1]
    assert json.dumps(last).count(" fact ") < 12 * 60 and "topic5 fact 59" in json.dumps(last)
    assert {"role": "user", "content": TASK} in last
    assert all(json.dumps(items).count("Keep the public names.") == 1 for items in rig.sent)
    for items in rig.sent:
        spoken = [place for place, item in enumerate(items) if item.get("role") == "user"]
        assert spoken == [spoken[0], spoken[0] + 1]
        assert "Keep the public names." in items[spoken[1]]["content"]
    assert len(events(session, "prompt_sent")) == 7
    assert names(session) == ["look"] * 12


def test_the_filter_works_without_the_hooks(play, open_session):
    session, rig = open_session(), play(*looks(1), say("Done."))
    run(rig.agent(look), None, config=StatePlaneHooks(session).run_config())
    assert headings(rig.sent[1]) == [CONTEXT]
    assert names(session) == ["look"]


@each_set_up
def test_observing_changes_no_request(play, open_session, with_config):
    session = open_session(observe_only=True, history_tokens=500)
    bare, observed = (play(*looks(8), say("Done.")) for _ in range(2))
    run(bare.agent(look), None)
    hooks = StatePlaneHooks(session)
    run(observed.agent(look, *hooks.tools()), hooks, with_config=with_config)

    assert observed.server.requests == bare.server.requests
    prompts = [event.payload for event in events(session, "prompt_sent")]
    assert len(prompts) == 9 and prompts[-1].sent_tokens < prompts[-1].full_tokens


@each_set_up
@pytest.mark.parametrize("how", ["run", "run_streamed"])
def test_the_sdks_session_stores_what_it_would_without_us(play, open_session, how, with_config):
    def converse(hooks):
        rig, memory = play(*looks(4), say("One."), *looks(4, "b"), say("Two.")), SQLiteSession("m")
        for task in ("First.", "Second."):
            run(rig.agent(look), hooks, task, how=how, with_config=with_config, session=memory)
        stored = asyncio.run(memory.get_items())
        memory.close()
        return stored, rig.sent[-1]

    session = open_session(history_tokens=600)
    (stored, sent), (stored_bare, sent_bare) = converse(StatePlaneHooks(session)), converse(None)
    assert stored == stored_bare
    assert len(str(outputs(sent))) < len(str(outputs(sent_bare))) / 2
    assert all(words in json.dumps(sent) for words in ("First.", "One.", "Second."))
    assert names(session) == ["look"] * 8


def test_a_restart_sends_the_same_next_request(play, open_session):
    turns = [call("stateplane_record_decision", title="Use cents"), *looks(7), say("Done.")]

    def start(name, rig, task=TASK, **options):
        hooks = StatePlaneHooks(open_session(name, history_tokens=1_500))
        return run(rig.agent(look, *hooks.tools()), hooks, task, **options)

    unbroken, broken = play(*turns), play(*turns)
    start("unbroken", unbroken)
    with pytest.raises(MaxTurnsExceeded) as stopped:
        start("broken", broken, max_turns=7)
    so_far = [item.to_input_item() for item in stopped.value.run_data.new_items]
    start("broken", broken, [{"role": "user", "content": TASK}, *so_far])

    assert str(outputs(unbroken.sent[7])).count(" fact ") < 6 * 60
    assert broken.sent == unbroken.sent


def test_images_pass_whole_beside_text_that_is_cut(play, open_session):
    @function_tool
    def screenshot():
        log = "\n".join(f"frame {number}" for number in range(20_000))
        return [ToolOutputText(text=log), ToolOutputImage(image_url=PICTURE)]

    image = {"type": "input_image", "image_url": PICTURE}
    task = {"role": "user", "content": [{"type": "input_text", "text": TASK}, image]}
    session, rig = open_session(history_tokens=3_000), play(call("screenshot"), say("Done."))
    run(rig.agent(screenshot), StatePlaneHooks(session), [task])

    ((text, picture),) = outputs(rig.sent[1])
    assert rig.sent[1][0] == task and picture == image
    assert "frame 19999" in text["text"] and "frame 10000" not in text["text"]
    assert "frame 10000" in session.recall("frame 10000")
    assert names(session) == ["screenshot"]


@pytest.mark.parametrize("is_async", [False, True])
def test_the_users_config_and_filter_are_kept(play, open_session, is_async):
    def shout(data):
        assert data.context == "mine"
        note = {"role": "developer", "content": f"{len(data.model_data.input)} items"}
        return ModelInputData([*copy.deepcopy(data.model_data.input), note], "WORK.")

    async def shout_later(data):
        return shout(data)

    theirs = shout_later if is_async else shout
    mine = RunConfig(call_model_input_filter=theirs, model_settings=ModelSettings(temperature=0.5))
    session = open_session()
    hooks = StatePlaneHooks(session)
    rig = play(call("stateplane_record_decision", title="Use cents"), say("Done."))
    # Passed through `run_config` twice.
    run(rig.agent(*hooks.tools()), hooks, config=hooks.run_config(mine), context="mine")

    body = rig.server.requests[1]
    assert (body["instructions"], body["temperature"]) == ("WORK.", 0.5)
    assert body["input"][-1] == {"role": "developer", "content": "4 items"}
    assert headings(body["input"]) == [CONTEXT, UPDATE]
    assert len(events(session, "prompt_sent")) == 2
    assert mine.call_model_input_filter is theirs


def test_a_cut_drops_thinking_that_was_signed_over_the_old_history(play, open_session):
    model = "anthropic/claude-sonnet"
    signed = think() | {
        "content": [{"type": "reasoning_text", "text": "Hmm."}],
        "encrypted_content": "signature",
        "provider_data": {"model": model},
    }
    history = [{"role": "user", "content": TASK}]
    for name in ("first", "second", "third"):
        output = {"type": "function_call_output", "call_id": name, "output": f"{name} output"}
        history += [signed, call("look", topic=name) | {"call_id": name}, output]

    def sent_to_claude(**policy):
        seen = []

        def convert(data):
            items = data.model_data.input
            seen.extend(Converter.items_to_messages(items, model, preserve_thinking_blocks=True))
            return data.model_data

        hooks = StatePlaneHooks(open_session(str(policy), **policy))
        agent = play(script=lambda _: [say("Done.")], api="chat").agent(look)
        for length in range(1, len(history) + 1, 3):
            seen.clear()
            run(agent, hooks, history[:length], config=RunConfig(call_model_input_filter=convert))
        return json.dumps(seen)

    assert '"signature"' in sent_to_claude(history_tokens=None)
    after_cut = sent_to_claude(history_tokens=0)
    assert '"signature"' not in after_cut and '"tool_call_id": "third"' in after_cut


def test_observing_adds_no_line_to_the_agents_pytest(play, open_session, project):
    session = open_session(workspace=project.root, observe_only=True)
    rig = play(call("shell", command="pytest -q"), say("One fails."))
    run(rig.agent(function_tool(project.shell)), StatePlaneHooks(session))
    assert "1 failed" in json.dumps(rig.sent[1]) and "stateplane:" not in json.dumps(rig.sent[1])
    assert len(session.state().open_failures) == 1
