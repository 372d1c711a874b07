"""What an old step said, did and saw, read once for all the cuts to come."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from stateplane_core.context.passage_signs import TextKind
from stateplane_core.safety.storable import as_text
from stateplane_core.transcript.items import Call
from stateplane_core.transcript.transcript import Transcript
from stateplane_core.window.thinning.clipping import clip
from stateplane_core.window.thinning.deeds import (
    MOST_CHARS,
    Deed,
    Place,
    file_name,
    paths_in,
    texts_in,
)
from stateplane_core.window.thinning.inputs import Sources
from stateplane_core.window.thinning.passages import Passage, passage, split
from stateplane_core.window.thinning.whole import WholeStep

# About what we put in place of a result, and of a long argument.
MARKER_TOKENS = 16
_NOTICE_TOKENS = 18
# An argument below this size is never shortened: the notice would take most of the saving.
_LONG_ARGUMENT = 400
_RESULT_KINDS: Mapping[str, TextKind] = {"view": "read", "search": "found", "shell": "ran"}


@dataclass(eq=False)
class Part:
    """One text of a step: its words, a call less its long arguments, one of those, or a result."""

    kind: TextKind
    text: str
    tokens: int
    deed: Deed | None = None
    # For a long argument, where it is in its call.
    place: Place = ()
    # What the ranker makes of each passage, by the signs that never change.
    merits: list[tuple[float, float]] = field(default_factory=list)
    # It is sent in full whenever its step is sent.
    is_fixed: bool = field(init=False)

    def __post_init__(self) -> None:
        self.is_fixed = self.kind in ("said", "called")

    @cached_property
    def passages(self) -> list[Passage]:
        if self.is_fixed:
            return [passage(self.text)]
        shows_files = bool(self.deed and (self.deed.reading.viewed or self.deed.reading.written))
        return split(self.text, may_be_numbered=shows_files and not self.place)

    def tokens_of(self, passage: Passage) -> int:
        return 1 + self.tokens * len(passage.text) // max(1, len(self.text))


class PastStep:
    def __init__(
        self, transcript: Transcript, index: int, whole: WholeStep, sources: Sources
    ) -> None:
        self.index = index
        self.step = step = transcript.steps[index]
        self.whole = whole
        items = [transcript.items[at] for at in step.positions]
        self._said = "\n".join(i.text for i in items if i.role == "assistant")[:MOST_CHARS]
        self.calls = [call for item in items for call in item.calls]
        self.deeds = [Deed(exchange, sources) for exchange in step.exchanges]
        self.sent_tokens = dict(zip(self.deeds, whole.sizes, strict=True))
        # It is sent whole or not at all. A screenshot is a fixed result whose picture can leave.
        is_fixed = any(each.result.is_fixed for each in step.exchanges)
        self.is_rigid = step.must_stay or (is_fixed and not step.attachment_tokens)
        self._sources = sources

    @property
    def own_tokens(self) -> int:
        """Of its words, its calls and the reasoning that outlasts a cut."""
        step = self.step
        return step.own_tokens - step.attachment_tokens - step.signed_thinking_tokens

    @cached_property
    def frame_tokens(self) -> int:
        """What it takes with none of its passages."""
        if self.is_rigid:
            return self.whole.tokens - self.step.signed_thinking_tokens
        own = self.own_tokens + sum(_NOTICE_TOKENS - p.tokens for p in self.parts if p.place)
        return max(0, own) + sum(min(MARKER_TOKENS, size) for size in self.whole.sizes)

    @cached_property
    def files(self) -> frozenset[str]:
        """The bare names of the files that came up."""
        paths = [*paths_in(self._said), *(path for deed in self.deeds for path in deed.files)]
        return frozenset(map(file_name, paths))

    @cached_property
    def parts(self) -> list[Part]:
        said = self._said
        parts = [Part("said", said, self._sources.count(said))] if said.strip() else []
        for call in self.calls:
            if deed := self.deed_of(call):
                parts += self._parts_of(call, deed)
        return [*parts, *self.results]

    @cached_property
    def results(self) -> list[Part]:
        return list(map(self._result_of, self.deeds))

    def deed_of(self, call: Call) -> Deed | None:
        """None if its result is in a later step, or never came."""
        return next((deed for deed in self.deeds if deed.exchange.call is call), None)

    def _parts_of(self, call: Call, deed: Deed) -> Iterator[Part]:
        count, fixed = self._sources.count, []
        may_shorten = not self.step.is_signed and _has_keys(call, deed)
        for place, text in texts_in(deed.arguments):
            if may_shorten and len(text) >= _LONG_ARGUMENT:
                kind: TextKind = "wrote" if deed.writes else "noted"
                kind = "replaced" if any(text == e.old for e in deed.reading.written) else kind
                # As JSON, since that is how the step's size counts it.
                yield Part(kind, text, count(as_text([text])), deed, place)
            else:
                fixed.append(text)
        text = "\n".join(fixed)[:MOST_CHARS]
        yield Part("called", text, count(text), deed)

    def _result_of(self, deed: Deed) -> Part:
        exchange, text = deed.exchange, deed.reading.output
        if len(text) > MOST_CHARS:
            text = clip(text, MOST_CHARS, deed.recall_id)
        text = self._sources.screened(exchange, text)
        tokens = exchange.tokens * len(text) // max(1, len(exchange.result.text))
        return Part(_RESULT_KINDS.get(deed.reading.kind, "told"), text, tokens, deed)


def _has_keys(call: Call, deed: Deed) -> bool:
    """Free-form input, which arrives as {"input": text}, cannot be sent back as an object."""
    if not isinstance(call.arguments, str):
        return isinstance(call.arguments, Mapping)
    texts = (call.arguments, str(deed.arguments.get("input", "")))
    is_object, holds_one = (text.lstrip().startswith("{") for text in texts)
    return is_object and not holds_one
