"""The blocks of a prompt, as the log holds them."""

from dataclasses import dataclass, replace
from typing import NamedTuple

from stateplane_core.base.errors import InvalidInputError
from stateplane_core.events.envelope import Event
from stateplane_core.events.payloads import Cut, PromptSent
from stateplane_core.log.journal import Journal


class Block(NamedTuple):
    # It follows this many items of the transcript.
    at: int
    text: str
    event: int
    # The event whose state it shows.
    as_of: int


@dataclass(frozen=True)
class Layout:
    cut: Cut
    digest: str | None
    # The context, then each update since.
    blocks: tuple[Block, ...]

    def with_block(self, block: Block) -> "Layout":
        return replace(self, blocks=(*self.blocks, block))


def prompt_at(journal: Journal, number: int) -> tuple[Event, PromptSent]:
    event = journal.event(number) if number > 0 else None
    if event is None or not isinstance(event.payload, PromptSent):
        raise InvalidInputError(f'event {number} of session "{journal.session_id}" is not a prompt')
    return event, event.payload


def load_layout(journal: Journal, number: int) -> Layout | None:
    """What the prompt with this event number held. None if its blocks have been pruned."""
    updates: list[Block] = []
    _, prompt = prompt_at(journal, number)
    while prompt.cut is None:
        if prompt.update:
            updates.append(Block(prompt.block_at, prompt.update, number, prompt.as_of))
        number = prompt.previous_block or 0
        _, prompt = prompt_at(journal, number)
    context = journal.blob(prompt.cut.context)
    digest = journal.blob(prompt.cut.digest) if prompt.cut.digest else None
    if context is None or (prompt.cut.digest and digest is None):
        return None
    first = Block(prompt.block_at, context, number, prompt.as_of)
    return Layout(prompt.cut, digest, (first, *reversed(updates)))
