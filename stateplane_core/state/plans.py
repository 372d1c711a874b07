"""A plan whose steps the host numbers, and changes one at a time."""

from stateplane_core.events.envelope import Event
from stateplane_core.events.payloads import PlanSet, Subtask, SubtaskChanged
from stateplane_core.state.conversations import set_plan
from stateplane_core.state.ledger import RECENT, Ledger, put


def change_subtask(draft: Ledger, event: Event, change: SubtaskChanged) -> None:
    branch = draft.branches[event.branch]
    plan = branch.plans.get(event.workspace, branch.subtasks)
    if event.sub_agent:
        plan = draft.sub_agent_plans.get(event.sub_agent, ())
    owner = event.sub_agent or event.workspace
    steps = _numbered(plan, draft.subtask_titles.get(owner, {}))
    if change.is_new and change.title:
        # A number that is given out again starts a new list.
        steps = {} if change.id == "1" or change.id in steps else steps
        steps[change.id] = Subtask(title=change.title)
    elif change.id not in steps:
        return
    elif change.is_deleted:
        del steps[change.id]
    else:
        step = steps[change.id]
        title, status = change.title or step.title, change.status or step.status
        steps[change.id] = Subtask(title=title, status=status)
    put(draft.subtask_titles, owner, {id: step.title for id, step in steps.items()}, RECENT)
    set_plan(draft, event, PlanSet(subtasks=tuple(steps.values()), scope="workspace"))


def _numbered(plan: tuple[Subtask, ...], titles: dict[str, str]) -> dict[str, Subtask]:
    """By their titles, since a rewind may have brought back an earlier plan."""
    numbers: dict[str, list[str]] = {}
    for number, title in titles.items():
        numbers.setdefault(title, []).append(number)
    return {numbers[step.title].pop(0): step for step in plan if numbers.get(step.title)}
