"""StatePlane for LangGraph graphs and LangChain agents.

PYTEST_DONT_REWRITE
"""

from typing import TYPE_CHECKING

from stateplane_core.adapter_api import MissingExtraError

try:
    from stateplane_langgraph.graphs import wrap_graph, wrap_node
    from stateplane_langgraph.model_tools import stateplane_tools
except ImportError as error:
    raise MissingExtraError.naming("langgraph", error) from None

if TYPE_CHECKING:
    from stateplane_langgraph.middleware import StatePlaneMiddleware

__all__ = ["StatePlaneMiddleware", "stateplane_tools", "wrap_graph", "wrap_node"]


def __getattr__(name: str) -> object:
    if name != "StatePlaneMiddleware":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    # Middleware lives in langchain, which langgraph does not install.
    try:
        from stateplane_langgraph.middleware import StatePlaneMiddleware
    except ImportError as error:
        raise MissingExtraError.naming("langgraph", error) from None
    return StatePlaneMiddleware
