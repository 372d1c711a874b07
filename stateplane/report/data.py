"""All that the page shows, step by step, from one fold of the log."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from stateplane.report.event_rows import cut_summary, entry_of, reported, run_tone
from stateplane.report.rows import (
    CHANGE_PARTS,
    STATE_PARTS,
    is_undone,
    item_row,
    row,
    rows_in,
    saving,
)
from stateplane.report.tables import Histories, Lifetimes, Texts
from stateplane_core.base.errors import StatePlaneError
from stateplane_core.base.text import one_line
from stateplane_core.context.build import build_context
from stateplane_core.context.policy import StatePlaneContextPolicy
from stateplane_core.context.receipt import EXPLANATIONS, Receipt, ReceiptItem
from stateplane_core.events import payloads as p
from stateplane_core.events.envelope import Event
from stateplane_core.log.journal import Journal
from stateplane_core.state.diff import diff
from stateplane_core.state.ledger import Ledger
from stateplane_core.state.records import State
from stateplane_core.state.reducer import apply
from stateplane_core.state.view import view
from stateplane_core.window.explain import receipt_of_cut
from stateplane_core.window.layout import load_layout

Json = dict[str, Any]

_RUN_MARKS = {"bad": "failed", "good": "passed", "warn": "unfinished"}


def page_data(journal: Journal) -> Json:
    # Catching up checks the hash chain, and fixes where the page ends while others write on.
    events = list(journal.events(until=journal.state().event))
    return _Fold(journal, events).data()


class _Fold:
    def __init__(self, journal: Journal, events: Sequence[Event]) -> None:
        self._journal = journal
        self._events = events
        self._shown = [event for event in events if is_shown(event, journal.workspace_id)]
        self._prompts = {
            event.number: event.payload
            for event in self._shown
            if isinstance(event.payload, p.PromptSent)
        }
        self._ledger = Ledger()
        self._state = self._view()
        self._texts = Texts()
        self._lifetimes = Lifetimes(self._texts)
        self._histories = Histories()
        self._steps: list[Json] = []
        self._step_at: dict[int, int] = {}
        self._cuts: dict[int, Json] = {}
        self._no_receipt = ""

    def data(self) -> Json:
        self._fold()
        if self._steps and "sent" not in self._steps[-1]:
            context = build_context(self._state, StatePlaneContextPolicy())
            self._steps[-1]["cut"] = {
                "context": self._texts.block(context.text),
                "receipt": self._receipt(context.receipt),
            }
        workspace = self._journal.workspace_id
        return {
            "session": one_line(self._journal.session_id),
            "workspace": workspace,
            "otherWorkspaces": [one_line(w) for w in self._ledger.workspaces if w != workspace],
            "events": self._ledger.event,
            "usage": self._usage(),
            "parts": STATE_PARTS,
            "reasons": EXPLANATIONS,
            "steps": self._steps,
            "spans": self._lifetimes.spans,
            "runSteps": self._histories.run_steps,
            "undoneFiles": [row(f.path).title for f in self._state.touched_files if is_undone(f)],
            "tests": self._histories.tests(self._state),
            "rows": list(self._texts.rows),
            "lines": list(self._texts.lines),
        }

    def _fold(self) -> None:
        # A cut's receipt needs the state that it showed, which other writers may have moved past.
        cuts_as_of: dict[int, list[Event]] = defaultdict(list)
        for event in self._shown:
            if isinstance(event.payload, p.PromptSent) and event.payload.cut:
                cuts_as_of[event.payload.as_of].append(event)
        ends, pending = step_ends(self._shown), []
        for event in self._events:
            for cut in cuts_as_of.get(self._ledger.event, ()):
                self._cuts[cut.number] = self._blocks_of(cut)
            apply(self._ledger, event)
            if is_shown(event, self._journal.workspace_id):
                pending.append(event)
            if event.number in ends:
                self._close_step(pending)
                pending = []

    def _close_step(self, events: list[Event]) -> None:
        place, last = len(self._steps), events[-1]
        before, self._state = self._state, self._view()
        self._lifetimes.advance(place, self._state)
        marks = [mark for event in events for mark in marks_of(event.payload)]
        runs = [event.payload for event in events if isinstance(event.payload, p.TestsRan)]
        for run in runs:
            self._histories.add(run, place)
            marks.append(_RUN_MARKS[run_tone(run)])
        # A run's start is news only while its result is not in.
        started = {run.started_event for run in runs}
        entries = [
            (event.number, entry_of(event))
            for event in events
            if not isinstance(event.payload, (p.PromptSent, p.UsageReported, p.DiskSeen))
            and event.number not in started
        ]
        step: Json = {
            "event": last.number,
            "time": round(last.time),
            "actor": one_line(last.actor or ""),
            "marks": list(dict.fromkeys(marks)),
            "events": [(number, self._texts.row(e.kind, e.tone, e.row)) for number, e in entries],
            "changes": [
                self._texts.row(part.heading, part.tone, changed)
                for part, rows in rows_in(diff(before, self._state), CHANGE_PARTS)
                for changed in rows
            ],
        }
        step = {name: value for name, value in step.items() if value}
        if isinstance(last.payload, p.PromptSent):
            step |= self._prompt(last.number, last.payload)
        self._step_at[last.number] = place
        self._steps.append(step)

    def _prompt(self, number: int, prompt: p.PromptSent) -> Json:
        fields: Json = {"sent": prompt.sent_tokens, "full": prompt.full_tokens}
        if prompt.observe_only:
            fields["observed"] = True
        if prompt.cut:
            fields["cut"] = {"summary": cut_summary(prompt.cut), **self._cuts.pop(number, {})}
        elif prompt.previous_block in self._step_at:
            fields["previous"] = self._step_at[prompt.previous_block]
        if prompt.update:
            fields["update"] = self._texts.block(prompt.update)
        if prompt.rules:
            fields["rules"] = self._texts.block(prompt.rules)
        return fields

    def _blocks_of(self, event: Event) -> Json:
        layout = load_layout(self._journal, event.number)
        if layout is None:
            return {}
        blocks: Json = {"context": self._texts.block(layout.blocks[0].text)}
        if layout.opening:
            blocks["opening"] = self._texts.block(layout.opening)
        if layout.digest:
            blocks["digest"] = self._texts.block(layout.digest)
        if not self._no_receipt:
            try:
                receipt = receipt_of_cut(layout, self._view(event.branch))
                return {**blocks, "receipt": self._receipt(receipt)}
            except StatePlaneError as error:
                # This machine lacks the prompt's tokenizer, and each try would wait for a download.
                self._no_receipt = one_line(str(error), 600)
        return {**blocks, "noReceipt": self._no_receipt}

    def _receipt(self, receipt: Receipt) -> Json:
        def rows(items: Sequence[ReceiptItem]) -> list[int]:
            return [self._texts.row(item.reason, None, item_row(item)) for item in items]

        return {
            "tokens": receipt.tokens,
            "budget": receipt.policy.token_budget,
            "included": rows(receipt.included),
            "excluded": rows(receipt.excluded),
            "warnings": receipt.warnings,
            "hash": receipt.context_hash,
        }

    def _usage(self) -> Json:
        prompts = self._prompts.values()
        sent = sum(prompt.sent_tokens for prompt in prompts)
        full = sum(prompt.full_tokens for prompt in prompts)
        cached = cached_costs(self._prompts)
        total = self._state.usage
        counts = reported(total.input_tokens, total.cached_tokens, total.output_tokens)
        return {
            "reported": total.reported_prompts and counts,
            "prompts": len(prompts),
            "observed": sum(prompt.observe_only for prompt in prompts),
            "sent": sent,
            "full": full,
            "saving": saving(sent, full),
            "cachedSent": cached[0],
            "cachedFull": cached[1],
            "cachedSaving": saving(*cached),
        }

    def _view(self, branch: str | None = None) -> State:
        return view(self._ledger, self._journal.workspace_id, branch)


def is_shown(event: Event, workspace: str) -> bool:
    return event.workspace == workspace or event.authority == "user"


def step_ends(events: Sequence[Event]) -> set[int]:
    """A step ends with a prompt or, where no prompt follows, with a test run or the log's end."""
    ends = {event.number for event in events if isinstance(event.payload, p.PromptSent)}
    last_prompt = max(ends, default=0)
    awaits_its_call = False
    for event in (event for event in events if event.number > last_prompt):
        payload = event.payload
        if isinstance(payload, p.TestsRan) and payload.source == "console":
            # The call whose output showed the run is recorded after it.
            awaits_its_call = True
        elif isinstance(payload, p.ToolCalled if awaits_its_call else p.TestsRan):
            ends.add(event.number)
            awaits_its_call = False
    return ends | {event.number for event in events[-1:]}


