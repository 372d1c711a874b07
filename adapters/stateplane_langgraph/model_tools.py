"""The model's own tools, as LangChain tools."""

import asyncio
from typing import Any

from langchain_core.tools import BaseTool, ToolException
from pydantic import PrivateAttr

from stateplane import StatePlaneSession
from stateplane_core.adapter_api import ModelTool, run_tool, tools_for
from stateplane_langgraph.actors import acting_as
from stateplane_langgraph.sessions import Sessions, SessionSource, sessions_from


class StatePlaneTool(BaseTool):
    """Its schema is a dict, which LangChain does not check: the core words the errors."""

    _tool: ModelTool = PrivateAttr()
    _sessions: Sessions = PrivateAttr()

    def _run(self, /, **arguments: Any) -> str:
        answer = run_tool(self._tool, self._sessions.current(), arguments, acting_as(None))
        if answer.failed:
            raise ToolException(answer.text)
        return answer.text

    async def _arun(self, /, **arguments: Any) -> str:
        return await asyncio.to_thread(lambda: self._run(**arguments))


def stateplane_tools(session: SessionSource) -> list[BaseTool]:
    """Tools to recall dropped output, record a decision and update the plan.

    Bind them to the model and add them to the tools node. An observe-only session has none.
    """
    sessions = sessions_from(session)
    known = session if isinstance(session, StatePlaneSession) else None
    return [_as_langchain(tool, sessions) for tool in tools_for(known)]


def _as_langchain(tool: ModelTool, sessions: Sessions) -> BaseTool:
    made = StatePlaneTool(
        name=tool.name,
        description=tool.description,
        args_schema=tool.schema(),
        handle_tool_error=True,
    )
    made._tool, made._sessions = tool, sessions
    return made
