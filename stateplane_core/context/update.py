"""The few lines that tell a model what has changed since its last block."""

from collections.abc import Iterator

from stateplane_core.base.text import counted, listed, one_line
from stateplane_core.context.candidates import passing_but_flaky, repeated, went_wrong
from stateplane_core.context.policy import Group, StatePlaneContextPolicy, allows
from stateplane_core.context.precedence import precedence_of
from stateplane_core.context.tokens import counter
from stateplane_core.context.wording import NOT_A_REQUEST, UPDATE_HEADER, Wording, by_cause
from stateplane_core.state.diff import StateDiff, diff
from stateplane_core.state.records import CommandError, Failure, State, error_key

Line = tuple[Group, str]

_MOST_FILES = 5
_MOST_TESTS = 10
_DISMISSED_GROUPS: dict[str, Group] = {
    "failure": "open_failures",
    "error": "open_failures",
    "violation": "constraints",
}


def render_new_rules(told: State, now: State, policy: StatePlaneContextPolicy) -> str | None:
    """The part of an update that must come in the user's name."""
    if told.constraints == now.constraints:
        return None
    return _block(_new_rules(diff(told, now), Wording(now, policy), policy))


def render_update(
    told: State,
    now: State,
    policy: StatePlaneContextPolicy,
    *,
    rewound: bool = False,
    request: str = "",
) -> str | None:
    """None when nothing has changed that the model should hear of."""
    change, words = diff(told, now), Wording(now, policy)
    news = [
        *_from_the_user(change, words),
        *_failures(change, told, now, words, request),
        *_work(change, told, words, rewound=rewound),
        *_withdrawn(told, now, words),
        *_from_tools(change, words),
    ]
    lines = _new_rules(change, words, policy)
    others = [line for group, line in news if allows(policy, group)]
    if not lines and not others:
        return None
    count = counter(policy.tokenizer)
    left = policy.token_budget - count("\n- ".join([UPDATE_HEADER, NOT_A_REQUEST, *lines])) - 15
    for place, line in enumerate(others):
        left -= count(line) + 2
        if left < 0 and place:
            lines.append(f"{counted(len(others) - place, 'more change')} not listed here")
            break
        lines.append(line)
    return _block(lines)


def _block(lines: list[str]) -> str | None:
    return "\n- ".join([f"{UPDATE_HEADER}\n{NOT_A_REQUEST}", *lines]) if lines else None


def _new_rules(change: StateDiff, words: Wording, policy: StatePlaneContextPolicy) -> list[str]:
    added = change.constraints_added if allows(policy, "constraints") else []
    return [f"New {rule.strength} constraint: {words.rule(rule)}" for rule in added]


def _from_the_user(change: StateDiff, words: Wording) -> Iterator[Line]:
    for rule in change.constraints_removed:
        yield "constraints", f"No longer a constraint: {rule.text}"
    for violation in change.violations_added:
        yield "constraints", words.violation(violation)
    accepted = {item.name for item in change.dismissed if item.kind == "violation"}
    if cleared := [each.path for each in change.violations_cleared if each.path not in accepted]:
        yield "constraints", f"Back as it was: {words.quoted(listed(cleared))}"
    for kind, name in dict.fromkeys((item.kind, item.name) for item in change.dismissed):
        if kind in _DISMISSED_GROUPS:
            yield _DISMISSED_GROUPS[kind], f"The user dismissed this {kind}: {words.quoted(name)}"
    for goal in change.goals_added:
        yield "active_goals", f"New goal: {goal.title}"
    for goal in change.goals_completed:
        yield "active_goals", f"Goal completed: {goal.title}"


