"""Which conversation a transcript is, and what was said in it."""

from collections.abc import Iterator, Sequence

from stateplane_core.base.text import fingerprint
from stateplane_core.capture.host_text import is_summary, own_words
from stateplane_core.context.earlier import InSight
from stateplane_core.events.payloads import PromptSent
from stateplane_core.log.journal import Journal
from stateplane_core.recording.words import Words
from stateplane_core.safety.storable import storable
from stateplane_core.transcript.items import Item
from stateplane_core.transcript.steps import Step
from stateplane_core.transcript.transcript import Transcript
from stateplane_core.window.layout import prompt_at
from stateplane_core.window.lineage import Lineage, trace

_NAME_CHARS = 12
_LOOK_BACK = 2_000


def place_of(
    journal: Journal, transcript: Transcript, *, is_request: bool = True
) -> tuple[Lineage, str]:
    """The prompt that a transcript follows, and the name of its conversation."""
    lineage = trace(journal, transcript)
    if lineage.parent:
        parent = prompt_at(journal, lineage.parent)[1]
        if not is_request or not _opens_again(journal, transcript, lineage, parent):
            # Release 0.1.0 named none.
            return lineage, parent.conversation or _new_name(journal, transcript)
    elif (first := _first_request(transcript)) and first.by_host:
        if name := _newest_of(journal, transcript.actor):
            return lineage, name
    elif transcript.steps:
        # No prompt matches, as when the system prompt holds the time. The opening words may.
        key = f"opening:{opening_of(transcript)}"
        if number := journal.find([key]).get(key):
            return lineage, prompt_at(journal, number)[1].conversation or ""
    if not is_request:
        # No prompt will carry the name, so the same transcript must give it again.
        return lineage, _name_by_id(transcript) or opening_of(transcript)
    return Lineage(), _new_name(journal, transcript)


def opening_of(transcript: Transcript) -> str:
    first = _first_request(transcript)
    return fingerprint(transcript.anchors[0], first.text if first else "")[:_NAME_CHARS]


def _opens_again(
    journal: Journal, transcript: Transcript, lineage: Lineage, parent: PromptSent
) -> bool:
    """Whether it only has the words with which another conversation began and then went on."""
    if transcript.exchanges or parent.parent or lineage.known_items < len(transcript.items):
        return False
    if (name := _name_by_id(transcript)) and parent.conversation:
        return name != parent.conversation
    return lineage.forks or bool(journal.find([f"answered:{parent.conversation}"]))


def _newest_of(journal: Journal, actor: str | None) -> str | None:
    """A summary has replaced the opening words, so only the actor says what it goes on from."""
    newest = journal.state().usage.last_prompt_event
    for event in map(journal.event, range(newest, max(0, newest - _LOOK_BACK), -1)):
        is_own = event and (event.actor, event.workspace) == (actor, journal.workspace_id)
        if is_own and event and isinstance(event.payload, PromptSent):
            return event.payload.conversation
    return None


def _new_name(journal: Journal, transcript: Transcript) -> str:
    with journal.lock:
        event = journal.ledger().event
    return _name_by_id(transcript) or fingerprint(transcript.anchors[-1], str(event))[:_NAME_CHARS]


def _name_by_id(transcript: Transcript) -> str | None:
    first = _first_request(transcript)
    return (
        fingerprint(transcript.anchors[0], first.id)[:_NAME_CHARS] if first and first.id else None
    )


def _first_request(transcript: Transcript) -> Item | None:
    items = (transcript.items[at] for at in transcript.pinned)
    return next((item for item in items if item.role == "user"), None)


def turns_in(transcript: Transcript, start: int, conversation: str) -> Iterator[tuple[int, Words]]:
    """The requests, answers and summaries from this position on, each with its position."""
    items, first = transcript.items, transcript.first_step_from(start)
    earlier = (transcript.steps[at] for at in reversed(range(first)))
    tip = next((step.hash for step in earlier if step.has_calls), "")
    steps = {step.positions[-1]: step for step in transcript.steps[max(0, first - 1) :]}
    for at in range(start, len(items)):
        item, step = items[at], steps.get(at)
        if step and item.role == "assistant" and _closes(transcript, step):
            yield at, Words("answer", item.text, conversation, tip)
        tip = step.hash if step and step.has_calls else tip
        if item.compacts or (item.role == "user" and (item.by_host or is_summary(item.text))):
            yield at, Words("summary", item.text, conversation, "")
        elif _is_request(items, at):
            before = items[at - 1].text if at and items[at - 1].role == "assistant" else ""
            yield at, Words("request", item.text, conversation, fingerprint(tip, before))


def remarks_in(transcript: Transcript, start: int, conversation: str) -> Iterator[Words]:
    for step in transcript.steps[transcript.first_step_from(start) :]:
        spoken = step.positions[:-1] if _closes(transcript, step) else step.positions
        items = (transcript.items[at] for at in spoken)
        text = "\n".join(item.text for item in items if item.role == "assistant" and item.text)
        call = next((exchange.event for exchange in step.exchanges), None)
        yield Words("remark", text, conversation, step.hash, call)


def closing_words(reply: Sequence[Item]) -> str:
    """Empty unless the model's reply ends its turn."""
    answered = {result.call_id for item in reply for result in item.results}
    if not reply or any(call.id not in answered for item in reply for call in item.calls):
        return ""
    return reply[-1].text if reply[-1].role == "assistant" else ""


def in_sight(transcript: Transcript, conversation: str) -> InSight:
    def hashes() -> set[str]:
        turns = (words for _, words in turns_in(transcript, 0, conversation))
        texts = (own_words(w.text) if w.kind == "request" else w.text.strip() for w in turns)
        return {fingerprint(storable(text)) for text in texts}

    def words() -> Iterator[str]:
        said = (item for item in transcript.items if item.role in ("user", "assistant"))
        return (own_words(item.text) for item in said if item.text and not item.by_host)

    return InSight(conversation, hashes, words)


def _closes(transcript: Transcript, step: Step) -> bool:
    return bool(closing_words([transcript.items[at] for at in step.positions]))


def _is_request(items: Sequence[Item], at: int) -> bool:
    item = items[at]
    # Most formats let a tool show a picture only in the user's name.
    is_tools = item.role == "user" and item.attachments and at and items[at - 1].role == "tool"
    return item.role in ("user", "tool") and bool(item.text) and not is_tools
