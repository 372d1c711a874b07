from stateplane import StatePlaneContextPolicy, StatePlaneSession
from tests.cli.shell import failure
from tests.report.sample_run import exchange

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


def test_each_calls_fate_agrees_with_what_was_sent(cli):
    messages = list(REQUEST)
    policy = StatePlaneContextPolicy(history_tokens=1_500)
    with StatePlaneSession.local(workspace=None, policy=policy) as session:
        session.prepare_messages(messages)
        for n in range(12):
            messages += exchange(f"c{n}", f"./job {n}", f"result {n} " * 100)
            request = session.prepare_messages(messages)
        events = [action.event for action in session.state().actions]
    kept = {message.get("tool_call_id") for message in request}
    expected = ["recent_step" if f"c{n}" in kept else "cut" for n in range(12)]
    assert set(expected) == {"recent_step", "cut"}
    for event, fate in zip(events, expected, strict=True):
        assert [r for _, r in verdicts(cli, f"out-{event}") if r != "digest"] == [fate]
