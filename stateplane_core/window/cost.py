"""What logged prompts cost at cached prices, beside a full replay of their transcripts."""

from collections.abc import Mapping
from typing import NamedTuple

from stateplane_core.context.policy import StatePlaneContextPolicy
from stateplane_core.events.payloads import PromptSent


class Bill(NamedTuple):
    """In plain input tokens, by our estimate, if no cache entry expires."""

    ours: int
    full: int
    # Those of the newest cut's policy.
    read_price: float
    write_price: float


def bill_of(prompts: Mapping[int, PromptSent]) -> Bill:
    """`prompts` is by event number, in order."""
    defaults = StatePlaneContextPolicy()
    read, write = defaults.cache_read_price, defaults.cache_write_price
    ours = full = 0.0

    for prompt in prompts.values():
        if prompt.cut:
            read = _price(prompt.cut.policy.get("cache_read_price"), defaults.cache_read_price)
            write = _price(prompt.cut.policy.get("cache_write_price"), defaults.cache_write_price)
        parent = None if prompt.server_held else prompts.get(prompt.parent or 0)
        is_edited = prompt.cut is not None and prompt.cut.reason == "edited"
        ours_cached = parent.sent_tokens if parent and not prompt.cut else 0
        full_cached = parent.full_tokens if parent and not is_edited else 0
        ours += cost_of(prompt.sent_tokens, ours_cached, read, write)
        full += cost_of(prompt.full_tokens, full_cached, read, write)
    return Bill(round(ours), round(full), read, write)


def cost_of(tokens: int, cached: int, read_price: float, write_price: float) -> float:
    return min(tokens, cached) * read_price + max(0, tokens - cached) * write_price


def _price(stored: object, default: float) -> float:
    return stored if isinstance(stored, (int, float)) else default
