"""The core's model tools as the SDK's function tools."""

import asyncio

from agents import FunctionTool

from stateplane_core.model_tools import ModelTool
from stateplane_core.session import StatePlaneSession, host_of


def function_tool_for(tool: ModelTool, session: StatePlaneSession) -> FunctionTool:
    async def invoke(_context: object, arguments: str) -> str:
        with host_of(session).guarded():
            return await asyncio.to_thread(tool.run, session, arguments)
        return f"Error: {tool.name} is not working just now. Go on without it."

    # Not strict, because many compatible servers refuse that, and the tool checks for itself.
    return FunctionTool(
        tool.name, tool.description, tool.schema(), invoke, strict_json_schema=False
    )
