"""From a host's transcript to the request to send, with both kept in the log."""

import threading
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Any

from stateplane_core.base.errors import StoreError
from stateplane_core.base.text import fingerprint
from stateplane_core.context.policy import StatePlaneContextPolicy
from stateplane_core.context.tokens import counter
from stateplane_core.context.wording import UPDATE_HEADER, is_block
from stateplane_core.events.envelope import Origin
from stateplane_core.events.payloads import PromptSent
from stateplane_core.log.journal import Journal
from stateplane_core.recording.recorder import Recorder
from stateplane_core.state.ledger import put
from stateplane_core.transcript.items import Codec, M
from stateplane_core.transcript.steps import Transcript
from stateplane_core.window.assembly import lay_out, materialise
from stateplane_core.window.catchup import CatchUp
from stateplane_core.window.layout import load_layout, prompt_at
from stateplane_core.window.lineage import trace
from stateplane_core.window.planner import Planner, Window

# Caches only: whatever falls out is read again from the transcript or the log.
_TRANSCRIPTS_KEPT = 8
_WINDOWS_KEPT = 32


class Prompter:
    def __init__(
        self, journal: Journal, recorder: Recorder, policy: StatePlaneContextPolicy
    ) -> None:
        self._journal = journal
        self._recorder = recorder
        self._policy = policy
        self._count = counter(policy.tokenizer)
        self._catch_up = CatchUp(journal, recorder)
        self._planner = Planner(journal, self._catch_up, policy)
        self._lock = threading.RLock()
        self._transcripts: list[Transcript] = []
        self._windows: dict[int, Window] = {}

    def read(self, messages: Sequence[M], codec: Codec[M], actor: str | None) -> Transcript:
        plain = cache(lambda: list(map(codec.plain, messages)))
        with self._lock:
            for transcript in reversed(self._transcripts):
                same_kind = type(transcript.codec) is type(codec) and transcript.actor == actor
                if same_kind and transcript.leads_to(messages, plain):
                    self._transcripts.remove(transcript)
                    break
            else:
                transcript = Transcript(codec, actor, self._count)
            transcript.extend(messages, self._is_our_block)
            self._transcripts = [*self._transcripts[1 - _TRANSCRIPTS_KEPT :], transcript]
            return transcript

    def prepare(
        self, messages: Sequence[M], codec: Codec[M], origin: Origin, read: Transcript | None = None
    ) -> list[M]:
        """`read` is what `read` has just given for these messages, if the caller has it."""
        with self._lock:
            # Another thread's longer conversation may have extended it since.
            if read and read.messages_read == len(messages):
                transcript = read
            else:
                transcript = self.read(messages, codec, origin.actor)
            lineage = trace(self._journal, transcript)
            origin = origin._replace(branch=self._catch_up.branch_for(lineage))
            before = self._window(lineage.parent)
            if lineage.forks:
                origin = self._catch_up.fork(transcript, lineage, origin)
            if not self._catch_up.record(transcript, lineage, origin):
                self._recorder.sync_disk(origin)
            state = self._journal.state(branch=origin.branch)
            window = self._planner.plan(transcript, lineage, before, state)
            outputs = self._planner.outputs(state)
            request = lay_out(transcript, window.layout, outputs, self._planner.count_block)
            is_retry = lineage.known_items == len(transcript.items) and not lineage.forks
            if window is not before or not is_retry:
                prompt = PromptSent(
                    position=len(transcript.items),
                    anchor=transcript.anchors[-1],
                    tip=transcript.tip(),
                    parent=lineage.parent,
                    sent_tokens=request.tokens,
                    full_tokens=transcript.tokens,
                )
                self._log(prompt, window, origin)
            if self._policy.observe_only:
                return list(messages)
            return materialise(request, transcript, window.layout, messages)

    def record_only(self, messages: Sequence[M], codec: Codec[M], origin: Origin) -> None:
        """For a transcript's last calls, which no further prompt will show us."""
        with self._lock:
            transcript = self.read(messages, codec, origin.actor)
            lineage = trace(self._journal, transcript)
            origin = origin._replace(branch=self._catch_up.branch_for(lineage))
            self._catch_up.record(transcript, lineage, origin)

    def block_for(self, conversation: str | None, request: str, origin: Origin) -> str | None:
        """The next block of a conversation whose history we never see, or of a single request."""
        with self._lock:
            anchor = fingerprint("held", conversation) if conversation else None
            parent = self._journal.find([f"prompt:{anchor}"]).get(f"prompt:{anchor}")
            before = self._window(parent)
            self._recorder.sync_disk(origin)
            state = self._journal.state()
            if before:
                window = self._planner.update(before, state, 0)
            else:
                window = self._planner.fresh(state, request, 0, "start")
            block = None if window is before else window.layout.blocks[-1].text
            own_tokens = self._count(request)
            prompt = PromptSent(
                anchor=anchor,
                parent=parent,
                sent_tokens=own_tokens + self._count(block or ""),
                full_tokens=own_tokens,
                server_held=conversation is not None,
            )
            self._log(prompt, window, origin)
            return None if self._policy.observe_only else block

    def _is_our_block(self, text: str) -> bool:
        """A user may paste a block above their own words, and those must never be dropped."""
        if not is_block(text):
            return False
        if text.startswith(UPDATE_HEADER):
            # Updates are logged inside events, where no hash finds them.
            return all(line.startswith("- ") for line in text.split("\n")[2:])
        try:
            return self._journal.blob(fingerprint(text)) is not None
        except StoreError:
            return False

    def _window(self, prompt: int | None) -> Window | None:
        if prompt is None:
            return None
        if prompt in self._windows:
            return self._windows[prompt]
        if layout := load_layout(self._journal, prompt):
            last = layout.blocks[-1]
            branch = prompt_at(self._journal, last.event)[0].branch
            return Window(layout, self._journal.state(last.as_of, branch))
        return None

    def _log(self, prompt: PromptSent, window: Window, origin: Origin) -> None:
        layout = window.layout
        *earlier, last = layout.blocks
        fields: dict[str, Any] = {"observe_only": self._policy.observe_only}
        texts = {}
        if last.event:
            fields["previous_block"] = last.event
        elif earlier:
            fields |= {"previous_block": earlier[-1].event, "update": last.text}
        else:
            fields["cut"] = layout.cut
            texts = {fingerprint(text): text for text in (last.text, layout.digest) if text}
        if not last.event:
            fields |= {"as_of": last.as_of, "block_at": last.at}
        number = self._journal.write(lambda _: [prompt.model_copy(update=fields)], origin, texts)
        blocks = (*earlier, last._replace(event=last.event or number))
        put(
            self._windows,
            number,
            Window(replace(layout, blocks=blocks), window.told),
            _WINDOWS_KEPT,
        )
