"""The real ChatAnthropic, against a server that checks each request as Claude would."""

import json
from contextlib import ExitStack
from itertools import count

import pytest
from langchain.agents import create_agent
from langchain_anthropic import ChatAnthropic
from langchain_anthropic.middleware import AnthropicPromptCachingMiddleware
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver

from stateplane_core.base.errors import StoreError
from stateplane_langgraph import StatePlaneMiddleware
from tests.langgraph_adapter import agents
from tests.langgraph_adapter.agents import task, thread
from tests.window import claude_scripts as scripts
from tests.window.claude_scripts import DONE, busy, cuts
from tests.window.claude_server import Claude, parts_in, use, words

pytestmark = pytest.mark.filterwarnings("error:stateplane")
each_version = pytest.mark.parametrize("output_version", ["v0", "v1"])


@pytest.fixture
def claude(monkeypatch):
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    with ExitStack() as stack:

        def start(script, **options):
            server = stack.enter_context(Claude(script))
            where = {"base_url": server.url, "api_key": "unused", "max_retries": 0}
            return ChatAnthropic(
                model="claude-sonnet-4-5", max_tokens=99, **where, **options
            ), server

        yield start


def shell_with_news(session=None):
    steps = count()

    @tool
    def shell(command: str) -> str:
        """Run a command."""
        if session:
            scripts.tell_news(session, next(steps))
        return scripts.listing(command)

    return shell


@each_version
@pytest.mark.parametrize("run", [agents.invoke, agents.stream])
def test_thinking_goes_back_until_a_cut_and_stays_in_the_graph(
    claude, open_session, output_version, run
):
    @tool
    def write_file(path: str, content: str) -> str:
        """Replace a file."""
        return "Written."

    text = "".join(f"value_{number} = {number}\n" for number in range(150))
    writes = [[words("Next."), use("write_file", path=f"{n}.py", content=text)] for n in range(9)]
    model, server = claude([*writes, DONE], output_version=output_version)
    session, saver = open_session(history_tokens=3_000), InMemorySaver()
    middleware = [StatePlaneMiddleware(session), AnthropicPromptCachingMiddleware()]
    agent = create_agent(
        model, [write_file], system_prompt="Work.", middleware=middleware, checkpointer=saver
    )

    run(agent, task(), thread())

    assert cuts(server.requests) >= 2
    assert sum(len(parts_in(request, "thinking")) for request in server.requests) >= 4
    assert json.dumps(server.requests[-1]).count("value_") < 5 * 150
    assert all("cache_control" in json.dumps(request) for request in server.requests)
    stored = repr(agent.get_state(thread()).values)
    assert all(f"signed-{step}" in stored for step in range(10))
    assert "stateplane" not in stored.lower()
    usage = session.state().usage
    assert (usage.input_tokens, usage.cached_tokens) == (10_000, 9_000)


@each_version
@pytest.mark.parametrize("case", scripts.CASES)
def test_the_providers_own_tools(claude, open_session, case, output_version):
    model, server = claude(scripts.script_of(case), output_version=output_version)
    session = open_session(history_tokens=900)

    agents.with_middleware(model, [shell_with_news(session)], session).invoke(task())

    scripts.check(case, server.requests)


@pytest.mark.parametrize("way", agents.MAIN_WAYS)
def test_a_restart_whose_store_will_not_open_keeps_the_tools_and_sends_no_thinking(
    claude, open_session, way
):
    model, server = claude([*busy(2), DONE, *busy(2, "b"), DONE, *busy(2, "c"), DONE])
    saver = InMemorySaver()

    def unreachable(thread_id):
        raise StoreError("The store is down.")

    def run(session_for, text):
        graph = way(model, [shell_with_news()], session_for, checkpointer=saver)
        return graph.invoke(task(text), thread())

    run(lambda _: open_session(), "First.")
    with pytest.warns(RuntimeWarning, match="down"):
        run(unreachable, "Second.")
    result = run(lambda _: open_session(), "Third.")

    assert all(request["tools"] == server.requests[0]["tools"] for request in server.requests)
    thoughts = [len(parts_in(request, "thinking")) for request in server.requests]
    assert thoughts == [0, 1, 2, 0, 0, 0, 0, 1, 2]
    assert all(f"signed-{step}" in repr(result) for step in range(9))
    assert len(open_session().state().actions) == 6
