"""Refusing an edit tool's call to a path that a rule protects."""

import asyncio
import copy
from typing import Any

from langchain_core.messages import ToolCall, ToolMessage
from langgraph.prebuilt import ToolNode
from langgraph.prebuilt.tool_node import ToolCallRequest

from stateplane_core.session import StatePlaneSession, host_of
from stateplane_langgraph.sessions import Sessions


def refusal(session: StatePlaneSession | None, call: ToolCall) -> ToolMessage | None:
    reason = host_of(session).refusal(call["name"], call["args"]) if session else None
    if reason is None:
        return None
    return ToolMessage(reason, name=call["name"], tool_call_id=call["id"], status="error")


def protected(node: ToolNode, sessions: Sessions) -> ToolNode:
    """A copy that checks each call last, after the node's own wrappers have changed it."""

    def execute(request: ToolCallRequest, *args: Any) -> Any:
        refused = refusal(sessions.current(), request.tool_call)
        return refused or node._execute_tool_sync(request, *args)

    async def aexecute(request: ToolCallRequest, *args: Any) -> Any:
        refused = await asyncio.to_thread(refusal, await sessions.acurrent(), request.tool_call)
        return refused or await node._execute_tool_async(request, *args)

    checking = copy.copy(node)
    checking.func, checking.afunc = checking._func, checking._afunc
    vars(checking).update(_execute_tool_sync=execute, _execute_tool_async=aexecute)
    return checking
