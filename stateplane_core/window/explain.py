"""What a past prompt held, and why."""

from typing import NamedTuple

from stateplane_core.context.build import build_context
from stateplane_core.context.policy import StatePlaneContextPolicy
from stateplane_core.context.receipt import Receipt
from stateplane_core.events.payloads import PromptSent
from stateplane_core.log.journal import Journal
from stateplane_core.state.records import State
from stateplane_core.window.layout import CutWords, Layout, load_layout, prompt_at


class PastPrompt(NamedTuple):
    prompt: PromptSent
    # Both are None once the prompt's blocks have been pruned.
    layout: Layout | None
    # Of the context block, which dates from the last cut.
    receipt: Receipt | None


def past_prompt(journal: Journal, number: int) -> PastPrompt:
    _, prompt = prompt_at(journal, number)
    layout = load_layout(journal, number)
    if layout is None:
        return PastPrompt(prompt, None, None)
    context = layout.blocks[0]
    cut, _ = prompt_at(journal, context.event)
    # The prompt may have been another workspace's.
    state = Journal(journal.store, journal.session_id, cut.workspace).state(
        context.as_of, cut.branch, cut.sub_agent
    )
    return PastPrompt(prompt, layout, receipt_of_cut(layout, state))


def receipt_of_cut(layout: Layout, state: State) -> Receipt:
    """`state` is the one as of the layout's first block."""
    cut = layout.cut
    policy = StatePlaneContextPolicy(**cut.policy)
    words = layout.words or CutWords(query=cut.query)
    from_event = cut.transcript_from_event
    receipt = build_context(state, policy, words.query, from_event, words.earlier).receipt
    if receipt.context_hash == (cut.receipt_hash or cut.context):
        return receipt
    note = "this release selects differently from the one that sent the prompt"
    if not policy.remember_words:
        note = "the request by which its lines were ranked was not stored, so they may differ"
    return receipt.model_copy(update={"warnings": [*receipt.warnings, note]})
