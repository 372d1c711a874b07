"""When to cut, and which steps a cut keeps."""

from collections.abc import Callable, Sequence

from stateplane_core.transcript.steps import Step

# Each cut costs the provider's cache, so it goes deep to make the next one far off.
_KEPT_SHARE = 0.1


def first_step_from(steps: Sequence[Step], position: int) -> int:
    index = len(steps)
    while index and steps[index - 1].start >= position:
        index -= 1
    return index


def first_step_to_keep(
    steps: Sequence[Step], first: int, extra: int, limit: int | None, size: Callable[[Step], int]
) -> int:
    """`first` while the steps from there, and `extra` tokens, fit the limit; else a later step."""
    if limit is None or not _outgrown(steps, first, limit - extra, size):
        return first
    keep, tokens = None, 0
    for index in range(len(steps) - 1, first - 1, -1):
        tokens += size(steps[index])
        if keep is not None and tokens > limit * _KEPT_SHARE:
            break
        if steps[index].can_start_window:
            keep = index
    return first if keep is None else keep


def _outgrown(steps: Sequence[Step], first: int, room: int, size: Callable[[Step], int]) -> bool:
    tokens = 0
    for index in range(len(steps) - 1, first - 1, -1):
        tokens += size(steps[index])
        if tokens > room:
            return True
    return False
