"""Wrapping a graph, or one of its nodes. The original is never changed."""

import copy
import inspect
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from langchain_core.runnables import Runnable, RunnableLambda
from langgraph.graph.state import CompiledStateGraph, StateGraph
from langgraph.prebuilt import ToolNode

from stateplane_core.base.errors import InvalidInputError
from stateplane_core.engine import arguments as checked
from stateplane_langgraph.discovery import Builder, model_paths, nodes_in
from stateplane_langgraph.nodes import wrapped_function, wrapped_runnable
from stateplane_langgraph.protection import protected
from stateplane_langgraph.reach import reach_of
from stateplane_langgraph.sessions import Sessions, SessionSource, sessions_from
from stateplane_langgraph.visits import Role

Compiled = CompiledStateGraph[Any, Any, Any, Any]
Graph = TypeVar("Graph", bound=Builder | Compiled)

_TOOLS_ROLE = Role(calls_model=False, runs_commands=True)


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
    if checked.protect(protect) and not any(
        isinstance(node, ToolNode) for _, node in nodes_in(builder)
    ):
        raise InvalidInputError(
            "protect=True checks calls in a ToolNode, and this graph has none. "
            "Run its tools in a ToolNode, or leave protect off."
        )
    wrapping = _Wrapping(sessions_from(session), model_paths(builder, model_nodes), protect)
    wrapped: Any = (
        wrapping.compiled(graph, "")
        if isinstance(graph, CompiledStateGraph)
        else wrapping.builder(builder, "")
    )
    return wrapped  # type: ignore[no-any-return]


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

    def compiled(self, graph: Compiled, prefix: str) -> Compiled:
        # Compiling the builder again would lose the checkpointer, the interrupts and the config.
        wrapped = copy.copy(graph)
        wrapped.builder = self.builder(graph.builder, prefix)
        wrapped.nodes = dict(graph.nodes)
        for name in graph.nodes.keys() & wrapped.builder.nodes.keys():
            bound = wrapped.builder.nodes[name].runnable
            wrapped.nodes[name] = graph.nodes[name].copy({"bound": bound, "subgraphs": None})
        return wrapped

    def builder(self, builder: Builder, prefix: str) -> Builder:
        wrapped = copy.copy(builder)
        for name, value in vars(builder).items():
            if isinstance(value, (dict, set)) or name == "_node_defaults":
                setattr(wrapped, name, copy.copy(value))
        wrapped.branches.update({start: dict(ends) for start, ends in builder.branches.items()})
        has_tool_node = any(isinstance(spec.runnable, ToolNode) for spec in builder.nodes.values())
        for name, spec in builder.nodes.items():
            node = self._node(spec.runnable, prefix + name, has_tool_node=has_tool_node)
            wrapped.nodes[name] = replace(spec, runnable=node)
        return wrapped

    def _node(self, node: Any, path: str, *, has_tool_node: bool) -> Any:
        if isinstance(node, CompiledStateGraph):
            # Wrapped from outside, it would keep our blocks in its own checkpoints.
            return self.compiled(node, f"{path}:")
        if path in self.model_paths:
            role = _model_role(node, f"the node {path!r}", runs_commands=not has_tool_node)
            return wrapped_runnable(node, self.sessions, role)
        if self.protect and isinstance(node, ToolNode):
            node = protected(node, self.sessions)
        return wrapped_runnable(node, self.sessions, _TOOLS_ROLE)


def _model_role(node: object, label: str, *, runs_commands: bool) -> Role:
    reach = reach_of(node)
    if reach.graph and not reach.model:
        raise InvalidInputError(
            f"{label} calls another graph, whose checkpoints would keep what is meant for the "
            "model alone. Pass that graph to wrap_graph, and leave this node as it is."
        )
    return Role(calls_model=True, runs_commands=runs_commands, words=reach.words)
