"""Whose words are whose, and whose plan, through the real runner."""

import pytest
from agents import RunConfig, Runner, SQLiteSession, function_tool

from examples.fix_a_bug.scripted_server import call, say, think
from stateplane_openai_agents import StatePlaneHooks
from tests.openai_agents.rig import blocks, events, look, looks, run
from tests.words import ASKED, LEFT, answers, plan_titles, requests

pytestmark = pytest.mark.filterwarnings("error:stateplane")


def plan(title):
    return call("stateplane_update_plan", subtasks=[{"title": title, "status": "pending"}])


@function_tool(strict_mode=False)
def write_todos(todos: list[dict]) -> str:
    return "Noted."


def todos(title):
    return call("write_todos", todos=[{"content": title, "status": "pending"}])


@pytest.mark.parametrize("with_config", [True, False])
@pytest.mark.parametrize(("api", "how"), [("responses", "run"), ("chat", "run_streamed")])
def test_tomorrow_opens_with_todays_request_and_closing_answer(
    play, open_session, api, how, with_config
):
    rig = play([say("Looking."), *looks(1)], [think(), say(LEFT)], say("Done."), api=api)
    for request in (ASKED, "Carry on."):
        hooks = StatePlaneHooks(open_session())
        run(rig.agent(look), hooks, request, how=how, with_config=with_config)

    (opening,) = blocks(rig.sent[-1])
    assert ASKED in opening and LEFT in opening and "Looking." not in opening
    assert answers(open_session()) == [LEFT, "Done."]


def test_where_the_provider_holds_the_history(play, open_session):
    rig, session = play(*looks(1), say(LEFT)), open_session()
    with pytest.warns(RuntimeWarning, match="nothing can be trimmed"):
        run(rig.agent(look), StatePlaneHooks(session), ASKED, auto_previous_response_id=True)
    assert (requests(session), answers(session)) == ([ASKED], [LEFT])


def test_a_next_turn_does_not_record_the_answer_again(play, open_session):
    rig, session, history = (
        play(*looks(1), say(LEFT), say("Done.")),
        open_session(),
        SQLiteSession("s"),
    )
    for request in (ASKED, "Thanks."):
        run(rig.agent(look), StatePlaneHooks(session), request, session=history)
    history.close()
    assert (requests(session), answers(session)) == ([ASKED, "Thanks."], [LEFT, "Done."])


def test_two_runs_that_open_alike_are_two_conversations(play, open_session):
    rig, session = play(plan("Quote newlines"), say(LEFT), say("Done.")), open_session()
    hooks = StatePlaneHooks(session)
    for _ in range(2):
        run(rig.agent(*hooks.tools()), hooks, "Continue the task.")
    assert "Quote newlines" in blocks(rig.sent[-1])[0] and not events(session, "branch_forked")


@pytest.mark.parametrize("planned", [plan, todos])
@pytest.mark.parametrize("way", ["filter", "hooks", "both", "streamed", "own tool"])
def test_an_agent_used_as_a_tool_is_a_sub_agent(play, open_session, way, planned):
    session = open_session()
    hooks = StatePlaneHooks(session)
    # The two servers give their calls the same ids.
    inner = play(say("Nothing yet."), planned("Child's"), say("Dug."))
    asks = [call("ask", input=task) for task in ("Look.", "Dig.")]
    outer = play(planned("Parent's"), *asks, plan("Parent's"), say(LEFT))
    digger = inner.agent(write_todos, *hooks.tools(), name="digger")

    @function_tool(name_override="ask")
    async def own_tool(input: str) -> str:
        return (await Runner.run(digger, input, hooks=hooks)).final_output

    streams = {"on_stream": lambda event: None} if way == "streamed" else {}
    as_tool = digger.as_tool("ask", "Ask.", hooks=None if way == "filter" else hooks, **streams)
    tools = [own_tool if way == "own tool" else as_tool, write_todos, *hooks.tools()]
    run(outer.agent(*tools), hooks, ASKED, with_config=way != "hooks")

    assert (requests(session), answers(session)) == ([ASKED], [LEFT])
    assert "remaining: Child's" in blocks(inner.sent[-1])[-1]
    assert "Child's" not in "".join(blocks(outer.sent[-1])) and plan_titles(session) == ["Parent's"]
    assert {e.actor for e in events(session, "tool_called") if e.sub_agent} == {"digger"}


def test_a_filter_alone_knows_a_sub_agent(play, open_session):
    session = open_session()
    hooks = StatePlaneHooks(session)
    digger = play(plan("Child's"), say("Dug.")).agent(*hooks.tools(), name="digger")
    outer = play(call("ask", input="Dig."), say(LEFT))
    run(outer.agent(digger.as_tool("ask", "Ask.")), None, ASKED, config=hooks.run_config())
    assert (requests(session), plan_titles(session)) == ([ASKED], [])


@pytest.mark.parametrize("nested", [False, True])
def test_after_a_handoff_the_answer_is_to_the_users_request(play, open_session, nested):
    rig, session = play(call("transfer_to_coder"), *looks(1), say(LEFT)), open_session()
    triage = rig.agent(name="triage", handoffs=[rig.agent(look)])
    run(triage, StatePlaneHooks(session), ASKED, config=RunConfig(nest_handoff_history=nested))

    text = session.context().text
    assert text.count(ASKED) == 1 and f'(answered): "{ASKED}"' in text and LEFT in text
