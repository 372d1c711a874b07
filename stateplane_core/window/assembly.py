"""From a layout to the messages of a request."""

from collections.abc import Callable, Sequence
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


class Past(NamedTuple):
    """The part of a request that is before the recent steps. Only a cut changes it."""

    # By position in the transcript, in order.
    forms: dict[int, Form]
    tokens: int


class _Made(NamedTuple):
    source: object
    form: Form
    shown: Any


# Only a cut changes the shortened copies of old messages, so each is made once.
_made: WeakKeyDictionary[Transcript, tuple[Past, dict[int, _Made]]] = WeakKeyDictionary()


def past_of(transcript: Transcript, layout: Layout, whole: Whole) -> Past:
    thinning, items = layout.thinning or Thinning(), transcript.items
    kept = {each.step: each for each in thinning.kept}
    forms: dict[int, Form] = {}
    tokens = thinning.tokens
    for index, step in enumerate(transcript.steps[: thinning.first_recent]):
        if index in kept:
            forms |= forms_of(transcript, step, whole(step), kept[index])
        elif step.is_answer and index >= layout.cut.answers_from:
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
    return Past({at: forms[at] for at in sent}, tokens)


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
    forms = past.forms | dict.fromkeys(range(layout.cut.keep_from, len(transcript.items)), AS_IT_IS)
    for step in _recent_steps(transcript, layout):
        forms |= forms_of(transcript, step, whole(step))
    apart = [(layout.cut.opening_at, layout.opening)] if layout.opening else []
    for block in layout.blocks:
        if block.in_result is None:
            apart.append((block.at, block.text))
        else:
            form = forms[block.at - 1]
            results = list(form.results)
            shown = results[block.in_result]
            own = transcript.items[block.at - 1].results[block.in_result].text
            results[block.in_result] = f"{own if shown is None else shown}{SEPARATOR}{block.text}"
            forms[block.at - 1] = form._replace(results=results)
    apart.reverse()
    sent: list[M] = []
    if transcript not in _made or _made[transcript][0] is not past:
        _made[transcript] = (past, {})
    made = _made[transcript][1]
    for at, form in forms.items():
        while apart and apart[-1][0] <= at:
            sent.append(transcript.codec.block(apart.pop()[1]))
        message, known = messages[transcript.sources[at]], made.get(at)
        if known is None or known.form is not form or known.source is not message:
            shown = in_form(transcript, at, form, messages, is_rewritten=at < layout.position)
            known = _Made(message, form, shown)
            if at in past.forms:
                made[at] = known
        sent.append(known.shown)
    return [*sent, *(transcript.codec.block(text) for _, text in reversed(apart))]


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
