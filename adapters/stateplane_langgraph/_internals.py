"""All that we use of LangGraph beyond its documented interface. Each use checks itself."""

import asyncio
import copy
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from importlib.metadata import version
from typing import Any, NamedTuple

from langchain_core.runnables import Runnable, ensure_config
from langgraph.graph.state import CompiledStateGraph, StateGraph
from langgraph.prebuilt import ToolNode
from pydantic import ValidationError

from stateplane import StatePlaneError
from stateplane_core.adapter_api import Warner

Builder = StateGraph[Any, Any, Any, Any]
Compiled = CompiledStateGraph[Any, Any, Any, Any]

_warner = Warner()


class Task(NamedTuple):
    # `node:task id` for each graph from the outermost in, joined by `|`.
    path: str
    # The checkpoint that each of those graphs is at, by the path that leads to the graph.
    checkpoints: Mapping[str, str]
    # Its place among the tasks that `Send` started in this step. Otherwise 0.
    branch: int


def running_task() -> Task:
    config = ensure_config()
    metadata = config.get("metadata", {})
    if "langgraph_node" in metadata and {"langgraph_checkpoint_ns", "langgraph_path"} - {*metadata}:
        _warner.once(
            "task",
            f"langgraph {version('langgraph')} does not say which task is running. Runs go on, but "
            "nested or parallel agents may be taken for one. Give each a session of its own.",
        )
    path = str(metadata.get("langgraph_checkpoint_ns", ""))
    checkpoints = config.get("configurable", {}).get("checkpoint_map") or {}
    match metadata.get("langgraph_path"):
        case ("__pregel_push", int(branch), *_):
            return Task(path, checkpoints, branch)
    return Task(path, checkpoints, 0)


class Nesting(NamedTuple):
    """A graph that runs inside a task of another."""

    # That task's path.
    path: str
    # The inner graph's input. None if a `Send` or a tool call started the task, or if not known.
    given: object = None
    parents_value: Callable[[str], object] = lambda key: None


def nestings() -> Iterator[Nesting]:
    """Of the running task's graph, and then of each graph around it."""
    config: Any = ensure_config()
    path = running_task().path
    while "|" in path:
        path = path.rpartition("|")[0]
        try:
            loop = config["configurable"]["__pregel_call"].keywords["schedule_task"].__self__
            config = loop.config
            path = config["metadata"]["langgraph_checkpoint_ns"]
            is_sent = config["metadata"]["langgraph_path"][0] == "__pregel_push"
            read = partial(_channel_value, config["configurable"]["__pregel_read"])
        except (KeyError, AttributeError, TypeError):
            _warner.once(
                "nesting",
                f"langgraph {version('langgraph')} does not say what a nested graph was given. "
                "Runs go on, but each is taken for a sub-agent, whose requests are not remembered.",
            )
            yield Nesting(path)
            return
        yield Nesting(path, None if is_sent else loop.input, read)


def _channel_value(read: Callable[[str], object], key: str) -> object:
    with suppress(KeyError):
        return read(key)
    return None


@contextmanager
def _needed_to(purpose: str, package: str = "langgraph") -> Iterator[None]:
    try:
        yield
    except (ImportError, AttributeError, TypeError) as error:
        raise StatePlaneError(
            f"cannot {purpose} on {package} {version(package)}: {error}. Upgrade StatePlane, "
            f"install an earlier {package}, or use StatePlaneMiddleware."
        ) from error


def untraced_node(
    original: Runnable[Any, Any], invoke: Callable[..., Any], ainvoke: Callable[..., Awaitable[Any]]
) -> Runnable[Any, Any]:
    """It stands in for the original, and adds nothing to traces or streams."""
    with _needed_to("wrap a node"):
        from langgraph._internal._runnable import RunnableCallable

        node = RunnableCallable(
            invoke, ainvoke, name=original.get_name(), trace=False, recurse=False
        )
        if isinstance(original, ToolNode):
            # Drawings of the graph list these.
            vars(node).update(tools_by_name=original.tools_by_name)
        return node


def builder_with(builder: Builder, nodes: Mapping[str, Any]) -> Builder:
    """A copy with these nodes, to which more can be added without changing the original."""
    with _needed_to("wrap a graph"):
        changed = copy.copy(builder)
        for name, value in vars(builder).items():
            if isinstance(value, (dict, set)) or name == "_node_defaults":
                setattr(changed, name, copy.copy(value))
        changed.branches.update({start: dict(ends) for start, ends in builder.branches.items()})
        for name, node in nodes.items():
            changed.nodes[name] = replace(builder.nodes[name], runnable=node)
        return changed


def compiled_with(graph: Compiled, builder: Builder) -> Compiled:
    """Compiling the builder again would lose the checkpointer, the interrupts and the config."""
    with _needed_to("wrap a compiled graph"):
        changed = copy.copy(graph)
        changed.builder, changed.nodes = builder, dict(graph.nodes)
        for name in graph.nodes.keys() & builder.nodes.keys():
            bound = builder.nodes[name].runnable
            changed.nodes[name] = graph.nodes[name].copy({"bound": bound, "subgraphs": None})
        return changed


def error_for_the_model(text: str) -> Exception:
    """The one kind of error that every `ToolNode` turns into a result, by default."""
    with _needed_to("protect paths in a sub-agent", "langgraph-prebuilt"):
        from langgraph.prebuilt.tool_node import ToolInvocationError

        error = ToolInvocationError("", ValidationError.from_exception_data("", []), {})
        error.message, error.args = text, (text,)
        return error


def tool_node_with(node: ToolNode, check: Callable[[Any], Any]) -> ToolNode:
    """A copy that checks each call after the node's own wrappers. An answer replaces the tool's."""
    with _needed_to("protect paths in a ToolNode", "langgraph-prebuilt"):
        run, arun = node._execute_tool_sync, node._execute_tool_async
        changed = copy.copy(node)
        changed.func, changed.afunc = changed._func, changed._afunc

    def execute(request: Any, *args: Any) -> Any:
        return check(request) or run(request, *args)

    async def aexecute(request: Any, *args: Any) -> Any:
        return await asyncio.to_thread(check, request) or await arun(request, *args)

    vars(changed).update(_execute_tool_sync=execute, _execute_tool_async=aexecute)
    return changed
