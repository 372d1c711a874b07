"""What the model gets: `context` and `receipt`."""

from collections.abc import Iterator

from stateplane.cli.history import usage_line
from stateplane.cli.invocation import Invocation
from stateplane.cli.terminal import Line, Result, heading, note, section
from stateplane.report.event_rows import sent
from stateplane.report.rows import item_row, row, row_of
from stateplane_core.base.errors import InvalidInputError
from stateplane_core.context.build import build_context
from stateplane_core.context.policy import StatePlaneContextPolicy
from stateplane_core.context.receipt import EXPLANATIONS, Receipt
from stateplane_core.engine.arguments import session_policy
from stateplane_core.log.journal import Journal
from stateplane_core.state.records import State
from stateplane_core.window.explain import past_prompt
from stateplane_core.window.layout import Layout, prompt_at


def context(call: Invocation) -> Result:
    policy = session_policy(None, call.arguments.budget)
    block = build_context(call.journal().state(), policy, call.arguments.query)
    for warning in block.receipt.warnings:
        note(warning)
    return Result(block, [block.text])


def receipt(call: Invocation) -> Result:
    journal = call.journal()
    state = journal.state(call.arguments.at)
    number = 0 if call.arguments.at is None else state.usage.last_prompt_event
    layout, account = account_of(journal, state, number)
    lines = [heading(title_of(journal, state, number)), *_receipt_lines(account)]
    if layout:
        updates = [row(line, f"event {event}") for event, line in update_lines(layout)]
        lines += section("Updates since the context", updates)
    if state.usage.prompts:
        lines += ["", usage_line(journal, state.usage)]
    return Result(account, lines)


def account_of(journal: Journal, state: State, prompt: int) -> tuple[Layout | None, Receipt]:
    """Of the prompt with this event number, or with 0, of the context that `state` would give."""
    if not prompt:
        return None, build_context(state, StatePlaneContextPolicy()).receipt
    past = past_prompt(journal, prompt)
    if past.receipt is None:
        raise InvalidInputError(
            f"the blocks of the prompt at event {prompt} were pruned. Choose a later one with --at."
        )
    return past.layout, past.receipt


def title_of(journal: Journal, state: State, prompt: int) -> str:
    if not prompt:
        return f"The context that a model would get after event {state.event}"
    _, past = prompt_at(journal, prompt)
    verb = sent(observe_only=past.observe_only)
    return f"The prompt at event {prompt}: {past.sent_tokens:,} tokens {verb}"


def update_lines(layout: Layout) -> Iterator[tuple[int, str]]:
    for block in layout.blocks[1:]:
        lines = block.text.split("\n")
        yield from ((block.event, line[2:]) for line in lines if line.startswith("- "))


def _receipt_lines(receipt: Receipt) -> Iterator[Line]:
    yield (
        f"Its context shows the state after event {receipt.event}, "
        f"in {receipt.tokens:,} of {receipt.policy.token_budget:,} tokens."
    )
    yield from (heading(f"Warning: {warning}", "warn") for warning in receipt.warnings)
    for verdict, items in (("Included", receipt.included), ("Left out", receipt.excluded)):
        for reason, explanation in EXPLANATIONS.items():
            rows = [item_row(item) for item in items if item.reason == reason]
            yield from section(f"{verdict}: {explanation}", rows)
    yield from section("Quarantined", list(map(row_of, receipt.quarantined)), "warn")
    yield ""
    yield heading(f"state hash {receipt.state_hash}, context hash {receipt.context_hash}", "faint")
