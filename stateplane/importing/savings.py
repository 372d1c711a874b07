"""What a run's input cost, and what it would have cost through us."""

from collections.abc import Mapping
from typing import NamedTuple

from stateplane_core.context.policy import StatePlaneContextPolicy
from stateplane_core.events.payloads import PromptSent, UsageReported
from stateplane_core.log.journal import Journal
from stateplane_core.window.cost import cost_of


class Savings(NamedTuple):
    """In plain input tokens. Both bills are estimates, made in the same way."""

    as_run: int
    with_stateplane: int
    cache_read_price: float
    cache_write_price: float
    cuts: int


class _Prompt(NamedTuple):
    parent: int | None
    full: int
    sent: int
    is_cut: bool
    is_edited: bool


class _Sizes(NamedTuple):
    """One model call's input, split by whether the log shows it."""

    unseen: int = 0
    seen: int = 0
    ours: int = 0
    # What the first call of this conversation had unseen.
    least_unseen: int = 0


def savings_in(journal: Journal, actor: str | None) -> Savings:
    """Of this actor's prompts and its sub-agents', at the default prices."""
    prompts: dict[int, _Prompt] = {}
    reported: dict[int, int] = {}
    for event in journal.events():
        if (event.actor and event.actor.partition("/")[0]) != actor:
            continue
        if isinstance(event.payload, PromptSent):
            prompts[event.number] = _prompt_of(event.payload)
        elif isinstance(event.payload, UsageReported):
            reported[event.payload.prompt] = event.payload.input_tokens
    policy = StatePlaneContextPolicy()
    return _savings(prompts, reported, (policy.cache_read_price, policy.cache_write_price))


def savings_of(
    observed: Mapping[int, PromptSent], reported: Mapping[int, int], prices: tuple[float, float]
) -> Savings:
    """Both mappings are by the prompt's event. `reported` has the provider's input tokens."""
    return _savings({at: _prompt_of(sent) for at, sent in observed.items()}, reported, prices)


def _prompt_of(sent: PromptSent) -> _Prompt:
    cut = sent.cut and sent.cut.reason
    return _Prompt(sent.parent, sent.full_tokens, sent.sent_tokens, bool(cut), cut == "edited")


def _savings(
    prompts: Mapping[int, _Prompt], reported: Mapping[int, int], prices: tuple[float, float]
) -> Savings:
    known: dict[int | None, _Sizes] = {}
    as_run = ours = 0.0
    for number, prompt in prompts.items():
        parent = known.get(prompt.parent)
        now = known[number] = _sizes_of(prompt, reported.get(number), parent)
        before = parent or _Sizes()
        both = cost_of(now.unseen, before.unseen, *prices)
        as_run += both + cost_of(now.seen, 0 if prompt.is_edited else before.seen, *prices)
        ours += both + cost_of(now.ours, 0 if prompt.is_cut else before.ours, *prices)
    cuts = sum(prompt.is_cut and prompt.sent < prompt.full for prompt in prompts.values())
    return Savings(round(as_run), round(ours), *prices, cuts)


def _sizes_of(prompt: _Prompt, real: int | None, parent: _Sizes | None) -> _Sizes:
    """A log lacks the system prompt and the tools, and may show what its host had dropped.

    Where the provider's count tells of either, we take no credit for it.
    """
    if real is None:
        real = prompt.full + (parent.unseen if parent else 0)
    least = parent.least_unseen if parent else max(0, real - prompt.full)
    seen = max(0, min(prompt.full, real - least))
    added = prompt.sent - prompt.full
    return _Sizes(real - seen, seen, seen + added if added > 0 else min(prompt.sent, seen), least)
