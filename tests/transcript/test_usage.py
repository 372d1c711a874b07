"""One call's counts, in each client library's own shape."""

import pytest
from agents import Usage as RunUsage
from anthropic.types import Usage as ClaudeUsage
from openai.types import CompletionUsage
from openai.types.responses import ResponseUsage

from stateplane import StatePlaneError
from stateplane_core.transcript.usage import Counts, counts_in

CACHE = {"cached_tokens": 700, "cache_write_tokens": 200}
THOUGHT = {"reasoning_tokens": 30}
TOTALS = {"input_tokens": 1_000, "output_tokens": 50, "total_tokens": 1_050}
CHAT = {"prompt_tokens": 1_000, "completion_tokens": 50, "total_tokens": 1_050}
CLAUDES = {"cache_read_input_tokens": 700, "cache_creation_input_tokens": 200}
RESPONSES = ResponseUsage(**TOTALS, input_tokens_details=CACHE, output_tokens_details=THOUGHT)


def langchains(**cache):
    return {**TOTALS, "input_token_details": cache, "output_token_details": {"reasoning": 30}}


SHAPES = {
    "chat": CompletionUsage(**CHAT, prompt_tokens_details=CACHE, completion_tokens_details=THOUGHT),
    "proxied claude": {**CHAT, **CLAUDES, "completion_tokens_details": THOUGHT},
    "responses": RESPONSES,
    "agents": RunUsage(requests=1, **dict(RESPONSES)),
    "messages": ClaudeUsage(
        input_tokens=100, output_tokens=50, output_tokens_details={"thinking_tokens": 30}, **CLAUDES
    ),
    "langchain": langchains(cache_read=700, cache_creation=200),
    "langchain claude": langchains(
        cache_read=700,
        cache_creation=0,
        ephemeral_5m_input_tokens=150,
        ephemeral_1h_input_tokens=50,
    ),
    "langchain tier": langchains(flex=100, flex_cache_read=700, flex_cache_creation=200),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_every_shape_gives_the_same_counts(shape):
    assert counts_in(SHAPES[shape]) == Counts(1_000, 700, 200, 50, 30)


def test_deepseek_names_its_cache_hits_otherwise():
    assert counts_in(CompletionUsage(**CHAT, prompt_cache_hit_tokens=700)).cached_tokens == 700


@pytest.mark.parametrize("wrong", [None, 7, "many", {"input_tokens": "7"}, {"usage": TOTALS}])
def test_anything_else_is_refused(open_session, wrong):
    session = open_session()
    session.prepare_messages([{"role": "user", "content": "Go."}])
    with pytest.raises(StatePlaneError, match=r"Pass response\.usage"):
        session.record_usage(wrong)
