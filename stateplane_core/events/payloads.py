"""What can happen in a session.

This is a stored format. Fields that hold their default are not written, so a released default
never changes, and a new field needs one.
"""

from typing import Any, ClassVar, Literal

from pydantic import Field, JsonValue, NonNegativeInt, StrictBool, model_validator

from stateplane_core.base.models import Frozen, Name, Text
from stateplane_core.base.text import fingerprint

Authority = Literal["user", "agent", "tool", "system"]
# Edited files, noted a plan or a decision, only showed files, or did anything else.
CallKind = Literal["edit", "note", "read", "other"]
Change = Literal["created", "modified", "deleted", "renamed", "reverted"]
ItemKind = Literal["failure", "error", "violation", "file", "risk"]
RunSource = Literal["api", "plugin", "console", "junit"]
Severity = Literal["low", "medium", "high", "critical"]
RiskStatus = Literal["open", "quarantined", "flagged", "released", "resolved"]
Strength = Literal["hard", "soft"]
# What a patch's summary tells: a line that it quotes, what a script edits, or a move of git's.
SummaryKind = Literal["text", "line", "script", "stash", "unstash"]


class Payload(Frozen):
    type: ClassVar[str]
    # Fixed by the class, so no text can raise its own authority.
    authority: ClassVar[Authority]
    # An older release skips a kind, field or Literal value that it does not know. This makes it
    # refuse the session instead: True for any part of the event, or the fields that matter.
    unsafe_to_skip: ClassVar[bool | tuple[str, ...]] = False

    def lookup_keys(self) -> tuple[str, ...]:
        """The keys under which the store finds this event again."""
        return ()

    def blob_hashes(self) -> tuple[str, ...]:
        """The texts that are stored beside this event."""
        return ()


class GoalSet(Payload):
    type = "goal_set"
    authority = "user"
    title: Name
    description: Text = ""


class GoalCompleted(Payload):
    type = "goal_completed"
    authority = "user"
    title: Name


class ConstraintSet(Payload):
    type = "constraint_set"
    authority = "user"
    key: Name
    text: Name
    value: JsonValue = None
    strength: Strength = "hard"
    protects: tuple[Name, ...] = ()
    allow_new: StrictBool = False


class RulesRead(Payload):
    """The repository's rules file was taken up, or could not be."""

    type = "rules_read"
    authority = "system"
    hash: str = ""
    failed: bool = False
    # At the user's word, and not because the session was new.
    is_synced: bool = False
    # For a sync: the hash of the committed file. The user's word holds until that one changes.
    committed: str = ""

    def lookup_keys(self) -> tuple[str, ...]:
        return ("rules",)


class Dismissed(Payload):
    type = "dismissed"
    authority = "user"
    kind: ItemKind
    key: Text
    name: Text


class ConstraintRevoked(Payload):
    type = "constraint_revoked"
    authority = "user"
    key: Name


class RiskReleased(Payload):
    type = "risk_released"
    authority = "user"
    id: Name


class DecisionMade(Payload):
    type = "decision_made"
    authority = "agent"
    title: Name
    rationale: Text = ""
    applies_to: tuple[Text, ...] = ()
    supersedes: Text | None = None


class Subtask(Frozen):
    title: Name
    status: Literal["pending", "in_progress", "done"] = "pending"


class Scoped(Frozen):
    """It holds a plan. Release 0.1.0 stored no scope, and had one plan for all workspaces."""

    scope: Literal["session", "workspace"] = "session"

    @model_validator(mode="before")
    @classmethod
    def _scope_stated(cls, fields: Any) -> Any:
        return {"scope": "workspace", **fields} if isinstance(fields, dict) else fields


class PlanSet(Payload, Scoped):
    type = "plan_set"
    authority = "agent"
    subtasks: tuple[Subtask, ...]


class Spoken(Frozen):
    conversation: Text
    # The same words at the same point have the same key, and count once.
    key: str


class UserSaid(Payload, Spoken):
    type = "user_said"
    authority = "user"
    # The hash of the words, which are stored beside the log so that they can be pruned.
    text: str

    def lookup_keys(self) -> tuple[str, ...]:
        return (f"said:{self.key}",)

    def blob_hashes(self) -> tuple[str, ...]:
        return (self.text,)


