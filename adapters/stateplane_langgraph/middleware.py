"""For `create_agent` and deepagents. It adds no node and no state to the graph."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
from langchain_core.messages import ToolMessage
from langgraph.prebuilt.tool_node import ToolCallRequest
from langgraph.types import Command

from stateplane_core.adapter_api import checked_protect, host_of
from stateplane_langgraph.model_calls import prepare
from stateplane_langgraph.model_tools import StatePlaneTool, stateplane_tools
from stateplane_langgraph.sessions import SessionSource, sessions_from
from stateplane_langgraph.tool_calls import ToolRecorder, call_from, refusal

Request = ModelRequest[Any]
Response = ModelResponse[Any]
ToolOutput = ToolMessage | Command[Any]


class StatePlaneMiddleware(AgentMiddleware[Any, Any, Any]):
    """Records an agent's tool calls, and sends compact state in place of its old steps.

    session: a session, or a function from a thread id to that thread's session.
    protect: refuse an edit tool's call to a path that a rule protects.
    """

    def __init__(self, session: SessionSource, *, protect: bool = False) -> None:
        self._sessions = sessions_from(session)
        self._protect = checked_protect(protect)
        self._refusal = partial(refusal, self._sessions)
        self.tools = stateplane_tools(session)

    def wrap_model_call(self, request: Request, handler: Callable[[Request], Response]) -> Response:
        return handler(self._prepared(request))

    async def awrap_model_call(
        self, request: Request, handler: Callable[[Request], Awaitable[Response]]
    ) -> Response:
        return await handler(await asyncio.to_thread(self._prepared, request))

    def wrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], ToolOutput]
    ) -> ToolOutput:
        if (session := self._sessions.current()) is None:
            return handler(request)
        recorder = ToolRecorder(host_of(session))
        refused = self._refusal(request) if self._protect else None
        with recorder.recording(wired=True):
            output = refused or handler(request)
        recorder.record_missed([call_from(request.tool_call)], output)
        return output

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[ToolOutput]]
    ) -> ToolOutput:
        if (session := await self._sessions.acurrent()) is None:
            return await handler(request)
        recorder = ToolRecorder(host_of(session))
        refused = await asyncio.to_thread(self._refusal, request) if self._protect else None
        with recorder.recording(wired=True):
            output = refused or await handler(request)
        if missed := recorder.missed([call_from(request.tool_call)]):
            await asyncio.to_thread(recorder.record_missed, missed, output)
        return output

    def _prepared(self, request: Request) -> Request:
        host = host_of(session) if (session := self._sessions.current()) else None
        if host is None or host.observes_only:
            # With a session for each thread, this is known only now.
            tools = [tool for tool in request.tools if not isinstance(tool, StatePlaneTool)]
            request = request.override(tools=tools)
        return request.override(messages=prepare(host, request.messages)) if host else request
