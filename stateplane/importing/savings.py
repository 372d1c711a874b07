"""What a run's input cost, and what it would have cost through us."""

from typing import NamedTuple

from stateplane_core.events.payloads import PromptSent, UsageReported
from stateplane_core.log.journal import Journal
from stateplane_core.window.cost import bill_of


class Savings(NamedTuple):
    """In plain input tokens. Both bills are estimates, made in the same way."""

    as_run: int
    with_stateplane: int
    cache_read_price: float
    cache_write_price: float
    cuts: int


def savings_in(journal: Journal, actor: str | None) -> Savings:
    """Of this actor's prompts and its sub-agents'.

    A log lacks the system prompt and the tools, and may show what its host had dropped. Where
    the provider's count tells either, we take no credit for it.
    """
    prompts: dict[int, PromptSent] = {}
    reported: dict[int, int] = {}
    for event in journal.events():
        if (event.actor and event.actor.partition("/")[0]) != actor:
            continue
        if isinstance(event.payload, PromptSent):
            prompts[event.number] = event.payload.model_copy(update={"update": None})
        elif isinstance(event.payload, UsageReported):
            reported[event.payload.prompt] = event.payload.input_tokens
    shown, unseen = {}, dict[int, PromptSent]()
    for number, prompt in prompts.items():
        sent, full = prompt.sent_tokens, prompt.full_tokens
        before = unseen.get(prompt.parent or 0)
        real = reported.get(number, full + (before.full_tokens if before else 0))
        held = min(full, real)
        ours = min(sent, held) if sent < full else held + sent - full
        shown[number] = prompt.model_copy(update={"full_tokens": held, "sent_tokens": ours})
        unseen[number] = prompt.model_copy(update={"full_tokens": real - held})
    bill, both = bill_of(shown), bill_of(unseen).full
    cuts = sum(p.cut is not None and p.sent_tokens < p.full_tokens for p in prompts.values())
    return Savings(bill.full + both, bill.ours + both, bill.read_price, bill.write_price, cuts)
