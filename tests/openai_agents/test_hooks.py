"""The hooks beside the user's own code: nothing of theirs is lost, blocked or killed."""

import asyncio
import importlib
import inspect
import os
import subprocess
import sys
import threading

import pytest
from agents import (
    AgentHooks,
    LocalShellTool,
    RunHooks,
    Runner,
    UserError,
    function_tool,
)

import stateplane_openai_agents
from examples.fix_a_bug.scripted_server import call, say
from stateplane import StatePlaneError
from stateplane_core.base.errors import StoreError
from stateplane_core.session import engine_of
from stateplane_openai_agents import StatePlaneHooks
from tests.openai_agents.rig import (
    CONTEXT,
    TASK,
    events,
    headings,
    local_shell_call,
    look,
    looks,
    names,
    outputs,
    run,
)

HOOKS = [name for name in dir(RunHooks()) if name.startswith("on_")]


def listener(base, heard, then=None):
    """A subclass that notes every hook, and then passes it on to `then`."""

    def method(name):
        async def hook(self, *args, **kwargs):
            heard.append(name)
            if then:
                await getattr(then(self), name)(*args, **kwargs)

        return hook

    class Listener(base):
        pass

    for name in HOOKS:
        setattr(Listener, name, method(name))
    return Listener


@pytest.mark.parametrize("way", ["argument", "subclass", "subclass with super", "called by theirs"])
def test_the_users_hooks_hear_everything_once(play, open_session, way):
    def converse(hooks):
        rig = play(call("transfer_to_coder"), *looks(1), say("Done."))
        run(rig.agent(name="triage", handoffs=[rig.agent(look)]), hooks, with_config=False)
        return rig

    session, heard, heard_alone = open_session(), [], []
    plain = StatePlaneHooks(session)
    hooks = {
        "argument": StatePlaneHooks(session, hooks=listener(RunHooks, heard)()),
        "subclass": listener(StatePlaneHooks, heard)(session),
        "subclass with super": listener(StatePlaneHooks, heard, lambda s: super(type(s), s))(
            session
        ),
        "called by theirs": listener(RunHooks, heard, lambda _: plain)(),
    }[way]
    rig = converse(hooks)
    converse(listener(RunHooks, heard_alone)())

    assert heard == heard_alone and set(heard) == set(HOOKS)
    assert headings(rig.sent[-1]) == [CONTEXT]
    assert "Earlier requests" not in str(rig.sent[-1])
    assert names(session) == ["transfer_to_coder", "look"]
    assert len(events(session, "prompt_sent")) == 3


def test_called_by_other_hooks_it_still_records_the_last_output(play, open_session):
    session, rig = open_session(), play(*looks(1))
    ours = StatePlaneHooks(session)
    agent = rig.agent(look, tool_use_behavior="stop_on_first_tool")
    run(agent, listener(RunHooks, [], lambda _: ours)(), with_config=False)
    assert names(session) == ["look"]


def test_an_error_in_the_users_hook_is_still_theirs(play, open_session):
    class Strict(StatePlaneHooks):
        async def on_llm_end(self, context, agent, response):
            raise LookupError("over budget")

    with pytest.raises(LookupError, match="over budget"):
        run(play(say("Done.")).agent(), Strict(open_session()))


def patch_store(session, monkeypatch, before):
    store = engine_of(session).journal.store
    for name, method in inspect.getmembers(store, inspect.ismethod):
        if not name.startswith("_") and name != "close":
            patched = lambda *a, _method=method, **k: before() or _method(*a, **k)  # noqa: E731
            monkeypatch.setattr(store, name, patched)


@pytest.mark.parametrize("with_config", [True, False])
def test_a_failing_store_warns_once_and_loses_no_call(play, open_session, monkeypatch, with_config):
    def fail():
        raise StoreError("the disk is full")

    session = open_session()
    hooks = StatePlaneHooks(session, protect=True)
    rig = play(*looks(2), call("stateplane_recall", query="fact"), say("Done."))
    with monkeypatch.context() as outage, pytest.warns(RuntimeWarning, match="full") as warnings:
        patch_store(session, outage, fail)
        result = run(rig.agent(look, *hooks.tools()), hooks, with_config=with_config)

    assert result.final_output == "Done."
    assert len([w for w in warnings if w.category is RuntimeWarning]) == 1
    assert rig.sent[-1] == result.to_input_list()[:-1]
    assert outputs(rig.sent[-1])[-1].startswith("Error")
    assert names(session) == ["look", "look", "stateplane_recall"]


@pytest.mark.filterwarnings("ignore:.*nothing can be trimmed")
@pytest.mark.parametrize(("with_config", "held"), [(True, False), (False, False), (True, True)])
def test_the_event_loop_never_waits_for_the_store_or_git(
    play, project, open_session, monkeypatch, with_config, held
):
    session = open_session(workspace=project.root)
    session.record_user_constraint("tests", text="Leave the tests.", protects=["test_*.py"])
    hooks = StatePlaneHooks(session, protect=True)
    edit = call("edit_file", path="pricing.py", old_string=" > ", new_string=" >= ")
    rig = play(edit, call("stateplane_record_decision", title="Use cents"), say("Done."))
    threads = {"store": set(), "git": set()}
    patch_store(session, monkeypatch, lambda: threads["store"].add(threading.current_thread()))
    start = subprocess.Popen.__init__

    def started(process, command, *args, **kwargs):
        if "git" in os.path.basename(command[0]):
            threads["git"].add(threading.current_thread())
        start(process, command, *args, **kwargs)

    monkeypatch.setattr(subprocess.Popen, "__init__", started)
    agent = rig.agent(function_tool(project.edit_file), *hooks.tools())
    run(agent, hooks, with_config=with_config, auto_previous_response_id=held)
    assert all(used and threading.current_thread() not in used for used in threads.values())


