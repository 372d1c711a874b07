import json
import tempfile
import warnings

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stateplane import StatePlaneContextPolicy, StatePlaneSession
from stateplane_core.session import engine_of
from stateplane_core.window.explain import past_prompt
from tests.chat import Chat, blocks, extends, failure, unpaired
from tests.shared_data import messages_in, needs_shared_data, trajectory_paths

outputs = st.tuples(st.text(max_size=30), st.sampled_from([1, 30, 2000])).map(lambda t: t[0] * t[1])
calls = st.tuples(
    st.sampled_from(["bash", "read_file", "write_file", "mystery"]),
    st.dictionaries(st.sampled_from(["command", "path", "content"]), st.text(max_size=20)),
    outputs,
)
moves = st.one_of(
    st.tuples(st.just("step"), st.lists(calls, min_size=1, max_size=3)),
    st.tuples(st.just("step"), st.lists(calls, min_size=1, max_size=1)),
    st.tuples(st.just("answer"), st.text(min_size=1, max_size=40)),
    st.tuples(st.sampled_from(["fail", "pass", "restart"]), st.none()),
)


def check(session, messages, request, previous):
    assert set(unpaired(request)) <= set(unpaired(messages))
    pinned = [m for m in messages if m["role"] in ("system", "user")]
    assert [m for m in request if m["role"] in ("system", "user") and not blocks([m])] == pinned
    assert len(blocks(request, "CONTEXT")) == 1
    newest = [m for m in messages if m["role"] == "assistant"][-1:]
    assert [m for m in request if m["role"] == "assistant"][-1:] == newest
    json.dumps(request, ensure_ascii=False).encode()
    if previous and not extends(request, previous):
        event = session.state().usage.last_prompt_event
        assert past_prompt(engine_of(session).journal, event).prompt.cut.reason == "history"


@given(st.lists(moves, min_size=4, max_size=25), st.sampled_from([0, 100, 600, 5000, None]))
def test_requests_are_well_formed_keep_the_user_and_extend_until_a_cut(moves, history):
    policy = StatePlaneContextPolicy(history_tokens=history)
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(record=True) as warned:
        warnings.simplefilter("always", RuntimeWarning)

        def reopen():
            return StatePlaneSession.local(f"{folder}/s.db", workspace=None, policy=policy)

        chat, previous = Chat(reopen()), None
        for move, value in moves:
            if move == "step":
                chat.step(*value)
            elif move == "answer":
                chat.answer("Done.", then=value)
            elif move == "restart":
                chat.session.close()
                chat.session = reopen()
            else:
                failures = [failure("t.py::test")] if move == "fail" else []
                chat.session.record_test_run("pytest", len(failures), failures=failures)
            request = chat.send()
            check(chat.session, chat.messages, request, previous)
            previous = request
        chat.session.close()
    assert not warned


@needs_shared_data
@pytest.mark.parametrize("path", trajectory_paths(), ids=lambda path: path.stem)
def test_every_real_run_goes_through_step_by_step(open_session, path, recwarn):
    session, messages, previous = open_session(), messages_in(path), None
    for length, message in enumerate(messages):
        if message["role"] == "assistant":
            request = session.prepare_messages(messages[:length])
            check(session, messages[:length], request, previous)
            previous = request
    assert not recwarn
