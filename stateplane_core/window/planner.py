"""Choosing what a prompt adds to the last: nothing, an update, or a cut."""

import sys
from dataclasses import replace
from functools import lru_cache, partial
from typing import NamedTuple

from stateplane_core.base.text import counted
from stateplane_core.context.earlier import earlier_requests
from stateplane_core.context.policy import StatePlaneContextPolicy, shows
from stateplane_core.context.tokens import counter
from stateplane_core.events.payloads import UsageReported
from stateplane_core.log.journal import Journal
from stateplane_core.safety.screening import mask
from stateplane_core.state.diff import diff
from stateplane_core.state.records import State
from stateplane_core.transcript.steps import Exchange
from stateplane_core.transcript.transcript import Transcript
from stateplane_core.window.assembly import block_tokens
from stateplane_core.window.blocks import Blocks, Window, opening_place, places_in
from stateplane_core.window.catchup import CatchUp
from stateplane_core.window.ceiling import calibrated, first_answer_to_keep, room_in
from stateplane_core.window.conversation import in_sight
from stateplane_core.window.layout import LAYOUT
from stateplane_core.window.lineage import Lineage
from stateplane_core.window.our_blocks import marked
from stateplane_core.window.thinning.inputs import Settings, Sources
from stateplane_core.window.thinning.outcome import KeptStep, Thinning
from stateplane_core.window.thinning.thinner import Thinner

# What a context usually takes, for a cut that has no earlier one to go by.
_USUAL_BLOCK_TOKENS = 600


class Moment(NamedTuple):
    """All that one prompt is planned from."""

    transcript: Transcript
    lineage: Lineage
    before: Window | None
    state: State
    ceiling: int
    # The provider's counts for the prompt before.
    usage: UsageReported | None
    conversation: str


