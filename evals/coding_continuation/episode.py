"""A recorded episode: what was said and done, and the answers. Nothing in it is StatePlane's."""

from typing import Any, NamedTuple

from pydantic import BaseModel

from evals.coding_continuation.scorer import Answers
from evals.messages import Message


class ApiCall(NamedTuple):
    """What the agent's host tells the session. The turn's messages say the same."""

    method: str
    arguments: dict[str, Any]


class Turn(BaseModel):
    messages: list[Message] = []
    # The new text of each file that the turn changed; None for a deleted one.
    changes: dict[str, str | None] = {}
    api_calls: list[ApiCall] = []
    restarts: bool = False


class Episode(BaseModel):
    family: str
    number: int
    files: dict[str, str]
    turns: list[Turn]
    # The user's message at the stop. Every prompt ends with it, outside the budget.
    request: str
    answers: Answers

    @property
    def id(self) -> str:
        return f"{self.family}-{self.number:02}"

    @property
    def messages(self) -> list[Message]:
        return [message for turn in self.turns for message in turn.messages]
