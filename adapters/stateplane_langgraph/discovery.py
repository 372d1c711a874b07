"""Which of a graph's nodes call the model. A subgraph's node is named `subgraph:node`."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from langgraph.graph.state import CompiledStateGraph, StateGraph
from langgraph.prebuilt import ToolNode

from stateplane_core.base.errors import InvalidInputError
from stateplane_langgraph.reach import reach_of

Builder = StateGraph[Any, Any, Any, Any]

_USUAL_NAMES = (
    "model",
    "agent",
    "llm",
    "call_model",
    "call_llm",
    "llm_call",
    "chatbot",
    "assistant",
)
_MIDDLEWARE_HOOKS = (".before_agent", ".before_model", ".after_model", ".after_agent")


def model_paths(builder: Builder, named: Sequence[str] | None) -> frozenset[str]:
    nodes = dict(nodes_in(builder))
    if named is None:
        return frozenset(_found(builder, ""))
    is_names = isinstance(named, (list, tuple, set, frozenset)) and all(
        isinstance(n, str) for n in named
    )
    if not is_names or not named:
        raise _error(f"model_nodes is {named!r}, which is not a list of names", builder, "")
    paths: list[str] = []
    for path in named:
        if path not in nodes:
            raise _error(f"the graph has no node {path!r}", builder, "")
        node = nodes[path]
        if isinstance(node, ToolNode):
            raise _error(f"the node {path!r} runs tools, and calls no model", builder, "")
        is_subgraph = isinstance(node, CompiledStateGraph)
        paths += _found(node.builder, f"{path}:") if is_subgraph else [path]
    return frozenset(paths)


def nodes_in(builder: Builder, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, spec in builder.nodes.items():
        yield prefix + name, spec.runnable
        if isinstance(spec.runnable, CompiledStateGraph):
            yield from nodes_in(spec.runnable.builder, f"{prefix}{name}:")


def _found(builder: Builder, prefix: str) -> list[str]:
    if paths := _search(builder, prefix):
        return paths
    raise _error("no node could be seen to call a model", builder, prefix)


def _search(builder: Builder, prefix: str) -> list[str]:
    nested, reaches = [], {}
    for name, spec in builder.nodes.items():
        if isinstance(spec.runnable, CompiledStateGraph):
            nested += _search(spec.runnable.builder, f"{prefix}{name}:")
        elif not isinstance(spec.runnable, ToolNode) and not name.endswith(_MIDDLEWARE_HOOKS):
            reaches[name] = reach_of(spec.runnable)
    candidates = [name for name, reach in reaches.items() if reach.model or not reach.graph]
    clues: list[Callable[[str], bool]] = [
        lambda name: reaches[name].model,
        lambda name: name in _USUAL_NAMES,
        lambda name: _leads_to_tools(builder, name),
    ]
    found: list[str] = []
    for clue in clues:
        found = list(filter(clue, found or candidates)) or found
    if len(found) > 1:
        # One of them may be a summariser, which must see the whole transcript.
        paths = ", ".join(prefix + name for name in found)
        raise _error(f"several nodes may call the agent's model ({paths})", builder, prefix)
    return [*nested, *(prefix + name for name in found)]


def _leads_to_tools(builder: Builder, name: str) -> bool:
    ends = [end for start, end in builder.edges if start == name]
    ends += builder.nodes[name].ends or ()
    for branch in builder.branches.get(name, {}).values():
        ends += (branch.ends or {}).values()
    nodes = (builder.nodes[end].runnable for end in ends if end in builder.nodes)
    return "tools" in ends or any(isinstance(node, ToolNode) for node in nodes)


def _error(cause: str, builder: Builder, prefix: str) -> InvalidInputError:
    nodes = ", ".join(path for path, _ in nodes_in(builder, prefix)) or "none"
    return InvalidInputError(
        f"{cause}. Pass wrap_graph(..., model_nodes=[...]) the nodes that call the model "
        f"(the nodes are: {nodes})."
    )
