"""Following tools as they run. No request may follow to show us the last of them."""

import asyncio
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from typing import Any
from weakref import WeakKeyDictionary

from agents import (
    Agent,
    ApplyPatchTool,
    FunctionTool,
    ItemHelpers,
    RunContextWrapper,
    Tool,
    UserError,
)
from agents.tool_context import ToolContext
from openai.types.responses import ResponseFunctionToolCall

from stateplane_core.engine.host import Host
from stateplane_core.transcript.items import Call, Result
from stateplane_openai_agents.callsite import tool_output_item
from stateplane_openai_agents.items import Fields, call_in, fields_of, result_in

Context = RunContextWrapper[Any]


class ToolRuns:
    def __init__(self, host: Host) -> None:
        self._host = host
        self._asked: WeakKeyDictionary[Context, dict[str, Call]] = WeakKeyDictionary()
        self._running: dict[tuple[int, int], ExitStack] = {}

    def asked(self, context: Context, items: Sequence[Fields]) -> dict[str, Call]:
        """Remember a response's calls, because shell and patch hooks are given no arguments."""
        self._asked[context] = {call.id: call for call in filter(None, map(call_in, items))}
        return self._asked[context]

    def start(self, context: Context, tool: Tool) -> None:
        """Wire the environment. Call it in the task that runs the tool."""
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

    def end(self, context: Context, tool: Tool, output: object) -> tuple[Call, Result] | None:
        """The call exactly as a transcript will show it, so that it counts once, or else None."""
        if stack := self._running.get((id(context), id(tool))):
            stack.close()
        item = tool_output_item() or _rebuilt_item(context, tool, output)
        if not item or not (result := result_in(fields_of(item))):
            return None
        if isinstance(context, ToolContext) and context.tool_call_id == result.call_id:
            return Call(result.call_id, context.tool_name, context.tool_arguments), result
        call = self._asked.get(context, {}).get(result.call_id)
        return (call, result) if call else None


def as_it_will_run(item: Any, agent: Agent[Any]) -> Any:
    """Models that lack the patch tool call it like a function, and the SDK converts the call."""
    editor = next((tool for tool in agent.tools if isinstance(tool, ApplyPatchTool)), None)
    if editor is None or getattr(item, "type", None) not in ("function_call", "custom_tool_call"):
        return item
    has_own_tool = any(tool.name == item.name and tool is not editor for tool in agent.tools)
    if has_own_tool or not (item.name == editor.name or item.name.startswith("apply_patch")):
        return item
    # Private, so a release that moves it must not break importing this module.
    from agents.run_internal.tool_execution import normalize_apply_patch_fallback_call

    return normalize_apply_patch_fallback_call(item)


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
