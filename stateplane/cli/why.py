"""Why an item was or was not in a prompt."""

import re
from collections.abc import Iterator
from itertools import zip_longest

from stateplane.cli.invocation import Invocation
from stateplane.cli.prompts import account_of, cut_line, title_of
from stateplane.cli.terminal import MOST_LISTED, Line, Result, Toned, heading
from stateplane_core.base.errors import InvalidInputError
from stateplane_core.base.models import Frozen
from stateplane_core.base.text import one_line
from stateplane_core.context.candidates import ACTIONS, EVIDENCE, Candidate, candidates_in
from stateplane_core.context.policy import StatePlaneContextPolicy
from stateplane_core.context.receipt import EXPLANATIONS, Receipt, ReceiptItem
from stateplane_core.context.wording import MESSAGE_CHARS, Wording
from stateplane_core.events.payloads import ToolCalled
from stateplane_core.log.journal import Journal
from stateplane_core.state.records import State, recall_id
from stateplane_core.window import step_forms
from stateplane_core.window.layout import Layout, prompt_at
from stateplane_core.window.step_forms import StepForm

_RECALL_ID = re.compile(r"out-(\d{1,15})")
# Beside the receipt's reasons: whether the item was in the prompt, and why.
_REASONS = {
    "update": (True, "an update told the model of it"),
    "digest": (True, "the digest of the steps that were cut has this line"),
    "listed": (True, "the context has this line for steps that a cut left out"),
    "since_cut": (False, "it came after the last fresh context, and no update names it"),
    "later": (False, "it was recorded after this prompt"),
}
# For a tool call, by its step's form: the reason's name, and what was sent.
_FORMS = {
    "whole": ("whole_step", "its step was sent whole"),
    "thinned": ("thinned_step", "its step was thinned, and kept"),
    "listed": ("cut", "the model can only recall its output. A cut left its step out"),
}
_SENT_LINES = 8


class Finding(Frozen):
    id: str
    text: str
    included: bool
    reason: str
    explanation: str
    # What was sent of a call's output, if a cut shortened it.
    sent: str | None = None


def why(call: Invocation) -> Result:
    journal, wanted = call.journal(), call.arguments.item.strip()
    state = journal.state(call.arguments.at)
    prompt = state.usage.last_prompt_event
    layout, receipt = account_of(journal, state, prompt)
    beyond = list(_beyond_context(journal, prompt, layout, receipt, wanted)) if layout else []
    findings = [*_in_context(receipt, wanted, {finding.id for finding in beyond}), *beyond]
    if not findings:
        later = _matching(journal.state(), receipt.policy, wanted)
        findings = [_finding(item.id, item.text, "later") for item in later]
    if not findings:
        raise InvalidInputError(
            f'nothing in the state or the prompt matches "{wanted}". '
            "`stateplane receipt` lists the items, and `stateplane recall` searches tool output."
        )
    data = {"item": wanted, "prompt": prompt or None, "findings": findings}
    title = [heading(title_of(journal, state, prompt)), *([cut_line(layout)] if layout else [])]
    return Result(data, [*title, *_lines(findings)])


def _in_context(receipt: Receipt, wanted: str, found: set[str]) -> Iterator[Finding]:
    for included, items in ((True, receipt.included), (False, receipt.excluded)):
        for item in (item for item in items if _matches(item, wanted)):
            # The receipt only knows that a call is the transcript's business. Its fate says more.
            if item.reason == "in_transcript" and recall_id(item.event) in found:
                continue
            yield Finding(
                id=item.id,
                text=item.text,
                included=included,
                reason=item.reason,
                explanation=EXPLANATIONS[item.reason],
            )


def _beyond_context(
    journal: Journal, prompt: int, layout: Layout, receipt: Receipt, wanted: str
) -> Iterator[Finding]:
    event, _ = prompt_at(journal, prompt)
    own = Journal(journal.store, journal.session_id, event.workspace)
    items = _matching(own.state(prompt, event.branch, event.sub_agent), receipt.policy, wanted)
    weighed = {item.id for item in (*receipt.included, *receipt.excluded)}
    calls = {int(match[1])} if (match := _RECALL_ID.fullmatch(wanted)) else set()
    told = set()
    for item in items:
        if item.section in (ACTIONS, EVIDENCE):
            calls.add(item.event)
        elif update := _update_naming(item, layout):
            told.add(update)
            yield _finding(f"update:{update}", item.text, "update")
        elif item.id not in weighed:
            yield _finding(item.id, item.text, "since_cut")
    for block in (block for block in layout.blocks[1:] if block.event not in told):
        for passage in _passages(block.text, wanted):
            yield _finding(f"update:{block.event}", passage, "update")
    for passage in _passages(layout.digest or "", wanted):
        yield _finding("digest", passage, "digest")
    for line in layout.thinning.lines if layout.thinning else ():
        # The oldest give way to the context's budget.
        if _mentions(line, wanted) and line in layout.blocks[0].text:
            yield _finding("listed", line, "listed")
    yield from _of_calls(journal, prompt, layout, calls - {0}, wanted)


