import shutil
from pathlib import Path
from typing import get_args

from stateplane import StatePlaneContextPolicy, StatePlaneSession
from stateplane_core.window import step_forms
from stateplane_core.window.thinning.outcome import Due, WhyKept, WhyListed
from tests.chat import bare
from tests.cli.shell import failure
from tests.report.sample_run import exchange

BEGUN = Path(__file__).parents[1] / "window" / "begun_under_first_release"
REQUEST = [{"role": "user", "content": "Fix it"}]


def verdicts(cli, *argv):
    return [(f["included"], f["reason"]) for f in cli("why", *argv, "--json").json()["findings"]]


def test_without_a_prompt_it_explains_the_current_context(cli, session):
    session.record_user_constraint("api", text="Keep the API.")
    session.record_decision("Use regexes")
    session.record_decision("Use a parser", supersedes="Use regexes")
    assert verdicts(cli, "keep the api") == [(True, "required")]
    assert (
        "Left out  Use regexes\n          a later decision replaced it" in cli("why", "regexes").out
    )
    assert "nothing in the state" in cli("why", "unicorn").refusal()


def test_a_test_is_found_inside_its_group(cli, session):
    session.record_test_run("pytest", 1, failures=[failure(f"t.py::t{n}") for n in range(30)])
    assert verdicts(cli, "t.py::t27") == [(True, "ranked")]


def test_updates_count_and_later_items_do_not(cli, session):
    session.prepare_messages(REQUEST)
    first = session.state().event
    session.record_test_run("pytest", 1, failures=[failure("t.py::late")])
    session.record_user_constraint("api", text="Keep the API.")
    session.prepare_messages([*REQUEST, *exchange("1", "ls", "a")])
    for item in ("t.py::late", "failure:t.py::late", "constraint:api"):
        assert verdicts(cli, item) == [(True, "update")]
        assert verdicts(cli, item, "--at", first) == [(False, "later")]


def test_an_item_that_no_update_names(cli):
    policy = StatePlaneContextPolicy(exclude_groups=["decisions"])
    with StatePlaneSession.local(workspace=None, policy=policy) as session:
        session.prepare_messages(REQUEST)
        session.record_decision("Use a parser")
        session.prepare_messages([*REQUEST, *exchange("1", "ls", "a")])
    assert verdicts(cli, "Use a parser") == [(False, "since_cut")]


def long_run(steps=30):
    messages, policy = list(REQUEST), StatePlaneContextPolicy(history_tokens=700)
    with StatePlaneSession.local(workspace=None, policy=policy) as session:
        session.prepare_messages(messages)
        for n in range(steps):
            call, result = exchange(f"c{n}", f"./job {n}", f"result {n} " * 100)
            messages += [call | {"content": f"Job {n} is next. " * 8}, result]
            request = session.prepare_messages(messages)
        return request, [action.event for action in session.state().actions]


def test_each_calls_fate_agrees_with_what_was_sent(cli):
    request, events = long_run()
    sent = {m["tool_call_id"]: m["content"] for m in bare(request) if m["role"] == "tool"}
    reasons = set()
    for n, event in enumerate(events):
        findings = cli("why", f"out-{event}", "--json").json()["findings"]
        (found,) = (finding for finding in findings if finding["id"] == f"out-{event}")
        assert found["included"] == (f"c{n}" in sent)
        if found["included"]:
            assert sent[f"c{n}"] == (found["sent"] or f"result {n} " * 100)
        reasons.add(found["reason"])
    assert reasons >= {"recent_step", "thinned_step", "cut"}


def test_plain_output_gives_the_cuts_reason_and_each_form(cli):
    long_run()
    last = cli("state", "--json").json()["event"]
    why, receipt = cli("why", "./job").out, cli("receipt", "--at", last).out
    assert "when the recent steps outgrew history_tokens" in why and "an estimated" in why
    assert "Left out  ./job 0" in why
    assert all(f" {form}: " in receipt for form in ("whole", "thinned", "listed"))


def test_a_call_is_found_by_its_command_however_old(cli):
    long_run(80)
    assert (False, "cut") in verdicts(cli, "./job 1")


def test_every_reason_has_its_words():
    assert {*get_args(WhyKept), *get_args(WhyListed)} <= step_forms.EXPLANATIONS.keys()
    assert set(get_args(Due)) <= step_forms.CUT_REASONS.keys()


def test_a_prompt_of_the_first_release_is_explained(cli):
    shutil.copy(BEGUN / "state.db", "old.db")
    old = ("--db", "old.db", "--session", "agents")
    assert (True, "digest") in verdicts(cli, "topic0", *old)
    calls = [e["number"] for e in cli("log", *old, "--json").json() if e["type"] == "tool_called"]
    assert (False, "cut") in verdicts(cli, f"out-{calls[0]}", *old)
    assert verdicts(cli, f"out-{calls[-2]}", *old) == [(True, "recent_step")]


def test_the_providers_counts_stand_apart_from_the_estimate(cli, session):
    session.prepare_messages(REQUEST)
    assert "1 prompt, estimated: " in cli("state").out and "provider" not in cli("state").out
    session.prepare_messages([*REQUEST, *exchange("1", "ls", "a")])
    session.record_usage({"input_tokens": 500, "cache_read_input_tokens": 1_500})
    counts = "2,000 input tokens, 1,500 from the cache (75%)"
    assert f"The provider counted, for 1 of them: {counts}" in cli("state").out
    assert counts in cli("log").out and counts in cli("why", "ls").out.splitlines()[0]