class AgentSaid(Payload, Spoken):
    type = "agent_said"
    authority = "agent"
    text: str
    # An answer ends a turn, a remark goes with tool calls, and a task starts a sub-agent.
    kind: Literal["answer", "remark", "task"] = "answer"
    # The first call that a remark went with, if that was logged before it.
    call: int | None = None

    def lookup_keys(self) -> tuple[str, ...]:
        answered = [f"answered:{self.conversation}"] if self.kind == "answer" else []
        return (f"said:{self.key}", *answered)

    def blob_hashes(self) -> tuple[str, ...]:
        return (self.text,)


class HostCompacted(Payload, Spoken):
    """The host replaced the conversation so far with a summary of its own."""

    type = "host_compacted"
    authority = "system"
    text: str | None = None

    def lookup_keys(self) -> tuple[str, ...]:
        return (f"said:{self.key}",)

    def blob_hashes(self) -> tuple[str, ...]:
        return (self.text,) if self.text else ()


class SubtaskChanged(Payload):
    """For a host that numbers a plan's steps, and changes one at a time."""

    type = "subtask_changed"
    authority = "agent"
    id: Text
    title: Name | None = None
    status: Literal["pending", "in_progress", "done"] | None = None
    is_new: bool = False
    is_deleted: bool = False


class ProcedureSet(Payload):
    type = "procedure_set"
    authority = "agent"
    name: Name
    command: Name
    description: Text = ""
    success_count: NonNegativeInt = 0


class RiskRaised(Payload):
    type = "risk_raised"
    authority = "tool"
    id: Name
    title: Name
    description: Text = ""
    severity: Severity = "medium"
    status: RiskStatus = "open"


class Observed(Payload):
    type = "observed"
    authority = "tool"
    text: Name
    evidence: str | None = None

    def blob_hashes(self) -> tuple[str, ...]:
        return (self.evidence,) if self.evidence else ()


class TestFailure(Frozen):
    test_id: Name
    file: Text | None = None
    name: Text | None = None
    error_type: Text = ""
    message: Text = ""
    # "path:line" where the error was raised, which is often not the test's own file.
    location: Text | None = None


class TestsStarted(Payload):
    type = "tests_started"
    authority = "tool"
    command: Text


class TestsRan(Payload):
    """One run's verdicts, as exact ids.

    Capture works out what a run proves, so replay never depends on today's parsers. `passed` and
    `skipped` need to hold only the tests that have failed before.
    """

    type = "tests_ran"
    authority = "tool"
    command: Text = ""
    framework: Text = "pytest"
    source: RunSource = "api"
    exit_code: int | None = None
    failures: tuple[TestFailure, ...] = ()
    passed: tuple[Text, ...] = ()
    skipped: tuple[Text, ...] = ()
    gone: tuple[Text, ...] = ()
    flaky: tuple[Text, ...] = ()
    # The runner's own totals, where it gave them.
    passed_count: int | None = None
    failed_count: int | None = None
    started_event: int | None = None
    finished: bool = True
    # The test that was running when the process died.
    running: Text | None = None
    # A fault of the run that belongs to no test.
    error: Text | None = None
    # Hashes of which tests a console run skipped or deselected, to compare it with a later run.
    left_out: tuple[str, ...] = ()
    # Set where the same run may be offered twice, as with an imported file.
    key: str | None = None

    def lookup_keys(self) -> tuple[str, ...]:
        return (f"run:{self.key}",) if self.key else ()


class TestsRemoved(Payload):
    type = "tests_removed"
    authority = "tool"
    test_ids: tuple[Text, ...]


class CommandFailed(Payload):
    type = "command_failed"
    authority = "tool"
    command: Text
    message: Text
    error_type: Text = ""
    location: Text | None = None
    # A checker has an error for each file, whichever command started it.
    checker: Text = ""
    file: Text | None = None


class CommandCleared(Payload):
    """A command that had failed succeeded, or its script was deleted."""

    type = "command_cleared"
    authority = "tool"
    command: Text
    checker: Text = ""
    file: Text | None = None


class NetChange(Frozen):
    """A file against what it would hold without the agent's work."""

    # "" if it would not exist, None if its content is unknown.
    original_hash: Text | None = None
    added_lines: NonNegativeInt | None = None
    removed_lines: NonNegativeInt | None = None
    summary: Text = ""
    # Where the file cannot be read: the stored text of all that calls have claimed of it.
    claimed: str | None = None


