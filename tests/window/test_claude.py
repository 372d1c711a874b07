"""A hand-written loop on Anthropic's own client, which keeps the client's objects."""

import json
import sqlite3
import ssl
from contextlib import ExitStack, closing, contextmanager

import pytest
from anthropic import Anthropic, BadRequestError, DefaultHttpxClient

from stateplane_core.store import sqlite_file
from tests.window import claude_scripts as scripts
from tests.window.claude_scripts import DONE, RULE, busy, cuts, listing, users_words
from tests.window.claude_server import Claude, parts_in, use, words

pytestmark = pytest.mark.filterwarnings("error:stateplane")

PICTURE = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "QUJD"}}


class Loop:
    def __init__(self, server, client, session, streams):
        self.server, self.session, self.requests = server, session, server.requests
        self.messages = [{"role": "user", "content": "Fix it."}]
        self._client, self._streams = client, streams

    def ask(self, messages):
        request = {"model": "claude", "max_tokens": 99, "system": "Work.", "messages": messages}
        if not self._streams:
            return self._client.messages.create(**request)
        with self._client.messages.stream(**request) as stream:
            return stream.get_final_message()

    def step(self, times=1, result=lambda call: listing(call.input["command"]), beside=()):
        for _ in range(times):
            reply = self.ask(self.session.prepare_messages(self.messages))
            self.messages.append({"role": "assistant", "content": reply.content})
            results = [
                {"type": "tool_result", "tool_use_id": part.id, "content": result(part)}
                for part in reply.content
                if part.type == "tool_use"
            ]
            if results:
                self.messages.append({"role": "user", "content": [*results, *beside]})
        return reply


@pytest.fixture
def start(open_session):
    with ExitStack() as stack:

        def start_one(script, streams=False, **policy):
            server = stack.enter_context(Claude(script))
            http = DefaultHttpxClient(
                verify=ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), trust_env=False
            )
            client = Anthropic(base_url=server.url, api_key="-", http_client=http, max_retries=0)
            return Loop(server, stack.enter_context(client), open_session(**policy), streams)

        yield start_one


@contextmanager
def locked(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite_file, "LOCK_WAIT_SECONDS", 0.01)
    with closing(sqlite3.connect(tmp_path / ".stateplane" / "state.db")) as other:
        other.execute("BEGIN IMMEDIATE")
        with pytest.warns(RuntimeWarning, match="The agent goes on"):
            yield


def test_the_bare_transcript_is_refused_once_a_block_was_signed_over(start):
    loop = start(busy(2))
    loop.step()
    with pytest.raises(BadRequestError, match="signed over other messages"):
        loop.ask(loop.messages)


@pytest.mark.parametrize("streams", [False, True])
def test_a_long_loop_has_no_user_message_but_a_new_rule_once(start, streams):
    text = "".join(f"value_{number} = {number}\n" for number in range(150))
    writes = [
        [words("Writing."), use("write_file", path=f"{n}.py", content=text)] for n in range(9)
    ]
    loop = start(writes, streams, history_tokens=4_000)
    for step in range(9):
        scripts.tell_news(loop.session, step)
        reply = loop.step(result=lambda call: "Written.")
        loop.session.record_usage(reply.usage)

    assert cuts(loop.requests) >= 2
    assert sum(len(parts_in(request, "thinking")) for request in loop.requests) >= 3
    for step, request in enumerate(loop.requests):
        assert f"Decision {step}" in json.dumps(parts_in(request)[-2:])
        assert "".join(users_words(request)).count(RULE) == (step >= 2)
        later = [part for part in parts_in(request)[2:] if part["type"] == "text"]
        assert all(part["text"] == "Writing." or RULE in part["text"] for part in later)
    usage = loop.session.state().usage
    assert (usage.input_tokens, usage.cached_tokens) == (9_000, 8_100)


@pytest.mark.parametrize("history", [0, 900])
@pytest.mark.parametrize("case", scripts.CASES)
def test_the_providers_own_tools(start, case, history):
    script = scripts.script_of(case)
    loop = start(script, history_tokens=history)
    for step in range(len(script)):
        loop.step()
        scripts.tell_news(loop.session, step)
    scripts.check(case, loop.requests)


@pytest.mark.parametrize("before_the_pause", [1, 2, 3])
def test_a_paused_turn_goes_back_as_it_came(start, before_the_pause):
    whole = [scripts.SEARCH, scripts.FOUND, words("One more look."), scripts.ls("after")]
    paused, rest = whole[:before_the_pause], whole[before_the_pause:]
    loop = start([*busy(2), paused, rest, DONE], history_tokens=0)
    loop.step(3)
    loop.session.record_user_constraint("tests", text=RULE)
    loop.step(2)

    thinking, *others = loop.requests[3]["messages"][-1]["content"]
    assert thinking["type"] == "thinking" and others == paused
    assert RULE in "".join(users_words(loop.requests[4]))


