import json
import random

from stateplane import StatePlaneContextPolicy, StatePlaneSession
from stateplane.report.data import page_data
from stateplane.report.labels import Labels
from stateplane.report.rows import STATE_PARTS
from stateplane_core.events.payloads import Cut, PromptSent
from stateplane_core.session import engine_of
from stateplane_core.window.cost import bill_of
from stateplane_core.window.explain import past_prompt
from tests.cli.shell import failure
from tests.report.sample_run import exchange


def data_of(session):
    return json.loads(json.dumps(page_data(engine_of(session).journal, 10**7, outputs=True)))


def rows_at(data, step):
    spans = (span for span in data["spans"] if span[2] <= step < [*span, step + 1][3])
    return [(field, *row[:2]) for field, _, *row in (data["rows"][span[0]] for span in spans)]


def test_each_steps_state_and_receipt_are_the_logs(tmp_path):
    rng, tests = random.Random(7), [f"t.py::t{n}" for n in range(6)]
    policy = StatePlaneContextPolicy(history_tokens=400, token_budget=150)
    messages = [{"role": "user", "content": "Go"}]
    with StatePlaneSession.local(tmp_path / "s.db", workspace=None, policy=policy) as session:
        for n in range(30):
            failing = rng.sample(tests, rng.randrange(4))
            passed = [test for test in tests if test not in failing]
            session.record_test_run("pytest", failures=list(map(failure, failing)), passed=passed)
            session.record_file_patch(f"f{rng.randrange(4)}.py")
            session.record_subtasks([{"title": title} for title in rng.sample("abc", 2)])
            messages += exchange(str(n), f"./job {n}", "output " * 50)
            session.prepare_messages(messages)
        data, journal = data_of(session), engine_of(session).journal
        assert len(data["steps"]) >= 30
        for place, step in enumerate(data["steps"]):
            state, shown = session.state(step["event"]), rows_at(data, place)
            assert sorted(shown) == sorted(
                (part.field, *Labels(journal.ledger(), outputs=True).record(record))
                for part in STATE_PARTS
                for record in getattr(state, part.field)
            )
            plan = [title for field, title, _ in shown if field == "subtasks"]
            assert plan == [subtask.title for subtask in state.subtasks]
        cuts = {int(at): prompt["cut"] for at, prompt in data["prompts"].items() if "cut" in prompt}
        assert len(cuts) > 3
        for event, cut in cuts.items():
            reasons = [item.reason for item in past_prompt(journal, event).receipt.excluded]
            shown = [data["rows"][row][0] for row in cut["receipt"]["excluded"]]
            assert shown == [reason for reason in reasons if reason != "in_transcript"]


def test_state_that_does_not_change_is_stored_once(session):
    session.record_test_run("pytest", 1, failures=[failure(f"t.py::t{n}") for n in range(200)])
    before = len(json.dumps(data_of(session)))
    for _ in range(50):
        session.record_test_run("pytest other.py", 0, passed=[])
    assert len(json.dumps(data_of(session))) - before < 50 * 200


def test_a_tests_history_is_kept_as_streaks(session):
    for failing in (True, True, False, None, True):
        failures, passed = [failure("t.py::a")] * bool(failing), ["t.py::a"] * (failing is False)
        session.record_test_run("pytest", failures=failures, passed=passed)
    streaks = [["failed", 0, 1], ["passed", 2, 2], ["failed", 4, 4]]
    [test] = data_of(session)["failures"]
    assert test["streaks"] == streaks
    assert [spell.get("end") for spell in test["spells"]] == ["fixed", None]


def test_a_run_read_from_output_shares_a_step_with_its_call(session):
    output = "FAILED t.py::a - assert 0\n========= 1 failed in 0.01s ========="
    calls = [session.record_tool_call("bash", {"command": "pytest"}, output) for _ in range(2)]
    assert [step["event"] for step in data_of(session)["steps"]] == calls


def test_another_workspace_is_named_and_left_out(session, tmp_path):
    session.record_test_run("pytest", 1, failures=[failure("t.py::ours")])
    with StatePlaneSession.local(tmp_path / "state.db", workspace=None, workspace_id="b") as other:
        other.record_test_run("pytest", 1, failures=[failure("t.py::theirs")])
        other.record_goal("A shared goal")
    data = data_of(session)
    assert data["otherWorkspaces"] == ["b"]
    assert "theirs" not in json.dumps(data) and "A shared goal" in json.dumps(data)


def test_a_cut_loses_the_cache_and_a_full_replay_keeps_it():
    cut = Cut(reason="history", context="")
    prompts = {
        1: PromptSent(sent_tokens=1000, full_tokens=1000, cut=cut),
        2: PromptSent(sent_tokens=1400, full_tokens=1400, parent=1),
        3: PromptSent(sent_tokens=800, full_tokens=1800, parent=2, cut=cut),
    }
    assert bill_of(prompts)[:2] == (1250 + 600 + 1000, 1250 + 600 + 640)