def marks_of(payload: p.Payload) -> list[str]:
    match payload:
        case p.FileChanged():
            return ["patch"]
        case p.RiskRaised(status="quarantined" | "flagged"):
            return ["quarantine"]
        case p.BranchForked():
            return ["rewind"]
        case p.PromptSent(cut=p.Cut(reason=reason)) if reason != "start":
            return ["cut"]
    return []


def cached_costs(prompts: dict[int, p.PromptSent]) -> tuple[int, int]:
    """Input cost in plain tokens, for our prompts and for a full replay, if no entry expires."""
    ours = full = 0.0
    prices = _prices({})
    for prompt in prompts.values():
        prices = _prices(prompt.cut.policy) if prompt.cut else prices
        parent = None if prompt.server_held else prompts.get(prompt.parent or 0)
        edited = prompt.cut is not None and prompt.cut.reason == "edited"
        kept = parent.sent_tokens if parent and not prompt.cut else 0
        ours += _cost(prompt.sent_tokens, kept, *prices)
        full += _cost(
            prompt.full_tokens, parent.full_tokens if parent and not edited else 0, *prices
        )
    return round(ours), round(full)


def _prices(policy: Json) -> list[float]:
    fields = StatePlaneContextPolicy.model_fields
    names = ("cache_read_price", "cache_write_price")
    return [policy.get(name, fields[name].default) for name in names]


def _cost(tokens: int, cached: int, read_price: float, write_price: float) -> float:
    read = min(tokens, cached)
    return read * read_price + (tokens - read) * write_price
