import threading

import pydantic
import pytest

from stateplane import StatePlaneContextPolicy, StatePlaneError, StatePlaneSession
from tests.chat import failure

PARSER, CLI = "tests/parser/test_a.py::test_parse", "tests/cli/test_b.py::test_cli"


def ids(failures):
    return [failure.test_id for failure in failures]


def test_events_count_from_one_in_each_session(open_session):
    first, second = open_session("a"), open_session("b")
    assert [first.record_goal("one"), first.record_goal("two"), second.observe("x")] == [1, 2, 1]


def test_a_pass_resolves_only_what_its_command_ran(open_session):
    session = open_session()
    broken = session.record_test_run("pytest", 1, failures=[failure(PARSER), failure(CLI)])
    session.record_test_run("pytest tests/parser", 0)
    assert ids(session.state().open_failures) == [CLI]
    assert ids(session.diff(broken).failures_resolved) == [PARSER]
    assert ids(session.state(at=broken).open_failures) == [PARSER, CLI]
    assert session.state(at=0).open_failures == []


def test_an_exact_list_of_passes_outranks_the_command(open_session):
    session = open_session()
    session.record_test_run("pytest", 1, failures=[failure(PARSER), failure(CLI)])
    session.record_test_run("pytest", 0, passed=[CLI])
    assert ids(session.state().open_failures) == [PARSER]


def test_a_pass_in_one_workspace_closes_nothing_in_another(open_session):
    ours, theirs = open_session(workspace_id="ours"), open_session(workspace_id="theirs")
    ours.record_user_constraint("tests", text="Do not edit tests.")
    ours.record_test_run("pytest", 1, failures=[failure(CLI)])
    theirs.record_test_run("pytest", 0, passed=[CLI])
    assert ids(ours.state().open_failures) == [CLI]
    assert theirs.state().open_failures == []
    assert [rule.text for rule in theirs.state().constraints] == ["Do not edit tests."]


def test_goals_rules_and_decisions_end(open_session):
    session = open_session()
    session.record_goal("Ship it")
    session.record_user_constraint("style", text="Use tabs.")
    session.record_user_constraint("style", text="Use spaces.")
    session.record_user_constraint("deps", text="No new packages.")
    session.record_decision("Use regexes")
    session.complete_goal("Ship it")
    session.revoke_constraint("deps")
    session.record_decision("Use a grammar", supersedes="Use regexes")
    context = session.context()
    assert context.text.splitlines()[2:] == [
        "Hard constraints:",
        "- Use spaces.",
        "Relevant decisions:",
        "- Use a grammar",
    ]
    assert {item.text: item.reason for item in context.receipt.excluded} == {
        "Ship it": "completed",
        "No new packages.": "revoked",
        "Use regexes": "superseded",
    }


def test_a_call_counts_once_for_each_id_and_result(open_session):
    session = open_session()
    first = session.record_tool_call("fetch", {"url": "a"}, "one", call_id="c1")
    assert session.record_tool_call("fetch", '{"url": "a"}', "one", call_id="c1") == first
    session.record_tool_call("fetch", {"url": "a"}, "two", call_id="c1")
    session.record_tool_call("fetch", {"url": "a"}, "two")
    session.record_tool_call("fetch", {"url": "a"}, "two")
    assert len(session.state().actions) == 4


def test_state_is_frozen_and_does_not_follow_the_session(open_session):
    session = open_session()
    session.record_goal("one")
    state = session.state()
    with pytest.raises(pydantic.ValidationError):
        state.goals[0].title = "two"
    state.goals.clear()
    session.record_goal("two")
    assert (state.goals, len(session.state().goals)) == ([], 2)


def test_threads_share_a_session(open_session):
    session, numbers = open_session(), []

    def work(name):
        for count in range(25):
            numbers.append(session.record_goal(f"{name} {count}"))
            session.context()

    threads = [threading.Thread(target=work, args=(name,)) for name in "abcd"]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert sorted(numbers) == list(range(1, 101))


def test_the_request_carries_state_as_a_user_message(open_session):
    session = open_session()
    session.record_goal("Ship it")
    context = session.context("Go on.")
    assert session.state().event == 1
    assert session.prepare_openai_request("gpt-5-mini", "Be careful.", "Go on.") == {
        "model": "gpt-5-mini",
        "instructions": "Be careful.",
        "input": [{"role": "user", "content": context.text}, {"role": "user", "content": "Go on."}],
    }


