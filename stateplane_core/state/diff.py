"""The typed difference between two states."""

from collections.abc import Callable, Hashable
from operator import attrgetter
from typing import Any, TypeVar

from pydantic import Field

from stateplane_core.base.models import Frozen
from stateplane_core.events.payloads import Subtask
from stateplane_core.state.records import (
    Action,
    CommandError,
    Constraint,
    Decision,
    Dismissal,
    Failure,
    Goal,
    Observation,
    Procedure,
    Risk,
    State,
    TestRun,
    TouchedFile,
    Violation,
)

R = TypeVar("R")


class StateDiff(Frozen):
    """What happened after event `start`, up to and including event `end`."""

    start: int
    end: int
    goals_added: list[Goal]
    goals_completed: list[Goal]
    constraints_added: list[Constraint]
    constraints_removed: list[Constraint]
    violations_added: list[Violation]
    violations_cleared: list[Violation]
    failures_opened: list[Failure]
    failures_changed: list[Failure]
    failures_resolved: list[Failure]
    failures_gone: list[Failure]
    errors_raised: list[CommandError]
    errors_cleared: list[CommandError]
    test_runs: list[TestRun]
    files_changed: list[TouchedFile]
    decisions_added: list[Decision]
    decisions_removed: list[Decision]
    procedures_added: list[Procedure]
    # The new plan, or None if it is the same.
    subtasks: list[Subtask] | None
    actions: list[Action]
    risks_changed: list[Risk]
    observations_added: list[Observation]
    dismissed: list[Dismissal] = Field(default_factory=list)


def diff(before: State, after: State) -> StateDiff:
    def added(group: str, *identity: str) -> list[Any]:
        return _only_in(getattr(after, group), getattr(before, group), attrgetter(*identity))

    def removed(group: str, *identity: str) -> list[Any]:
        return _only_in(getattr(before, group), getattr(after, group), attrgetter(*identity))

    opened = added("open_failures", "test_id")
    differing = added("open_failures", "test_id", "error_type", "message", "skipped", "tried")
    rule = ("key", "text", "strength", "protects", "allow_new")
    return StateDiff.model_construct(
        start=before.event,
        end=after.event,
        goals_added=added("goals", "title"),
        goals_completed=added("completed_goals", "title"),
        constraints_added=added("constraints", *rule),
        constraints_removed=removed("constraints", *rule),
        violations_added=added("violations", "key", "path"),
        violations_cleared=removed("violations", "key", "path"),
        failures_opened=opened,
        failures_changed=_only_in(differing, opened, attrgetter("test_id")),
        failures_resolved=added("resolved_failures", "test_id", "event"),
        failures_gone=added("gone_failures", "test_id", "event"),
        errors_raised=added("command_errors", "command", "file", "message"),
        errors_cleared=removed("command_errors", "command", "file"),
        test_runs=added("test_runs", "event"),
        files_changed=added("touched_files", "path", "event"),
        decisions_added=added("decisions", "title"),
        decisions_removed=removed("decisions", "title"),
        procedures_added=added("procedures", "name", "command"),
        subtasks=None if before.subtasks == after.subtasks else after.subtasks,
        actions=added("actions", "event"),
        risks_changed=added("risks", "id", "status"),
        observations_added=added("observations", "text"),
        dismissed=added("dismissed", "event"),
    )


def _only_in(ours: list[R], theirs: list[R], identity: Callable[[R], Hashable]) -> list[R]:
    if ours == theirs:
        return []
    known = set(map(identity, theirs))
    return [record for record in ours if identity(record) not in known]