def _failures(
    change: StateDiff, told: State, now: State, words: Wording, request: str
) -> Iterator[Line]:
    def named(failures: list[Failure]) -> str:
        return words.quoted(listed([failure.test_id for failure in failures], _MOST_TESTS), 2000)

    still_open = f"{len(now.open_failures):,} still open"
    if change.failures_resolved:
        yield "open_failures", f"Fixed: {named(change.failures_resolved)} ({still_open})"
    if change.failures_gone:
        yield "open_failures", f"No longer exists: {named(change.failures_gone)} ({still_open})"
    for run in filter(went_wrong, change.test_runs[-1:]):
        yield "open_failures", words.run(run)
    for error in change.errors_raised:
        yield "open_failures", words.error(error)
    dismissed = {item.name for item in change.dismissed if item.kind == "error"}
    over = [each for each in change.errors_cleared if (each.file or each.command) not in dismissed]
    for line in _cleared(over, now, words):
        yield "open_failures", line
    failing = [*change.failures_opened, *change.failures_changed]
    for group in by_cause(failing, precedence_of(now, request)) if failing else ():
        yield "open_failures", words.failures(group)
    if flaky := [test for test in passing_but_flaky(now) if test not in told.flaky_tests]:
        yield "open_failures", f"Flaky, passed on a rerun: {words.quoted(listed(flaky))}"
    if change.files_changed and any(_went_stale(f, told) for f in now.open_failures[-1:]):
        yield "open_failures", "Files have changed since the failing tests last ran"


def _cleared(errors: list[CommandError], now: State, words: Wording) -> Iterator[str]:
    """A checker has an error for each file, and another command may have shown it again."""
    standing = set(map(error_key, now.command_errors))
    files: dict[str, list[str]] = {}
    for error in errors:
        if not error.file:
            yield f"The error of `{one_line(error.command, 160)}` no longer stands"
        elif error_key(error) not in standing:
            files.setdefault(error.command, []).append(error.file)
    for command, paths in files.items():
        where = words.quoted(listed(paths, _MOST_FILES))
        yield f"The error of `{one_line(command, 160)}` in {where} no longer stands"


def _went_stale(failure: Failure, told: State) -> bool:
    was_stale = any(file.event > failure.event for file in told.touched_files[-1:])
    return failure.event <= told.event and not was_stale


def _work(change: StateDiff, told: State, words: Wording, *, rewound: bool) -> Iterator[Line]:
    # A further edit to a file that the model knows to be changed is no news.
    known = {} if rewound else {file.path: file.change for file in told.touched_files}
    if files := [file for file in change.files_changed if known.get(file.path) != file.change]:
        lead = "Changed outside this line of the conversation, and still on disk" if rewound else ""
        for file in files[-_MOST_FILES:]:
            yield "touched_files", f"{lead or 'File'}: {words.file(file)}"
        if others := [file.path for file in files[:-_MOST_FILES]]:
            yield "touched_files", f"Also changed: {words.quoted(listed(others, 10), 1000)}"
    for decision in change.decisions_added:
        yield "decisions", f"Decided: {one_line(decision.title, 600)}"
    for decision in change.decisions_removed:
        yield "decisions", f"Superseded: {one_line(decision.title, 600)}"
    if change.subtasks is not None:
        left = [subtask.title for subtask in change.subtasks if subtask.status != "done"]
        done = f"{len(change.subtasks) - len(left)} of {len(change.subtasks)} subtasks done"
        yield "subtasks", f"Plan: {done}" + (f"; remaining: {listed(left, 10)}" if left else "")
    for procedure in change.procedures_added:
        # A learned command is one that the agent has just run.
        if not procedure.learned:
            yield "procedures", f"Useful command: {words.procedure(procedure)}"


def _withdrawn(told: State, now: State, words: Wording) -> Iterator[Line]:
    """A file that came and went leaves the state, but an earlier block still calls it created."""
    if told.touched_files == now.touched_files:
        return
    present = {path for file in now.touched_files for path in (file.path, file.old_path)}
    if paths := [file.path for file in told.touched_files if file.path not in present]:
        names = listed(paths) if len(paths) <= _MOST_FILES else counted(len(paths), "file")
        yield "touched_files", f"No longer among the changed files: {words.quoted(names)}"


def _from_tools(change: StateDiff, words: Wording) -> Iterator[Line]:
    for action in repeated(change.actions[-3:]):
        yield "episodes", words.repeat(action)
    for note in words.safety(change.risks_changed):
        yield "safety_notes", f"Safety notes: {note}"
    for risk in change.risks_changed:
        if risk.status == "open":
            yield "risks", f"Risk: {words.risk(risk)}"
    for observation in change.observations_added:
        yield "generic_facts", f"Observed by a tool: {words.quoted(observation.text, 600)}"
