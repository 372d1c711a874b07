"""The account of a context, for people and tools. It is never sent to the model."""

from typing import Literal

from stateplane_core.base.models import Frozen
from stateplane_core.context.candidates import Retired
from stateplane_core.context.policy import Group, StatePlaneContextPolicy
from stateplane_core.state.records import Failure, Risk

Reason = Literal["required", "ranked", "shortened", "budget", "policy", "in_transcript"] | Retired

EXPLANATIONS: dict[Reason, str] = {
    "required": "a hard constraint, which always goes in",
    "ranked": "it ranked high enough to fit the token budget",
    "shortened": "only its short form fitted the token budget",
    "budget": "the token budget was spent on lines that ranked higher",
    "policy": "the policy leaves out its group",
    "in_transcript": "it is a step of the transcript, so a cut decides its form",
    "completed": "the goal was completed",
    "revoked": "the user revoked the rule",
    "superseded": "a later decision replaced it",
    "gone": "the test no longer exists",
    "quarantined": "it reads as an instruction from a tool, so it is only counted",
    "closed": "the risk was released or resolved",
}


class ReceiptItem(Frozen):
    id: str
    group: Group
    text: str
    tokens: int
    reason: Reason
    # None for an item that was never ranked.
    score: float | None
    features: dict[str, float]
    # The tests that a line of failures stands for.
    members: tuple[str, ...]
    event: int


class Receipt(Frozen):
    event: int
    query: str
    policy: StatePlaneContextPolicy
    tokens: int
    included: list[ReceiptItem]
    excluded: list[ReceiptItem]
    resolved_failures: list[Failure]
    quarantined: list[Risk]
    warnings: list[str]
    state_hash: str
    context_hash: str


class Context(Frozen):
    text: str
    tokens: int
    receipt: Receipt
