"""Why an item was or was not in a prompt."""

import re
from collections.abc import Iterator

from stateplane.cli.invocation import Invocation
from stateplane.cli.prompts import account_of, title_of, update_lines
from stateplane.cli.terminal import MOST_LISTED, Line, Result, Toned, heading
from stateplane_core.base.errors import InvalidInputError
from stateplane_core.base.models import Frozen
from stateplane_core.base.text import one_line
from stateplane_core.context.candidates import ACTIONS, EVIDENCE, Candidate, candidates_in
from stateplane_core.context.policy import StatePlaneContextPolicy
from stateplane_core.context.receipt import EXPLANATIONS, Receipt, ReceiptItem
from stateplane_core.context.wording import MESSAGE_CHARS, Wording
from stateplane_core.events.envelope import Event
from stateplane_core.events.payloads import ToolCalled
from stateplane_core.log.journal import Journal
from stateplane_core.state.records import State, recall_id
from stateplane_core.window.layout import Layout, prompt_at

_RECALL_ID = re.compile(r"out-(\d{1,15})")
# Beside the receipt's reasons: whether the item was in the prompt, and why.
_REASONS = {
    "update": (True, "an update told the model of it"),
    "digest": (True, "the digest of the steps that were cut has this line"),
    "recent_step": (True, "its step is among the recent ones, which are sent with their output"),
    "cut": (False, "a cut dropped its step; the model can still recall the output"),
    "since_cut": (False, "it came after the last fresh context, and no update names it"),
    "later": (False, "it was recorded after this prompt"),
}


class Finding(Frozen):
    id: str
    text: str
    included: bool
    reason: str
    explanation: str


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
    return Result(data, [heading(title_of(journal, state, prompt)), *_lines(findings)])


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
    items = _matching(own.state(prompt, event.branch), receipt.policy, wanted)
    # An update words things in its own way, and never shows an id.
    names = [wanted, *(name for item in items if item.id == wanted for name in _names(item))]
    updates = list(update_lines(layout))
    for number, line in updates:
        if any(_mentions(line, name) for name in names):
            yield _finding(f"update:{number}", line, "update")
    for line in (layout.digest or "").split("\n"):
        if _mentions(line, wanted):
            yield _finding("digest", line.removeprefix("- "), "digest")
    weighed = {item.id for item in (*receipt.included, *receipt.excluded)}
    told = "\n".join(line for _, line in updates)
    calls = [int(match[1])] if (match := _RECALL_ID.fullmatch(wanted)) else []
    for item in items:
        if item.section in (ACTIONS, EVIDENCE):
            calls.append(item.event)
        elif item.id not in weighed and not any(name in told for name in _names(item)):
            yield _finding(item.id, item.text, "since_cut")
    for call in filter(None, map(journal.event, sorted(set(filter(None, calls))))):
        if isinstance(call.payload, ToolCalled) and (fate := _fate(journal, call, prompt, layout)):
            yield _finding(recall_id(call.number), call.payload.summary, fate)


def _fate(journal: Journal, call: Event, number: int, layout: Layout) -> str | None:
    """Where a tool call's step stood in the prompt. None if the log cannot tell."""
    if call.number > number:
        return "later"
    event, prompt = prompt_at(journal, number)
    if not prompt.position or (call.actor, call.workspace) != (event.actor, event.workspace):
        return None
    # The call's step began where the transcript ended at the prompt before it.
    while event.number > call.number and prompt.parent:
        event, prompt = prompt_at(journal, prompt.parent)
        if event.number > call.number and prompt.position <= layout.cut.keep_from:
            return "cut"
    if event.number > call.number:
        return None
    return "recent_step" if prompt.position >= layout.cut.keep_from else "cut"


def _matching(state: State, policy: StatePlaneContextPolicy, wanted: str) -> list[Candidate]:
    items = candidates_in(state, Wording(state, policy))
    return [item for item in items if _matches(item, wanted)]


def _matches(item: Candidate | ReceiptItem, wanted: str) -> bool:
    return any(_mentions(text, wanted) for text in (item.id, item.text, *item.members))


def _names(item: Candidate) -> list[str]:
    return [item.subject or item.text, *item.members]


def _mentions(text: str, wanted: str) -> bool:
    # "out-1" must not find "out-12".
    end = r"(?!\d)" if wanted[-1:].isdigit() else ""
    return bool(re.search(re.escape(wanted) + end, text, re.IGNORECASE))


def _finding(id: str, text: str, reason: str) -> Finding:
    included, explanation = _REASONS[reason]
    return Finding(id=id, text=text, included=included, reason=reason, explanation=explanation)


def _lines(findings: list[Finding]) -> Iterator[Line]:
    for finding in findings[:MOST_LISTED]:
        verdict = Toned("In      ", "good") if finding.included else Toned("Left out", "warn")
        yield ""
        yield [verdict, "  ", one_line(finding.text, MESSAGE_CHARS)]
        yield heading(f"{'':10}{finding.explanation} ({one_line(finding.id)})", "faint")
    if len(findings) > MOST_LISTED:
        yield ""
        yield f"and {len(findings) - MOST_LISTED:,} more; be more exact, or use --json"
