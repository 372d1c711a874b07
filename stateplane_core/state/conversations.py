"""Who asked what, which of it was answered, and whose plan is whose."""

from collections.abc import Iterator
from dataclasses import replace

from stateplane_core.events import payloads as p
from stateplane_core.events.envelope import Event
from stateplane_core.state.ledger import RECENT, BranchLedger, Conversation, Ledger, Request, put


def note_words(draft: Ledger, event: Event, said: p.UserSaid | p.AgentSaid) -> None:
    known = draft.conversations.get(said.conversation)
    newest = known.newest_request if known else 0
    if isinstance(said, p.UserSaid):
        newest = draft.workspaces[event.workspace].last_request = event.number
        draft.requests[newest] = Request(
            newest, said.conversation, event.workspace, event.branch, said.text
        )
    elif said.kind == "answer" and newest and not event.sub_agent:
        asked = replace(draft.requests[newest], answer_branch=event.branch)
        draft.requests[newest] = replace(asked, answer=said.text, answer_event=event.number)
    if newest:
        draft.conversations[said.conversation] = Conversation(event.branch, newest)


def note_prompt(draft: Ledger, event: Event, conversation: str) -> None:
    """After a rewind, the next answer is to the newest request that the new line still has."""
    known = draft.conversations.get(conversation)
    if known and known.branch != event.branch:
        requests = reversed(draft.requests.values())
        own = (each for each in requests if each.conversation == conversation)
        standing = (each for each in own if _is_on(draft, event.branch, each.branch, each.event))
        newest = next((each.event for each in standing), 0)
        draft.conversations[conversation] = Conversation(event.branch, newest)


def standing_requests(ledger: Ledger) -> Iterator[Request]:
    """Oldest first, without the requests and answers that were rewound."""
    for request in ledger.requests.values():
        branch = ledger.conversations[request.conversation].branch
        if _is_on(ledger, branch, request.branch, request.event):
            stands = _is_on(ledger, branch, request.answer_branch, request.answer_event)
            yield request if stands else replace(request, answer=None, answer_event=0)


def _is_on(ledger: Ledger, branch: str, said_on: str, event: int) -> bool:
    for _ in ledger.branches:
        line = ledger.branches[branch]
        if branch == said_on or line.parent is None or event > line.forked_at:
            break
        branch = line.parent
    return branch == said_on


def set_plan(draft: Ledger, event: Event, plan: p.PlanSet) -> None:
    branch = draft.branches[event.branch]
    if event.sub_agent:
        put(draft.sub_agent_plans, event.sub_agent, plan.subtasks, RECENT)
    elif plan.scope == "workspace":
        branch.plans[event.workspace] = plan.subtasks
        draft.workspaces[event.workspace].branch = event.branch
    else:
        branch.subtasks, branch.plans = plan.subtasks, {}


def fork_plans(draft: Ledger, event: Event, forked: p.BranchForked) -> None:
    branch, parent = draft.branches[event.branch], draft.branches.get(forked.parent, BranchLedger())
    if forked.parent in draft.branches and forked.parent != event.branch:
        branch.parent, branch.forked_at = forked.parent, forked.at_event
    if forked.scope == "session":
        branch.subtasks = forked.subtasks
        return
    branch.subtasks, branch.plans = parent.subtasks, dict(parent.plans)
    set_plan(draft, event, p.PlanSet(subtasks=forked.subtasks))
