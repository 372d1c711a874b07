"""Events in, state out. No clock, file, environment, randomness or plugin."""

from collections.abc import Collection

from stateplane_core.events import payloads as p
from stateplane_core.events.envelope import Event
from stateplane_core.state import conversations, failures, files, plans, processes
from stateplane_core.state.dismissals import dismiss
from stateplane_core.state.files import ABSENT
from stateplane_core.state.ledger import (
    HISTORY,
    RECENT,
    BranchLedger,
    Ledger,
    WorkspaceLedger,
    put,
)
from stateplane_core.state.protection import rules_protecting
from stateplane_core.state.records import (
    Action,
    CommandError,
    Constraint,
    Decision,
    Evidence,
    Goal,
    Observation,
    Procedure,
    Risk,
    Usage,
    ViewedFile,
    error_key,
    recall_id,
)


def apply(draft: Ledger, event: Event) -> None:
    """Fold one event into a draft that nobody else holds."""
    draft.event = event.number
    if event.branch not in draft.branches:
        draft.branches[event.branch] = BranchLedger()
    if event.workspace not in draft.workspaces:
        draft.workspaces[event.workspace] = WorkspaceLedger()
    # Most events are calls, and each `case` that misses costs a slow check of a pydantic class.
    if isinstance(event.payload, p.ToolCalled):
        _finish_action(draft.workspaces[event.workspace], event.payload, event.number)
        return
    _apply_to_session(draft, event)
    _apply_to_branch(draft, event)
    rules = draft.constraints.values()
    apply_to_workspace(draft.workspaces[event.workspace], event.payload, rules, event.number)


def _apply_to_session(draft: Ledger, event: Event) -> None:
    number = event.number
    match payload := event.payload:
        case p.GoalSet():
            draft.completed_goals.pop(payload.title, None)
            put(draft.goals, payload.title, Goal(**payload.__dict__, event=number))
        case p.GoalCompleted() if payload.title in draft.goals:
            goal = draft.goals.pop(payload.title).model_copy(update={"event": number})
            put(draft.completed_goals, payload.title, goal)
        case p.ConstraintSet():
            draft.revoked_constraints.pop(payload.key, None)
            put(draft.constraints, payload.key, Constraint(**payload.__dict__, event=number))
            _forget_lifted_violations(draft)
        case p.ConstraintRevoked() if payload.key in draft.constraints:
            rule = draft.constraints.pop(payload.key).model_copy(update={"event": number})
            put(draft.revoked_constraints, payload.key, rule)
            _forget_lifted_violations(draft)
        case p.RulesRead():
            draft.rules_hash, draft.rules_unread = payload.hash, payload.failed
            draft.rules_synced = (payload.hash, payload.committed) if payload.is_synced else None
        case p.Dismissed():
            dismiss(draft, draft.workspaces[event.workspace], payload, number)
        case p.ProcedureSet():
            put(draft.procedures, payload.name, Procedure(**payload.__dict__, event=number))
        case p.RiskRaised():
            known = draft.risks.get(payload.id)
            if not known or known.status != "released":
                put(draft.risks, payload.id, Risk(**payload.__dict__, event=number))
        case p.RiskReleased() if payload.id in draft.risks:
            update = {"status": "released", "event": number}
            put(draft.risks, payload.id, draft.risks[payload.id].model_copy(update=update))
        case p.Observed():
            observation = Observation(text=payload.text, event=number)
            put(draft.observations, payload.text, observation, RECENT)
        case p.GapNoted():
            put(draft.gaps, number, payload.reason, RECENT)
        case p.PromptSent():
            sent, full = payload.sent_tokens, payload.full_tokens
            usage = _added(draft.usage, prompts=1, sent_tokens=sent, full_tokens=full)
            draft.usage = usage.model_copy(update={"last_prompt_event": number})
        case p.UsageReported():
            draft.usage = _added(
                draft.usage,
                reported_prompts=1,
                input_tokens=payload.input_tokens,
                cached_tokens=payload.cached_tokens,
                output_tokens=payload.output_tokens,
            )


def _added(usage: Usage, **more: int) -> Usage:
    return usage.model_copy(update={name: getattr(usage, name) + n for name, n in more.items()})


