"""How the files beside this one were made. Run it with release 0.1.0, from that checkout's root.

Each adapter records a decision, passes through a cut, and stops before its run is over.
"""

import json
import sys
from pathlib import Path

from agents import MaxTurnsExceeded, set_tracing_disabled
from langchain_core.messages import messages_to_dict
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.errors import GraphRecursionError

from examples.fix_a_bug.scripted_server import ScriptedServer, call, think
from stateplane import StatePlaneContextPolicy, StatePlaneSession
from stateplane_openai_agents import StatePlaneHooks
from tests.langgraph_adapter import agents
from tests.openai_agents import rig

HERE = Path(__file__).parent
TURNS = [[think(), call("stateplane_record_decision", title="Use cents")]]
TURNS += [[think(), call("look", topic=f"topic{number}")] for number in range(8)]


def look(topic: str) -> str:
    """Look something up."""
    return "\n".join(f"{topic} fact {number}" for number in range(60))


def on_the_sdk(session, server):
    hooks = StatePlaneHooks(session)
    try:
        rig.run(rig.Rig(server, "responses").agent(rig.look, *hooks.tools()), hooks, max_turns=9)
    except MaxTurnsExceeded as stopped:
        items = [item.to_input_item() for item in stopped.run_data.new_items]
    return [{"role": "user", "content": rig.TASK}, *items]


def on_langgraph(session, server):
    model = ChatOpenAI(model="scripted", base_url=server.url, api_key="unused")
    graph = agents.with_middleware(model, [look], session, checkpointer=InMemorySaver())
    try:
        graph.invoke(agents.task(), {**agents.thread(), "recursion_limit": 18})
    except GraphRecursionError:
        return messages_to_dict(graph.get_state(agents.thread()).values["messages"])
    sys.exit("the run ended")


if __name__ == "__main__":
    set_tracing_disabled(True)
    policy = StatePlaneContextPolicy(history_tokens=2_000)
    for name, begin in {"agents": on_the_sdk, "langgraph": on_langgraph}.items():
        options = {"session_id": name, "workspace": None, "policy": policy}
        with (
            StatePlaneSession.local(HERE / "state.db", **options) as session,
            ScriptedServer(TURNS) as server,
        ):
            session.record_user_constraint("tests", text="Do not edit the tests.")
            (HERE / f"{name}.json").write_text(json.dumps(begin(session, server)) + "\n")
            assert "STATEPLANE DIGEST" in json.dumps(server.requests[-1])
