"""Everything that the reducer knows: all workspaces and branches of one session.

Each dict is in the order of last change, and holds only frozen records, so a copy of the dicts is
a safe draft.
"""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from itertools import islice
from typing import TypeVar

from stateplane_core.events.envelope import MAIN_BRANCH
from stateplane_core.events.payloads import FileChanged, Subtask, Watch
from stateplane_core.state.records import (
    Action,
    CommandError,
    Constraint,
    Decision,
    Dismissal,
    Evidence,
    Failure,
    Goal,
    Observation,
    Procedure,
    Process,
    Risk,
    TestRun,
    TouchedFile,
    Usage,
    ViewedFile,
    Violation,
)

K = TypeVar("K")
V = TypeVar("V")

# Caps on the groups that grow with history. The log keeps all.
RECENT = 50
HISTORY = 500
# That a failure names as tried, or as patched since it passed.
MOST_PATHS = 10

# The key in `Disk.files` of the workspace's place in its repository, if that is not the root.
SUBFOLDER = "."


@dataclass
class Disk:
    """The workspace as last seen: a commit, and the hash of each file that differs from it."""

    head: str | None = None
    files: dict[str, str] = field(default_factory=dict)
    event: int = 0
    watch: Watch = field(default_factory=Watch)


@dataclass
class WorkspaceLedger:
    open_failures: dict[str, Failure] = field(default_factory=dict)
    resolved_failures: dict[str, Failure] = field(default_factory=dict)
    gone_failures: dict[str, Failure] = field(default_factory=dict)
    # For a failure seen in a file that had been changed: that file's hash at the time, if known.
    failed_in: dict[str, str | None] = field(default_factory=dict)
    # What the changed files held at each failing run, and for a fixed test, when it last failed.
    trees: dict[int, str] = field(default_factory=dict)
    failed_on: dict[str, str] = field(default_factory=dict)
    flaky_tests: dict[str, int] = field(default_factory=dict)
    test_runs: dict[int, TestRun] = field(default_factory=dict)
    learned_procedures: dict[str, Procedure] = field(default_factory=dict)
    command_errors: dict[str, CommandError] = field(default_factory=dict)
    touched_files: dict[str, TouchedFile] = field(default_factory=dict)
    # The patch whose summary each touched file shows.
    summarized_by: dict[str, FileChanged] = field(default_factory=dict)
    viewed_files: dict[str, ViewedFile] = field(default_factory=dict)
    patches: dict[int, str] = field(default_factory=dict)
    violations: dict[str, Violation] = field(default_factory=dict)
    actions: dict[int, Action] = field(default_factory=dict)
    evidence: dict[str, Evidence] = field(default_factory=dict)
    processes: dict[str, Process] = field(default_factory=dict)
    dismissed: dict[int, Dismissal] = field(default_factory=dict)
    hidden_files: dict[str, int] = field(default_factory=dict)
    dismissed_failures: dict[str, Failure] = field(default_factory=dict)
    dismissed_violations: dict[str, Violation] = field(default_factory=dict)
    # Paths as they were given to `git add`, with that call's event.
    staged: dict[str, int] = field(default_factory=dict)
    committed: dict[str, int] = field(default_factory=dict)
    current_file: str | None = None
    # The event of the user's newest request.
    last_request: int = 0
    # The newest call that ran `cd`, and where that led.
    last_cd: tuple[int, str] = (0, ".")
    disk: Disk = field(default_factory=Disk)
    # The line that its agent is on, so that a rewind in another workspace does not move it.
    branch: str | None = None
    # Those of `patches` that came with others' commits.
    incoming_patches: dict[int, str] = field(default_factory=dict)
    # For each file that such a patch changed: its hash as the session found it, and now.
    incoming_files: dict[str, tuple[str | None, str | None]] = field(default_factory=dict)
    # By path and hash, for a version that git may bring back: its hash without the agent's work.
    originals: dict[str, str] = field(default_factory=dict)
    # Stored texts: a content's copy by its hash, and what calls have claimed of a file by its path.
    copies: dict[str, str] = field(default_factory=dict)
    claimed: dict[str, str] = field(default_factory=dict)

    def changed_contents(self) -> dict[str, str]:
        """The hash of each file that differs from how the session found it, whoever changed it."""
        own = {path: (file.original_hash, file.hash) for path, file in self.touched_files.items()}
        both = (own | self.incoming_files).items()
        return {path: now for path, (start, now) in both if now is not None and now != start}

    def draft(self) -> WorkspaceLedger:
        draft = replace(self, disk=replace(self.disk, files=dict(self.disk.files)))
        vars(draft).update({name: dict(d) for name, d in vars(self).items() if isinstance(d, dict)})
        return draft


@dataclass
class BranchLedger:
    decisions: dict[str, Decision] = field(default_factory=dict)
    superseded_decisions: dict[str, Decision] = field(default_factory=dict)
    # Each workspace's plan, and the one that they shared in release 0.1.0.
    plans: dict[str, tuple[Subtask, ...]] = field(default_factory=dict)
    subtasks: tuple[Subtask, ...] = ()
    parent: str | None = None
    forked_at: int = 0


@dataclass(frozen=True)
class Request:
    """A message of the user's and the closing answer to it, by the hashes of their texts."""

    event: int
    conversation: str
    workspace: str
    branch: str
    text: str
    answer: str | None = None
    answer_event: int = 0
    answer_branch: str = ""


@dataclass(frozen=True)
class Conversation:
    branch: str
    newest_request: int


@dataclass
class Ledger:
    event: int = 0
    active_branch: str = MAIN_BRANCH
    goals: dict[str, Goal] = field(default_factory=dict)
    completed_goals: dict[str, Goal] = field(default_factory=dict)
    constraints: dict[str, Constraint] = field(default_factory=dict)
    revoked_constraints: dict[str, Constraint] = field(default_factory=dict)
    # The repository's rules as they were last taken up, and as the user last asked for them.
    rules_hash: str = ""
    rules_synced: tuple[str, str] | None = None
    rules_unread: bool = False
    procedures: dict[str, Procedure] = field(default_factory=dict)
    risks: dict[str, Risk] = field(default_factory=dict)
    observations: dict[str, Observation] = field(default_factory=dict)
    # Of each workspace's or sub-agent's plan, by the numbers that its host gave them.
    subtask_titles: dict[str, dict[str, str]] = field(default_factory=dict)
    gaps: dict[int, str] = field(default_factory=dict)
    usage: Usage = field(default_factory=Usage.model_construct)
    workspaces: dict[str, WorkspaceLedger] = field(default_factory=dict)
    branches: dict[str, BranchLedger] = field(default_factory=dict)
    sub_agent_plans: dict[str, tuple[Subtask, ...]] = field(default_factory=dict)
    # Never capped: the user's words hold rules.
    requests: dict[int, Request] = field(default_factory=dict)
    conversations: dict[str, Conversation] = field(default_factory=dict)

    def branch_of(self, workspace: str) -> str:
        space = self.workspaces.get(workspace)
        return (space and space.branch) or self.active_branch

    def workspace(self, name: str) -> WorkspaceLedger:
        """For reading: an unknown workspace is empty, and is not added."""
        return self.workspaces.get(name) or WorkspaceLedger()


def put(group: dict[K, V], key: K, value: V, cap: int | None = None) -> None:
    """Add or replace an entry as the newest."""
    group.pop(key, None)
    group[key] = value
    if cap is not None and len(group) > cap:
        trim(group, cap)


def trim(group: dict[K, V], cap: int) -> None:
    for key in list(islice(group, max(0, len(group) - cap))):
        del group[key]
