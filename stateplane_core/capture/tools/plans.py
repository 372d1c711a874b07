"""Plans and decisions, from the arguments that the agent gave to a tool."""

import json
import re
from collections.abc import Mapping
from typing import Any, Literal

from stateplane_core.events.payloads import DecisionMade, PlanSet, Subtask

_TITLES = ("title", "step", "content", "task", "text", "description", "name")
_STATUSES: dict[str, Literal["in_progress", "done"]] = {
    **dict.fromkeys(["done", "completed", "complete", "finished"], "done"),
    **dict.fromkeys(["in_progress", "active", "doing", "started"], "in_progress"),
}


def plan_from(items: object) -> PlanSet | None:
    """None unless every item is a step: half a plan would drop the rest."""
    items = _decoded(items)
    if not isinstance(items, list | tuple):
        return None
    subtasks = []
    for item in items:
        fields = item if isinstance(item, Mapping) else {"title": item}
        title = next((fields[key] for key in _TITLES if _is_filled(fields.get(key))), None)
        if title is None:
            return None
        status = re.sub("[ -]", "_", str(fields.get("status", "")).lower())
        if fields.get("done") is True or fields.get("completed") is True:
            status = "done"
        if status not in ("cancelled", "canceled"):
            subtasks.append(Subtask(title=title, status=_STATUSES.get(status, "pending")))
    return PlanSet(subtasks=tuple(subtasks))


def decision_from(arguments: Mapping[str, Any]) -> DecisionMade | None:
    if not _is_filled(arguments.get("title")):
        return None
    rationale, supersedes = arguments.get("rationale"), arguments.get("supersedes")
    paths = _decoded(arguments.get("applies_to"))
    return DecisionMade(
        title=arguments["title"],
        rationale=rationale if isinstance(rationale, str) else "",
        applies_to=tuple(filter(_is_filled, paths if isinstance(paths, list | tuple) else [paths])),
        supersedes=supersedes if _is_filled(supersedes) else None,
    )


def _decoded(value: object) -> Any:
    """Models sometimes send a list as its JSON text."""
    try:
        return json.loads(value) if isinstance(value, str) and value.startswith("[") else value
    except (ValueError, RecursionError):
        return value


def _is_filled(value: object) -> bool:
    return isinstance(value, str) and bool(value.strip())
