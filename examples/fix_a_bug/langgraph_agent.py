"""The agent, on LangGraph."""

from langchain.agents import create_agent
from langchain_openai import ChatOpenAI
from pydantic import SecretStr

from examples.fix_a_bug.endpoint import Endpoint
from examples.fix_a_bug.project import INSTRUCTIONS, TASK, Project
from stateplane import StatePlaneSession
from stateplane_langgraph import StatePlaneMiddleware

_MOST_TURNS = 30


def run(session: StatePlaneSession, project: Project, endpoint: Endpoint) -> str:
    """Gives the agent's final answer."""
    with endpoint.http_client() as http_client:
        model = ChatOpenAI(
            model=endpoint.model,
            base_url=endpoint.base_url,
            api_key=SecretStr(endpoint.api_key),
            http_client=http_client,
            use_responses_api=False,
        )
        agent = create_agent(
            model,
            [project.shell, project.edit_file],
            system_prompt=INSTRUCTIONS,
            middleware=[StatePlaneMiddleware(session)],
        )
        # A turn is two steps: the model, then its tools.
        result = agent.invoke(
            {"messages": [{"role": "user", "content": TASK}]}, {"recursion_limit": 2 * _MOST_TURNS}
        )
    return str(result["messages"][-1].text)
