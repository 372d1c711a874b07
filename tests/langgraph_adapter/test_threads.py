"""One graph for many threads, a store that fails, the event loop, and the environment."""

import asyncio
import os
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from langchain_core.tools import tool

from examples.fix_a_bug.scripted_server import call
from stateplane import StatePlaneError, StatePlaneSession
from stateplane_core.store.sqlite_connection import SharedConnection
from stateplane_core.workspace.watcher import Workspace
from stateplane_langgraph import sessions, wrap_node
from tests.chat import blocks, text_of
from tests.core.test_outages import failing_writes
from tests.langgraph_adapter import agents
from tests.langgraph_adapter.agents import (
    DONE,
    MAIN_WAYS,
    WAYS,
    busy,
    decide,
    sent,
    shell,
    task,
    thread,
)


def steps_in(request):
    return sum(message["role"] == "tool" for message in request["messages"])


@pytest.mark.parametrize("way", [*MAIN_WAYS, agents.wrapped_nodes])
def test_each_thread_has_its_own_session_opened_once(serve, open_session, way):
    def script(request):
        return DONE if steps_in(request) else decide(f"For {request['messages'][0]['content']}")

    def session_for(thread_id):
        opened.append(thread_id)
        return open_session(thread_id)

    async def run_all():
        await asyncio.gather(*(graph.ainvoke(task(name), thread(name)) for name in "abcd"))

    opened, (model, server) = [], serve(script)
    graph = way(model, [], session_for)
    asyncio.run(run_all())

    assert sorted(opened) == list("abcd")
    assert [agents.decisions(open_session(name)) for name in "abcd"] == [
        [f"For {n}"] for n in "abcd"
    ]
    assert all(text_of(request).count("Decided:") <= 1 for request in sent(server))


@pytest.mark.skipif(not os.path.isdir("/proc/self/fd"), reason="counts open files through /proc")
def test_idle_threads_give_up_their_sessions_and_carry_on_later(tmp_path, monkeypatch):
    monkeypatch.setattr(sessions, "THREADS_KEPT", 4)

    def session_for(thread_id):
        return StatePlaneSession.local(tmp_path / "state.db", session_id=thread_id, workspace=None)

    prompts = []
    node = wrap_node(lambda state: prompts.append(state["messages"]), session_for)
    graph = agents.loop(node, lambda state: None).compile()
    before = len(os.listdir("/proc/self/fd"))

    for name in [*range(40), 0]:
        graph.invoke(task(), thread(name))

    assert len(os.listdir("/proc/self/fd")) - before <= 4 * 3
    with session_for("0") as first:
        assert first.state().usage.prompts == 2


def test_a_session_function_needs_a_thread_and_must_give_a_session(serve):
    graph = agents.with_middleware(serve([])[0], [], lambda thread_id: None)
    with pytest.raises(StatePlaneError, match="no thread id"):
        graph.invoke(task())
    with pytest.raises(StatePlaneError, match="gave NoneType for thread 't'"):
        graph.invoke(task(), thread())


@pytest.mark.parametrize("run", [agents.invoke, agents.ainvoke])
@pytest.mark.parametrize("way", MAIN_WAYS)
def test_a_failing_store_warns_once_and_loses_no_call(serve, open_session, tmp_path, way, run):
    model, server = serve([*busy(2), decide("Keep the flag"), DONE])
    session = open_session()

    with failing_writes(tmp_path), pytest.warns(RuntimeWarning, match="stateplane") as warned:
        result = run(way(model, [shell], session, protect=True), task())

    assert sum("stateplane" in str(warning.message) for warning in warned) == 1
    assert result["messages"][-1].text == "Done."
    assert result["messages"][-2].status == "error"
    assert not blocks(sent(server)[-1])
    assert agents.summaries(session)[:2] == ["ls folder0", "ls folder1"]
    assert len(agents.calls_logged(session)) == 3


