"""What the model gets: `context` and `receipt`."""

from collections.abc import Iterator
from textwrap import indent

from stateplane.cli.history import usage_lines
from stateplane.cli.invocation import Invocation
from stateplane.cli.terminal import Line, Result, heading, note, section, spans
from stateplane.report.event_rows import reported, sent
from stateplane.report.rows import Row, item_row, row, row_of
from stateplane_core.base.errors import InvalidInputError
from stateplane_core.base.text import counted
from stateplane_core.context.build import build_context, current_context
from stateplane_core.context.policy import StatePlaneContextPolicy
from stateplane_core.context.receipt import EXPLANATIONS, Receipt
from stateplane_core.engine.arguments import session_policy
from stateplane_core.events.payloads import ToolCalled
from stateplane_core.log.journal import Journal
from stateplane_core.state.records import State, recall_id
from stateplane_core.window import step_forms
from stateplane_core.window.explain import past_prompt
from stateplane_core.window.layout import Layout, prompt_at
from stateplane_core.window.prompt_log import usage_for

_CALLS_SHOWN = 10


def context(call: Invocation) -> Result:
    policy = session_policy(None, call.arguments.budget)
    block = current_context(call.journal(), policy, call.arguments.query)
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
        lines += [*_step_lines(journal, number, layout), *_update_lines(layout)]
    if state.usage.prompts:
        lines += ["", *usage_lines(journal, state.usage)]
    return Result(account, lines)


def account_of(journal: Journal, state: State, prompt: int) -> tuple[Layout | None, Receipt]:
    """Of the prompt with this event number, or with 0, of the context that `state` would give."""
    if not prompt:
        policy = StatePlaneContextPolicy()
        is_now = state.event == journal.state().event
        block = current_context(journal, policy) if is_now else build_context(state, policy)
        return None, block.receipt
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
    if not past.observe_only and (usage := usage_for(journal, prompt)):
        size = reported(usage.input_tokens, usage.cached_tokens, usage.output_tokens)
    else:
        size = f"an estimated {past.sent_tokens:,} tokens {sent(observe_only=past.observe_only)}"
    return f"The prompt at event {prompt}: {size}"


def cut_line(layout: Layout) -> str:
    reason = step_forms.CUT_REASONS.get(layout.cut.reason, layout.cut.reason)
    return f"Its context dates from event {layout.blocks[0].event}, when {reason}."


def _step_lines(journal: Journal, prompt: int, layout: Layout) -> Iterator[Line]:
    yield from ("", cut_line(layout))
    groups: dict[tuple[step_forms.Form, str], list[tuple[int, ...]]] = {}
    for (form, reason, _), calls in reversed(step_forms.steps_of(journal, prompt, layout)):
        groups.setdefault((form, reason), []).append(calls)
    for (form, reason), steps in groups.items():
        title = f"{counted(len(steps), 'step')} {form}: {step_forms.EXPLANATIONS[reason]}"
        yield from ("", heading(title))
        events = [event for calls in steps for event in reversed(calls) if event]
        yield from (["  ", *spans(_call_row(journal, event))] for event in events[:_CALLS_SHOWN])
        if len(events) > _CALLS_SHOWN:
            yield heading(f"  and {len(events) - _CALLS_SHOWN:,} earlier", "faint")


def _call_row(journal: Journal, number: int) -> Row:
    event = journal.event(number)
    call = event.payload if event else None
    return row(call.summary or call.name if isinstance(call, ToolCalled) else "", recall_id(number))


def _update_lines(layout: Layout) -> Iterator[Line]:
    for block in layout.blocks[1:]:
        yield from ("", heading(f"Added at event {block.event}"), indent(block.text, "  "))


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
