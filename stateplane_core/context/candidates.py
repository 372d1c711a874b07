"""Every line that a context could hold, with the section that it belongs in."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal, NamedTuple

from stateplane_core.base.text import listed, one_line
from stateplane_core.context.policy import Group
from stateplane_core.context.precedence import precedence_of
from stateplane_core.context.wording import MESSAGE_CHARS, Wording, by_cause
from stateplane_core.events.payloads import CallKind
from stateplane_core.state.records import Action, State, TestRun, error_key, recall_id

# Why a record is not even offered to the model.
Retired = Literal["completed", "revoked", "superseded", "gone", "quarantined", "closed"]


class Section(NamedTuple):
    heading: str
    group: Group
    # What its best line is worth before relevance and age are counted.
    weight: float


GOALS = Section("Active goals", "active_goals", 13)
HARD_RULES = Section("Hard constraints", "constraints", 20)
SOFT_RULES = Section("Soft constraints", "constraints", 12)
EARLIER = Section("Earlier requests, oldest first", "active_goals", 15)
VIOLATIONS = Section("Broken rules", "constraints", 14)
FAILURES = Section("Open failures", "open_failures", 8)
ERRORS = Section("Current error", "open_failures", 7.5)
RUNS = Section("Test runs", "open_failures", 6)
REMAINING = Section("Remaining subtasks", "subtasks", 6.5)
FINISHED = Section("Finished subtasks", "subtasks", 3)
DECISIONS = Section("Relevant decisions", "decisions", 5.5)
COMMANDS = Section("Useful commands", "procedures", 4.5)
CURRENT_FILE = Section("Current file", "touched_files", 4.5)
FILES = Section("Relevant files", "touched_files", 5)
READ_FILES = Section("Files read", "touched_files", 2.5)
RESOLVED = Section("Resolved failures", "resolved_failure_notes", 1.5)
REPEATS = Section("Repeated actions", "episodes", 6)
ACTIONS = Section("Completed actions", "episodes", 1.5)
EVIDENCE = Section("Tool evidence", "tool_evidence", 1)
RISKS = Section("Open risks", "risks", 4)
FACTS = Section("Observations (from tools)", "generic_facts", 3)
SAFETY = Section("Safety notes", "safety_notes", 7)

# In the order in which they are shown.
SECTIONS = (
    *(EARLIER, GOALS, HARD_RULES, SOFT_RULES, VIOLATIONS, FAILURES, ERRORS, RUNS, REMAINING),
    *(FINISHED, DECISIONS, COMMANDS, CURRENT_FILE, FILES, READ_FILES, RESOLVED, REPEATS, ACTIONS),
    *(EVIDENCE, RISKS, FACTS, SAFETY),
)
# The user's own. They stand before the first step, where facts follow the newest result.
STANDING = (EARLIER, GOALS, HARD_RULES, SOFT_RULES)
# A cut adds this after all the others.
LISTED_STEPS = Section("Earlier steps, no longer shown", "episodes", 0)
# Lists of what is past. Their lines give way to the whole form of a shortened line.
BACKGROUND = (READ_FILES, RESOLVED, ACTIONS, EVIDENCE)

REPEATED_FROM = 2
_NEWEST_ACTIONS = 5
_NEWEST_EVIDENCE = 5
_NEWEST_READS = 8
_PLAIN_PYTEST = re.compile(r"(python3? -m )?pytest\b|$")


@dataclass(frozen=True, slots=True, eq=False)
class Candidate:
    id: str
    section: Section
    text: str
    event: int
    # A shorter form, for when the whole line does not fit.
    brief: str | None = None
    # More words to match against the request, which are not shown.
    about: str = ""
    # The tests that a line of failures stands for.
    members: tuple[str, ...] = ()
    retired: Retired | None = None
    # The test, path, command or title by which an update would name it, if not by its text.
    subject: str = ""
    # Within its section, it is chosen before any with a lower one.
    precedence: int = 0


def candidates_in(state: State, words: Wording, said: Sequence[str] = ()) -> list[Candidate]:
    """`said` are words of the user's or the agent's that may name a failure."""
    parts = (_from_the_user, partial(_failures, said), _from_the_agent, _files, _from_tools)
    return [candidate for part in parts for candidate in part(state, words)]


def _from_the_user(state: State, words: Wording) -> Iterator[Candidate]:
    for goal in state.goals:
        yield Candidate(f"goal:{goal.title}", GOALS, goal.title, goal.event, about=goal.description)
    for goal in state.completed_goals:
        yield Candidate(f"goal:{goal.title}", GOALS, goal.title, goal.event, retired="completed")
    for rule in state.constraints:
        section = HARD_RULES if rule.strength == "hard" else SOFT_RULES
        yield Candidate(f"constraint:{rule.key}", section, words.rule(rule), rule.event)
    for rule in state.revoked_constraints:
        text = words.rule(rule)
        yield Candidate(f"constraint:{rule.key}", SOFT_RULES, text, rule.event, retired="revoked")
    for broken in state.violations:
        id = f"violation:{broken.key}:{broken.path}"
        yield Candidate(id, VIOLATIONS, words.violation(broken), broken.event)


def _failures(said: Sequence[str], state: State, words: Wording) -> Iterator[Candidate]:
    precedence = precedence_of(state, *said)
    for group in by_cause(state.open_failures, precedence):
        yield Candidate(
            f"failure:{group[0].test_id}",
            FAILURES,
            words.failures(group),
            max(failure.event for failure in group),
            brief=words.failures(group, brief=True),
            members=tuple(failure.test_id for failure in group),
            subject=group[0].test_id,
            precedence=precedence[group[0].test_id],
        )
    for error in state.command_errors:
        command, text, brief = error.command, words.error(error), words.error(error, brief=True)
        yield Candidate(
            f"error:{error_key(error)}", ERRORS, text, error.event, brief, subject=command
        )
    for run in filter(went_wrong, state.test_runs[-1:]):
        yield Candidate(f"run:{run.started_event}", RUNS, words.run(run), run.event)
    for run in state.test_runs[-1:]:
        # A command is learned only once it passes, and only plain pytest can be guessed.
        if run.failed and not state.procedures and not _PLAIN_PYTEST.match(run.command):
            text = f"The failing tests were run with `{one_line(run.command, 300)}`"
            yield Candidate("test-command", RUNS, text, run.event)
    if flaky := passing_but_flaky(state):
        text = f"Flaky, passed on a rerun: {words.quoted(listed(flaky))}"
        yield Candidate("flaky", RUNS, text, 0)
    for closed in (*state.resolved_failures, *state.gone_failures):
        test, is_gone = closed.test_id, closed.status == "gone"
        text = f"{one_line(test)} {'no longer exists' if is_gone else 'is fixed'}"
        why: Retired | None = "gone" if is_gone else None
        yield Candidate(f"failure:{test}", RESOLVED, text, closed.event, retired=why, subject=test)


def went_wrong(run: TestRun) -> bool:
    return not run.finished or bool(run.error)


def passing_but_flaky(state: State) -> list[str]:
    if not state.flaky_tests:
        return []
    failing = {failure.test_id for failure in state.open_failures}
    return [test_id for test_id in state.flaky_tests if test_id not in failing]


def _from_the_agent(state: State, words: Wording) -> Iterator[Candidate]:
    for place, subtask in enumerate(state.subtasks, 1):
        status = "" if subtask.status == "pending" else f" ({subtask.status})"
        section = FINISHED if subtask.status == "done" else REMAINING
        title = one_line(subtask.title)
        yield Candidate(f"subtask:{place}", section, title + status, state.event, subject=title)
    for decision in (*state.decisions, *state.superseded_decisions):
        yield Candidate(
            f"decision:{decision.title}",
            DECISIONS,
            one_line(decision.title, MESSAGE_CHARS),
            decision.event,
            about=" ".join((decision.rationale, *decision.applies_to)),
            retired="superseded" if decision.superseded_by else None,
        )
    for procedure in state.procedures:
        name = procedure.command if procedure.learned else procedure.name
        text = words.procedure(procedure)
        yield Candidate(f"procedure:{name}", COMMANDS, text, procedure.event, subject=name)


def _files(state: State, words: Wording) -> Iterator[Candidate]:
    # A single file is plainly the current one.
    paths = {file.path for file in state.touched_files} | {f.path for f in state.viewed_files}
    if state.current_file and paths != {state.current_file}:
        yield Candidate("current-file", CURRENT_FILE, words.quoted(state.current_file), state.event)
    for file in state.touched_files:
        yield Candidate(f"file:{file.path}", FILES, words.file(file), file.event, subject=file.path)
    touched = {file.path: file for file in state.touched_files}
    for viewed in state.viewed_files[-_NEWEST_READS:]:
        change = touched.get(viewed.path)
        since = ""
        if change and change.event > viewed.event:
            since = ", deleted since" if change.change == "deleted" else ", changed since"
        text = f"{words.quoted(viewed.path)} (recall {recall_id(viewed.event)}{since})"
        yield Candidate(f"read:{viewed.path}", READ_FILES, text, viewed.event)


def _from_tools(state: State, words: Wording) -> Iterator[Candidate]:
    for action in repeated(state.actions[-3:]):
        yield Candidate(f"repeat:{action.signature}", REPEATS, words.repeat(action), action.event)
    actions = _telling_actions(state)
    for action in actions[-_NEWEST_ACTIONS:]:
        text = words.action(action, with_result=not _went_through(action, "edit"))
        yield Candidate(f"action:{action.event}", ACTIONS, text, action.event)
    # An old error is either among the open failures or over, and an edit only says that it is done.
    older = {
        action.event
        for action in actions[:-_NEWEST_ACTIONS]
        if not action.failed and action.kind != "edit"
    }
    outputs = [output for output in state.evidence if output.excerpt and output.event in older]
    for output in outputs[-_NEWEST_EVIDENCE:]:
        text = f"[{output.id}] {one_line(output.source)} -> {words.quoted(output.excerpt)}"
        yield Candidate(f"evidence:{output.id}", EVIDENCE, text, output.event)
    for risk in state.risks:
        if risk.status == "open":
            yield Candidate(f"risk:{risk.id}", RISKS, words.risk(risk), risk.event)
        else:
            held = risk.status in ("quarantined", "flagged")
            retired: Retired = "quarantined" if held else "closed"
            text = one_line(risk.title)
            yield Candidate(f"risk:{risk.id}", RISKS, text, risk.event, retired=retired)
    for note in state.observations:
        text = words.quoted(note.text, MESSAGE_CHARS)
        if len(note.text) > MESSAGE_CHARS:
            text += f" (recall {recall_id(note.event)})"
        yield Candidate(f"observation:{note.event}", FACTS, text, note.event)
    gaps = [f"Not everything was recorded: {one_line(gap)}" for gap in state.gaps[-1:]]
    for place, line in enumerate([*words.safety(state.risks), *gaps], 1):
        yield Candidate(f"safety:{place}", SAFETY, line, state.event)


def _telling_actions(state: State) -> list[Action]:
    """Without those that were done again since, and reads and notes, listed elsewhere."""
    reads = {viewed.event for viewed in state.viewed_files}
    newest = {action.summary: action for action in state.actions}
    return [
        action
        for action in state.actions
        if newest[action.summary] is action
        and not _went_through(action, "note")
        and not (action.event in reads and _went_through(action, "read"))
    ]


def _went_through(action: Action, kind: CallKind) -> bool:
    return not action.failed and action.kind == kind


def repeated(actions: list[Action]) -> list[Action]:
    return list({a.signature: a for a in actions if a.times >= REPEATED_FROM}.values())
