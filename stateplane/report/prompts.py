"""Each prompt: its size, our blocks in it, its receipt, and the form of each earlier step."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby

from stateplane.importing.savings import savings_of
from stateplane.report.labels import receipt_row
from stateplane.report.rows import saving
from stateplane.report.tables import Json, Rows, filled
from stateplane.report.texts import Texts
from stateplane_core.base.errors import StatePlaneError
from stateplane_core.base.text import one_line, printable
from stateplane_core.context.build import build_context
from stateplane_core.context.policy import Group, StatePlaneContextPolicy
from stateplane_core.context.receipt import Receipt, ReceiptItem
from stateplane_core.events import payloads as p
from stateplane_core.events.envelope import Event
from stateplane_core.log.journal import Journal
from stateplane_core.state.ledger import Ledger
from stateplane_core.state.view import view
from stateplane_core.window.cost import Bill, bill_of
from stateplane_core.window.explain import receipt_of_cut
from stateplane_core.window.layout import Layout, load_layout
from stateplane_core.window.step_forms import CUT_REASONS, forms_before_recent

# Their lines quote outputs or code.
_QUOTING_GROUPS: tuple[Group, ...] = ("episodes", "tool_evidence", "touched_files", "risks")


class Prompts:
    def __init__(
        self, journal: Journal, events: Sequence[Event], rows: Rows, texts: Texts, *, outputs: bool
    ) -> None:
        self.sent = {e.number: e.payload for e in events if isinstance(e.payload, p.PromptSent)}
        self.lines: dict[str, int] = {}
        self._journal = journal
        self._rows = rows
        self._texts = texts
        self._outputs = outputs
        reports = (e.payload for e in events if isinstance(e.payload, p.UsageReported))
        self._counted = {usage.prompt: usage for usage in reports}
        self._cuts: dict[int, Json] = {}
        self._no_receipt = ""
        # A cut's receipt needs the state that it showed, which other writers may have moved past.
        self._cuts_as_of: dict[int, list[Event]] = defaultdict(list)
        for event in events:
            if isinstance(event.payload, p.PromptSent) and event.payload.cut:
                self._cuts_as_of[event.payload.as_of].append(event)

    def follow(self, ledger: Ledger) -> None:
        """Call it with the ledger as it is before each event."""
        for event in self._cuts_as_of.get(ledger.event, ()):
            if layout := load_layout(self._journal, event.number):
                self._cuts[event.number] = self._cut(layout, event, ledger)

    def by_event(self) -> dict[int, Json]:
        return {number: filled(self._prompt(number, sent)) for number, sent in self.sent.items()}

    def next_context(self, ledger: Ledger) -> Json:
        """What a model would get now."""
        context = build_context(view(ledger, self._journal.workspace_id), StatePlaneContextPolicy())
        return filled(
            {"context": self._block(context.text), "receipt": self._receipt(context.receipt)}
        )

    def totals(self) -> Json:
        prompts, counts, bill = self.sent.values(), self._counted.values(), bill_of(self.sent)
        sent = sum(prompt.sent_tokens for prompt in prompts)
        full = sum(prompt.full_tokens for prompt in prompts)
        input = sum(usage.input_tokens for usage in counts)
        cached = sum(usage.cached_tokens for usage in counts)
        written = sum(usage.cache_write_tokens for usage in counts)
        plain = input - cached - written
        return {
            "prompts": len(prompts),
            "observed": sum(prompt.observe_only for prompt in prompts),
            "sent": sent,
            "full": full,
            "saving": saving(sent, full),
            "billSaving": self._bill_saving(bill),
            "prices": (bill.read_price, bill.write_price),
            "counted": len(counts),
            "input": input,
            "cached": cached,
            "output": sum(usage.output_tokens for usage in counts),
            "billed": round(plain + cached * bill.read_price + written * bill.write_price),
        }

    def _bill_saving(self, bill: Bill) -> str:
        """Of a run that was only observed, the provider's counts tell what we could not cut."""
        if not all(prompt.observe_only and not prompt.server_held for prompt in self.sent.values()):
            return saving(bill.ours, bill.full)
        reported = {number: usage.input_tokens for number, usage in self._counted.items()}
        savings = savings_of(self.sent, reported, (bill.read_price, bill.write_price))
        return saving(savings.with_stateplane, savings.as_run)

    def _prompt(self, number: int, prompt: p.PromptSent) -> Json:
        usage, cut = self._counted.get(number), prompt.cut
        return {
            "sent": prompt.sent_tokens,
            "full": prompt.full_tokens,
            "counted": usage and (usage.input_tokens, usage.cached_tokens, usage.output_tokens),
            "observed": prompt.observe_only,
            "held": prompt.server_held,
            "parent": prompt.parent,
            "firstNew": prompt.first_new_step,
            "newSteps": prompt.new_steps,
            "previous": None if cut else prompt.previous_block,
            "because": cut and CUT_REASONS.get(cut.reason, cut.reason),
            "cut": self._cuts.get(number),
            "update": self._block(prompt.update),
            "rules": self._block(prompt.rules),
        }

    def _cut(self, layout: Layout, event: Event, ledger: Ledger) -> Json:
        fields: Json = {
            "opening": self._block(layout.opening),
            "digest": self._block(layout.digest),
            "context": self._block(layout.blocks[0].text),
            "forms": list(self._forms(layout)),
            "unnamed": layout.cut.layout == 1,
            "dropped": layout.cut.dropped_steps,
        }
        if not self._no_receipt:
            try:
                state = view(ledger, event.workspace, event.branch, event.sub_agent)
                fields["receipt"] = self._receipt(receipt_of_cut(layout, state))
            except StatePlaneError as error:
                # This machine lacks the prompt's tokenizer, and each try would wait for a download.
                self._no_receipt = one_line(str(error), 600)
        return filled({**fields, "noReceipt": self._no_receipt})

    def _forms(self, layout: Layout) -> Iterator[tuple[int, str, str, list[int | None]]]:
        """[how many steps, their form, the reason, what was kept of each call], oldest first."""
        for (form, reason, results), alike in groupby(forms_before_recent(layout)):
            shown = results if self._outputs else ()
            kept = [None if text is None else self._texts.given(text) for text in shown]
            yield len(list(alike)), form, reason, kept

    def _receipt(self, receipt: Receipt) -> Json:
        def rows(items: Sequence[ReceiptItem]) -> list[int]:
            quoting = () if self._outputs else _QUOTING_GROUPS
            return [
                self._rows.add(item.reason, None, receipt_row(item))
                for item in items
                # A step's own form says what became of it.
                if item.reason != "in_transcript" and item.group not in quoting
            ]

        return {
            "tokens": receipt.tokens,
            "budget": receipt.policy.token_budget,
            "included": rows(receipt.included),
            "excluded": rows(receipt.excluded),
            "warnings": receipt.warnings,
        }

    def _block(self, text: str | None) -> list[int]:
        """Blocks quote outputs, so a page without those has none."""
        lines = printable(text).split("\n") if text and self._outputs else []
        return [self.lines.setdefault(line, len(self.lines)) for line in lines]
