"""The run hooks that users hold."""

import asyncio
import copy
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from agents import Agent, FunctionTool, ModelResponse, RunConfig, RunHooks, Tool
from agents.lifecycle import RunHooksBase

from stateplane import StatePlaneSession
from stateplane_core.adapter_api import (
    InvalidInputError,
    ModelTool,
    checked_protect,
    host_of,
    run_tool,
    tools_for,
)
from stateplane_openai_agents import sub_agents
from stateplane_openai_agents._internals import check_sdk
from stateplane_openai_agents.model_calls import ModelCalls
from stateplane_openai_agents.tool_calls import Context, ToolCalls, Work

_HOOK_NAMES = tuple(name for name in vars(RunHooksBase) if name.startswith("on_"))


class StatePlaneHooks(RunHooks[Any]):
    """Records a run's tool calls and usage, adds the state to requests, and thins old steps.

    `hooks` are your own run hooks. They, and the methods of a subclass, are called after ours, and
    need not call `super()`. With `protect`, an edit to a path that a rule protects is refused.
    One object can serve many runs at once.
    """

    def __init__(
        self,
        session: StatePlaneSession,
        *,
        hooks: RunHooksBase[Any, Any] | None = None,
        protect: bool = False,
    ) -> None:
        host = host_of(session)
        if hooks is not None and not isinstance(hooks, RunHooksBase):
            raise InvalidInputError(
                f"hooks must be an instance of RunHooks (got {hooks!r:.80}). "
                "AgentHooks go on the agent."
            )
        check_sdk(host)
        # Mangled names, so that a subclass's own attributes cannot replace them.
        self.__session = session
        self.__host = host
        self.__model_calls = ModelCalls(host)
        self.__tool_calls = ToolCalls(host, protect=checked_protect(protect))
        ours: dict[str, Callable[..., Work]] = {
            "on_llm_start": self.__model_calls.edit_in_place,
            "on_llm_end": self.__llm_ended,
            "on_tool_start": self.__tool_calls.start,
            "on_tool_end": self.__tool_calls.end,
        }
        for name in _HOOK_NAMES:
            theirs = [getattr(owner, name) for owner in (self, hooks) if owner is not None]
            setattr(self, name, partial(self.__hook, ours.get(name), theirs))

    def run_config(self, config: RunConfig | dict[str, Any] | None = None) -> RunConfig:
        """A copy of your config that prepares each request. Your own filter runs after that."""
        config = _copied(config)
        theirs = config.call_model_input_filter
        if not (isinstance(theirs, partial) and theirs.func == self.__model_calls.filter):
            config.call_model_input_filter = partial(self.__model_calls.filter, theirs)
        return config

    def tools(self) -> list[Tool]:
        """Tools with which the model recalls an output, records a decision and updates its plan."""
        return [_function_tool(tool, self.__session) for tool in tools_for(self.__session)]

    def __hook(
        self,
        ours: Callable[..., Work] | None,
        theirs: list[Callable[..., Awaitable[None]]],
        /,
        *args: Any,
        **kwargs: Any,
    ) -> Awaitable[None]:
        # Not async: the SDK awaits each hook in a task of its own, and ours need the caller's.
        work = None
        with self.__host.guarded():
            work = ours(*args, **kwargs) if ours else None

        async def finish() -> None:
            if work:
                with self.__host.guarded():
                    await asyncio.to_thread(work)
            for hook in theirs:
                await hook(*args, **kwargs)

        return finish()

    def __llm_ended(self, context: Context, agent: Agent[Any], response: ModelResponse) -> Work:
        calls, on_calls = self.__tool_calls.asked(context, agent, response.output)
        on_reply = self.__model_calls.answered(context, response, calls)
        return lambda: [work() for work in (on_calls, on_reply) if work]


def _function_tool(tool: ModelTool, session: StatePlaneSession) -> FunctionTool:
    async def invoke(context: object, arguments: str) -> str:
        actor = sub_agents.acting_as(None, context)
        return (await asyncio.to_thread(run_tool, tool, session, arguments, actor)).text

    # Not strict, because many compatible servers refuse that, and the tool checks for itself.
    return FunctionTool(
        tool.name, tool.description, tool.schema(), invoke, strict_json_schema=False
    )


def _copied(config: object) -> RunConfig:
    if isinstance(config, RunConfig):
        return copy.copy(config)
    if config is not None and not isinstance(config, dict):
        raise InvalidInputError(f"run_config takes a RunConfig or None (got {config!r:.80})")
    try:
        return RunConfig(**config or {})
    except TypeError as error:
        raise InvalidInputError(f"run_config: {error}") from None
