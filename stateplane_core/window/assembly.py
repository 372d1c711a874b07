"""Laying out a request: what is pinned, the digest, the recent steps and the blocks."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from stateplane_core.transcript.items import M
from stateplane_core.transcript.steps import MESSAGE_TOKENS, Transcript
from stateplane_core.window.cuts import first_step_from
from stateplane_core.window.layout import Layout
from stateplane_core.window.outputs import Outputs


class Request(NamedTuple):
    # Positions in the transcript, and the texts of our blocks, in the order in which they go.
    parts: list[int | str]
    edits: dict[int, list[str]]
    tokens: int


def pinned_before(transcript: Transcript, first_kept: int) -> list[int]:
    """The user's words and the answers to them, from the part that a cut drops."""
    end = transcript.steps[first_kept].start if first_kept else 0
    answers = [
        at for step in transcript.steps[:first_kept] if step.is_answer for at in step.positions
    ]
    return sorted([*(at for at in transcript.pinned if at < end), *answers])


def lay_out(
    transcript: Transcript, layout: Layout, outputs: Outputs, count: Callable[[str], int]
) -> Request:
    keep_from = layout.cut.keep_from
    first_kept = first_step_from(transcript.steps, keep_from)
    pinned = pinned_before(transcript, first_kept)
    parts: list[int | str] = [*pinned, *filter(None, [layout.digest])]
    start = keep_from
    for block in layout.blocks:
        parts += [*range(start, block.at), block.text]
        start = block.at
    parts += range(start, len(transcript.items))

    whole = [*pinned, *(at for at in transcript.pinned if at >= keep_from)]
    tokens = sum(transcript.item_tokens[at] for at in whole)
    tokens += sum(count(part) + MESSAGE_TOKENS for part in parts if isinstance(part, str))
    edits: dict[int, list[str]] = {}
    for step in transcript.steps[first_kept:]:
        shown = outputs.of(step)
        tokens += shown.tokens
        edits.update(shown.edits)
    return Request(parts, edits, tokens)


def materialise(
    request: Request, transcript: Transcript, layout: Layout, messages: Sequence[M]
) -> list[M]:
    """The host's own message objects wherever nothing had to change."""
    codec = transcript.codec
    # A first block at the end leaves the history before it as the provider signed it.
    untouched = layout.cut.reason == "start" and not layout.cut.keep_from
    rewritten_until = 0 if untouched else layout.blocks[0].at
    sent: list[M] = []
    for part in request.parts:
        if isinstance(part, str):
            sent.append(codec.block(part))
            continue
        message, role = messages[transcript.sources[part]], transcript.items[part].role
        if role == "tool" and part in request.edits:
            message = codec.with_results(message, request.edits[part])
        elif role in ("assistant", "reasoning") and part < rewritten_until:
            message = codec.without_thinking(message)
        sent.append(message)
    return sent
