"""For `create_agent` and deepagents. It adds no node and no state to the graph."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
from langchain_core.messages import ToolMessage
from langgraph.prebuilt.tool_node import ToolCallRequest
from langgraph.types import Command

from stateplane_core.engine import arguments as checked
from stateplane_core.session import host_of
from stateplane_core.transcript.items import Call
from stateplane_langgraph.prompts import prepare
from stateplane_langgraph.protection import refusal
from stateplane_langgraph.sessions import SessionSource, sessions_from
from stateplane_langgraph.tools import StatePlaneTool, stateplane_tools
from stateplane_langgraph.watching import ToolWatcher

ToolOutput = ToolMessage | Command[Any]


class StatePlaneMiddleware(AgentMiddleware[Any, Any, Any]):
    """Records an agent's tool calls, and sends compact state in place of its old steps.

    session: a session, or a function from a thread id to that thread's session.
    protect: refuse an edit tool's call to a path that a rule protects.
    """

    def __init__(self, session: SessionSource, *, protect: bool = False) -> None:
        self._sessions = sessions_from(session)
        self._protect = checked.protect(protect)
        self.tools = stateplane_tools(session)

    def wrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], ModelResponse[Any]],
    ) -> ModelResponse[Any]:
        return handler(self._prepared(request))

    async def awrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]],
    ) -> ModelResponse[Any]:
        return await handler(await asyncio.to_thread(self._prepared, request))

    def wrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], ToolOutput]
    ) -> ToolOutput:
        if (session := self._sessions.current()) is None:
            return handler(request)
        watcher = ToolWatcher(session)
        output: ToolOutput | None = refusal(session, request.tool_call) if self._protect else None
        if output is None:
            with watcher.watching(wired=True):
                output = handler(request)
        watcher.record_missed([_call_in(request)], output)
        return output

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[ToolOutput]]
    ) -> ToolOutput:
        if (session := await self._sessions.acurrent()) is None:
            return await handler(request)
        watcher = ToolWatcher(session)
        output: ToolOutput | None = None
        if self._protect:
            output = await asyncio.to_thread(refusal, session, request.tool_call)
        if output is None:
            with watcher.watching(wired=True):
                output = await handler(request)
        if missed := watcher.missed([_call_in(request)]):
            await asyncio.to_thread(watcher.record_missed, missed, output)
        return output

    def _prepared(self, request: ModelRequest[Any]) -> ModelRequest[Any]:
        session = self._sessions.current()
        if session is None or host_of(session).observes_only:
            # With a session for each thread, this is known only now.
            tools = [tool for tool in request.tools if not isinstance(tool, StatePlaneTool)]
            request = request.override(tools=tools)
        return request.override(messages=prepare(session, request.messages)) if session else request


def _call_in(request: ToolCallRequest) -> Call:
    call = request.tool_call
    return Call(call["id"] or "", call["name"], call["args"])
