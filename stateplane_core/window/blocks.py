"""What the model is told beside its transcript, and where that goes.

Facts end a copy of the newest result, because a user's message inside a tool loop costs several
models their earlier reasoning. Rules come in the user's name, because Claude distrusts orders in
a result. So standing rules go before the first step, and only a new one enters a loop, once.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from stateplane_core.base.text import counted
from stateplane_core.base.warn import Warner
from stateplane_core.context.build import context_in_sections
from stateplane_core.context.candidates import LISTED_STEPS, STANDING
from stateplane_core.context.earlier import Earlier
from stateplane_core.context.policy import StatePlaneContextPolicy
from stateplane_core.context.selection import Sections, block_of
from stateplane_core.context.tokens import counter
from stateplane_core.context.update import render_new_rules, render_update
from stateplane_core.events.payloads import Cut
from stateplane_core.safety.storable import storable
from stateplane_core.state.records import State
from stateplane_core.transcript.transcript import Transcript
from stateplane_core.window.assembly import Past
from stateplane_core.window.layout import LAYOUT, Block, CutWords, Layout

_QUERY_CHARS = 1_000
# The heading of the listed steps, and the line that counts those left out.
_FRAME_TOKENS = 25


class Window(NamedTuple):
    layout: Layout
    # The state that its blocks have told the model of.
    told: State
    # Worked out on first use.
    past: Past | None = None


class Place(NamedTuple):
    at: int
    in_result: int | None = None


class Places(NamedTuple):
    """Where new blocks can go just now. None holds them back until a later prompt."""

    facts: Place | None
    rules: Place | None


def places_in(transcript: Transcript, sent_items: int = 0) -> Places:
    """The first `sent_items` have been answered as they are, and must not change."""
    end = Place(len(transcript.items))
    if transcript.is_mid_turn():
        return Places(None, None)
    if not transcript.is_in_tool_loop():
        return Places(end, end)
    # The provider ignores what precedes its own summary.
    first = max(sent_items, transcript.compaction or 0)
    for at in reversed(transcript.steps[-1].positions):
        results = transcript.items[at].results if at >= first else ()
        if free := [index for index, result in enumerate(results) if not result.is_fixed]:
            return Places(Place(at + 1, free[-1]), end)
    return Places(None, end)


def opening_place(transcript: Transcript) -> Place:
    """Before the first step, or after the provider's summary: it ignores what precedes that."""
    steps, summary = transcript.steps, transcript.compaction
    if summary is None:
        return Place(steps[0].start if steps else len(transcript.items))
    later = (step.start for step in steps if step.start > summary and step.can_start_window)
    if (at := next(later, None)) is not None:
        return Place(at)
    return Place(steps[-1].start if transcript.is_mid_turn() else len(transcript.items))


class Blocks:
    def __init__(self, policy: StatePlaneContextPolicy) -> None:
        self.options = policy.model_dump(mode="json")
        self.count = lru_cache(512)(counter(policy.tokenizer))
        self._policy = policy
        self._warner = Warner()

    def fresh(
        self,
        state: State,
        request: str,
        earlier: Earlier,
        reason: str,
        opening: Place,
        facts: Place | None = None,
        listed: Sequence[str] = (),
        from_event: int | None = None,
    ) -> Layout:
        """A whole context: in one block at `opening`, unless the facts have a later place."""
        query = storable(request)[:_QUERY_CHARS]
        context, sections = context_in_sections(state, self._policy, query, from_event, earlier)
        for warning in context.receipt.warnings:
            self._warner.once("budget", warning)
        standing: Sections = {}
        if facts and facts != opening:
            standing = {each: lines for each in STANDING if (lines := sections.pop(each))}
        text = self._with_listed(sections, listed) if standing or listed else context.text
        cut = Cut(
            reason=reason,
            context="",
            layout=LAYOUT,
            opening_at=opening.at,
            policy=self.options,
            transcript_from_event=from_event,
            receipt_hash=context.receipt.context_hash,
        )
        at, in_result = facts or opening
        block = Block(at, text, 0, state.event, in_result)
        words = CutWords(query=query, earlier=earlier) if self._policy.remember_words else None
        return Layout(cut, 0, (block,), block_of(standing) if standing else None, words=words)

    def updated(
        self, window: Window, state: State, places: Places, *, rewound: bool, request: str = ""
    ) -> Window:
        """The same window if there is nothing to tell, or nowhere to tell it."""
        told, blocks = window.told, list[Block]()
        is_apart = places.facts != places.rules
        if places.rules and is_apart and (rules := render_new_rules(told, state, self._policy)):
            blocks.append(Block(places.rules.at, rules, 0, state.event, is_rules_only=True))
            told = told.model_copy(update={"constraints": state.constraints})
        if places.facts and (
            facts := render_update(told, state, self._policy, rewound=rewound, request=request)
        ):
            blocks.insert(0, Block(places.facts.at, facts, 0, state.event, places.facts.in_result))
            told = state
        if not blocks:
            return window
        return window._replace(layout=window.layout.with_blocks(*blocks), told=told)

    def _with_listed(self, sections: Sections, lines: Sequence[str]) -> str:
        """The newest lines that fit in what the state leaves of the budget."""
        left = self._policy.token_budget - self.count(block_of(sections)) - _FRAME_TOKENS
        shown: list[str] = []
        for line in reversed(lines):
            if (left := left - self.count(f"- {line}") - 1) < 0:
                break
            shown.insert(0, line)
        if shown and len(shown) < len(lines):
            shown.insert(0, f"{counted(len(lines) - len(shown), 'older line')} not listed here")
        return block_of({**sections, LISTED_STEPS: shown})
