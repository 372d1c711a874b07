import itertools
import json
import tempfile
import warnings

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stateplane import StatePlaneContextPolicy, StatePlaneSession
from stateplane_core.session import engine_of
from stateplane_core.window.layout import prompt_at
from tests.chat import extends, failure
from tests.shared_data import messages_in, needs_shared_data, trajectory_paths
from tests.window.formats import FORMATS, check_pairs

outputs = st.tuples(st.text(max_size=30), st.sampled_from([1, 30, 2000])).map(lambda t: t[0] * t[1])
calls = st.tuples(
    st.sampled_from(["bash", "read_file", "write_file", "mystery"]),
    st.dictionaries(st.sampled_from(["command", "path", "content"]), st.text(max_size=20)),
    outputs,
)
moves = st.tuples(
    st.sampled_from([None, None, None, "fail", "pass", "rule", "restart"]),
    st.one_of(
        st.lists(calls, min_size=1, max_size=3),
        st.lists(calls, min_size=1, max_size=1),
        st.text(min_size=1, max_size=40),
    ),
)


def is_block(token):
    return token[0] == "user" and str(token[1]).startswith("STATEPLANE ")


def check(session, form, messages, request, previous):
    given, sent = ([t for m in each for t in form.tokens(m)] for each in (messages, request))
    check_pairs(sent)
    spoken = [token for token in given if token[0] in ("system", "user")]
    assert [t for t in sent if t[0] in ("system", "user") and not is_block(t)] == spoken
    assert [t for t in sent if t[0] == "call"][-1:] == [t for t in given if t[0] == "call"][
        -1:
    ] or (given[-1][0] == "user")
    for before, token in itertools.pairwise(sent):
        if before[0] == "result" and is_block(token):
            assert all(
                line.startswith("- New hard constraint") for line in token[1].split("\n")[2:]
            )
    json.dumps(request, ensure_ascii=False).encode()
    if previous and not extends(request, previous):
        event = session.state().usage.last_prompt_event
        cut = prompt_at(engine_of(session).journal, event)[1].cut
        assert cut.reason in ("history", "pays", "ceiling")
        assert "sealed" not in json.dumps(request)


@pytest.mark.parametrize("form", FORMATS.values(), ids=FORMATS)
@settings(max_examples=30)
@given(st.lists(moves, min_size=4, max_size=20), st.sampled_from([0, 600, 5000, "auto", None]))
def test_requests_are_well_formed_keep_the_user_and_extend_until_a_cut(form, moves, history):
    policy = StatePlaneContextPolicy(history_tokens=history, max_prompt_tokens=20_000)
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(record=True) as warned:
        warnings.simplefilter("always", RuntimeWarning)

        def reopen():
            return StatePlaneSession.local(f"{folder}/s.db", workspace=None, policy=policy)

        session, messages, rules = reopen(), [{"role": "user", "content": "Fix it."}], []
        previous = session.prepare_messages(messages)
        for number, (aside, turn) in enumerate(moves):
            if isinstance(turn, str):
                messages.append({"role": "assistant", "content": "Done."})
                messages.append({"role": "user", "content": turn})
            else:
                named = [(f"c{number}_{place}", *call) for place, call in enumerate(turn)]
                messages += form.step(named, "Let me see.")
            if aside == "restart":
                session.close()
                session = reopen()
            elif aside == "rule":
                rules.append(f"Keep rule {number}.")
                session.record_user_constraint(str(number), text=rules[-1])
            elif aside:
                failures = [failure("t.py::test")] if aside == "fail" else []
                session.record_test_run("pytest", len(failures), failures=failures)
            request = session.prepare_messages(messages)
            check(session, form, messages, request, previous)
            ours = "".join(t[1] for m in request for t in form.tokens(m) if is_block(t))
            assert all(ours.count(rule) == 1 for rule in rules)
            previous = request
        session.close()
    assert not warned


@needs_shared_data
@pytest.mark.parametrize("path", trajectory_paths()[::3], ids=lambda path: path.stem)
def test_real_runs_go_through_step_by_step(open_session, path, recwarn):
    session, messages, previous = open_session(), messages_in(path), None
    for length, message in enumerate(messages):
        if message["role"] == "assistant":
            request = session.prepare_messages(messages[:length])
            check(session, FORMATS["chat"], messages[:length], request, previous)
            previous = request
    assert not recwarn
