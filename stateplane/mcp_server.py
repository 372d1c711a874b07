"""The model's tools, served to any MCP client over stdio."""

import signal
from importlib.metadata import version
from typing import Any

from stateplane_core.base.errors import MissingExtraError
from stateplane_core.base.text import one_line
from stateplane_core.model_tools import AGENT_TOOLS, CONTEXT_TOOL, Answer, ModelTool
from stateplane_core.recording.recorder import RECALL_TOOL
from stateplane_core.session import StatePlaneSession

try:
    import anyio
    from mcp import types
    from mcp.server.lowlevel import Server
    from mcp.server.stdio import stdio_server
except ImportError as error:
    raise MissingExtraError.naming("mcp", error) from None

_TOOLS = {tool.name: tool for tool in (CONTEXT_TOOL, *AGENT_TOOLS)}
_READERS = (CONTEXT_TOOL.name, RECALL_TOOL)
_INSTRUCTIONS = (
    f"Call {CONTEXT_TOOL.name} when you start a task, after running tests, and whenever earlier "
    "work has left your context. It has the user's rules, the failing tests and the changed files."
)


def serve(session: StatePlaneSession) -> None:
    """Returns when the client closes its end."""
    server = server_for(session)

    async def run() -> None:
        async with stdio_server() as (incoming, outgoing):
            await server.run(incoming, outgoing, server.create_initialization_options())

    # The SDK's reader cannot be interrupted, and the store is safe to leave at any moment.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    try:
        anyio.run(run)
    except* BrokenPipeError:
        # The client left before its answer came.
        pass


def server_for(session: StatePlaneSession) -> Server[Any]:
    async def list_tools(_context: object, _request: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=list(map(_described, _TOOLS.values())))

    async def call_tool(_: object, request: types.CallToolRequestParams) -> types.CallToolResult:
        if tool := _TOOLS.get(request.name):
            # A tool may wait for the store or for git.
            answer = await anyio.to_thread.run_sync(tool.answer, session, request.arguments)
        else:
            known = ", ".join(_TOOLS)
            answer = Answer.error(f'no tool "{one_line(request.name)}". There is: {known}.')
        content = types.TextContent(text=answer.text)
        return types.CallToolResult(content=[content], is_error=answer.failed)

    return Server(
        "stateplane",
        version=version("stateplane-agents"),
        instructions=_INSTRUCTIONS,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )


def _described(tool: ModelTool) -> types.Tool:
    hints = types.ToolAnnotations(
        read_only_hint=tool.name in _READERS, destructive_hint=False, open_world_hint=False
    )
    return types.Tool(
        name=tool.name, description=tool.description, input_schema=tool.schema(), annotations=hints
    )
