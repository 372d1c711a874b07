"""The run hooks that users hold."""

import asyncio
import copy
import inspect
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from agents import Agent, ModelResponse, RunConfig, RunContextWrapper, RunHooks, Tool
from agents.lifecycle import RunHooksBase
from agents.run_config import CallModelData, CallModelInputFilter, ModelInputData

from stateplane_core.base.errors import InvalidInputError
from stateplane_core.engine import arguments as checked
from stateplane_core.events.envelope import Origin
from stateplane_core.model_tools import AGENT_TOOLS
from stateplane_core.session import StatePlaneSession, host_of
from stateplane_openai_agents.items import fields_of, result_in
from stateplane_openai_agents.model_calls import ModelCalls
from stateplane_openai_agents.model_tools import function_tool_for
from stateplane_openai_agents.protection import refuse_if_protected
from stateplane_openai_agents.tool_runs import ToolRuns, as_it_will_run

Context = RunContextWrapper[Any]
# What may wait for the store or for git, and so is done on a thread.
Work = Callable[[], None] | None

_HOOK_NAMES = tuple(name for name in vars(RunHooksBase) if name.startswith("on_"))


class StatePlaneHooks(RunHooks[Any]):
    """Records a run's tool calls, and sends the model the state in place of old steps.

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
        # Mangled names, so that a subclass's own attributes cannot replace them.
        self.__session = session
        self.__host = host
        self.__protect = checked.protect(protect)
        self.__model_calls = ModelCalls(host)
        self.__tool_runs = ToolRuns(host)
        ours: dict[str, Callable[..., Work]] = {
            "on_llm_start": self.__llm_starts,
            "on_llm_end": self.__llm_ended,
            "on_tool_start": self.__tool_starts,
            "on_tool_end": self.__tool_ended,
        }
        for name in _HOOK_NAMES:
            theirs = [getattr(owner, name) for owner in (self, hooks) if owner is not None]
            setattr(self, name, partial(self.__hook, ours.get(name), theirs))

    def run_config(self, config: RunConfig | dict[str, Any] | None = None) -> RunConfig:
        """A copy of your config that prepares each request. Your own filter runs after that."""
        config = _copied(config)
        theirs = config.call_model_input_filter
        if not (isinstance(theirs, partial) and theirs.func == self.__filter):
            config.call_model_input_filter = partial(self.__filter, theirs)
        return config

    def tools(self) -> list[Tool]:
        """Tools with which the model recalls an output, records a decision and updates its plan."""
        if host_of(self.__session).observes_only:
            return []
        return [function_tool_for(tool, self.__session) for tool in AGENT_TOOLS]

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

    async def __filter(
        self, theirs: CallModelInputFilter | None, data: CallModelData[Any]
    ) -> ModelInputData:
        items = await self.__model_calls.filter(data.model_data.input, data.agent.name)
        request = ModelInputData(items, data.model_data.instructions)
        if theirs:
            changed = theirs(CallModelData(request, data.agent, data.context))
            request = await changed if inspect.isawaitable(changed) else changed
        # The SDK has its own error for a filter that gives anything else.
        if isinstance(request, ModelInputData):
            self.__model_calls.filtered(request.input)
        return request

    def __llm_starts(
        self, context: Context, agent: Agent[Any], system_prompt: str | None, input_items: list[Any]
    ) -> Work:
        return self.__model_calls.edit_in_place(input_items, agent.name)

    def __llm_ended(self, context: Context, agent: Agent[Any], response: ModelResponse) -> Work:
        output = [as_it_will_run(item, agent) for item in response.output]
        items = [fields_of(item) for item in output]
        calls = self.__tool_runs.asked(context, items)
        self.__model_calls.answered(response.response_id, calls)
        # Hosted tools fire no hook, and their results come with the response.
        results = [result for result in map(result_in, items) if result and result.call_id in calls]

        def work() -> None:
            for item in output if self.__protect else ():
                refuse_if_protected(self.__host, context, agent, item)
            for result in results:
                self.__host.record(calls[result.call_id].answered(result), Origin(actor=agent.name))

        return work if results or (calls and self.__protect) else None

    def __tool_starts(self, context: Context, agent: Agent[Any], tool: Tool) -> None:
        self.__tool_runs.start(context, tool)

    def __tool_ended(self, context: Context, agent: Agent[Any], tool: Tool, result: object) -> Work:
        ended = self.__tool_runs.end(context, tool, result)
        if ended is None:
            return None
        call, outcome = ended
        return lambda: self.__host.record(call.answered(outcome), Origin(actor=agent.name))


def _copied(config: object) -> RunConfig:
    if isinstance(config, RunConfig):
        return copy.copy(config)
    if config is not None and not isinstance(config, dict):
        raise InvalidInputError(f"run_config takes a RunConfig or None (got {config!r:.80})")
    try:
        return RunConfig(**config or {})
    except TypeError as error:
        raise InvalidInputError(f"run_config: {error}") from None
