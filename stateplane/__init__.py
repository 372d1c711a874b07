"""Typed state in place of the transcript, for long-running coding agents.

PYTEST_DONT_REWRITE
"""

from stateplane_core.capture.call import ToolCall
from stateplane_core.capture.hooks import hookimpl
from stateplane_core.context.policy import StatePlaneContextPolicy
from stateplane_core.errors import StatePlaneError
from stateplane_core.session import StatePlaneSession

__all__ = [
    "StatePlaneContextPolicy",
    "StatePlaneError",
    "StatePlaneSession",
    "ToolCall",
    "hookimpl",
]
