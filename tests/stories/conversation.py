"""One conversation as a process of its own: FRAMEWORK URL REQUEST, in the current folder."""

import subprocess
import sys

from stateplane import StatePlaneSession


def shell(command: str) -> str:
    """Run a shell command."""
    done = subprocess.run(command, shell=True, capture_output=True, text=True)
    return f"{done.stdout}{done.stderr}\nExit code: {done.returncode}"


def langgraph(session, url, request):
    from langchain.agents import create_agent
    from langchain_openai import ChatOpenAI

    from stateplane_langgraph import StatePlaneMiddleware

    model = ChatOpenAI(model="scripted", base_url=url, use_responses_api=False)
    agent = create_agent(model, [shell], middleware=[StatePlaneMiddleware(session)])
    agent.invoke({"messages": [("user", request)]})


def agents_sdk(session, url, request):
    from agents import Agent, OpenAIChatCompletionsModel, RunConfig, Runner, function_tool
    from openai import AsyncOpenAI

    from stateplane_openai_agents import StatePlaneHooks

    hooks = StatePlaneHooks(session)
    model = OpenAIChatCompletionsModel("scripted", AsyncOpenAI(base_url=url))
    agent = Agent("coder", model=model, tools=[function_tool(shell), *hooks.tools()])
    config = hooks.run_config(RunConfig(tracing_disabled=True))
    Runner.run_sync(agent, request, hooks=hooks, run_config=config)


if __name__ == "__main__":
    with StatePlaneSession.local() as opened:
        globals()[sys.argv[1]](opened, *sys.argv[2:])
