"""From a state to its context block and the block's receipt."""

from stateplane_core.base.text import fingerprint
from stateplane_core.context.candidates import (
    ACTIONS,
    EARLIER,
    EVIDENCE,
    HARD_RULES,
    Candidate,
    candidates_in,
)
from stateplane_core.context.earlier import Earlier, earlier_requests
from stateplane_core.context.policy import StatePlaneContextPolicy, shows
from stateplane_core.context.ranking import Ranked, rank
from stateplane_core.context.receipt import Context, Reason, Receipt, ReceiptItem
from stateplane_core.context.selection import Sections, select
from stateplane_core.context.tokens import counter
from stateplane_core.context.wording import Wording
from stateplane_core.log.journal import Journal
from stateplane_core.state.records import State


def build_context(
    state: State,
    policy: StatePlaneContextPolicy,
    query: str = "",
    transcript_from_event: int | None = None,
    earlier: Earlier | None = None,
) -> Context:
    return context_in_sections(state, policy, query, transcript_from_event, earlier)[0]


def current_context(
    journal: Journal, policy: StatePlaneContextPolicy, query: str = "", sub_agent: str | None = None
) -> Context:
    """What a new conversation would open with."""
    state = journal.state(sub_agent=sub_agent)
    return build_context(state, policy, query, None, earlier_requests(journal, state, policy))


def context_in_sections(
    state: State,
    policy: StatePlaneContextPolicy,
    query: str,
    transcript_from_event: int | None,
    earlier: Earlier | None = None,
) -> tuple[Context, Sections]:
    """Calls from `transcript_from_event` on are in the prompt already, and are not listed again."""
    count = counter(policy.tokenizer)
    earlier = earlier or Earlier()
    said = [query, *earlier.named]
    candidates = [*candidates_in(state, Wording(state, policy), said), *_past(earlier)]
    barred = {c: why for c in candidates if (why := _barred(c, policy, transcript_from_event))}
    offered = [candidate for candidate in candidates if candidate not in barred]
    ranked = rank(offered, query, state.event, policy.selector)
    text, tokens, lines, sections = select(ranked, offered, policy.token_budget, count)

    def item(candidate: Candidate, reason: Reason, place: Ranked | None = None) -> ReceiptItem:
        line = lines.get(candidate, candidate.text)
        return ReceiptItem(
            id=candidate.id,
            group=candidate.section.group,
            text=line,
            tokens=count(f"- {line}") + 1,
            reason=reason,
            score=place.score if place else None,
            features=place.features._asdict() if place else {},
            members=candidate.members,
            event=candidate.event,
        )

    chosen = [place for place in ranked if place.candidate in lines]
    unfitted = [place for place in ranked if place.candidate not in lines]
    receipt = Receipt(
        event=state.event,
        query=query,
        policy=policy,
        tokens=tokens,
        included=[item(p.candidate, _why_shown(p.candidate, lines), p) for p in chosen],
        excluded=[
            *(item(place.candidate, "budget", place) for place in unfitted),
            *(item(candidate, reason) for candidate, reason in barred.items()),
        ],
        resolved_failures=state.resolved_failures,
        quarantined=[risk for risk in state.risks if risk.status in ("quarantined", "flagged")],
        warnings=_over_budget(tokens, policy.token_budget, has_rules=bool(lines)),
        state_hash=fingerprint(state.model_dump_json()),
        context_hash=fingerprint(text),
    )
    return Context(text=text, tokens=tokens, receipt=receipt), sections


def _past(earlier: Earlier) -> list[Candidate]:
    lines = [Candidate(line.id, EARLIER, line.text, line.event) for line in earlier.lines]
    note = earlier.note()
    return [Candidate("requests-left-out", EARLIER, note, 0), *lines] if note else lines


def _barred(
    candidate: Candidate, policy: StatePlaneContextPolicy, transcript_from_event: int | None
) -> Reason | None:
    if candidate.retired:
        return candidate.retired
    if not shows(policy, candidate.section.group):
        return "policy"
    if transcript_from_event is not None and candidate.section in (ACTIONS, EVIDENCE):
        return "in_transcript" if candidate.event >= transcript_from_event else None
    return None


def _why_shown(candidate: Candidate, lines: dict[Candidate, str]) -> Reason:
    if candidate.section == HARD_RULES:
        return "required"
    return "ranked" if lines[candidate] == candidate.text else "shortened"


def _over_budget(tokens: int, budget: int, *, has_rules: bool) -> list[str]:
    if tokens <= budget:
        return []
    what = "the hard constraints alone take" if has_rules else "the block's first line takes"
    return [f"{what} {tokens} tokens, over the token budget of {budget}; nothing of it was dropped"]
