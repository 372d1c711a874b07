"""A release of the SDK that has moved what we use is named, and the run goes on."""

import re
from importlib.machinery import SourceFileLoader
from importlib.metadata import version
from pathlib import Path

import pytest
from agents.run_internal import run_loop, tool_actions, tool_execution

from examples.fix_a_bug.scripted_server import say
from stateplane_openai_agents import StatePlaneHooks, _internals
from tests.openai_agents.rig import look, looks, names, run

VERSION = re.escape(f"openai-agents {version('openai-agents')}")


@pytest.fixture(autouse=True)
def first_use():
    _internals._has_at_hand.cache_clear()
    yield
    _internals._has_at_hand.cache_clear()


def test_the_installed_release_is_served(open_session, recwarn):
    StatePlaneHooks(open_session())
    assert [str(each.message) for each in recwarn if each.category is RuntimeWarning] == []


@pytest.mark.parametrize(
    ("module", "variable", "loss"),
    [
        (run_loop, "server_conversation_tracker", "held history"),
        (tool_actions, "output_item", "shell results"),
    ],
)
def test_a_renamed_variable_is_noticed(open_session, monkeypatch, tmp_path, module, variable, loss):
    later = tmp_path / "later.py"
    later.write_bytes(Path(module.__file__).read_bytes().replace(variable.encode(), b"renamed"))
    monkeypatch.setattr(module, "__loader__", SourceFileLoader(module.__name__, str(later)))
    with pytest.warns(RuntimeWarning, match=f"{VERSION} .* but {loss}[^;]*$"):
        StatePlaneHooks(open_session())


@pytest.mark.parametrize(("other", "is_served"), [("tracker", True), ("", False)])
def test_a_hook_may_be_called_through_a_helper(monkeypatch, tmp_path, other, is_served):
    """As it is in 0.30."""
    later = tmp_path / "later.py"
    later.write_text(
        "def helper(hooks): hooks.on_llm_start() or helper(hooks)\n"
        "def turn(hooks, tracker): helper(hooks)\n"
        f"def streamed_turn(hooks, {other}): helper(hooks)\n"
    )
    monkeypatch.setattr(run_loop, "__loader__", SourceFileLoader(run_loop.__name__, str(later)))
    assert _internals._has_at_hand("run_loop", "on_llm_start", "tracker") is is_served


def test_a_moved_function_warns_once_and_the_run_is_recorded(play, open_session, monkeypatch):
    monkeypatch.delattr(tool_execution, "normalize_apply_patch_fallback_call")
    session, rig = open_session(), play(*looks(1), say("Done."))
    with pytest.warns(RuntimeWarning, match=f"{VERSION} .* protect=True") as caught:
        StatePlaneHooks(session)
        result = run(rig.agent(look), StatePlaneHooks(session))
    assert len([each for each in caught if each.category is RuntimeWarning]) == 1
    assert (result.final_output, names(session)) == ("Done.", ["look"])
