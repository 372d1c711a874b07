"""How large a prompt may be, and how much of that is left for its steps."""

import sys

from stateplane_core.context.policy import StatePlaneContextPolicy
from stateplane_core.events.payloads import UsageReported
from stateplane_core.transcript.transcript import Transcript
from stateplane_core.window.thinning.inputs import Room

# The rest of a model's limit is for its reply, and for tool definitions that we do not see.
_SHARE_OF_MODEL = 0.8
# What one of our tokens may be in the provider's. A larger gap is what we do not see.
_LEAST_SCALE, _MOST_SCALE = 0.7, 1.6
# Steps always get this much, or a prompt that cannot shrink would be cut at every call.
_LEAST_FOR_STEPS = 0.1
# Old answers give way when they and the user's words take more than this.
_MOST_FOR_WORDS = 0.5


def ceiling_of(policy: StatePlaneContextPolicy, model_limit: int | None) -> int:
    history, ceiling = policy.history_tokens, policy.max_prompt_tokens
    if history is None:
        return sys.maxsize
    if history != "auto" and "max_prompt_tokens" not in policy.model_fields_set:
        # The default must not undercut what the caller has asked to keep.
        ceiling = max(ceiling, 2 * history)
    return min(ceiling, int(model_limit * _SHARE_OF_MODEL)) if model_limit else ceiling


def calibrated(ceiling: int, last: UsageReported | None) -> int:
    """The ceiling by our own count, given how the provider counted the last prompt."""
    if last is None or not 0 < last.estimated_tokens <= 2 * last.input_tokens:
        return ceiling
    scale = min(max(last.input_tokens / last.estimated_tokens, _LEAST_SCALE), _MOST_SCALE)
    return max(ceiling // 4, last.estimated_tokens + int((ceiling - last.input_tokens) / scale))


def room_in(transcript: Transcript, ceiling: int, answers_from: int, block_tokens: int) -> Room:
    taken = transcript.words_tokens + _answer_tokens(transcript, answers_from) + block_tokens
    opening = sum(transcript.item_tokens[: transcript.steps[0].start]) if transcript.steps else 0
    return Room(max(ceiling - taken, int(ceiling * _LEAST_FOR_STEPS)), max(0, taken - opening))


def first_answer_to_keep(transcript: Transcript, ceiling: int) -> int:
    """The newest always stays: the user's last words may be a reply to it."""
    excess = transcript.words_tokens + transcript.answer_tokens - ceiling * _MOST_FOR_WORDS
    if excess <= 0:
        return 0
    first = 0
    for first in (index for index, step in enumerate(transcript.steps) if step.is_answer):
        if excess <= 0:
            break
        excess -= sum(transcript.item_tokens[at] for at in transcript.steps[first].positions)
    return first


def _answer_tokens(transcript: Transcript, answers_from: int) -> int:
    gone = (
        step for step in transcript.steps[:answers_from] if step.is_answer and not step.must_stay
    )
    gone_tokens = sum(transcript.item_tokens[at] for step in gone for at in step.positions)
    return transcript.answer_tokens - gone_tokens
