import pytest

from stateplane import StatePlaneContextPolicy, StatePlaneSession
from tests.cli.shell import failure
from tests.report.sample_run import exchange


@pytest.fixture
def worked(session):
    session.record_goal("Fix the parser")
    session.record_user_constraint("api", text="Keep the API.")
    session.record_test_run("pytest", 1, failures=[failure("t.py::a"), failure("t.py::b")])
    session.record_file_patch("parser.py", "Handle commas", added_lines=3, removed_lines=1)
    session.record_test_run("pytest", 1, failures=[failure("t.py::b")], passed=["t.py::a"])
    return session


def test_context_is_the_block_that_the_model_would_get(cli, worked):
    assert cli("context").out == worked.context().text + "\n"
    small = worked.context("parser", StatePlaneContextPolicy(token_budget=60))
    assert small.text != worked.context().text
    shown = cli("context", "--query", "parser", "--budget", 60, "--json")
    assert shown.json() == small.model_dump(mode="json")


def test_a_budget_too_small_for_the_rules_is_a_warning(cli, worked):
    done = cli("context", "--budget", 1)
    assert done.code == 0 and "Keep the API." in done.out
    assert "over the token budget of 1" in done.err


def test_state_now_and_then(cli, worked):
    assert cli("state", "--json").json() == worked.state().model_dump(mode="json")
    assert cli("state", "--at", 3, "--json").json() == worked.state(3).model_dump(mode="json")
    out = cli("state").out
    assert "Open failures\n  t.py::b  AssertionError: assert 1 == 2; same error after 1 edit" in out
    assert "Fixed\n  t.py::a" in out
    assert "parser.py  modified; +3 -1; Handle commas" in out


def test_a_long_list_is_cut_and_counted(cli, session):
    session.record_test_run("pytest", 1, failures=[failure(f"t.py::t{n}") for n in range(100)])
    out = cli("state").out
    assert "Open failures (100)" in out and "and 75 more" in out


def test_log_has_a_line_for_each_event(cli, worked):
    kinds = [line.split()[3] for line in cli("log").out.splitlines()]
    assert kinds == ["goal", "rule", "tests", "patch", "tests"]
    events = cli("log", "--json").json()
    assert [event["number"] for event in events] == [1, 2, 3, 4, 5]
    assert events[0]["payload"]["title"] == "Fix the parser"


def test_diff(cli, worked):
    assert cli("diff", 3, "--json").json() == worked.diff(3).model_dump(mode="json")
    assert "Fixed\n  t.py::a" in cli("diff", 3).out
    assert "Fixed" not in cli("diff", 3, 4).out
    assert "Nothing changed" in cli("diff", 5).out
    assert "is after end" in cli("diff", 4, 3).refusal()


def test_receipt_gives_a_reason_for_what_is_left_out(cli, worked):
    assert cli("receipt", "--json").json() == worked.context().receipt.model_dump(mode="json")
    assert "Left out: the policy leaves out its group\n  t.py::a is fixed" in cli("receipt").out


def test_receipt_of_a_past_prompt_is_that_prompts(cli, worked):
    sent = worked.context("Go on").receipt
    worked.prepare_openai_request("m", "", "Go on")
    later = worked.record_goal("Another goal")
    assert cli("receipt", "--at", later, "--json").json() == sent.model_dump(mode="json")
    assert "Another goal" in cli("receipt").out
    cli("prune", "--before", later)
    assert "pruned" in cli("receipt", "--at", later).refusal()


def test_receipt_of_another_workspaces_prompt_shows_that_workspace(cli, worked):
    with StatePlaneSession.local(session_id="x", workspace=None, workspace_id="b") as other:
        other.record_test_run("pytest", 1, failures=[failure("t.py::only_in_b")])
        other.prepare_openai_request("m", "", "Go on")
    receipt = cli("receipt", "--at", worked.state().event, "--json").json()
    assert "failure:t.py::only_in_b" in [item["id"] for item in receipt["included"]]
    assert receipt["warnings"] == []


def test_recall_by_id_and_by_words(cli, session):
    event = session.record_tool_call("bash", {"command": "make"}, "one\nrare zebra\nthree")
    assert cli("recall", f"out-{event}").out == session.recall(f"out-{event}") + "\n"
    assert "rare zebra" in cli("recall", "zebra", "rare", "--json").json()["text"]


@pytest.mark.parametrize(
    ("observe_only", "verb"), [(False, "sent"), (True, "would have been sent")]
)
@pytest.mark.parametrize("command", ["state", "sessions", "receipt", "report"])
def test_tokens_are_shown_against_a_full_replay(cli, command, observe_only, verb):
    policy = StatePlaneContextPolicy(observe_only=observe_only)
    with StatePlaneSession.local(workspace=None, policy=policy) as session:
        session.prepare_messages([{"role": "user", "content": "Go"}, *exchange("1", "ls", "a")])
        usage = session.state().usage
    expected = f"{usage.sent_tokens} tokens {verb}, against {usage.full_tokens} for a full replay"
    assert expected in cli(command).out
