"""The agent, on the OpenAI Agents SDK."""

import asyncio

from agents import (
    Agent,
    AgentsException,
    OpenAIChatCompletionsModel,
    RunConfig,
    Runner,
    function_tool,
)
from openai import AsyncOpenAI

from examples.fix_a_bug.endpoint import Endpoint
from examples.fix_a_bug.project import INSTRUCTIONS, TASK, Project
from stateplane import StatePlaneSession
from stateplane_openai_agents import StatePlaneHooks


def run(session: StatePlaneSession, project: Project, endpoint: Endpoint) -> str:
    """Gives the agent's final answer."""
    return asyncio.run(_run(session, project, endpoint))


async def _run(session: StatePlaneSession, project: Project, endpoint: Endpoint) -> str:
    hooks = StatePlaneHooks(session)
    client = AsyncOpenAI(
        base_url=endpoint.base_url,
        api_key=endpoint.api_key,
        http_client=endpoint.async_http_client(),
    )
    agent = Agent(
        name="fixer",
        instructions=INSTRUCTIONS,
        model=OpenAIChatCompletionsModel(endpoint.model, client),
        tools=[function_tool(project.shell), function_tool(project.edit_file), *hooks.tools()],
    )
    config = hooks.run_config(RunConfig(tracing_disabled=True))
    async with client:
        try:
            result = await Runner.run(agent, TASK, hooks=hooks, run_config=config, max_turns=30)
        except AgentsException as error:
            return f"(none: {error})"
    return str(result.final_output)
