"""Typed state in place of the transcript, for long-running coding agents.

PYTEST_DONT_REWRITE
"""

from stateplane_core.base.errors import StatePlaneError
from stateplane_core.capture.call import ToolCall
from stateplane_core.context.policy import StatePlaneContextPolicy
from stateplane_core.context.receipt import Context, Receipt, ReceiptItem
from stateplane_core.events.payloads import Subtask
from stateplane_core.recording.hook import hookimpl
from stateplane_core.session import StatePlaneSession
from stateplane_core.state.diff import StateDiff
from stateplane_core.state.records import (
    Action,
    CommandError,
    Constraint,
    Decision,
    Dismissal,
    Edits,
    Evidence,
    Failure,
    Goal,
    Observation,
    Procedure,
    Risk,
    State,
    TestRun,
    TouchedFile,
    Usage,
    ViewedFile,
    Violation,
)

__all__ = [
    "Action",
    "CommandError",
    "Constraint",
    "Context",
    "Decision",
    "Dismissal",
    "Edits",
    "Evidence",
    "Failure",
    "Goal",
    "Observation",
    "Procedure",
    "Receipt",
    "ReceiptItem",
    "Risk",
    "State",
    "StateDiff",
    "StatePlaneContextPolicy",
    "StatePlaneError",
    "StatePlaneSession",
    "Subtask",
    "TestRun",
    "ToolCall",
    "TouchedFile",
    "Usage",
    "ViewedFile",
    "Violation",
    "hookimpl",
]
