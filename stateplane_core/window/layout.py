"""What a prompt holds beside the transcript, as the log keeps it."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from stateplane_core.base.errors import InvalidInputError
from stateplane_core.base.models import Frozen
from stateplane_core.base.text import fingerprint
from stateplane_core.context.earlier import Earlier
from stateplane_core.events.envelope import Event
from stateplane_core.events.payloads import Cut, PromptSent
from stateplane_core.log.journal import Journal
from stateplane_core.window.thinning.outcome import Thinning

# Raise this when the same cut would give other messages: conversations then go on with a new cut.
LAYOUT = 2


class Block(NamedTuple):
    # It follows this many items of the transcript.
    at: int
    text: str
    # Its prompt's event, which is 0 until that is written.
    event: int
    # The event whose state it shows.
    as_of: int
    # It ends this one of the last such item's results. None is a message in the user's role.
    in_result: int | None = None
    is_rules_only: bool = False


class CutWords(Frozen):
    """What a cut's receipt needs of the user's words. They are kept where they can be pruned."""

    query: str = ""
    earlier: Earlier | None = None


@dataclass(frozen=True)
class Layout:
    cut: Cut
    # The transcript's length at the cut.
    position: int
    # The context, then each update since.
    blocks: tuple[Block, ...]
    opening: str | None = None
    thinning: Thinning | None = None
    digest: str | None = None
    words: CutWords | None = None

    def with_blocks(self, *blocks: Block) -> "Layout":
        return replace(self, blocks=(*self.blocks, *blocks))

    def written_at(self, event: int) -> "Layout":
        blocks = (block if block.event else block._replace(event=event) for block in self.blocks)
        return self if self.blocks[-1].event else replace(self, blocks=tuple(blocks))


def stored_form(layout: Layout) -> tuple[dict[str, Any], dict[str, str]]:
    """The fields of its prompt's event, and the texts that go with it by their hashes."""
    context = layout.blocks[0]
    if not context.event:
        named = {"context": context.text, "opening": layout.opening}
        for name, record in (("thinning", layout.thinning), ("words", layout.words)):
            named[name] = record.model_dump_json(exclude_defaults=True) if record else None
        hashes = {name: fingerprint(text) for name, text in named.items() if text}
        texts = {hashes[name]: text for name, text in named.items() if text}
        return {"cut": layout.cut.model_copy(update=hashes), **_place(context)}, texts
    fields: dict[str, Any] = {}
    for block in layout.blocks:
        if block.event:
            fields["previous_block"] = block.event
        elif block.is_rules_only:
            fields |= {"rules": block.text, "as_of": block.as_of}
        else:
            fields |= {"update": block.text, **_place(block)}
    return fields, {}


def prompt_at(journal: Journal, number: int) -> tuple[Event, PromptSent]:
    event = journal.event(number) if number > 0 else None
    if event is None or not isinstance(event.payload, PromptSent):
        raise InvalidInputError(f'event {number} of session "{journal.session_id}" is not a prompt')
    return event, event.payload


def load_layout(journal: Journal, number: int) -> Layout | None:
    """What the prompt with this event number held. None if its blocks have been pruned."""
    later: list[Block] = []
    _, prompt = prompt_at(journal, number)
    while prompt.cut is None:
        if prompt.rules:
            later.append(Block(prompt.position, prompt.rules, number, prompt.as_of, None, True))
        if prompt.update:
            later.append(_block(prompt, prompt.update, number))
        number = prompt.previous_block or 0
        _, prompt = prompt_at(journal, number)
    cut = prompt.cut
    texts = {hash: text for hash in prompt.blob_hashes() if (text := journal.blob(hash))}
    if texts.keys() != set(prompt.blob_hashes()):
        return None
    return Layout(
        cut,
        prompt.position,
        (_block(prompt, texts[cut.context], number), *reversed(later)),
        texts.get(cut.opening or ""),
        Thinning.model_validate_json(texts[cut.thinning]) if cut.thinning else None,
        texts.get(cut.digest or ""),
        CutWords.model_validate_json(texts[cut.words]) if cut.words else None,
    )


def _place(block: Block) -> dict[str, Any]:
    return {"as_of": block.as_of, "block_at": block.at, "block_in_result": block.in_result}


def _block(prompt: PromptSent, text: str, event: int) -> Block:
    return Block(prompt.block_at, text, event, prompt.as_of, prompt.block_in_result)
