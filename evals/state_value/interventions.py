"""The ways in which the lab changes a prompt. Each is a public policy and nothing more."""

from collections.abc import Mapping
from typing import Any

from evals.errors import EvalError

# Arguments of StatePlaneContextPolicy.
Options = Mapping[str, Any]

GROUPS = (
    *("constraints", "active_goals", "open_failures", "resolved_failure_notes", "subtasks"),
    *("decisions", "procedures", "touched_files", "tool_evidence", "safety_notes", "risks"),
    *("generic_facts", "episodes"),
)
BASE = "compact"
EVERYTHING = "all_groups"
# The default policy leaves it out, so its ablation starts from every group.
_OFF_BY_DEFAULT = "resolved_failure_notes"
BUDGETS = (300, 1_000, 4_000)


def without(group: str) -> str:
    return f"no_{group}"


def with_it(group: str) -> str:
    """The intervention that a group's ablation differs from in that group alone."""
    return EVERYTHING if group == _OFF_BY_DEFAULT else BASE


def capped(budget: int) -> str:
    return f"max_{budget}_tokens"


INTERVENTIONS: dict[str, Options] = {
    BASE: {},
    "minimal": {"include_groups": ["constraints", "active_goals"]},
    "none": {"include_groups": []},
    "constraints_open_failures": {"include_groups": ["constraints", "open_failures"]},
    EVERYTHING: {"include_groups": GROUPS},
    **{without(group): {"exclude_groups": [group]} for group in GROUPS},
    **{capped(budget): {"token_budget": budget} for budget in BUDGETS},
}


def chosen(names: str) -> list[str]:
    """From `all` or a list with commas. What they are compared with is added."""
    asked = {name.strip() for name in names.split(",")}
    if unknown := sorted(asked - {"all", *INTERVENTIONS}):
        raise EvalError(
            f"there is no intervention {unknown[0]!r}. "
            f"Use all, or some of these with commas between: {', '.join(INTERVENTIONS)}."
        )
    asked |= {BASE, *(with_it(group) for group in GROUPS if without(group) in asked)}
    return [name for name in INTERVENTIONS if name in asked or "all" in asked]
