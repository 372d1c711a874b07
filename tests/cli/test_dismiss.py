"""The user's way to correct the state, and the strict check."""

import pytest

from stateplane import StatePlaneError
from tests.chat import Chat, blocks
from tests.cli.shell import failure

TEST = "tests/test_a.py::test_total"


def fail(session, *tests):
    session.record_test_run("pytest", 1, failures=[failure(test) for test in tests])


@pytest.mark.parametrize("item", [TEST, "test_total", f"failure:{TEST}"])
def test_a_dismissed_failure_is_not_fixed_and_comes_back_when_it_fails(cli, session, item):
    fail(session, TEST)
    chat = Chat(session)
    chat.busy(1)
    assert f"Dismissed the failure {TEST}" in cli("dismiss", item).out
    state = session.state()
    assert not (state.open_failures or state.resolved_failures or state.gone_failures)
    assert cli("check").code == 0
    [update] = blocks(chat.send(), "UPDATE")
    assert f"dismissed this failure: {TEST}" in update and "Fixed" not in update
    fail(session, TEST)
    [again] = session.state().open_failures
    assert not again.regressed


def test_each_other_kind_leaves_and_comes_back(session):
    session.record_user_constraint("k", text="Keep it.", protects=["tests/**"])

    def evidence():
        session.record_file_patch("tests/test_a.py")
        session.record_risk("Disk is full")
        session.record_tool_call("bash", {"command": "make"}, "error: no rule", exit_code=2)

    def sizes():
        state = session.state()
        groups = (state.violations, state.touched_files, state.risks, state.command_errors)
        return list(map(len, groups))

    evidence()
    chat = Chat(session)
    chat.busy(1)
    items = ("violation:tests/test_a.py", "./tests/test_a.py", "Disk is full", "make")
    for done, item in enumerate(items, 1):
        session.dismiss(item)
        assert sizes() == [0] * done + [1] * (4 - done)
    assert "Back as it was" not in blocks(chat.send(), "UPDATE")[0]
    evidence()
    assert sizes() == [1, 1, 1, 1]


def test_an_unknown_or_ambiguous_item_dismisses_nothing(cli, session):
    fail(session, TEST, "tests/test_b.py::test_total")
    assert "more than one test" in cli("dismiss", "test_total").refusal()
    assert TEST in cli("dismiss", "total").refusal()
    with pytest.raises(StatePlaneError, match="nothing in the state"):
        session.dismiss("")
    assert len(session.state().open_failures) == 2


def test_the_strict_check_wants_a_finished_run_after_the_last_edit(cli, session):
    session.record_goal("Ship")
    assert cli("check", "--strict").code == 1
    session.record_test_run("pytest", 0)
    assert cli("check", "--strict").code == 0
    session.record_file_patch("a.py")
    done = cli("check", "--strict")
    assert (cli("check").code, done.code) == (0, 1) and "follows the last edit" in done.err
    session.record_test_run("pytest", 0)
    assert cli("check", "--strict").code == 0


def test_a_dismissed_error_is_told_once_and_not_as_over(session):
    for command, output in (
        ("mypy a.py", "a.py:1: error: Bad  [misc]\nFound 1 error in 1 file"),
        ("flake8 a.py", "a.py:2:1: F401 'os' imported but unused"),
        ("make", "error: no rule"),
    ):
        session.record_tool_call("bash", {"command": command}, output, exit_code=1)
    assert len(session.state().command_errors) == 3
    chat = Chat(session)
    chat.busy(1)
    session.dismiss("a.py")
    session.dismiss("make")
    [update] = blocks(chat.send(), "UPDATE")
    assert update.splitlines()[2:] == [
        f"- The user dismissed this error: {name}" for name in ("a.py", "make")
    ]


@pytest.mark.parametrize("is_same_error", [True, False])
def test_a_dismissed_failure_comes_back_as_preexisting_with_its_old_error(session, is_same_error):
    fail(session, TEST)
    session.dismiss(TEST)
    session.record_file_patch("a.py")
    again = failure(TEST) | ({} if is_same_error else {"message": "something else"})
    session.record_test_run("pytest", 1, failures=[again])
    assert session.state().open_failures[0].preexisting == is_same_error


def test_undoing_a_dismissed_violation_is_none_until_the_rule_is_set_anew(session):
    def violates(before, after):
        session.record_file_patch("tests/a.py", before_hash=before, after_hash=after)
        return bool(session.state().violations)

    session.record_user_constraint("k", text="Keep it.", protects=["tests/**"])
    assert violates("first", "accepted")
    session.dismiss("violation:tests/a.py")
    assert violates("accepted", "other")
    assert not violates("other", "accepted")
    assert not violates("accepted", "first")
    session.revoke_constraint("k")
    assert not violates("first", "later")
    session.record_user_constraint("k", text="Keep it.", protects=["tests/**"])
    assert violates("later", "first")
