"""From a layout to the messages of a request."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from copy import copy
from operator import is_
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from stateplane_core.transcript.items import M
from stateplane_core.transcript.steps import Step
from stateplane_core.transcript.transcript import ATTACHMENT_TOKENS, MESSAGE_TOKENS, Transcript
from stateplane_core.window.layout import Layout
from stateplane_core.window.our_blocks import SEPARATOR, marked
from stateplane_core.window.thinning.outcome import KeptStep, Thinning
from stateplane_core.window.thinning.whole import WholeStep

Whole = Callable[[Step], WholeStep]

# Of the pictures that came with the user's earlier requests.
_PICTURES_KEPT = 3


class Form(NamedTuple):
    """How one item of the transcript is sent. None leaves a result or a call as it was."""

    results: Sequence[str | None] = ()
    arguments: Sequence[str | None] = ()
    has_attachments: bool = True
    has_results: bool = True


AS_IT_IS = Form()


class _Made(NamedTuple):
    """The host's messages at these places in its list, and what their forms made of them."""

    sources: list[int]
    given: list[Any]
    sent: list[Any]
    # The places in `sent` of those that are not the host's own.
    ours: list[int]


class Past(NamedTuple):
    """The part of a request that is before the recent steps. Only a cut changes it."""

    # By position in the transcript, in order.
    forms: dict[int, Form]
    tokens: int
    # A cache. A host that edits a message in place gets a new transcript.
    made: WeakKeyDictionary[Transcript, _Made]


def past_of(transcript: Transcript, layout: Layout, whole: Whole) -> Past:
    thinning, items = layout.thinning or Thinning(), transcript.items
    kept = {each.step: each for each in thinning.kept}
    forms: dict[int, Form] = {}
    tokens = thinning.tokens
    for index, step in enumerate(transcript.steps[: thinning.first_recent]):
        if index in kept:
            forms |= forms_of(transcript, step, whole(step), kept[index])
        elif step.is_kept_answer(index, layout.cut.answers_from):
            forms |= dict.fromkeys(step.positions, AS_IT_IS)
            tokens += sum(transcript.item_tokens[at] for at in step.positions)
        else:
            spoken = [at for at in step.positions if items[at].role == "tool" and items[at].text]
            forms |= dict.fromkeys(spoken, Form(has_results=False))
    pinned = [at for at in transcript.pinned if at < layout.cut.keep_from]
    newest_summary = max((at for at in range(layout.position) if items[at].compacts), default=0)
    pictures = _pictures_to_keep(transcript, pinned)
    for at in pinned:
        if not items[at].compacts or at == newest_summary:
            is_opening = at < transcript.steps[0].start
            forms[at] = Form(has_attachments=is_opening or at in pictures)
    tokens += ATTACHMENT_TOKENS * sum(items[at].attachments for at in pictures)
    # A tool's pictures that came in the user's name leave nothing behind.
    gone = {at for at, form in forms.items() if not form.has_attachments} - set(pinned)
    sent = (at for at in sorted(forms) if at not in gone or items[at].role != "user")
    return Past({at: forms[at] for at in sent}, tokens, WeakKeyDictionary())


def forms_of(
    transcript: Transcript, step: Step, whole: WholeStep, kept: KeptStep | None = None
) -> dict[int, Form]:
    """The forms of a step's items, where `kept` is None for a recent step."""
    thinned = kept if kept and kept.form == "thinned" else None
    shorter = iter(thinned.results if thinned else ())
    arguments = iter(thinned.arguments if thinned else ())
    results: dict[int, list[str | None]] = {}
    for exchange, shown in zip(step.exchanges, whole.results, strict=True):
        own = exchange.result.text if exchange.had_block else None
        text = next((text for text in (next(shorter, None), shown) if text is not None), own)
        # Shortening may have brought other words to the start of a line.
        text = None if text is None or exchange.result.is_fixed else marked(text)
        results.setdefault(exchange.position, []).append(text)
    return {
        at: Form(
            results.get(at, ()),
            [next(arguments, None) for _ in transcript.items[at].calls] if thinned else (),
            has_attachments=not thinned,
        )
        for at in step.positions
    }


