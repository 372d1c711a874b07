"""The token counts that a provider reports for one model call, in any client's shape."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from stateplane_core.base.errors import InvalidInputError
from stateplane_core.transcript.parts import fields_of

_DETAILS = (
    *("prompt_tokens_details", "input_tokens_details", "input_token_details"),
    *("completion_tokens_details", "output_tokens_details", "output_token_details"),
)


class Counts(NamedTuple):
    # The whole prompt, with the parts that were read from the cache or written to it.
    input_tokens: int
    cached_tokens: int = 0
    cache_write_tokens: int = 0
    output_tokens: int = 0
    reasoning_tokens: int = 0


def counts_in(usage: object) -> Counts:
    fields = _as_mapping(usage)
    details = {k: v for name in _DETAILS for k, v in _as_mapping(fields.get(name)).items()}
    own = _first(fields, "input_tokens", "prompt_tokens", "input")
    if own is None:
        raise InvalidInputError(
            f"usage has no input_tokens or prompt_tokens (got {usage!r:.80}). Pass response.usage."
        )
    read = _first(fields, "cache_read_input_tokens") or 0
    written = _first(fields, "cache_creation_input_tokens") or 0
    # Only Anthropic leaves the cache out of its input. Proxies repeat its names beside OpenAI's.
    whole = own if "prompt_tokens" in fields else own + read + written

    def detail(*endings: str) -> int:
        # LangChain puts a service tier before some of its names.
        return sum(n for name, n in details.items() if name.endswith(endings) and _is_count(n))

    return Counts(
        whole,
        read
        or detail("cached_tokens", "cache_read")
        or _first(fields, "prompt_cache_hit_tokens", "cached")
        or 0,
        written or detail("cache_write_tokens", "cache_creation") or detail("_input_tokens"),
        _first(fields, "output_tokens", "completion_tokens", "output") or 0,
        detail("reasoning_tokens", "reasoning", "thinking_tokens"),
    )


def _as_mapping(value: object) -> Mapping[str, Any]:
    fields = fields_of(value)
    return fields if isinstance(fields, Mapping) else getattr(value, "__dict__", {})


def _first(fields: Mapping[str, Any], *names: str) -> int | None:
    return next((fields[name] for name in names if _is_count(fields.get(name))), None)


def _is_count(value: object) -> bool:
    return type(value) is int and 0 <= value < 2**48
