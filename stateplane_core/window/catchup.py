"""Bringing the log up to date with a transcript: its branch, and the calls not yet seen."""

from collections import deque
from collections.abc import Sequence
from weakref import WeakKeyDictionary

from stateplane_core.base.text import fingerprint
from stateplane_core.capture.call import ToolCall
from stateplane_core.capture.notifications import notifications_in
from stateplane_core.capture.reading import Reading
from stateplane_core.events.envelope import Origin
from stateplane_core.events.payloads import BranchForked, DecisionMade
from stateplane_core.log.journal import Journal
from stateplane_core.recording.recorder import Recorder
from stateplane_core.recording.words import record_words
from stateplane_core.transcript.steps import Exchange
from stateplane_core.transcript.transcript import Transcript
from stateplane_core.window.conversation import turns_in
from stateplane_core.window.layout import prompt_at
from stateplane_core.window.lineage import Lineage

_FORK = "fork-"


class CatchUp:
    def __init__(self, journal: Journal, recorder: Recorder, *, keeps_words: bool) -> None:
        self._keeps_words = keeps_words
        self._journal = journal
        self._recorder = recorder
        self._readings: WeakKeyDictionary[Exchange, Reading] = WeakKeyDictionary()

    def reading(self, exchange: Exchange) -> Reading:
        if exchange not in self._readings:
            self._readings[exchange] = self._recorder.read(exchange.tool_call())
        return self._readings[exchange]

    def event_of(self, exchange: Exchange) -> int | None:
        self.look_up([exchange])
        return exchange.event

    def look_up(self, exchanges: Sequence[Exchange]) -> None:
        """Fill in the event numbers of those that the log holds."""
        self._match_texts(exchanges)
        self._match_ids(exchanges, after=0)

    def _match_ids(self, exchanges: Sequence[Exchange], after: int) -> None:
        unknown = {f"id:{e.result.call_id}": e for e in exchanges if _is_known_by_id_alone(e)}
        for key, number in self._journal.find(list(unknown)).items():
            if number > after:
                unknown[key].event = number

    def _match_texts(self, exchanges: Sequence[Exchange]) -> None:
        unknown = {f"call:{e.key}": e for e in exchanges if e.event is None}
        for key, number in self._journal.find(list(unknown)).items():
            unknown[key].event = number

    def branch_for(self, lineage: Lineage) -> str:
        if lineage.parent:
            return prompt_at(self._journal, lineage.parent)[0].branch
        with self._journal.lock:
            return self._journal.ledger().branch_of(self._journal.workspace_id)

    def fork(
        self, transcript: Transcript, lineage: Lineage, origin: Origin, conversation: str = ""
    ) -> Origin:
        """Start a branch that holds what the agent had decided and planned at the parent."""
        at = lineage.parent or 0
        then = self._journal.state(at, origin.branch, origin.sub_agent)
        forked = BranchForked(
            parent=then.branch,
            at_event=at,
            decisions=tuple(
                DecisionMade(title=d.title, rationale=d.rationale, applies_to=d.applies_to)
                for d in then.decisions
            ),
            subtasks=tuple(then.subtasks),
            conversation=conversation,
        )
        name = fingerprint(transcript.anchors[-1], str(self._journal.state().event))[:8]
        origin = origin._replace(branch=_FORK + name)
        self._journal.write(lambda _: [forked], origin)
        return origin

    def record(
        self, transcript: Transcript, lineage: Lineage, conversation: str, origin: Origin
    ) -> bool:
        """Calls and words, in their order. Returns whether the disk was looked at on the way."""
        exchanges, known = self._since(transcript, lineage), lineage.known_items
        self._carry_over(exchanges, origin)
        unseen = [exchange for exchange in exchanges if not exchange.event]
        turns = deque(turns_in(transcript, lineage.known_items, conversation))

        def write_words(until: int) -> None:
            words = []
            while turns and turns[0][0] < until:
                words.append(turns.popleft()[1])
            if words:
                record_words(self._journal, words, origin, keep=self._keeps_words)

        placed: list[tuple[int, ToolCall, Exchange | None]] = [
            (position, call, None)
            for position, item in enumerate(transcript.items[known:], known)
            if item.role == "user"
            for call in notifications_in(item.text)
        ]
        placed += [(exchange.position, exchange.tool_call(), exchange) for exchange in unseen]
        placed.sort(key=lambda each: each[0])
        calls = [call for _, call, _ in placed]
        readings = [self._recorder.read(call) for call in calls]
        numbers = self._recorder.record_calls(
            calls, origin, readings, before=lambda index: write_words(placed[index][0])
        )
        write_words(len(transcript.items))
        for (_, _, exchange), reading, number in zip(placed, readings, numbers, strict=True):
            if exchange:
                exchange.event, self._readings[exchange] = number, reading
        return any(reading.edits or reading.may_write for reading in readings)

    def _carry_over(self, exchanges: Sequence[Exchange], origin: Origin) -> None:
        """A call counts once, but what it decided or planned holds on every line that has it."""
        with self._journal.lock:
            if not any(name.startswith(_FORK) for name in self._journal.ledger().branches):
                return
        carried = [
            payload
            for exchange in exchanges
            if (event := self._journal.event(exchange.event) if exchange.event else None)
            and event.branch != origin.branch
            for payload in self.reading(exchange).branch_payloads
        ]
        if carried:
            self._journal.write(lambda _: carried, origin)

    def _since(self, transcript: Transcript, lineage: Lineage) -> list[Exchange]:
        start = len(transcript.exchanges)
        while start and transcript.exchanges[start - 1].position >= lineage.known_items:
            start -= 1
        exchanges = transcript.exchanges[start:]
        self._match_texts(exchanges)
        if lineage.parent and any(map(_is_known_by_id_alone, exchanges)):
            # An id from before the parent's last child is an earlier run of the same call.
            child = self._journal.find([f"child:{lineage.parent}"])
            self._match_ids(exchanges, after=max([lineage.parent, *child.values()]))
        return exchanges


def _is_known_by_id_alone(exchange: Exchange) -> bool:
    return exchange.event is None and exchange.result.may_be_rewritten and exchange.owns_id