class FileChanged(Payload):
    type = "file_changed"
    authority = "tool"
    path: Name
    change: Change = "modified"
    old_path: Text | None = None
    summary: Text = ""
    before_hash: Text | None = None
    after_hash: Text | None = None
    added_lines: NonNegativeInt | None = None
    removed_lines: NonNegativeInt | None = None
    # False when it was read from a command and not checked against the disk.
    confirmed: bool = True
    summary_kind: SummaryKind | None = None
    # A script is often run by a later call, so its patch names the files that it would edit.
    script_edits: tuple[Text, ...] = ()
    # Without it, a file's line counts are the sum of its patches'.
    net: NetChange | None = None
    # Git brought it from others' commits, so it is not the agent's change.
    incoming: bool = False
    # The stored text of this one edit, as the hunks of a unified diff.
    diff: str | None = None

    def blob_hashes(self) -> tuple[str, ...]:
        return tuple(filter(None, (self.diff, self.net.claimed if self.net else None)))

    @model_validator(mode="before")
    @classmethod
    def _kind_stated(cls, fields: Any) -> Any:
        """A stored summary without a kind is taken for release 0.1.0's."""
        has_summary = isinstance(fields, dict) and fields.get("summary")
        return {"summary_kind": "text", **fields} if has_summary else fields


class Checkout(Frozen):
    """Where one repository stands."""

    # For a nested repository. The workspace's own is in `DiskSeen`, since it changes often.
    head: str | None = None
    # The commits of an unfinished merge or rebase: the base, this branch's, and the other's.
    merging: tuple[str, str, str] | None = None
    # The newest commit that had been made here when the work began, or "" if none had.
    began: str = ""
    # Hashes of the ignore rules that stood when files were first protected.
    ignore_rules: tuple[str, ...] | None = None


class Watch(Frozen):
    """What a look must know beside the files."""

    # By folder: "" is the workspace's repository.
    checkouts: dict[Text, Checkout] = Field(default_factory=dict)
    # Files that match these are looked at even where git would pass over them.
    protects: tuple[Text, ...] = ()
    # Where each symbolic link leads that may give a file a protected name.
    links: dict[Text, Text] = Field(default_factory=dict)


class DiskSeen(Payload):
    """What the next look at the workspace is compared with: a commit, and what differs from it."""

    type = "disk_seen"
    authority = "system"
    head: str | None = None
    # Changes to the map of differing files; None takes a path out of it.
    files: dict[Text, str | None] = Field(default_factory=dict)
    # None if it is as before.
    watch: Watch | None = None
    # By a content's hash, the stored text of its redacted copy, where git does not hold it.
    copies: dict[str, str] = Field(default_factory=dict)

    def blob_hashes(self) -> tuple[str, ...]:
        return tuple(self.copies.values())


class ProcessSeen(Frozen):
    """What a call showed of a command that outlives a call."""

    id: Text
    # Given by the call that starts it.
    command: Text | None = None
    cwd: Text | None = None
    # The call's evidence holds more of its output.
    has_output: bool = True
    exit_code: int | None = None
    # Nothing more is to be learned of it.
    is_over: bool = False


class ToolCalled(Payload):
    type = "tool_called"
    authority = "tool"
    name: Text
    call_id: Text | None = None
    # The same id with the same result has the same key, and counts once.
    key: str | None = None
    summary: Text = ""
    outcome: Text = ""
    exit_code: int | None = None
    failed: bool = False
    evidence: str | None = None
    # Long arguments are stored as evidence too: they hold what the agent wrote.
    arguments: str | None = None
    # Equal for the same action with the same result.
    signature: str = ""
    viewed: tuple[Text, ...] = ()
    failed_edits: tuple[Text, ...] = ()
    current_file: Text | None = None
    shows_source: bool = False
    # The plugin's runs that this call's output showed again.
    claims: tuple[int, ...] = ()
    # The command of each as it was typed, if that sets more than the plugin can see.
    typed: tuple[Text, ...] = ()
    kind: CallKind | None = None
    # Where its `cd` led, as typed.
    shell_folder: Text | None = None
    processes: tuple[ProcessSeen, ...] = ()
    # Without a workspace: the paths that it gave to `git add`, and whether it made a commit.
    staged: tuple[Text, ...] = ()
    commits: bool = False

    def lookup_keys(self) -> tuple[str, ...]:
        keys = [f"call:{self.key}"] if self.key else []
        return (*keys, f"id:{self.call_id}") if self.call_id else tuple(keys)

    def blob_hashes(self) -> tuple[str, ...]:
        return tuple(filter(None, (self.evidence, self.arguments)))


