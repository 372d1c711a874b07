"""Wrapping a graph, or one of its nodes. The original is never changed."""

import inspect
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar, cast

from langchain_core.runnables import Runnable, RunnableLambda
from langgraph.graph.state import CompiledStateGraph, StateGraph
from langgraph.prebuilt import ToolNode

from stateplane_core.adapter_api import InvalidInputError, checked_protect
from stateplane_langgraph import _internals
from stateplane_langgraph._internals import Builder, Compiled
from stateplane_langgraph.model_nodes import model_paths, nodes_in, read_code
from stateplane_langgraph.nodes import NodeRole, wrapped_function, wrapped_runnable
from stateplane_langgraph.sessions import Sessions, SessionSource, sessions_from
from stateplane_langgraph.tool_calls import refusal

Graph = TypeVar("Graph", bound=Builder | Compiled)

_TOOLS_ROLE = NodeRole(calls_model=False, runs_commands=True)


def wrap_graph(
    graph: Graph,
    session: SessionSource,
    *,
    model_nodes: Sequence[str] | None = None,
    protect: bool = False,
) -> Graph:
    """A copy of a builder or a compiled graph, which records its tools and sends compact state.

    session: a session, or a function from a thread id to that thread's session.
    model_nodes: the nodes that call the model, a subgraph's as "subgraph:node". By default, found.
    protect: refuse an edit tool's call to a path that a rule protects. It needs a `ToolNode`.
    """
    builder = graph.builder if isinstance(graph, CompiledStateGraph) else graph
    if not isinstance(builder, StateGraph):
        raise InvalidInputError(
            f"wrap_graph got {type(graph).__name__}. Give it a StateGraph, compiled or not."
        )
    if checked_protect(protect) and not any(
        isinstance(node, ToolNode) for _, node in nodes_in(builder)
    ):
        raise InvalidInputError(
            "protect=True checks calls in a ToolNode, and this graph has none. "
            "Run its tools in a ToolNode, or leave protect off."
        )
    wrapping = _Wrapping(sessions_from(session), model_paths(builder, model_nodes), protect)
    return cast(Graph, wrapping.graph(graph, ""))


def wrap_node(node: Any, session: SessionSource) -> Any:
    """A model's node that is given compact state, or a tools node whose calls are recorded at once.

    `node` is a function, a Runnable or a compiled subgraph.
    """
    sessions = sessions_from(session)
    if isinstance(node, CompiledStateGraph):
        return wrap_graph(node, session)
    if isinstance(node, ToolNode):
        return wrapped_runnable(node, sessions, _TOOLS_ROLE)
    if inspect.isgeneratorfunction(node) or inspect.isasyncgenfunction(node):
        node = RunnableLambda(node)
    if not callable(node) and not isinstance(node, Runnable):
        raise InvalidInputError(
            f"wrap_node got {type(node).__name__}. Give it a function or a Runnable."
        )
    role = _model_role(node, "the node", runs_commands=False)
    if isinstance(node, Runnable):
        return wrapped_runnable(node, sessions, role)
    return wrapped_function(node, sessions, role)


@dataclass(frozen=True)
class _Wrapping:
    sessions: Sessions
    model_paths: frozenset[str]
    protect: bool

    def graph(self, graph: Builder | Compiled, prefix: str) -> Builder | Compiled:
        builder = graph.builder if isinstance(graph, CompiledStateGraph) else graph
        has_tool_node = any(isinstance(spec.runnable, ToolNode) for spec in builder.nodes.values())
        nodes = {
            name: self._node(spec.runnable, prefix + name, has_tool_node=has_tool_node)
            for name, spec in builder.nodes.items()
        }
        copied = _internals.builder_with(builder, nodes)
        return copied if isinstance(graph, StateGraph) else _internals.compiled_with(graph, copied)

    def _node(self, node: Any, path: str, *, has_tool_node: bool) -> Any:
        if isinstance(node, CompiledStateGraph):
            # Wrapped from outside, it would keep our blocks in its own checkpoints.
            return self.graph(node, f"{path}:")
        if path in self.model_paths:
            role = _model_role(node, f"the node {path!r}", runs_commands=not has_tool_node)
            return wrapped_runnable(node, self.sessions, role)
        if self.protect and isinstance(node, ToolNode):
            node = _internals.tool_node_with(node, partial(refusal, self.sessions))
            return wrapped_runnable(node, self.sessions, _TOOLS_ROLE._replace(protects=True))
        return wrapped_runnable(node, self.sessions, _TOOLS_ROLE)


def _model_role(node: object, label: str, *, runs_commands: bool) -> NodeRole:
    code = read_code(node)
    if code.has_graph and not code.has_model:
        raise InvalidInputError(
            f"{label} calls another graph, whose checkpoints would keep what is meant for the "
            "model alone. Pass that graph to wrap_graph, and leave this node as it is."
        )
    return NodeRole(
        calls_model=True,
        runs_commands=runs_commands,
        words=code.words,
        model_limit=code.model_limit,
    )