def _forget_lifted_violations(draft: Ledger) -> None:
    for space in draft.workspaces.values():
        space.dismissed_violations = {
            key: violation
            for key, violation in space.dismissed_violations.items()
            if violation.key in draft.constraints
        }
        for key, violation in list(space.violations.items()):
            links, is_new = space.disk.watch.links, violation.original_hash == ABSENT
            rules = rules_protecting(
                violation.path, draft.constraints.values(), links, is_new=is_new
            )
            if all(rule.key != violation.key for rule in rules):
                del space.violations[key]


def _apply_to_branch(draft: Ledger, event: Event) -> None:
    branch = draft.branches[event.branch]
    match payload := event.payload:
        case p.DecisionMade():
            _decide(branch, payload, event.number)
        case p.PlanSet():
            conversations.set_plan(draft, event, payload)
        case p.SubtaskChanged():
            plans.change_subtask(draft, event, payload)
        case p.UserSaid() | p.AgentSaid():
            conversations.note_words(draft, event, payload)
        case p.BranchForked():
            for decision in payload.decisions:
                _decide(branch, decision, payload.at_event)
            conversations.fork_plans(draft, event, payload)
            if payload.conversation:
                conversations.note_prompt(draft, event, payload.conversation)
            draft.active_branch = event.branch
        case p.PromptSent():
            draft.active_branch = event.branch
            if payload.conversation:
                draft.workspaces[event.workspace].branch = event.branch
                conversations.note_prompt(draft, event, payload.conversation)


def _decide(branch: BranchLedger, made: p.DecisionMade, number: int) -> None:
    if made.supersedes and (old := branch.decisions.pop(made.supersedes, None)):
        update = {"superseded_by": made.title, "event": number}
        put(branch.superseded_decisions, old.title, old.model_copy(update=update))
    branch.superseded_decisions.pop(made.title, None)
    decision = Decision(
        title=made.title, rationale=made.rationale, applies_to=made.applies_to, event=number
    )
    put(branch.decisions, made.title, decision)


def apply_to_workspace(
    space: WorkspaceLedger, payload: p.Payload, rules: Collection[Constraint], number: int
) -> None:
    match payload:
        case p.FileChanged():
            files.change_file(space, payload, rules, number)
        case p.DiskSeen():
            files.see_disk(space, payload, number)
        case p.TestsStarted():
            failures.start_run(space, payload, number)
        case p.TestsRan():
            failures.finish_run(space, payload, number)
        case p.TestsRemoved():
            failures.remove_tests(space, payload.test_ids, number)
        case p.CommandFailed():
            error = CommandError(**payload.__dict__, event=number)
            put(space.command_errors, error_key(payload), error, HISTORY)
        case p.CommandCleared():
            space.command_errors.pop(error_key(payload), None)


def _finish_action(space: WorkspaceLedger, call: p.ToolCalled, number: int) -> None:
    action = Action(
        tool=call.name,
        kind=call.kind or "other",
        summary=call.summary,
        outcome=call.outcome,
        exit_code=call.exit_code,
        failed=call.failed,
        failed_edits=call.failed_edits,
        signature=call.signature,
        times=_times_before(space, call) + 1,
        event=number,
    )
    put(space.actions, number, action, RECENT)
    if call.evidence:
        evidence = Evidence(
            id=recall_id(number),
            hash=call.evidence,
            source=call.summary,
            excerpt=call.outcome,
            event=number,
        )
        put(space.evidence, call.evidence, evidence, RECENT)
    for path in call.viewed:
        put(space.viewed_files, path, ViewedFile(path=path, event=number), HISTORY // 5)
    for path in call.staged:
        put(space.staged, path, number, HISTORY)
    for path in list(space.staged) if call.commits else ():
        put(space.committed, path, space.staged.pop(path), HISTORY)
    for seen in call.processes:
        processes.see_process(space, seen, call.evidence, number)
    if call.shell_folder:
        space.last_cd = (number, call.shell_folder)
    space.current_file = call.current_file or space.current_file
    for started, run in list(space.test_runs.items()) if call.claims else ():
        if run.event in call.claims:
            space.test_runs[started] = run.model_copy(update={"claimed": True})
            if typed := dict(zip(call.claims, call.typed, strict=False)).get(run.event):
                failures.respell_command(space, run, typed)


def _times_before(space: WorkspaceLedger, call: p.ToolCalled) -> int:
    since = max(next(reversed(space.patches), 0), space.last_request)
    for action in reversed(space.actions.values()):
        if action.event < since or not call.signature:
            break
        if action.signature == call.signature:
            return action.times
    return 0