class BranchForked(Payload, Scoped):
    """The conversation was rewound. The envelope names the new branch."""

    type = "branch_forked"
    authority = "system"
    parent: str
    at_event: int
    # What the parent held then, so that state need not keep every past plan.
    decisions: tuple[DecisionMade, ...] = ()
    subtasks: tuple[Subtask, ...] = ()
    # The one that was rewound, where no prompt follows to say so.
    conversation: str = ""


class Cut(Frozen):
    """A fresh start of the prompt: what is kept, and the blocks that stand for the rest."""

    reason: str
    context: str
    # How the request is laid out: 1 had a digest, and 2 thins steps in place.
    layout: int = 1
    digest: str | None = None
    # The goals and rules, where they stand apart from the facts in `context`, and their place.
    opening: str | None = None
    opening_at: int = 0
    thinning: str | None = None
    # The answers in earlier steps than this one gave way to the ceiling.
    answers_from: int = 0
    # The old steps that stay because they are answers.
    answers: tuple[int, ...] = ()
    ceiling: int | None = None
    keep_from: int = 0
    first_kept_step: str | None = None
    dropped_steps: int = 0
    # With the state as of the cut, these rebuild the receipt.
    policy: dict[str, JsonValue] = Field(default_factory=dict)
    # The hash of the request and the earlier ones that it showed. Only 0.1.0 wrote `query`.
    words: str | None = None
    query: Text = ""
    transcript_from_event: int | None = None
    # The receipt's hash, where `context` is not the whole of its text.
    receipt_hash: str | None = None


class PromptSent(Payload):
    """One model call. Following `previous_block` back to a cut rebuilds its blocks."""

    type = "prompt_sent"
    authority = "system"
    # The transcript's length, its hash, and the hash of its newest step alone.
    position: int = 0
    anchor: str | None = None
    tip: str | None = None
    parent: int | None = None
    conversation: str | None = None
    # Where there is no parent: a hash of the user's first words.
    opening: str | None = None
    # The steps that the parent had not seen: the first one's index, and each one's calls by event.
    first_new_step: int = 0
    new_steps: tuple[tuple[int, ...], ...] = ()
    previous_block: int | None = None
    cut: Cut | None = None
    update: Text | None = None
    # Rules that are new, where they could not go in `update`. They follow all the items.
    rules: Text | None = None
    # The new block shows the state at this event, and follows this many transcript items.
    as_of: int = 0
    block_at: int = 0
    # It ends this one of the last such item's results. None is a message in the user's role.
    block_in_result: int | None = None
    sent_tokens: int = 0
    full_tokens: int = 0
    # The conversation is stored by the provider, so nothing could be trimmed.
    server_held: bool = False
    observe_only: bool = False

    def lookup_keys(self) -> tuple[str, ...]:
        named = {"prompt": self.anchor, "tip": self.tip, "child": self.parent}
        named["opening"] = self.opening
        if self.update and self.block_in_result is not None:
            named["update"] = fingerprint(self.update)
        return tuple(f"{kind}:{value}" for kind, value in named.items() if value)

    def blob_hashes(self) -> tuple[str, ...]:
        cut = self.cut
        hashes = (cut.context, cut.digest, cut.opening, cut.thinning, cut.words) if cut else ()
        return tuple(filter(None, hashes))


class UsageReported(Payload):
    """The provider's own counts for the prompt with this event number."""

    type = "usage_reported"
    authority = "system"
    prompt: int
    # Our count of the same request: the whole transcript, if we only observed.
    estimated_tokens: int
    # With the parts that were read from the cache or written to it.
    input_tokens: int
    cached_tokens: int = 0
    cache_write_tokens: int = 0
    output_tokens: int = 0
    reasoning_tokens: int = 0

    def lookup_keys(self) -> tuple[str, ...]:
        return (f"usage:{self.prompt}",)


class GapNoted(Payload):
    """Something happened that could not be recorded."""

    type = "gap_noted"
    authority = "system"
    reason: Text


PAYLOADS: dict[str, type[Payload]] = {kind.type: kind for kind in Payload.__subclasses__()}
