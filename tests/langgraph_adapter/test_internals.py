"""A release of LangGraph that has moved what we use is named."""

import re
import sys
from importlib.metadata import version

import pytest
from langchain_core.runnables import RunnableLambda
from langgraph.prebuilt import ToolNode
from langgraph.pregel._read import PregelNode

from stateplane import StatePlaneError
from stateplane_core.adapter_api import Warner
from stateplane_langgraph import _internals, wrap_graph, wrap_node
from tests.langgraph_adapter.agents import loop, shell, task


def naming(package):
    return re.escape(f"{package} {version(package)}")


def think(state):
    return {"messages": [("assistant", "Done.")]}


@pytest.mark.parametrize(
    ("package", "remove"),
    [
        ("langgraph", lambda p: p.setitem(sys.modules, "langgraph._internal._runnable", None)),
        ("langgraph", lambda p: p.delattr(PregelNode, "copy")),
        ("langgraph-prebuilt", lambda p: p.delattr(ToolNode, "_execute_tool_async")),
    ],
)
def test_wrapping_is_refused_before_any_run(open_session, monkeypatch, package, remove):
    graph = loop(think, ToolNode([shell])).compile()
    remove(monkeypatch)
    with pytest.raises(StatePlaneError, match=f"cannot .* on {naming(package)}"):
        wrap_graph(graph, open_session(), protect=True)


def test_a_task_without_its_path_warns_once_and_runs(open_session, monkeypatch):
    monkeypatch.setattr(_internals, "_warner", Warner())
    node = RunnableLambda(wrap_node(think, open_session()))
    with pytest.warns(RuntimeWarning, match=naming("langgraph")) as caught:
        outputs = [node.invoke(task(), {"metadata": {"langgraph_node": "think"}}) for _ in range(2)]
    assert outputs == [think({})] * 2
    assert len(caught) == 1


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_the_installed_release_is_served(open_session, monkeypatch, caplog):
    monkeypatch.setattr(_internals, "_warner", Warner())
    graph = wrap_graph(loop(think, ToolNode([shell])).compile(), open_session(), protect=True)
    assert graph.invoke(task())["messages"][-1].text == "Done."
    assert not caplog.records
