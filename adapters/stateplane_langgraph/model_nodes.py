"""Which of a graph's nodes call the model. A subgraph's node is named `subgraph:node`."""

import functools
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple

from langchain_core.language_models import BaseLanguageModel
from langchain_core.runnables import Runnable
from langchain_core.tools import BaseTool
from langgraph.graph.state import CompiledStateGraph
from langgraph.prebuilt import ToolNode
from langgraph.pregel.protocol import PregelProtocol

from stateplane_core.adapter_api import InvalidInputError
from stateplane_langgraph._internals import Builder
from stateplane_langgraph.model_calls import limit_of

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
_MOST_OBJECTS = 2_000
_LIBRARIES = ("langgraph.", "langchain_core.", "pydantic.", "stateplane")


class NodeCode(NamedTuple):
    has_model: bool
    has_graph: bool
    # The names and strings in the node's own function.
    words: frozenset[str]
    # The most input tokens that its models are known to take.
    model_limit: int | None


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
    nested, codes = [], {}
    for name, spec in builder.nodes.items():
        if isinstance(spec.runnable, CompiledStateGraph):
            nested += _search(spec.runnable.builder, f"{prefix}{name}:")
        elif not isinstance(spec.runnable, ToolNode) and not name.endswith(_MIDDLEWARE_HOOKS):
            codes[name] = read_code(spec.runnable)
    candidates = [name for name, code in codes.items() if code.has_model or not code.has_graph]
    clues: list[Callable[[str], bool]] = [
        lambda name: codes[name].has_model,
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


def read_code(node: object) -> NodeCode:
    """What a node's code can reach, found without running it."""
    model = graph = False
    own_words: frozenset[str] | None = None
    seen: dict[tuple[int, frozenset[str]], object] = {}
    waiting: deque[tuple[object, frozenset[str]]] = deque([(node, frozenset())])
    while waiting and len(seen) < _MOST_OBJECTS:
        value, words = waiting.popleft()
        if isinstance(value, MethodType):
            words = frozenset(_words_in(getattr(value.__func__, "__code__", None)))
            waiting += [(value.__func__, words), (value.__self__, words)]
            continue
        if isinstance(value, FunctionType):
            words = frozenset(_words_in(value.__code__))
            if own_words is None and not _is_library(value):
                own_words = words
        if (id(value), words) in seen:
            continue
        seen[id(value), words] = value
        model |= isinstance(value, BaseLanguageModel)
        graph |= isinstance(value, PregelProtocol)
        # What a tool or another graph calls is not this node's doing.
        if not isinstance(value, (BaseLanguageModel, PregelProtocol, BaseTool)):
            waiting += ((part, words) for part in _parts_of(value, words))
    # A smaller model beside the agent's own is there for smaller jobs.
    limits = [limit_of(value) for value in seen.values() if isinstance(value, BaseLanguageModel)]
    limit = max(filter(None, limits), default=None) if all(limits) else None
    return NodeCode(model, graph, own_words or frozenset(), limit)


def _parts_of(value: Any, words: frozenset[str]) -> Iterator[object]:
    """Of an object's attributes, those that the code which led to it names."""
    if isinstance(value, FunctionType):
        for cell in value.__closure__ or ():
            with suppress(ValueError):
                yield cell.cell_contents
        yield from (*(value.__defaults__ or ()), *(value.__kwdefaults__ or {}).values())
        if not _is_library(value):
            yield from (value.__globals__[w] for w in sorted(words) if w in value.__globals__)
    elif isinstance(value, functools.partial):
        yield from (value.func, *value.args, *value.keywords.values())
    elif isinstance(value, (list, tuple, dict)):
        parts = value.values() if isinstance(value, dict) else value
        yield from (part for part in parts if isinstance(part, Runnable))
    elif isinstance(value, Runnable):
        yield from vars(value).values()
    elif not isinstance(value, type):
        attributes = getattr(value, "__dict__", {})
        yield from (attributes[word] for word in sorted(words) if word in attributes)
        if not isinstance(value, ModuleType):
            methods = (getattr(type(value), word, None) for word in ("__call__", *sorted(words)))
            yield from (MethodType(m, value) for m in methods if isinstance(m, FunctionType))


def _words_in(code: CodeType | None) -> Iterator[str]:
    if code is None:
        return
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _words_in(constant)
        elif isinstance(constant, str):
            yield constant


def _is_library(function: FunctionType) -> bool:
    return str(function.__globals__.get("__name__")).startswith(_LIBRARIES)
