"""The tools that a model is offered, defined once for both adapters and for MCP.

They act with the agent's authority: none can set a goal or a rule.
"""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from pydantic import Field, ValidationError

from stateplane_core.base.errors import StatePlaneError
from stateplane_core.base.models import Frozen, Name, explain
from stateplane_core.base.text import counted
from stateplane_core.engine.direct import DirectCall
from stateplane_core.events.envelope import NOBODY, Origin
from stateplane_core.events.payloads import PlanSet
from stateplane_core.recording.recorder import RECALL_TOOL
from stateplane_core.session import StatePlaneSession, engine_of


class Answer(NamedTuple):
    text: str
    failed: bool = False

    @classmethod
    def error(cls, cause: str) -> "Answer":
        # Many message formats have no flag for a failure, so the model is told in words too.
        return cls(f"Error: {cause}", failed=True)


@dataclass(frozen=True)
class ModelTool:
    """Offer it to the model by its `name`, its `description` and its JSON `schema()`."""

    name: str
    description: str
    arguments: type[Frozen]
    act: Callable[[StatePlaneSession, Any, Origin], str]

    def schema(self) -> dict[str, Any]:
        return self.arguments.model_json_schema()

    def answer(
        self,
        session: StatePlaneSession,
        arguments: str | Mapping[str, Any] | None,
        origin: Origin = NOBODY,
    ) -> Answer:
        """Bad arguments and store errors come back as answers, for the model to act on."""
        try:
            given = json.loads(arguments or "{}") if isinstance(arguments, str) else arguments or {}
            if isinstance(given, Mapping):
                # Strict schemas make a model send null for what it leaves out.
                given = {name: value for name, value in given.items() if value is not None}
            return Answer(self.act(session, self.arguments.model_validate(given), origin))
        except json.JSONDecodeError as error:
            cause = f"the arguments are not valid JSON ({error}). Call {self.name} again."
        except ValidationError as error:
            cause = f"invalid arguments: {explain(error)}. Fix them and call {self.name} again."
        except StatePlaneError as error:
            cause = str(error)
        return Answer.error(cause)


class Recall(Frozen):
    query: Name = Field(description="An id such as out-12, or a few words to search for.")
    page: int = Field(default=1, ge=1, description="Which page of a long answer.")


class Decide(Frozen):
    title: Name = Field(description="The decision in one line that makes sense alone.")
    rationale: str = Field(default="", description="Why.")
    applies_to: list[str] = Field(default_factory=list, description="Paths that it concerns.")
    supersedes: str | None = Field(
        default=None, description="The exact title of an earlier decision that this replaces."
    )


class Subtask(Frozen):
    title: Name
    status: Literal["pending", "in_progress", "done"]


class Plan(Frozen):
    subtasks: list[Subtask] = Field(description="The whole plan in order, finished steps too.")


class Ask(Frozen):
    query: str = Field(default="", description="What you are about to work on.")


def _recall(session: StatePlaneSession, given: Recall, _: Origin) -> str:
    return session.recall(given.query, given.page)


def _decide(session: StatePlaneSession, given: Decide, _: Origin) -> str:
    session.record_decision(**given.model_dump())
    return "Decision recorded."


def _plan(session: StatePlaneSession, given: Plan, origin: Origin) -> str:
    DirectCall(engine_of(session), "record_subtasks", origin=origin).add(
        PlanSet, subtasks=[subtask.model_dump() for subtask in given.subtasks]
    )
    remaining = sum(subtask.status != "done" for subtask in given.subtasks)
    return f"Plan recorded: {counted(remaining, 'subtask')} remaining."


def _context(session: StatePlaneSession, given: Ask, _: Origin) -> str:
    engine = engine_of(session)
    engine.settled()
    # No adapter reports this agent's edits, so look for them now.
    engine.recorder.sync_disk()
    return session.context(given.query).text


AGENT_TOOLS = (
    ModelTool(
        RECALL_TOOL,
        "Read an earlier tool output that is no longer in the conversation, by its id or by words.",
        Recall,
        _recall,
    ),
    ModelTool(
        "stateplane_record_decision",
        "Record a decision, so that it is still known after old steps leave the conversation.",
        Decide,
        _decide,
    ),
    ModelTool(
        "stateplane_update_plan",
        "Replace your plan. Call it again whenever a subtask starts or is done.",
        Plan,
        _plan,
    ),
)
CONTEXT_TOOL = ModelTool(
    "stateplane_context",
    "Get the task's current state: the user's rules, failing tests, changed files and the plan.",
    Ask,
    _context,
)
