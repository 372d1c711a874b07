"""From a host's transcript to the request to send, with both kept in the log."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cache, partial
from typing import Any, Generic, NamedTuple
from weakref import WeakKeyDictionary

from stateplane_core.base.locks import Lock
from stateplane_core.context.policy import StatePlaneContextPolicy
from stateplane_core.context.tokens import counter
from stateplane_core.events.envelope import Origin, origin_of
from stateplane_core.events.payloads import PromptSent, UsageReported
from stateplane_core.log.journal import Journal
from stateplane_core.recording.recorder import Recorder
from stateplane_core.recording.words import Unwritten, Words
from stateplane_core.transcript.items import Codec, M
from stateplane_core.transcript.steps import Step
from stateplane_core.transcript.transcript import Transcript
from stateplane_core.window.assembly import assemble, past_of, request_tokens
from stateplane_core.window.catchup import CatchUp
from stateplane_core.window.ceiling import ceiling_of
from stateplane_core.window.conversation import opening_of, place_of, remarks_in
from stateplane_core.window.fallback import Sent, after_fault, last_logged
from stateplane_core.window.held import extend_held
from stateplane_core.window.layout import LAYOUT, prompt_at
from stateplane_core.window.lineage import Lineage, trace
from stateplane_core.window.our_blocks import without_blocks
from stateplane_core.window.planner import Moment, Planner
from stateplane_core.window.prompt_log import PromptLog
from stateplane_core.window.thinning.thinner import farthest_back

# A cache only: whatever falls out is read again.
_TRANSCRIPTS_KEPT = 8


class Prompt(NamedTuple, Generic[M]):
    messages: list[M]
    # Its event in the log. None after a fault.
    event: int | None


class Prompter:
    def __init__(
        self, journal: Journal, recorder: Recorder, policy: StatePlaneContextPolicy
    ) -> None:
        self.log = PromptLog(
            journal, expects_cache=policy.cache_read_price < 1 and not policy.observe_only
        )
        self._journal = journal
        self._recorder = recorder
        self._policy = policy
        self._count = counter(policy.tokenizer)
        self._catch_up = CatchUp(journal, recorder, keeps_words=policy.remember_words)
        self._planner = Planner(journal, self._catch_up, policy)
        self._lock = Lock()
        self._transcripts: list[Transcript] = []
        self._sent: WeakKeyDictionary[Transcript, Sent] = WeakKeyDictionary()

    def read(self, messages: Sequence[M], codec: Codec[M], actor: str | None) -> Transcript:
        plain = cache(lambda: list(map(codec.plain, messages)))
        with self._lock:
            for transcript in reversed(self._transcripts):
                same_kind = type(transcript.codec) is type(codec) and transcript.actor == actor
                if same_kind and transcript.leads_to(messages, plain):
                    self._transcripts.remove(transcript)
                    break
            else:
                transcript = Transcript(codec, actor, self._count, self._journal.workspace_id)
            transcript.extend(messages, partial(without_blocks, self._journal))
            self._transcripts = [*self._transcripts[1 - _TRANSCRIPTS_KEPT :], transcript]
            return transcript

    def prepare(
        self,
        messages: Sequence[M],
        codec: Codec[M],
        origin: Origin,
        model_limit: int | None = None,
        read: Transcript | None = None,
    ) -> Prompt[M]:
        """`read` is what `read` has just given for these messages, if the caller has it."""
        with self._lock:
            # Another thread's longer conversation may have extended it since.
            if read and read.messages_read == len(messages):
                transcript = read
            else:
                transcript = self.read(messages, codec, origin.actor)
            lineage, conversation = place_of(self._journal, transcript)
            origin = self._catch_up_with(transcript, lineage, conversation, origin)
            state = self._journal.state(None, origin.branch, origin.sub_agent)
            before, ceiling = self.log.window(lineage.parent), ceiling_of(self._policy, model_limit)
            usage = self._usage(transcript, lineage) if state.usage.reported_prompts else None
            moment = Moment(transcript, lineage, before, state, ceiling, usage, conversation)
            window = self._planner.plan(moment)
            is_retry = lineage.known_items == len(transcript.items) and not lineage.forks
            event = lineage.parent if is_retry and window is before else None
            layout, whole = window.layout, self._planner.thinner(state, ceiling).whole
            past = window.past or past_of(transcript, layout, whole)
            if layout.thinning and (far := farthest_back(transcript, layout.thinning.first_recent)):
                transcript.watch_only(past.forms, transcript.steps[far].start)
            if self._policy.observe_only:
                sent = list(messages)
            else:
                sent = assemble(transcript, layout, past, whole, messages)
            if event is None:
                count = self._planner.blocks.count
                # The prompts of 0.1.0 name no steps.
                is_first = lineage.edited or (before and before.layout.cut.layout != LAYOUT)
                first = 0 if is_first else transcript.first_step_from(lineage.known_items)
                prompt = PromptSent(
                    position=len(transcript.items),
                    anchor=transcript.anchors[-1],
                    tip=transcript.tip(),
                    parent=lineage.parent,
                    conversation=conversation,
                    opening=None if lineage.parent else opening_of(transcript),
                    first_new_step=first,
                    new_steps=tuple(map(_call_events, transcript.steps[first:])),
                    sent_tokens=request_tokens(transcript, layout, past, whole, count),
                    full_tokens=transcript.tokens,
                    observe_only=self._policy.observe_only,
                )
                remarks = self._remarks(transcript, lineage, conversation, origin)
                event = self.log.write(prompt, window._replace(past=past), origin, remarks)
            self._sent[transcript] = Sent(len(transcript.items), tuple(sent))
            self.log.newest = event
            return Prompt(sent, event)

    def prepare_after_fault(
        self, messages: Sequence[M], codec: Codec[M], actor: str | None, model_limit: int | None
    ) -> list[M]:
        """The last request with the new messages added. It writes nothing."""
        with self._lock:
            transcript = self.read(messages, codec, actor)
            ceiling, last = ceiling_of(self._policy, model_limit), self._sent.get(transcript)
            if last is None:
                with suppress(Exception):
                    last = self._last_logged(transcript, messages, ceiling)
            sent = after_fault(
                transcript, messages, last, self._planner.spare_thinner(ceiling).whole
            )
            self._sent[transcript] = Sent(len(transcript.items), tuple(sent))
            return sent

    def prepare_held(
        self, conversation: str | None, messages: Sequence[M], codec: Codec[M], origin: Origin
    ) -> Prompt[M]:
        """For a conversation whose history we never see, or with None, for a single request."""
        with self._lock:
            self._recorder.sync_disk(origin)
            parts = self._journal, self.log, self._planner.blocks
            return Prompt(*extend_held(*parts, conversation, messages, codec, origin, self._policy))

    def record_only(self, messages: Sequence[M], codec: Codec[M], origin: Origin) -> int:
        """For a transcript's last calls and words, which no further prompt will show us."""
        with self._lock:
            transcript = self.read(messages, codec, origin.actor)
            lineage, conversation = place_of(self._journal, transcript, is_request=False)
            origin = origin._replace(branch=self._catch_up.branch_for(lineage))
            self._catch_up.record(transcript, lineage, conversation, origin)
            remarks = self._remarks(transcript, lineage, conversation, origin)
            journal = self._journal
            return journal.write(lambda _: remarks.payloads(journal), origin, remarks.texts)

    def answer_to(self, prompt: int, text: str) -> tuple[Words, Origin]:
        event, sent = prompt_at(self._journal, prompt)
        mark = str(prompt) if sent.server_held else sent.tip or ""
        return Words("answer", text, sent.conversation or "", mark), origin_of(event)

    def _remarks(
        self, transcript: Transcript, lineage: Lineage, conversation: str, origin: Origin
    ) -> Unwritten:
        remarks = remarks_in(transcript, lineage.known_items, conversation)
        return Unwritten(remarks, origin, keep=self._policy.remember_words)

    def _catch_up_with(
        self, transcript: Transcript, lineage: Lineage, conversation: str, origin: Origin
    ) -> Origin:
        origin = origin._replace(branch=self._catch_up.branch_for(lineage))
        if lineage.forks:
            origin = self._catch_up.fork(transcript, lineage, origin)
        if not self._catch_up.record(transcript, lineage, conversation, origin):
            self._recorder.sync_disk(origin)
        return origin

    def _usage(self, transcript: Transcript, lineage: Lineage) -> UsageReported | None:
        usage = self.log.usage(lineage.parent)
        if usage and usage.reasoning_tokens:
            for reply in transcript.steps[-1:]:
                if reply.start == lineage.known_items:
                    transcript.count_reasoning(reply, usage.reasoning_tokens)
        # Then the provider counted the whole transcript, and not the prompt that we plan.
        return None if self._policy.observe_only else usage

    def _last_logged(
        self, transcript: Transcript, messages: Sequence[Any], ceiling: int
    ) -> Sent | None:
        """After a restart. A store that cannot be written can often still be read."""
        lineage = trace(self._journal, transcript)
        window = None if lineage.edited else self.log.window(lineage.parent)
        if window is None:
            return None
        whole = self._planner.thinner(window.told, ceiling).whole
        return last_logged(transcript, messages, window.layout, lineage.known_items, whole)


def _call_events(step: Step) -> tuple[int, ...]:
    return tuple(exchange.event or 0 for exchange in step.exchanges)