def test_secrets_never_reach_the_store(open_session, tmp_path):
    secret = "ghp_" + "a1B2c3D4e5F6" * 3
    session = open_session()
    session.record_tool_call("bash", {"command": f"deploy --token {secret}"}, f"using {secret}")
    session.record_test_run(f"TOKEN={secret} pytest", 1, failures=[failure(CLI, f"got {secret}")])
    session.record_procedure("Deploy", f"deploy {secret}")
    session.observe(f"saw {secret}")
    session.prepare_messages([{"role": "user", "content": f"Use {secret}"}])
    assert secret not in session.state().model_dump_json() + session.recall("out-1")
    session.close()
    assert all(secret.encode() not in path.read_bytes() for path in tmp_path.rglob("state.db*"))


def test_text_that_is_not_unicode_is_stored_mended(open_session):
    session = open_session()
    session.record_goal("goal \udc80")
    session.record_user_constraint("k\udc80", {"a": "\ud800"}, "rule \udc80")
    session.record_tool_call("t\udc80", {"\udc80": "\ud800"}, "nul \x00 \udfff", call_id="\udc80")
    assert open_session().state() == session.state()
    assert "nul \x00 \ufffd" in session.recall("out-3")


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda s: s.record_goal(" "), "title: must not be empty"),
        (lambda s: s.record_goal(None), "title"),
        (lambda s: s.record_goal("x", run_id=3), "run_id"),
        (lambda s: s.complete_goal("other"), 'no active goal "other" (there is: "known")'),
        (lambda s: s.revoke_constraint("x"), 'no rule "x"'),
        (lambda s: s.release_risk("q-1"), 'no risk "q-1"'),
        (lambda s: s.record_decision("x", supersedes="y"), 'no decision "y"'),
        (lambda s: s.record_user_constraint("k", text="t", strength="firm"), "'hard' or 'soft'"),
        (lambda s: s.record_user_constraint("k", text="t", protects="tests"), "protects"),
        (lambda s: s.record_user_constraint("k", object(), "t"), "value"),
        (lambda s: s.record_test_run("pytest", "1"), "exit_code"),
        (lambda s: s.record_test_run("pytest", 1, failures=[{"message": "x"}]), "test_id"),
        (lambda s: s.record_file_patch("a.py", added_lines=-1), "added_lines"),
        (lambda s: s.record_subtasks([{"title": "x", "status": "later"}]), "status"),
        (lambda s: s.record_tool_call("", {}, "x"), "name"),
        (lambda s: s.state(at=7), "no event 7"),
        (lambda s: s.state(at="1"), "whole number"),
        (lambda s: s.diff(1, 0), "after end"),
        (lambda s: s.context(policy={}), "StatePlaneContextPolicy"),
        (lambda s: s.recall(""), "words"),
        (lambda s: s.prepare_messages("hello"), "list of messages"),
        (lambda s: s.prepare_messages([{"role": "user"}, {"role": "robot"}]), "message 1"),
        (lambda s: s.prepare_openai_request("m", "i", None), "user_input"),
        (lambda s: StatePlaneContextPolicy(exclude_groups=["goals"]), "'active_goals'"),
        (lambda s: StatePlaneContextPolicy(token_budget=0), "token_budget"),
    ],
)
def test_a_wrong_argument_is_named_and_writes_nothing(open_session, call, cause):
    session = open_session()
    session.record_goal("known")
    with pytest.raises(StatePlaneError) as raised:
        call(session)
    assert cause in str(raised.value)
    assert "\n" not in str(raised.value)
    assert session.state().event == 1


@pytest.mark.parametrize(
    "options",
    [
        {"session_id": ""},
        {"session_id": "a\nb"},
        {"token_budget": -1},
        {"workspace": "no/such/folder"},
        {"workspace_id": ""},
        {"policy": "compact"},
    ],
)
def test_a_wrong_option_creates_no_store(tmp_path, options):
    with pytest.raises(StatePlaneError):
        StatePlaneSession.local(tmp_path / "new" / "state.db", **options)
    assert list(tmp_path.iterdir()) == []


def test_inline_code_clears_an_error_only_if_it_goes_near_it(open_session):
    session = open_session()
    error = 'Traceback (most recent call last):\n  File "cart.py", line 1, in <module>\nKeyError: 1'

    def python(code, output="", exit_code=0):
        command = {"command": f"python -c '{code}'"}
        session.record_tool_call("bash", command, output, exit_code=exit_code)
        return session.state().current_error

    assert python("import json, cart", error, 1)
    assert python("print(1)") and python("import json")
    assert not python("from cart import total")
    assert python("import json", error, 1)
    assert not python("print(1)")


def test_colour_hides_no_secret(open_session):
    session = open_session()
    output = "DB_\x1b[01;31m\x1b[KPASSWORD\x1b[m\x1b[K=hunter2zzH\ndocker login -u me -p hunter3zzH"
    event = session.record_tool_call("bash", {"command": "grep --color=always PASS .env"}, output)
    assert "hunter" not in session.recall(f"out-{event}") + session.context().text
