"""StatePlane for the OpenAI Agents SDK.

PYTEST_DONT_REWRITE
"""

from stateplane_core.adapter_api import MissingExtraError

try:
    # By name, because a project's own `agents` folder would pass a bare import.
    from agents import RunHooks  # noqa: F401
except ImportError as error:
    raise MissingExtraError.naming("openai-agents", error) from error

from stateplane_openai_agents.hooks import StatePlaneHooks

__all__ = ["StatePlaneHooks"]
