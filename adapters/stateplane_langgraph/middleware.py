"""For `create_agent` and deepagents. It adds no node and no state to the graph."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
from langchain_core.messages import ToolMessage
from langgraph.prebuilt.tool_node import ToolCallRequest
from langgraph.types import Command

from stateplane_core.adapter_api import Host, checked_protect, host_of
from stateplane_langgraph.model_calls import limit_of, prepare, record_reply, without_session
from stateplane_langgraph.model_tools import StatePlaneTool, stateplane_tools
from stateplane_langgraph.reading import call_from
from stateplane_langgraph.sessions import SessionSource, sessions_from
from stateplane_langgraph.tool_calls import ToolRecorder, refusal

Request = ModelRequest[Any]
Response = ModelResponse[Any]
ToolOutput = ToolMessage | Command[Any]


class StatePlaneMiddleware(AgentMiddleware[Any, Any, Any]):
    """Records an agent's tool calls and usage, adds the state to requests, and thins old steps.

    session: a session, or a function from a thread id to that thread's session.
    protect: refuse an edit tool's call to a path that a rule protects, a sub-agent's too.
    """

    def __init__(self, session: SessionSource, *, protect: bool = False) -> None:
        self._sessions = sessions_from(session)
        self._protect = checked_protect(protect)
        self._refusal = partial(refusal, self._sessions)
        self.tools = stateplane_tools(session)

    def wrap_model_call(self, request: Request, handler: Callable[[Request], Response]) -> Response:
        prepared, record = self._prepared(request)
        response = handler(prepared)
        record(response)
        return response

    async def awrap_model_call(
        self, request: Request, handler: Callable[[Request], Awaitable[Response]]
    ) -> Response:
        prepared, record = await asyncio.to_thread(self._prepared, request)
        response = await handler(prepared)
        await asyncio.to_thread(record, response)
        return response

    def wrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], ToolOutput]
    ) -> ToolOutput:
        if (session := self._sessions.current()) is None:
            return handler(request)
        recorder = ToolRecorder(host_of(session), protect=self._protect)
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
        recorder = ToolRecorder(host_of(session), protect=self._protect)
        refused = await asyncio.to_thread(self._refusal, request) if self._protect else None
        with recorder.recording(wired=True):
            output = refused or await handler(request)
        if missed := recorder.missed([call_from(request.tool_call)]):
            await asyncio.to_thread(recorder.record_missed, missed, output)
        return output

    def _prepared(self, request: Request) -> tuple[Request, Callable[[Response], None]]:
        """The request to send, and what records its response."""
        host = host_of(session) if (session := self._sessions.current()) else None
        observes = host.observes_only if host else self._sessions.observed_last
        if observes:
            # With a session for each thread, this is known only now.
            tools = [tool for tool in request.tools if not isinstance(tool, StatePlaneTool)]
            request = request.override(tools=tools)
        if host is None:
            messages = request.messages if observes else without_session(request.messages)
            return request.override(messages=messages), lambda _: None
        prompt = prepare(host, request.messages, limit_of(request.model))
        return request.override(messages=prompt.messages), partial(_record, host, prompt.event)


def _record(host: Host, prompt: int | None, response: Response) -> None:
    with host.guarded():
        usages = (getattr(reply, "usage_metadata", None) for reply in response.result)
        record_reply(host, prompt, response.result, next(filter(None, usages), None))