def test_a_tool_that_our_own_search_found_stays_loaded(start):
    loop = start([[use("find_tool", query="deploy")], *busy(8), DONE], history_tokens=600)
    loop.step(result=lambda call: [scripts.REFERENCE])
    loop.session.record_decision("Deploy last")
    loop.step(9)

    assert cuts(loop.requests) and "Deploy last" in json.dumps(loop.requests[2])
    for request in loop.requests[1:]:
        assert parts_in(request, "tool_result")[0]["content"] == [scripts.REFERENCE]


def test_old_screenshots_leave_and_the_words_beside_them_stay(start):
    loop = start([[words(f"Page {n}."), use("look")] for n in range(21)], max_prompt_tokens=8_000)
    loop.step(result=lambda call: [PICTURE], beside=[words("Mind the footer.")])
    loop.step(20, result=lambda call: [PICTURE])

    assert max(json.dumps(request).count("QUJD") for request in loop.requests) <= 8
    assert parts_in(loop.requests[-1], "tool_result")[-1]["content"][0] == PICTURE
    assert "Mind the footer." in users_words(loop.requests[-1])


@pytest.mark.parametrize("restarts", [(), (0,), (1,), (2,), (1, 3)])
def test_requests_are_accepted_through_a_locked_store(
    start, open_session, tmp_path, monkeypatch, restarts
):
    loop = start(busy(11), history_tokens=2_500)
    loop.session.record_user_constraint("tests", text=RULE)
    later = [open_session(history_tokens=2_500) for _ in restarts]
    for step in range(4):
        loop.session.record_decision(f"Decision {step}")
        loop.step()
    with locked(tmp_path, monkeypatch):
        for step in range(4):
            loop.session = later.pop() if step in restarts else loop.session
            loop.step()
    loop.step(3)

    assert cuts(loop.requests[3:8]) == 0
    assert restarts or len(parts_in(loop.requests[7], "thinking")) > 4
    assert all(RULE in "".join(users_words(request)) for request in loop.requests)
    assert [action.summary for action in loop.session.state().actions] == [
        f"ls folder{step}" for step in range(10)
    ]


def test_usage_neither_stops_a_loop_on_a_locked_store_nor_goes_to_another_request(
    start, open_session, tmp_path, monkeypatch
):
    loop = start(busy(4))
    reply = loop.step()
    first, loop.session = loop.session, open_session()
    with locked(tmp_path, monkeypatch):
        assert first.record_usage(reply.usage) == 0
        assert loop.session.record_usage(loop.step().usage) == 0
        loop.session = first
        reply = loop.step()
    assert first.record_usage(reply.usage) == 0
    assert first.state().usage.reported_prompts == 0
    assert first.record_usage(loop.step().usage)
    assert first.state().usage.reported_prompts == 1


def talk(loop, requests):
    for number in range(requests):
        while any(part.type == "tool_use" for part in loop.step().content):
            pass
        loop.messages.append({"role": "user", "content": f"Now do part {number}."})


@pytest.mark.parametrize("policy", [{"history_tokens": 0}, {"max_prompt_tokens": 2_000}])
def test_an_answer_that_holds_a_searchs_result_keeps_the_search(start, policy):
    answer = words("All is well. " * 100)
    first = [[scripts.SEARCH, scripts.ls("beside")], [scripts.FOUND, answer]]
    loop = start(
        [*first, *(turn for n in range(6) for turn in ([scripts.ls(n)], [answer]))], **policy
    )
    talk(loop, 7)

    assert cuts(loop.requests)
    for request in loop.requests[2:]:
        assert parts_in(request, scripts.SEARCH["type"]) == [scripts.SEARCH]
        assert parts_in(request, scripts.FOUND["type"]) == [scripts.FOUND]


def test_a_summary_stays_when_the_answer_beside_it_would_give_way(open_session):
    session = open_session(max_prompt_tokens=5_000)
    summary, answer = {"type": "compaction", "content": "So far."}, words("All is well. " * 100)
    messages = [{"role": "user", "content": "Fix it."}]
    for number in range(20):
        messages.append({"role": "assistant", "content": [answer] if number else [summary, answer]})
        messages.append({"role": "user", "content": f"Now do part {number}."})
        request = session.prepare_messages(messages)
        assert "So far." in json.dumps(request)
    assert sum(message["role"] == "assistant" for message in request) < 20