@pytest.mark.parametrize("way", MAIN_WAYS)
def test_a_thread_whose_store_will_not_open_runs_without_it(serve, tmp_path, way):
    (tmp_path / "state.db").write_text("not a store" * 100)

    def session_for(thread_id):
        return StatePlaneSession.local(tmp_path / "state.db", session_id=thread_id, workspace=None)

    with pytest.warns(RuntimeWarning, match="state.db") as warned:
        result = way(serve([*busy(1), DONE])[0], [shell], session_for).invoke(task(), thread())

    assert sum("stateplane" in str(warning.message) for warning in warned) == 1
    assert result["messages"][-1].text == "Done."


@pytest.mark.parametrize("way", WAYS)
def test_async_runs_reach_the_store_and_git_off_the_event_loop(
    serve, open_session, project, monkeypatch, way
):
    @tool
    async def shell(command: str) -> str:
        """Run a command."""
        return "It ran."

    def spy(owner, name):
        real = getattr(owner, name)

        def noting(*arguments, **options):
            threads.setdefault(name, set()).add(threading.current_thread())
            return real(*arguments, **options)

        monkeypatch.setattr(owner, name, noting)

    threads = {}
    spy(SharedConnection, "rows"), spy(SharedConnection, "writing"), spy(Workspace, "scan")
    model, _ = serve([[call("shell", command="make")], [call("missing")], decide("Go"), DONE])
    options = {} if way is agents.wrapped_nodes else {"protect": True}
    graph = way(model, [shell], lambda name: open_session(name, workspace=project.root), **options)

    agents.astream(graph, task(), thread())

    assert threads.keys() == {"rows", "writing", "scan"}
    assert threading.current_thread() not in set.union(*threads.values())


@pytest.mark.parametrize("way", MAIN_WAYS)
def test_tools_of_two_sessions_at_once_see_no_other_session(serve, open_session, tmp_path, way):
    together, seen = threading.Barrier(2, timeout=30), []

    def shell(command: str) -> str:
        """Run a command."""
        if command == "together":
            together.wait()
        seen.append(os.getenv("STATEPLANE_SESSION"))
        if command == "together":
            together.wait()
        return "It ran."

    def script(request):
        command = request["messages"][0]["content"]
        return DONE if steps_in(request) else [call("shell", command=command)]

    graph = way(serve(script)[0], [shell], lambda name: open_session(name, workspace=tmp_path))
    for name in "ab":
        graph.invoke(task("alone"), thread(name))
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda name: graph.invoke(task("together"), thread(name)), "ab"))

    assert seen == ["a", "b", None, None]


@pytest.mark.parametrize("ending", [RuntimeError, KeyboardInterrupt, asyncio.CancelledError])
@pytest.mark.parametrize("way", MAIN_WAYS)
def test_the_environment_is_restored_however_a_run_ends(
    serve, open_session, tmp_path, monkeypatch, way, ending
):
    monkeypatch.setenv("STATEPLANE_SESSION", "the user's")
    before, seen, started = dict(os.environ), [], asyncio.Event()

    def crash(command: str) -> str:
        """Run a command."""
        seen.append(os.environ["STATEPLANE_SESSION"])
        raise ending("It broke.")

    async def hang(command: str) -> str:
        """Run a command."""
        seen.append(os.environ["STATEPLANE_SESSION"])
        started.set()
        await asyncio.Event().wait()

    async def cancelled():
        running = asyncio.create_task(graph.ainvoke(task()))
        await started.wait()
        running.cancel()
        await running

    cancels, session = ending is asyncio.CancelledError, open_session(workspace=tmp_path)
    graph = way(serve(busy(1))[0], [tool("shell")(hang if cancels else crash)], session)
    with pytest.raises(ending):
        asyncio.run(cancelled()) if cancels else graph.invoke(task())

    assert seen == ["s"]
    assert dict(os.environ) == before
    failures = ["RuntimeError: It broke."] if ending is RuntimeError else []
    assert [action.outcome for action in session.state().actions] == failures
