"""Approves and resumes a saved run: python -m tests.openai_agents.resume FOLDER URL"""

import asyncio
import sys
from pathlib import Path

from agents import Agent, RunState, ShellTool

from stateplane import StatePlaneSession
from stateplane_openai_agents import StatePlaneHooks
from tests.openai_agents.rig import executor_in, look, model_at, run


def careful_agent(folder, url):
    shell = ShellTool(executor_in(folder), needs_approval=True)
    return Agent("coder", instructions="Work.", model=model_at(url), tools=[look, shell])


def resume(folder, url, session):
    agent = careful_agent(folder, url)
    state = asyncio.run(RunState.from_string(agent, (folder / "run.json").read_text()))
    state.approve(*state.get_interruptions())
    return run(agent, StatePlaneHooks(session), state)


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    store = folder / ".stateplane" / "state.db"
    with StatePlaneSession.local(store, session_id="s", workspace=None) as session:
        resume(folder, sys.argv[2], session)
