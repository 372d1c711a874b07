"""What one tool call did, as far as its arguments and its output tell."""

from dataclasses import dataclass
from typing import Literal

from stateplane_core.events.payloads import DecisionMade, FileChanged, PlanSet

Kind = Literal["shell", "view", "search", "edit", "plan", "other"]


@dataclass(frozen=True)
class Written:
    path: str
    new: str
    old: str = ""
    whole: bool = False


@dataclass(frozen=True)
class Reading:
    kind: Kind = "other"
    summary: str = ""
    outcome: str = ""
    output: str = ""
    exit_code: int | None = None
    failed: bool = False
    viewed: tuple[str, ...] = ()
    shows_source: bool = False
    edits: tuple[FileChanged, ...] = ()
    failed_edits: tuple[str, ...] = ()
    current_file: str | None = None
    may_write: bool = True
    written: tuple[Written, ...] = ()
    branch_payloads: tuple[PlanSet | DecisionMade, ...] = ()
