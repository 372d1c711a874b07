"""The agent's plans and decisions, from the arguments of its tools."""

import re
from collections.abc import Mapping
from typing import Any, Literal

from stateplane_core.base.text import json_in
from stateplane_core.events.payloads import DecisionMade, PlanSet, Subtask, SubtaskChanged

_TITLES = ("title", "step", "content", "task", "text", "description", "name")
_STATUSES: dict[str, Literal["in_progress", "done"]] = {
    **dict.fromkeys(["done", "completed", "complete", "finished"], "done"),
    **dict.fromkeys(["in_progress", "active", "doing", "started"], "in_progress"),
}
_PLAN_LISTS = ("subtasks", "todos", "plan", "task_list", "tasks", "steps", "items")
_PLAN_WORDS = frozenset({"plan", "todo", "todos", "todowrite", "subtasks", "tracker"})
_NEW_TASK = re.compile(r'Task #(\d{1,9}) created|\{\s*+"task": ?\{\s*+"id": ?"(\d{1,9})"')
_NO_SUCH_TASK = re.compile(r'Task (?:#\S{1,20} )?not found|\{\s*+"success": ?false')


def note_from(
    words: list[str], arguments: Mapping[str, Any], output: str
) -> PlanSet | SubtaskChanged | DecisionMade | None:
    """`words` are those of the tool's name."""
    if words[-3:] == ["stateplane", "record", "decision"]:
        return decision_from(arguments)
    if words == ["task", "create"]:
        return _new_task(arguments, output)
    if words == ["task", "update"]:
        return None if _NO_SUCH_TASK.match(output) else _changed_task(arguments)
    if _PLAN_WORDS.isdisjoint(words) or arguments.get("command") == "view":
        return None
    # These give part of a plan, or none, and what we keep is the whole.
    if {"add", "append", "read", "get", "delete"}.intersection(words) or arguments.get("merge"):
        return None
    return next(filter(None, (plan_from(arguments.get(key)) for key in _PLAN_LISTS)), None)


def _new_task(arguments: Mapping[str, Any], output: str) -> SubtaskChanged | None:
    """Only the number is taken from the output."""
    created, title = _NEW_TASK.match(output), arguments.get("subject")
    if not created or not _is_filled(title):
        return None
    return SubtaskChanged(id=created[1] or created[2], title=title, is_new=True)


def _changed_task(arguments: Mapping[str, Any]) -> SubtaskChanged | None:
    number, title = arguments.get("taskId"), arguments.get("subject")
    status = str(arguments.get("status"))
    if not isinstance(number, str | int):
        return None
    return SubtaskChanged(
        id=str(number),
        title=title if _is_filled(title) else None,
        status="pending" if status == "pending" else _STATUSES.get(status),
        is_deleted=status == "deleted",
    )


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
    is_list = isinstance(value, str) and value.startswith("[")
    decoded = json_in(str(value)) if is_list else None
    return value if decoded is None else decoded


def _is_filled(value: object) -> bool:
    return isinstance(value, str) and bool(value.strip())
