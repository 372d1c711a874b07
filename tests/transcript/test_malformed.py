"""A message that no provider would take is named, with the cause."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stateplane import StatePlaneError
from stateplane_core.context.tokens import estimate
from stateplane_core.transcript.plain import PLAIN
from stateplane_core.transcript.transcript import Transcript

TASK = {"role": "user", "content": "Go."}


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        ("Go on.", "got str"),
        ([TASK], "got list"),
        ({"content": "Go on."}, "role is None"),
        ({"role": "model", "parts": []}, "role is 'model'"),
        ({"role": "user", "content": {"text": "Go on."}}, "content is a dict"),
        ({"role": "assistant", "tool_calls": "ls"}, "tool_calls is not a list"),
        ({"role": "assistant", "tool_calls": [{"id": "a"}]}, "without a function name"),
        ({"role": "assistant", "content": [{"type": "tool_use", "id": "a"}]}, "without a name"),
        ({"type": "function_call", "call_id": "a"}, "not a whole function_call"),
        ({"type": "function_call", "name": None}, "not a whole function_call"),
        ({"type": "shell_call", "action": "ls"}, "not a whole shell_call"),
        ({"type": "reasoning", "provider_data": "x"}, "not a whole reasoning"),
    ],
)
def test_the_error_names_the_message_and_the_session_goes_on(open_session, message, cause):
    session = open_session()
    with pytest.raises(StatePlaneError, match=f"message 1: .*{cause}"):
        session.prepare_messages([TASK, message])
    assert session.prepare_messages([TASK])[0] is TASK


KINDS = st.sampled_from(
    [
        *("text", "thinking", "reasoning", "tool_use", "tool_result", "server_tool_use", "image"),
        *("web_search_tool_result", "message", "non_standard", "function_call", "mcp_call"),
        *("function_call_output", "shell_call_output", "apply_patch_call", "program", "compaction"),
    ]
)
NAMES = st.sampled_from(
    [
        *("content", "text", "name", "id", "call_id", "input", "output", "arguments", "value"),
        *("tool_calls", "function", "caller", "extras", "summary", "provider_data", "operation"),
        *("thinking_blocks", "reasoning_details", "function_call"),
    ]
)
ROLES = st.sampled_from(["user", "assistant", "tool", [], None])


def holding(values):
    fields = st.dictionaries(NAMES, values, max_size=4)
    heads = st.fixed_dictionaries({}, optional={"type": KINDS, "role": ROLES})
    return st.builds(lambda head, rest: head | rest, heads, fields)


VALUES = st.recursive(
    st.sampled_from([None, 1, "", "x", True]),
    lambda inner: st.lists(inner, max_size=2) | holding(inner),
    max_leaves=8,
)


@settings(max_examples=400)
@given(holding(VALUES))
def test_any_message_is_read_or_refused_in_our_words(message):
    transcript = Transcript(PLAIN, None, estimate)
    try:
        transcript.extend([message], lambda item: item)
    except StatePlaneError as error:
        assert str(error).startswith("message 0: ")
    else:
        assert len(transcript.items) == 1