class Planner:
    def __init__(
        self, journal: Journal, catch_up: CatchUp, policy: StatePlaneContextPolicy
    ) -> None:
        self.blocks = Blocks(policy)
        self._journal = journal
        self._catch_up = catch_up
        self._policy = policy
        self._thinners = lru_cache(4)(self._new_thinner)

    def thinner(self, state: State, ceiling: int) -> Thinner:
        return self._thinners(_released(state), ceiling)

    def spare_thinner(self, ceiling: int) -> Thinner:
        """One that needs no store, and whose forms no later prompt will take for its own."""
        sources = self._sources(frozenset())._replace(event=lambda exchange: exchange.event)
        return Thinner(sources, self._settings(ceiling))

    def plan(self, moment: Moment) -> Window:
        transcript, lineage, before, state, ceiling, usage, _ = moment
        last = _last_thinning(transcript, before)
        reason, cuts = self._reason_to_start_again(moment), ceiling < sys.maxsize
        if before and not reason and not transcript.is_mid_turn():
            reason = self._reason_to_cut(moment, before)
            if cuts and not reason:
                blocks = block_tokens(before.layout, self.blocks.count)
                limit = calibrated(ceiling, usage)
                room = room_in(transcript, limit, before.layout.cut.answers_from, blocks)
                reason = self.thinner(state, ceiling).due(transcript, last, room)
        if before and not reason:
            # Until the model has answered it, the last request may still grow.
            is_retry = lineage.known_items == len(transcript.items)
            places = places_in(transcript, 0 if is_retry else lineage.known_items)
            return self.blocks.updated(
                before, state, places, rewound=lineage.forks, request=transcript.request()
            )
        return self._cut(moment, last, reason or "start")

    def _reason_to_start_again(self, moment: Moment) -> str | None:
        """Why the last request cannot be extended."""
        transcript, lineage, before = moment[:3]
        if before is None:
            return "pruned" if lineage.parent else "start"
        if lineage.edited:
            return "edited"
        if lineage.forks and not transcript.steps:
            return "start"
        cut = before.layout.cut
        if cut.layout != LAYOUT:
            return "upgraded"
        if cut.policy != self.blocks.options or cut.ceiling != _stored(moment.ceiling):
            return "policy"
        if _released(before.told) != _released(moment.state):
            return "released"
        return "unlogged" if self._follows_unlogged_request(moment) else None

    def _follows_unlogged_request(self, moment: Moment) -> bool:
        """After a fault, requests went out that the log lacks. They may differ from ours."""
        steps = moment.transcript.steps
        first = moment.transcript.first_step_from(moment.lineage.known_items)
        whole = self.thinner(moment.state, moment.ceiling).whole
        was_shortened = any(any(whole(step).results) for step in steps[first:-1])
        return was_shortened or any(step.signed_thinking_tokens for step in steps[first + 1 :])

    def _reason_to_cut(self, moment: Moment, before: Window) -> str | None:
        told, state, summary = before.told, moment.state, moment.transcript.compaction
        if told.constraints != state.constraints and diff(told, state).constraints_removed:
            return "rule_revoked"
        return "compacted" if summary is not None and summary >= before.layout.position else None

    def _cut(self, moment: Moment, last: Thinning, reason: str) -> Window:
        transcript, state = moment.transcript, moment.state
        self._catch_up.look_up(transcript.exchanges)
        thinning, answers_from = self._thinned(moment, last)
        steps, first_recent = transcript.steps, thinning.first_recent
        answers_from = min(answers_from, first_recent)
        listed = list(thinning.lines)
        if answers := sum(step.is_answer for step in steps[:answers_from]):
            listed.append(f"The first {counted(answers, 'request')}: answered, answers left out")
        sight = in_sight(transcript, moment.conversation)
        layout = self.blocks.fresh(
            state,
            transcript.request(),
            earlier_requests(self._journal, state, self._policy, sight),
            reason,
            opening_place(transcript),
            places_in(transcript).facts,
            listed,
            min(filter(None, (each.event for each in transcript.exchanges)), default=None),
        )
        kept = {
            "ceiling": _stored(moment.ceiling),
            "answers_from": answers_from,
            "answers": tuple(
                at for at in range(first_recent) if steps[at].is_kept_answer(at, answers_from)
            ),
            "keep_from": steps[first_recent].start if first_recent else 0,
            "first_kept_step": steps[first_recent].hash if first_recent else None,
            "dropped_steps": first_recent - len(thinning.kept),
        }
        cut, position = layout.cut.model_copy(update=kept), len(transcript.items)
        return Window(replace(layout, cut=cut, position=position, thinning=thinning), state)

    def _thinned(self, moment: Moment, last: Thinning) -> tuple[Thinning, int]:
        """What becomes of the old steps, and the first whose answer stays."""
        transcript, before = moment.transcript, moment.before
        if moment.ceiling == sys.maxsize or not transcript.steps:
            return Thinning(), 0
        limit = calibrated(moment.ceiling, moment.usage)
        answers_from = first_answer_to_keep(transcript, limit)
        blocks = block_tokens(before.layout, self.blocks.count) if before else _USUAL_BLOCK_TOKENS
        room = room_in(transcript, limit, answers_from, blocks)
        thinner = self.thinner(moment.state, moment.ceiling)
        thinning = thinner.cut(transcript, last, room)
        return _with_answers_partners(transcript, thinning, thinner), answers_from

    def _new_thinner(self, released: frozenset[str], ceiling: int) -> Thinner:
        return Thinner(self._sources(released), self._settings(ceiling))

    def _sources(self, released: frozenset[str]) -> Sources:
        return Sources(
            reading=self._catch_up.reading,
            event=self._catch_up.event_of,
            screened=partial(self._screened, released),
            disk_changes=self._disk_changes,
            count=counter(self._policy.tokenizer),
        )

    def _settings(self, ceiling: int) -> Settings:
        policy = self._policy
        return Settings(
            read_price=policy.cache_read_price,
            write_price=policy.cache_write_price,
            ceiling=ceiling,
            history_tokens=None if policy.history_tokens == "auto" else policy.history_tokens,
            lists_steps=shows(policy, "episodes"),
            keeps_evidence=shows(policy, "tool_evidence"),
            selector=policy.selector,
        )

    def _screened(self, released: frozenset[str], exchange: Exchange, text: str) -> str:
        masked = mask(text, released) if self._policy.screen else text
        # An agent that rewrites a source file from a masked view would delete the line.
        is_kept = masked is text or self._catch_up.reading(exchange).shows_source
        return marked(text if is_kept else masked)

    def _disk_changes(self) -> list[tuple[int, str]]:
        with self._journal.lock:
            return list(
                self._journal.ledger().workspace(self._journal.workspace_id).patches.items()
            )


def _with_answers_partners(
    transcript: Transcript, thinning: Thinning, thinner: Thinner
) -> Thinning:
    """An answer may hold the result of an earlier step's call, and is refused without the call."""
    kept, tokens, is_needed = {each.step: each for each in thinning.kept}, thinning.tokens, False
    for index in reversed(range(thinning.first_recent)):
        step = transcript.steps[index]
        if is_needed and index not in kept and not step.is_answer:
            kept[index] = KeptStep(step=index, form="whole", reason="partner")
            tokens += thinner.whole(step).tokens
        is_needed = (is_needed or step.is_answer) and not step.can_start_window
    if len(kept) == len(thinning.kept):
        return thinning
    return thinning.model_copy(
        update={"kept": tuple(map(kept.get, sorted(kept))), "tokens": tokens}
    )


def _last_thinning(transcript: Transcript, before: Window | None) -> Thinning:
    """The last cut's, unless the host has moved the steps that it counts by."""
    if before is None or (last := before.layout.thinning) is None:
        return Thinning()
    first = transcript.steps[last.first_recent : last.first_recent + 1]
    is_in_place = any(step.hash == before.layout.cut.first_kept_step for step in first)
    return last if is_in_place or not last.first_recent else Thinning()


def _released(state: State) -> frozenset[str]:
    return frozenset(risk.id for risk in state.risks if risk.status == "released")


def _stored(ceiling: int) -> int | None:
    return None if ceiling == sys.maxsize else ceiling