@pytest.fixture
def seen(monkeypatch):
    """What the tools saw as their session. The user has a setting of their own."""
    monkeypatch.setenv("STATEPLANE_SESSION", "mine")
    return []


def wiring():
    return os.getenv("STATEPLANE_SESSION"), "STATEPLANE_DB" in os.environ


@pytest.mark.parametrize("ending", ["answer", "raise", "shell raises", "cancel", "interrupt"])
def test_the_environment_is_restored_however_the_run_ends(
    play, project, open_session, seen, ending
):
    hooks = StatePlaneHooks(open_session(workspace=project.root))
    started = asyncio.Event()

    @function_tool(failure_error_function=None)
    async def work():
        seen.append(wiring())
        started.set()
        if ending == "raise":
            raise OSError("broken")
        await asyncio.sleep(600 if ending == "cancel" else 0)

    def shell(_request):
        seen.append(wiring())
        raise UserError("broken")

    @function_tool
    def deploy():
        """Waits for an approval inside a tool that has started."""

    deploy.needs_approval = True
    inner = play(call("work"), call("deploy")).agent(work, deploy, name="inner")
    first = {"shell raises": local_shell_call("ls"), "interrupt": call("ask", input="Go.")}
    rig = play(first.get(ending, call("work")), say("Done."))
    agent = rig.agent(work, LocalShellTool(shell), inner.as_tool("ask", "Ask."))

    async def main():
        running = asyncio.create_task(Runner.run(agent, TASK, hooks=hooks))
        if ending == "cancel":
            await started.wait()
            running.cancel()
        (outcome,) = await asyncio.gather(running, return_exceptions=True)
        # Checked while the loop still runs, and with the error still in hand.
        assert wiring() == ("mine", False)
        assert isinstance(outcome, BaseException) == (ending not in ("answer", "interrupt"))

    asyncio.run(main())
    assert seen == [("s", True)]


def test_the_environment_is_restored_after_ctrl_c(play, project, open_session, seen):
    def press():
        raise KeyboardInterrupt

    @function_tool
    async def work():
        seen.append(wiring())
        asyncio.get_running_loop().call_soon(press)
        await asyncio.sleep(600)

    hooks = StatePlaneHooks(open_session(workspace=project.root))
    with pytest.raises(KeyboardInterrupt):
        run(play(call("work")).agent(work), hooks, how="run_sync")
    assert seen == [("s", True)] and wiring() == ("mine", False)


def test_two_sessions_at_once_are_never_crossed(play, project, open_session, seen):
    async def both():
        together = asyncio.Barrier(2)

        @function_tool
        async def work():
            await together.wait()
            seen.append(wiring())
            await together.wait()

        await asyncio.gather(
            *(
                Runner.run(
                    play(call("work"), say("Done.")).agent(work),
                    TASK,
                    hooks=StatePlaneHooks(open_session(name, workspace=project.root)),
                )
                for name in "ab"
            )
        )

    asyncio.run(both())
    assert seen == [(None, False)] * 2 and wiring() == ("mine", False)


@pytest.mark.parametrize(
    ("mistake", "named"),
    [
        (lambda _: StatePlaneHooks("session"), "StatePlaneSession"),
        (lambda session: StatePlaneHooks(session, hooks=AgentHooks()), "RunHooks"),
        (lambda session: StatePlaneHooks(session, protect=["tests/**"]), "protects="),
        (lambda session: StatePlaneHooks(session).run_config("fast"), "RunConfig"),
        (lambda session: StatePlaneHooks(session).run_config({"modle": "m"}), "modle"),
    ],
)
def test_a_wrong_argument_gets_one_clear_error(open_session, mistake, named):
    with pytest.raises(StatePlaneError, match=named):
        mistake(open_session())


def test_a_missing_sdk_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "agents", None)
    monkeypatch.delitem(sys.modules, "stateplane_openai_agents")
    with pytest.raises(StatePlaneError, match=r"stateplane-agents\[openai-agents\]") as raised:
        importlib.import_module("stateplane_openai_agents")
    assert isinstance(raised.value, ImportError)


def test_the_public_names(open_session):
    assert stateplane_openai_agents.__all__ == ["StatePlaneHooks"]
    hooks = StatePlaneHooks(open_session())
    assert {name for name in dir(hooks) if name[0] != "_"} == {*HOOKS, "run_config", "tools"}
    assert [tool.name for tool in hooks.tools()] == [
        "stateplane_recall",
        "stateplane_record_decision",
        "stateplane_update_plan",
    ]
