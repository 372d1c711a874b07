"""Choosing a prompt's new block: nothing, an update, or a cut with a fresh context."""

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

from stateplane_core.base.text import fingerprint
from stateplane_core.base.warn import Warner
from stateplane_core.context.build import build_context
from stateplane_core.context.policy import StatePlaneContextPolicy
from stateplane_core.context.tokens import counter
from stateplane_core.context.update import render_update
from stateplane_core.events.payloads import Cut
from stateplane_core.log.journal import Journal
from stateplane_core.safety.storable import storable
from stateplane_core.state.diff import diff
from stateplane_core.state.records import State
from stateplane_core.transcript.steps import Transcript
from stateplane_core.window.catchup import CatchUp
from stateplane_core.window.cuts import first_step_from, first_step_to_keep
from stateplane_core.window.digest import Digester
from stateplane_core.window.layout import Block, Layout
from stateplane_core.window.lineage import Lineage
from stateplane_core.window.outputs import Outputs

_QUERY_CHARS = 1_000


class Window(NamedTuple):
    layout: Layout
    # The state that its last block told the model of.
    told: State


class Planner:
    """A new block has event number 0 until its prompt is written."""

    def __init__(
        self, journal: Journal, catch_up: CatchUp, policy: StatePlaneContextPolicy
    ) -> None:
        self._catch_up = catch_up
        self._policy = policy
        self._options = policy.model_dump(mode="json")
        self._digester = Digester(journal, catch_up, policy)
        self._outputs: Outputs | None = None
        self._warner = Warner()
        self.count_block: Callable[[str], int] = lru_cache(512)(counter(policy.tokenizer))

    def outputs(self, state: State) -> Outputs:
        released = frozenset(risk.id for risk in state.risks if risk.status == "released")
        if self._outputs is None or self._outputs.released != released:
            catch_up = self._catch_up
            self._outputs = Outputs(self._policy, released, catch_up.reading, catch_up.event_of)
        return self._outputs

    def plan(
        self, transcript: Transcript, lineage: Lineage, before: Window | None, state: State
    ) -> Window:
        steps, outputs = transcript.steps, self.outputs(state)
        first = _first_kept_before(transcript, lineage, before)
        updates = before.layout.blocks[1:] if before and not lineage.edited else ()
        keep = first_step_to_keep(
            steps,
            first,
            sum(self.count_block(update.text) for update in updates),
            self._policy.history_tokens,
            lambda step: outputs.of(step).tokens,
        )
        reason = self._reason_to_cut(transcript, lineage, before, state)
        if before and not reason and keep == first:
            return self.update(before, state, transcript.place_for_block(), rewound=lineage.forks)
        return self._cut(transcript, keep, reason or "history", state)

    def update(self, before: Window, state: State, at: int, *, rewound: bool = False) -> Window:
        text = render_update(before.told, state, self._policy, rewound=rewound)
        # A call that is still waiting for its result holds the update back until the next prompt.
        if text is None or at < before.layout.blocks[-1].at:
            return before
        return Window(before.layout.with_block(Block(at, text, 0, state.event)), state)

    def fresh(
        self, state: State, request: str, at: int, reason: str, from_event: int | None = None
    ) -> Window:
        query = storable(request)[:_QUERY_CHARS]
        context = build_context(state, self._policy, query, from_event)
        for warning in context.receipt.warnings:
            self._warner.once("budget", warning)
        cut = Cut(
            reason=reason,
            context=fingerprint(context.text),
            policy=self._options,
            query=query,
            transcript_from_event=from_event,
        )
        return Window(Layout(cut, None, (Block(at, context.text, 0, state.event),)), state)

    def _reason_to_cut(
        self, transcript: Transcript, lineage: Lineage, before: Window | None, state: State
    ) -> str | None:
        if before is None:
            return "pruned" if lineage.parent else "start"
        if lineage.edited:
            return "edited"
        if lineage.forks and not transcript.steps:
            return "start"
        if StatePlaneContextPolicy.model_validate(before.layout.cut.policy) != self._policy:
            return "policy"
        told = before.told
        if told.constraints != state.constraints or told.risks != state.risks:
            change = diff(told, state)
            if change.constraints_removed:
                return "rule_revoked"
            if any(risk.status == "released" for risk in change.risks_changed):
                return "released"
        return None

    def _cut(self, transcript: Transcript, keep: int, reason: str, state: State) -> Window:
        self._catch_up.look_up(transcript.exchanges)
        events = [exchange.event for exchange in transcript.exchanges if exchange.event]
        at, request = transcript.place_for_block(), transcript.request()
        fresh = self.fresh(state, request, at, reason, min(events, default=None)).layout
        if not keep:
            return Window(fresh, state)
        digest = self._digester.render(transcript, keep, fresh.blocks[0].text)
        first_kept = transcript.steps[keep]
        dropped = {
            "digest": fingerprint(digest),
            "keep_from": first_kept.start,
            "first_kept_step": first_kept.hash,
            "dropped_steps": keep,
        }
        return Window(Layout(fresh.cut.model_copy(update=dropped), digest, fresh.blocks), state)


def _first_kept_before(transcript: Transcript, lineage: Lineage, before: Window | None) -> int:
    if before is None:
        return 0
    cut = before.layout.cut
    if not lineage.edited:
        return first_step_from(transcript.steps, cut.keep_from)
    # Positions have moved, but the step is the same.
    for index, step in enumerate(transcript.steps):
        if step.hash == cut.first_kept_step and step.can_start_window:
            return index
    return 0