def _update_naming(item: Candidate, layout: Layout) -> int | None:
    """An update words things in its own way, and never shows an id."""
    names = [item.subject or item.text, *item.members]
    later = (block for block in layout.blocks[1:] if block.as_of >= item.event)
    return next((b.event for b in later if any(_mentions(b.text, name) for name in names)), None)


def _of_calls(
    journal: Journal, prompt: int, layout: Layout, numbers: set[int], wanted: str
) -> Iterator[Finding]:
    """These calls, and any other whose summary or whose kept passages mention what is wanted."""
    forms: dict[int, tuple[StepForm, str | None]] = {}
    for form, calls in step_forms.steps_of(journal, prompt, layout):
        forms |= {n: (form, sent) for n, sent in zip_longest(calls, form.results) if n}
    for number in sorted(numbers | forms.keys()):
        event = journal.event(number)
        if event is None or not isinstance(call := event.payload, ToolCalled):
            continue
        found, sent = forms.get(number, (None, None))
        if not (number in numbers or _mentions(f"{call.summary}\n{sent or ''}", wanted)):
            continue
        if number > prompt:
            yield _finding(recall_id(number), call.summary, "later")
            continue
        if layout.cut.layout == 1:
            found = step_forms.form_beside_digest(journal, event, prompt, layout)
        if found:
            yield _call_finding(recall_id(number), call.summary, found, sent)


def _call_finding(id: str, text: str, form: StepForm, sent: str | None) -> Finding:
    reason, what = _FORMS[form.form]
    return Finding(
        id=id,
        text=text,
        included=form.form != "listed",
        reason="recent_step" if form == step_forms.RECENT else reason,
        explanation=f"{what} because {step_forms.EXPLANATIONS[form.reason]}",
        sent=sent,
    )


def _matching(state: State, policy: StatePlaneContextPolicy, wanted: str) -> list[Candidate]:
    items = candidates_in(state, Wording(state, policy))
    return [item for item in items if _matches(item, wanted)]


def _matches(item: Candidate | ReceiptItem, wanted: str) -> bool:
    return any(_mentions(text, wanted) for text in (item.id, item.text, *item.members))


def _mentions(text: str, wanted: str) -> bool:
    return bool(re.search(_pattern(wanted), text, re.IGNORECASE))


def _passages(text: str, wanted: str) -> list[str]:
    """As grep finds them, in a block as it was sent."""
    return re.findall(f"^.*{_pattern(wanted)}.*", text, re.IGNORECASE | re.MULTILINE)


def _pattern(wanted: str) -> str:
    # "out-1" must not find "out-12".
    return re.escape(wanted) + (r"(?!\d)" if wanted[-1:].isdigit() else "")


def _finding(id: str, text: str, reason: str) -> Finding:
    included, explanation = _REASONS[reason]
    return Finding(id=id, text=text, included=included, reason=reason, explanation=explanation)


def _lines(findings: list[Finding]) -> Iterator[Line]:
    for finding in findings[:MOST_LISTED]:
        verdict = Toned("In      ", "good") if finding.included else Toned("Left out", "warn")
        if finding.sent is not None:
            verdict = Toned("Thinned ", "warn")
        yield ""
        yield [verdict, "  ", one_line(finding.text, MESSAGE_CHARS)]
        yield heading(f"{'':10}{finding.explanation} ({one_line(finding.id)})", "faint")
        sent = (finding.sent or "").splitlines()
        yield from (f"{'':10}| {line[:MESSAGE_CHARS]}" for line in sent[:_SENT_LINES])
        if len(sent) > _SENT_LINES:
            yield heading(f"{'':10}and {len(sent) - _SENT_LINES:,} more lines", "faint")
    if len(findings) > MOST_LISTED:
        yield ""
        yield f"and {len(findings) - MOST_LISTED:,} more; be more exact, or use --json"
