"""A node that runs inside a `Visit`, and that LangGraph calls just as it did before."""

import asyncio
import functools
import inspect
from collections.abc import Awaitable, Callable
from typing import Any

from langchain_core.runnables import Runnable, RunnableConfig
from langgraph._internal._runnable import RunnableCallable, is_async_callable
from langgraph.prebuilt import ToolNode

from stateplane_langgraph.sessions import Sessions
from stateplane_langgraph.visits import Role, Visit


def wrapped_runnable(
    node: Runnable[Any, Any], sessions: Sessions, role: Role
) -> Runnable[Any, Any]:
    # LangGraph finds a node's subgraph through these closures.
    def invoke(state: Any, config: RunnableConfig) -> Any:
        return _run(lambda given: node.invoke(given, config), state, sessions, role)

    async def ainvoke(state: Any, config: RunnableConfig) -> Any:
        return await _arun(lambda given: node.ainvoke(given, config), state, sessions, role)

    wrapper = RunnableCallable(invoke, ainvoke, name=node.get_name(), trace=False, recurse=False)
    if isinstance(node, ToolNode):
        # Drawings of the graph list these.
        vars(wrapper).update(tools_by_name=node.tools_by_name)
    return wrapper


def wrapped_function(
    node: Callable[..., Any], sessions: Sessions, role: Role
) -> Callable[..., Any]:
    """LangGraph reads the signature for what to inject, the input's schema and the next nodes."""

    def call(state: Any, /, *args: Any, **kwargs: Any) -> Any:
        return _run(lambda given: node(given, *args, **kwargs), state, sessions, role)

    async def acall(state: Any, /, *args: Any, **kwargs: Any) -> Any:
        return await _arun(lambda given: node(given, *args, **kwargs), state, sessions, role)

    is_object = not inspect.isroutine(node) and inspect.ismethod(node.__call__)  # type: ignore[operator]
    described = node.__call__ if is_object else node  # type: ignore[operator]
    wrapper = functools.wraps(described)(acall if is_async_callable(node) else call)
    wrapper.__name__ = getattr(node, "__name__", type(node).__name__)
    return wrapper


def _run(call: Callable[[Any], Any], state: Any, sessions: Sessions, role: Role) -> Any:
    if (session := sessions.current()) is None:
        return call(state)
    visit = Visit(session, role, state)
    with visit.running():
        output = call(visit.state)
    return visit.finish(output)


async def _arun(
    call: Callable[[Any], Awaitable[Any]], state: Any, sessions: Sessions, role: Role
) -> Any:
    if (session := await sessions.acurrent()) is None:
        return await call(state)
    visit = await asyncio.to_thread(Visit, session, role, state)
    with visit.running():
        output = await call(visit.state)
    return await asyncio.to_thread(visit.finish, output)
