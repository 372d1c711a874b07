"""The part of a ledger that one workspace and one branch see."""

from stateplane_core.state.dismissals import shown_files
from stateplane_core.state.ledger import BranchLedger, Ledger, WorkspaceLedger
from stateplane_core.state.records import CommandError, Procedure, State


def view(
    ledger: Ledger, workspace: str, branch: str | None = None, sub_agent: str | None = None
) -> State:
    space = ledger.workspace(workspace)
    branch = branch or ledger.branch_of(workspace)
    line = ledger.branches.get(branch) or BranchLedger()
    plan = line.plans.get(workspace, line.subtasks)
    # The records are valid and frozen already, and there can be 50,000 of them.
    return State.model_construct(
        event=ledger.event,
        workspace=workspace,
        branch=branch,
        goals=list(ledger.goals.values()),
        completed_goals=list(ledger.completed_goals.values()),
        constraints=list(ledger.constraints.values()),
        revoked_constraints=list(ledger.revoked_constraints.values()),
        violations=list(space.violations.values()),
        open_failures=list(space.open_failures.values()),
        resolved_failures=list(space.resolved_failures.values()),
        gone_failures=list(space.gone_failures.values()),
        flaky_tests=list(space.flaky_tests),
        test_runs=list(space.test_runs.values()),
        command_errors=list(space.command_errors.values()),
        current_error=_current_error(space),
        touched_files=shown_files(space),
        viewed_files=list(space.viewed_files.values()),
        current_file=space.current_file,
        decisions=list(line.decisions.values()),
        superseded_decisions=list(line.superseded_decisions.values()),
        procedures=_procedures(ledger, space),
        subtasks=list(ledger.sub_agent_plans.get(sub_agent, ()) if sub_agent else plan),
        actions=list(space.actions.values()),
        evidence=list(space.evidence.values()),
        risks=list(ledger.risks.values()),
        observations=list(ledger.observations.values()),
        gaps=list(ledger.gaps.values()),
        dismissed=list(space.dismissed.values()),
        usage=ledger.usage,
    )


def _current_error(space: WorkspaceLedger) -> CommandError | None:
    """The newest failing command's error, or else the newest open failure's."""
    if space.command_errors:
        return next(reversed(space.command_errors.values()))
    if not space.open_failures:
        return None
    failure = next(reversed(space.open_failures.values()))
    commands = (run.command for run in space.test_runs.values() if run.event == failure.event)
    return CommandError(
        command=next(commands, ""),
        error_type=failure.error_type,
        message=failure.message,
        location=failure.location,
        event=failure.event,
    )


def _procedures(ledger: Ledger, space: WorkspaceLedger) -> list[Procedure]:
    recorded = list(ledger.procedures.values())
    known = [set(procedure.command.split()) for procedure in recorded]
    return recorded + [
        learned
        for learned in space.learned_procedures.values()
        if not any(words.issuperset(learned.command.split()) for words in known)
    ]
