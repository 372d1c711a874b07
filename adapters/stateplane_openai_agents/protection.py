"""Refusing edits to protected paths.

The SDK honours a rejection for any local tool, whether or not it needs approval. So rejecting a
call as soon as the model makes it guards every agent and MCP server of a run, and changes none.
"""

from typing import Any

from agents import Agent, ApplyPatchTool, RunContextWrapper, ShellTool, ToolApprovalItem

from stateplane_core.engine.host import Host
from stateplane_openai_agents.items import call_in, fields_of

# These calls do not name their tool, and the user may have renamed it.
_NAMELESS = {"apply_patch_call": ApplyPatchTool, "shell_call": ShellTool}
_REJECTABLE = ("function_call", "custom_tool_call", *_NAMELESS)


def refuse_if_protected(
    host: Host, context: RunContextWrapper[Any], agent: Agent[Any], item: Any
) -> None:
    fields = fields_of(item)
    call = call_in(fields) if fields.get("type") in _REJECTABLE else None
    if call and (refusal := host.refusal(call.name, call.arguments)):
        kind = _NAMELESS.get(fields["type"], ())
        name = next((tool.name for tool in agent.tools if isinstance(tool, kind)), call.name)
        asked = ToolApprovalItem(agent=agent, raw_item=item, tool_name=name)
        context.reject_tool(asked, rejection_message=refusal)
