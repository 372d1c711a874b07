"""The request to send after a fault of ours.

Claude refuses thinking that was signed over other messages, and any change costs the cache. So the
last request is extended. Where that is unknown, the transcript goes without its thinking.
"""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from stateplane_core.transcript.items import Codec, M
from stateplane_core.transcript.transcript import Transcript
from stateplane_core.window.assembly import (
    AS_IT_IS,
    Form,
    Whole,
    assemble,
    forms_of,
    in_form,
    past_of,
)
from stateplane_core.window.layout import LAYOUT, Layout


class Sent(NamedTuple):
    """A request, and how many of the transcript's items it was made from."""

    items: int
    messages: tuple[Any, ...]


def after_fault(
    transcript: Transcript, messages: Sequence[M], last: Sent | None, whole: Whole
) -> list[M]:
    start, sent = last or Sent(0, ())
    forms: dict[int, Form] = {}
    # The fault may be in screening or clipping.
    with suppress(Exception):
        for step in transcript.steps:
            if step.positions[-1] >= start:
                forms |= forms_of(transcript, step, whole(step))
    new = (
        in_form(transcript, at, forms.get(at, AS_IT_IS), messages, is_rewritten=last is None)
        for at in range(start, len(transcript.items))
    )
    return [*sent, *new]


def without_any_thinking(messages: Sequence[M], codec: Codec[M]) -> list[M]:
    """What every provider accepts, whatever it was sent before. It never raises."""
    sent = list(messages)
    for place, message in enumerate(messages):
        with suppress(Exception):
            sent[place] = codec.without_thinking(message)
    return sent


def last_logged(
    transcript: Transcript, messages: Sequence[Any], layout: Layout, items: int, whole: Whole
) -> Sent | None:
    """The request of the prompt that had this layout and this many items."""
    if layout.cut.layout != LAYOUT:
        return None
    request = assemble(transcript, layout, past_of(transcript, layout, whole), whole, messages)
    # All but the first of these answer requests that an earlier process sent and could not log.
    replies = [step for step in transcript.steps if step.start >= items]
    if any(step.signed_thinking_tokens for step in replies[1:]):
        return Sent(len(transcript.items), tuple(without_any_thinking(request, transcript.codec)))
    return Sent(items, tuple(request[: len(request) - (len(transcript.items) - items)]))
