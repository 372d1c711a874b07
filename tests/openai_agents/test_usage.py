"""The provider's counts, and the model's limit."""

import pytest
from agents import ModelSettings, OpenAIResponsesModel, RunConfig

from examples.fix_a_bug.scripted_server import Tokens, call, say
from stateplane_openai_agents import StatePlaneHooks
from tests.openai_agents.rig import client_at, events, look, looks, run


def counted(request):
    return Tokens(1_000, 600, 20)


@pytest.mark.filterwarnings("ignore:.*nothing can be trimmed")
@pytest.mark.parametrize("with_config", [True, False])
@pytest.mark.parametrize("how", ["run", "run_streamed"])
@pytest.mark.parametrize(
    ("api", "held"), [("chat", False), ("responses", False), ("responses", True)]
)
def test_each_calls_usage_is_recorded(play, open_session, api, held, how, with_config):
    session, rig = open_session(), play(*looks(2), say("Done."), api=api, count=counted)
    agent = rig.agent(look, model_settings=ModelSettings(include_usage=True))
    options = {"how": how, "with_config": with_config, "auto_previous_response_id": held}
    run(agent, StatePlaneHooks(session), **options)

    usage = session.state().usage
    assert (usage.reported_prompts, usage.input_tokens, usage.cached_tokens) == (3, 3_000, 1_800)


def test_an_agent_used_as_a_tool_has_its_own_counts(play, open_session):
    session = open_session()
    hooks = StatePlaneHooks(session)
    outer = play(call("ask", input="Dig."), say("Done."), count=counted)
    inner = play(say("Dug."), count=lambda _: Tokens(7))
    run(outer.agent(inner.agent(name="digger").as_tool("ask", "Ask.", hooks=hooks)), hooks)

    reported = [(e.actor, e.payload.input_tokens) for e in events(session, "usage_reported")]
    assert reported == [("coder", 1_000), ("digger", 7), ("coder", 1_000)]


def test_a_provider_that_reports_nothing_is_not_counted_as_free(play, open_session):
    session = open_session()
    run(play(say("Done.")).agent(), StatePlaneHooks(session))
    assert (session.state().usage.prompts, session.state().usage.reported_prompts) == (1, 0)


@pytest.mark.parametrize("with_config", [True, False])
@pytest.mark.parametrize("named_by", ["agent", "config"])
def test_a_model_that_the_sdk_knows_lowers_the_ceiling(play, open_session, named_by, with_config):
    session, rig = open_session(max_prompt_tokens=500_000), play(say("Done."))
    model = OpenAIResponsesModel("gpt-4o", client_at(rig.server.url))
    agent = rig.agent().clone(model=model) if named_by == "agent" else rig.agent()
    config = RunConfig(model=model if named_by == "config" else None)
    run(agent, StatePlaneHooks(session), config=config, with_config=with_config)

    (prompt,) = events(session, "prompt_sent")
    assert 100_000 < prompt.payload.cut.ceiling < 128_000
