"""Requests whose history we never see: the provider holds it, or there is none."""

from collections.abc import Sequence
from itertools import takewhile

from stateplane_core.base.text import fingerprint
from stateplane_core.context.earlier import earlier_requests
from stateplane_core.context.policy import StatePlaneContextPolicy
from stateplane_core.events.envelope import Origin
from stateplane_core.events.payloads import PromptSent
from stateplane_core.log.journal import Journal
from stateplane_core.recording.words import Unwritten, Words
from stateplane_core.transcript.items import Codec, Item, M
from stateplane_core.window.blocks import Blocks, Place, Places, Window
from stateplane_core.window.our_blocks import SEPARATOR, marked
from stateplane_core.window.prompt_log import PromptLog


def extend_held(
    journal: Journal,
    log: PromptLog,
    blocks: Blocks,
    conversation: str | None,
    messages: Sequence[M],
    codec: Codec[M],
    origin: Origin,
    policy: StatePlaneContextPolicy,
) -> tuple[list[M], int | None]:
    """The messages with the context at first and later with updates, and the prompt's event."""
    items = list(map(codec.read, messages))
    anchor = fingerprint("held", conversation) if conversation else None
    parent = journal.find([f"prompt:{anchor}"]).get(f"prompt:{anchor}")
    state, places = journal.state(sub_agent=origin.sub_agent), _places(items)
    observe_only, mark = policy.observe_only, str(parent)
    # A single request is no conversation, and its words are not kept.
    asked = [item.text for item in items if conversation and item.role == "user"]
    words = (Words("request", text, conversation or "", mark) for text in asked)
    unwritten = Unwritten(words, origin, keep=policy.remember_words)
    if before := log.window(parent):
        window = blocks.updated(before, state, places, rewound=False)
    elif places.rules is None:
        return list(messages), None
    else:
        request = next((item.text for item in reversed(items) if item.role == "user"), "")
        earlier, end = earlier_requests(journal, state, policy), Place(len(items))
        window = Window(blocks.fresh(state, request, earlier, "start", end, places.facts), state)
    new = [block for block in window.layout.blocks if not block.event]
    apart = [block.text for block in new if block.in_result is None]
    apart += filter(None, [None if before else window.layout.opening])
    sent = list(messages)
    for at, item in enumerate(items):
        ending = [block.text for block in new if block.in_result is not None and block.at == at + 1]
        if item.role == "tool" and not any(result.is_fixed for result in item.results):
            texts = [marked(result.text) for result in item.results]
            texts[-1:] = [SEPARATOR.join([*texts[-1:], *ending])]
            if ending or any(a != b.text for a, b in zip(texts, item.results, strict=False)):
                sent[at] = codec.with_results(sent[at], texts)
    own = sum(blocks.count(item.text) for item in items if item.role == "user")
    prompt = PromptSent(
        anchor=anchor,
        parent=parent,
        conversation=conversation,
        sent_tokens=own + sum(map(blocks.count, {*apart, *(block.text for block in new)})),
        full_tokens=own,
        server_held=conversation is not None,
        observe_only=observe_only,
    )
    number = log.write(prompt, window, origin, unwritten)
    return list(messages) if observe_only else [*sent, *map(codec.block, apart)], number


def _places(items: Sequence[Item]) -> Places:
    end = Place(len(items))
    if not items or items[-1].role != "tool":
        return Places(end, end)
    newest = list(takewhile(lambda item: item.role == "tool", reversed(items)))
    fixed = [item for item in newest if any(result.is_fixed for result in item.results)]
    if not newest[0].results or any(not item.attachments for item in fixed):
        # Unless it is a screenshot, it may go to a program that the provider is running.
        return Places(None, None)
    if newest[0] in fixed:
        return Places(None, end)
    return Places(Place(len(items), len(newest[0].results) - 1), end)
