"""Following tools as they run. No request may follow to show us the last of them."""

import asyncio
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import Any
from weakref import WeakKeyDictionary

from agents import (
    Agent,
    ApplyPatchTool,
    FunctionTool,
    ItemHelpers,
    RunContextWrapper,
    ShellTool,
    Tool,
    ToolApprovalItem,
    UserError,
)
from agents.tool_context import ToolContext
from openai.types.responses import ResponseFunctionToolCall

from stateplane_core.adapter_api import Call, Host, call_in, parts, result_in
from stateplane_openai_agents import sub_agents
from stateplane_openai_agents._internals import as_patch_call, tool_output_item

Context = RunContextWrapper[Any]
# What may wait for the store or for git, and so is done on a thread.
Work = Callable[[], object] | None

# These calls do not name their tool, and the user may have renamed it.
_NAMELESS = {"apply_patch_call": ApplyPatchTool, "shell_call": ShellTool}
_REJECTABLE = ("function_call", "custom_tool_call", *_NAMELESS)


class ToolCalls:
    def __init__(self, host: Host, *, protect: bool) -> None:
        self._host = host
        self._protect = protect
        self._asked: WeakKeyDictionary[Context, dict[str, Call]] = WeakKeyDictionary()
        self._running: dict[tuple[int, int], ExitStack] = {}

    def asked(
        self, context: Context, agent: Agent[Any], output: list[Any]
    ) -> tuple[dict[str, Call], Work]:
        """Remember a response's calls, because shell and patch hooks are given no arguments."""
        output = [_as_it_will_run(item, agent) for item in output]
        items = [parts.fields_of(item) for item in output]
        calls = self._asked[context] = {call.id: call for call in filter(None, map(call_in, items))}
        # Hosted tools fire no hook, and their results come with the response.
        results = list(filter(None, map(result_in, items)))
        actor = sub_agents.acting_as(agent.name)

        def work() -> None:
            for item in output if self._protect else ():
                self._refuse_if_protected(context, agent, item)
            self._host.record_answered(calls.values(), results, actor)

        return calls, work if calls and (results or self._protect) else None

    def start(self, context: Context, agent: Agent[Any], tool: Tool) -> None:
        """Wire the environment. Call it in the task that runs the tool."""
        if isinstance(tool, FunctionTool):
            sub_agents.enter(context)
        key, task, stack = (id(context), id(tool)), asyncio.current_task(), ExitStack()
        if task is None or key in self._running:
            return

        def stop(_: object) -> None:
            stack.close()

        # No hook fires for a tool that kills the run, is cancelled or waits for an approval.
        task.add_done_callback(stop)
        self._running[key] = stack
        stack.callback(self._running.pop, key)
        stack.callback(task.remove_done_callback, stop)
        stack.enter_context(self._host.wired())

    def end(self, context: Context, agent: Agent[Any], tool: Tool, result: object) -> Work:
        """Record the call exactly as a transcript will show it, so that it counts once."""
        if stack := self._running.get((id(context), id(tool))):
            stack.close()
        item = tool_output_item() or _rebuilt_item(context, tool, result)
        if not item or not (outcome := result_in(parts.fields_of(item))):
            return None
        if isinstance(context, ToolContext) and context.tool_call_id == outcome.call_id:
            calls = [Call(outcome.call_id, context.tool_name, context.tool_arguments)]
        else:
            calls = list(self._asked.get(context, {}).values())
        actor = sub_agents.acting_as(
            agent.name, context if isinstance(tool, FunctionTool) else None
        )
        return lambda: self._host.record_answered(calls, [outcome], actor)

    def _refuse_if_protected(self, context: Context, agent: Agent[Any], item: Any) -> None:
        """The SDK honours a rejection for any local tool, whether or not it needs approval.

        So this guards every agent and MCP server of a run, and changes none.
        """
        fields = parts.fields_of(item)
        call = call_in(fields) if fields.get("type") in _REJECTABLE else None
        if call and (refusal := self._host.refusal(call.name, call.arguments)):
            kind = _NAMELESS.get(fields["type"], ())
            name = next((tool.name for tool in agent.tools if isinstance(tool, kind)), call.name)
            asked = ToolApprovalItem(agent=agent, raw_item=item, tool_name=name)
            context.reject_tool(asked, rejection_message=refusal)


def _as_it_will_run(item: Any, agent: Agent[Any]) -> Any:
    """Models that lack the patch tool call it like a function, and the SDK converts the call."""
    editor = next((tool for tool in agent.tools if isinstance(tool, ApplyPatchTool)), None)
    if editor is None or getattr(item, "type", None) not in ("function_call", "custom_tool_call"):
        return item
    has_own_tool = any(tool.name == item.name and tool is not editor for tool in agent.tools)
    if has_own_tool or not (item.name == editor.name or item.name.startswith("apply_patch")):
        return item
    return as_patch_call(item)


def _rebuilt_item(context: Context, tool: Tool, output: object) -> Any:
    """For hooks that are called by other hooks, away from the SDK's frame."""
    if isinstance(context, ToolContext) and isinstance(tool, FunctionTool):
        call = ResponseFunctionToolCall(
            type="function_call", call_id=context.tool_call_id, name=tool.name, arguments=""
        )
        with suppress(UserError):
            return ItemHelpers.tool_call_output_item(
                context.tool_call or call, output, output_json_schema=tool.output_json_schema
            )
    return None
