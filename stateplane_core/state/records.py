"""The frozen records that make up state. A record's `event` is the last one to touch it."""

from typing import Literal

from pydantic import Field, JsonValue

from stateplane_core.base.models import Frozen
from stateplane_core.events.payloads import (
    CallKind,
    Change,
    CommandCleared,
    CommandFailed,
    ItemKind,
    RiskStatus,
    RunSource,
    Severity,
    Strength,
    Subtask,
)


class Goal(Frozen):
    title: str
    description: str
    event: int


class Constraint(Frozen):
    key: str
    text: str
    value: JsonValue
    strength: Strength
    protects: tuple[str, ...]
    # New files may be added where it protects.
    allow_new: bool = False
    event: int


class Violation(Frozen):
    """A protected path that differs from what it was when its rule was set."""

    key: str
    path: str
    # "" if the file did not exist, None if its content is unknown.
    original_hash: str | None
    confirmed: bool
    event: int


class Edits(Frozen):
    path: str
    count: int


class Failure(Frozen):
    test_id: str
    status: Literal["open", "resolved", "gone"] = "open"
    file: str | None
    name: str | None
    error_type: str
    message: str
    location: str | None
    framework: str
    source: RunSource
    times_failed: int = 1
    skipped: bool = False
    flaky: bool = False
    regressed: bool = False
    # It failed before the first edit, or with every edit undone, and has not been fixed since.
    preexisting: bool = False
    # For a regression: the files patched between the pass and the new failure.
    patched_since_pass: tuple[str, ...] = ()
    # Edits after which the test failed again with the same error.
    tried: tuple[Edits, ...] = ()
    first_event: int
    event: int


class CommandError(Frozen):
    command: str
    error_type: str
    message: str
    location: str | None
    checker: str = ""
    file: str | None = None
    event: int


def error_key(error: CommandError | CommandFailed | CommandCleared) -> str:
    return f"{error.checker}:{error.file}" if error.file else error.command


class TestRun(Frozen):
    command: str
    source: RunSource
    exit_code: int | None = None
    passed: int | None = None
    failed: int | None = None
    finished: bool
    running: str | None = None
    error: str | None = None
    left_out: tuple[str, ...] = ()
    # A tool call's output has been matched with this run of the plugin.
    claimed: bool = False
    started_event: int
    event: int


class TouchedFile(Frozen):
    path: str
    # Against the file as the session found it.
    change: Change
    old_path: str | None
    summary: str
    # "" if the file did not exist, None if its content is unknown.
    original_hash: str | None
    hash: str | None
    added_lines: int | None
    removed_lines: int | None
    edits: int
    confirmed: bool
    event: int


class ViewedFile(Frozen):
    path: str
    event: int


class Decision(Frozen):
    title: str
    rationale: str
    applies_to: tuple[str, ...]
    superseded_by: str | None = None
    event: int


class Procedure(Frozen):
    name: str
    command: str
    description: str
    success_count: int
    # Taken from a test run that passed, and not recorded by anyone.
    learned: bool = False
    event: int


class Action(Frozen):
    """A finished tool call. Its output is recalled by its event number."""

    tool: str
    kind: CallKind = "other"
    summary: str
    outcome: str
    exit_code: int | None
    failed: bool
    failed_edits: tuple[str, ...]
    signature: str
    # How often it has given this result since a file last changed.
    times: int
    event: int


class Process(Frozen):
    """A command that has outlived its call. `event` is that call's."""

    id: str
    command: str
    cwd: str | None
    # The evidence that holds its output so far. None stands for a part that was left out.
    outputs: tuple[str | None, ...] = ()
    exit_code: int | None = None
    event: int


class Evidence(Frozen):
    """A stored tool output."""

    id: str
    hash: str
    source: str
    excerpt: str
    event: int


class Risk(Frozen):
    id: str
    title: str
    description: str
    severity: Severity
    status: RiskStatus
    event: int


class Observation(Frozen):
    text: str
    event: int


class Dismissal(Frozen):
    """The user took an item out of the state. A dismissed failure is not a fixed one."""

    kind: ItemKind
    name: str
    event: int


class Usage(Frozen):
    """Tokens over all model calls."""

    # Our estimates: of what was sent, and of what the whole transcript would have taken.
    prompts: int = 0
    sent_tokens: int = 0
    full_tokens: int = 0
    last_prompt_event: int = 0
    # The provider's own counts, over the calls for which it gave them.
    reported_prompts: int = 0
    input_tokens: int = 0
    cached_tokens: int = 0
    output_tokens: int = 0


class State(Frozen):
    """A session after one event, as one workspace and one branch see it."""

    event: int
    workspace: str
    branch: str
    goals: list[Goal]
    completed_goals: list[Goal]
    constraints: list[Constraint]
    revoked_constraints: list[Constraint]
    violations: list[Violation]
    open_failures: list[Failure]
    resolved_failures: list[Failure]
    gone_failures: list[Failure]
    flaky_tests: list[str]
    test_runs: list[TestRun]
    command_errors: list[CommandError]
    current_error: CommandError | None
    touched_files: list[TouchedFile]
    viewed_files: list[ViewedFile]
    current_file: str | None
    decisions: list[Decision]
    superseded_decisions: list[Decision]
    procedures: list[Procedure]
    subtasks: list[Subtask]
    actions: list[Action]
    evidence: list[Evidence]
    risks: list[Risk]
    observations: list[Observation]
    gaps: list[str]
    dismissed: list[Dismissal] = Field(default_factory=list)
    usage: Usage


def recall_id(event: int) -> str:
    return f"out-{event}"