def request_tokens(
    transcript: Transcript, layout: Layout, past: Past, whole: Whole, count: Callable[[str], int]
) -> int:
    recent = sum(whole(step).tokens for step in _recent_steps(transcript, layout))
    return transcript.words_tokens + past.tokens + recent + block_tokens(layout, count)


def block_tokens(layout: Layout, count: Callable[[str], int]) -> int:
    texts = filter(None, [layout.opening, *(block.text for block in layout.blocks)])
    return sum(count(text) + MESSAGE_TOKENS for text in texts)


def assemble(
    transcript: Transcript, layout: Layout, past: Past, whole: Whole, messages: Sequence[M]
) -> list[M]:
    """The host's own message objects, wherever nothing has to change."""
    forms: dict[int, Form] = {}
    for step in _recent_steps(transcript, layout):
        shown = whole(step)
        if shown.results.count(None) < len(shown.results) or any(
            e.had_block for e in step.exchanges
        ):
            forms |= forms_of(transcript, step, shown)
    apart = [(layout.cut.opening_at, layout.opening)] if layout.opening else []
    for block in layout.blocks:
        if block.in_result is None:
            apart.append((block.at, block.text))
        else:
            at = block.at - 1
            form, own = forms.get(at) or past.forms.get(at, AS_IT_IS), transcript.items[at].results
            results = list(form.results or [None] * len(own))
            text = results[block.in_result]
            text = own[block.in_result].text if text is None else text
            results[block.in_result] = f"{text}{SEPARATOR}{block.text}"
            forms[at] = form._replace(results=results)

    def made(at: int, form: Form) -> M:
        return in_form(transcript, at, form, messages, is_rewritten=at < layout.position)

    recent = range(layout.cut.keep_from, len(transcript.items))
    positions = [*past.forms, *recent]
    sent = _old_messages(transcript, past, messages, made) + [made(at, AS_IT_IS) for at in recent]
    for at, form in forms.items():
        sent[bisect_left(positions, at)] = made(at, form)
    for at, text in reversed(apart):
        sent.insert(bisect_left(positions, at), transcript.codec.block(text))
    return sent


def _old_messages(
    transcript: Transcript, past: Past, messages: Sequence[M], make: Callable[[int, Form], M]
) -> list[M]:
    """There are hundreds, so they are made once for all the calls until the next cut."""
    made = past.made.get(transcript)
    if made is None or not all(map(is_, made.given, map(messages.__getitem__, made.sources))):
        sources = [transcript.sources[at] for at in past.forms]
        given, sent = [messages[at] for at in sources], [make(*each) for each in past.forms.items()]
        ours = [at for at, message in enumerate(sent) if message is not given[at]]
        made = past.made[transcript] = _Made(sources, given, sent, ours)
    sent = list(made.sent)
    # A host may write to what it is given.
    for at in made.ours:
        sent[at] = copy(sent[at])
    return sent


def in_form(
    transcript: Transcript, at: int, form: Form, messages: Sequence[M], *, is_rewritten: bool
) -> M:
    """`is_rewritten` if the messages before it are not those that the model was sent."""
    codec, item, message = transcript.codec, transcript.items[at], messages[transcript.sources[at]]
    if not form.has_results:
        message = codec.without_results(message)
    elif item.role == "tool" and any(text is not None for text in form.results):
        message = codec.with_results(message, form.results)
    if any(form.arguments):
        message = codec.with_arguments(message, form.arguments)
    if item.attachments and not form.has_attachments:
        message = codec.without_attachments(message)
    if is_rewritten and item.reasoning:
        message = codec.without_thinking(message)
    return message


def _recent_steps(transcript: Transcript, layout: Layout) -> list[Step]:
    return transcript.steps[layout.thinning.first_recent if layout.thinning else 0 :]


def _pictures_to_keep(transcript: Transcript, pinned: Sequence[int]) -> list[int]:
    """One in the middle of a tool loop is a tool's, whatever words come with it."""
    items = transcript.items
    later = (at for at in pinned if at > transcript.steps[0].start and items[at].attachments)
    return [at for at in later if items[at - 1].role != "tool"][-_PICTURES_KEPT:]
