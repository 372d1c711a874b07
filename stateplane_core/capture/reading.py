"""What one tool call did, as far as its arguments and its output tell."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from stateplane_core.capture.call import Note, Polled, Ran
from stateplane_core.capture.console.report import Fault, Report
from stateplane_core.capture.paths import Paths
from stateplane_core.capture.runners.sightings import ToolRun
from stateplane_core.capture.runs.scope import Scope
from stateplane_core.capture.wrappers import Unwrapped
from stateplane_core.events.payloads import FileChanged

Kind = Literal["shell", "view", "search", "edit", "plan", "other"]


@dataclass(frozen=True)
class Written:
    """The text that an edit put in and took out. If `whole`, `new` is the entire file."""

    path: str
    new: str
    old: str = ""
    whole: bool = False


@dataclass(frozen=True)
class ConsoleRun:
    """A test run seen in a command's output. Its paths start from `cwd`."""

    command: str
    cwd: str
    paths: Paths
    scope: Scope
    report: Report
    exit_code: int | None = None
    finished: bool = True
    # Why it failed although its tests passed.
    reason: str = ""
    # The host told of its success, and showed none of its output.
    is_unseen: bool = False


@dataclass(frozen=True)
class CommandResult:
    command: str
    # None if it succeeded.
    fault: Fault | None = None


Fact = FileChanged | ConsoleRun | ToolRun | CommandResult


class Progress(NamedTuple):
    """A command that this call left running, or a look at one that an earlier call did."""

    effect: Ran | Polled
    result: Unwrapped


@dataclass(frozen=True)
class Reading:
    """What one tool call did, as far as its arguments and its output tell."""

    kind: Kind = "other"
    summary: str = ""
    outcome: str = ""
    # Without the harness's wrapper, colours and carriage returns.
    output: str = ""
    exit_code: int | None = None
    failed: bool = False
    # It ran several commands.
    is_compound: bool = False
    # Where its `cd` led, as typed.
    shell_folder: str | None = None
    viewed: tuple[str, ...] = ()
    # The output shows nothing but source or configuration files.
    shows_source: bool = False
    # The output is our own recall of an earlier one.
    is_recall: bool = False
    failed_edits: tuple[str, ...] = ()
    current_file: str | None = None
    may_write: bool = True
    written: tuple[Written, ...] = ()
    branch_payloads: tuple[Note, ...] = ()
    # In the order in which they took place.
    facts: tuple[Fact, ...] = ()
    # What it gave to `git add`, and whether it then made a commit.
    staged: tuple[str, ...] = ()
    commits: bool = False
    progress: tuple[Progress, ...] = ()
    # The call that started the command, if an earlier one did.
    started_event: int | None = None

    @property
    def edits(self) -> tuple[FileChanged, ...]:
        """What the call claims to have changed. A shell's path may be a folder or a pattern."""
        return tuple(each for each in self.facts if isinstance(each, FileChanged))
