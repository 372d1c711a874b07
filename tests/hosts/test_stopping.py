import pytest

from tests.hosts.project import BROKEN, FIXED, failing_output

PASSED = ".     [100%]\n1 passed in 0.01s\n"
OLD = "tests/test_legacy.py::test_dates"


def test_a_violation_is_told_once(agent):
    agent.ask("Tidy up.")
    agent.shell("echo >> tests/test_calc.py")
    answer = agent.stop()
    assert list(answer) == ["decision", "reason"] and answer["decision"] == "block"
    assert "Violation: tests/test_calc.py" in answer["reason"]
    assert agent.stop(again=True) is None
    agent.ask("What time is it?")
    assert agent.stop() is None


def test_a_fixed_test_is_a_clean_stop(agent):
    agent.ask("Fix the failing test.")
    agent.ran("pytest -q", failing_output(), 1)
    agent.write("calc.py", FIXED)
    agent.ran("pytest -q", PASSED)
    assert agent.stop() is None


def test_a_test_that_the_agent_broke_is_told_without_the_old_one(agent):
    agent.ask("Rename the helper.")
    agent.ran("pytest -q", failing_output(OLD), 1)
    agent.write("helper.py", "x = 1\n")
    both = failing_output().replace("1 failed", f"FAILED {OLD} - assert -1 == 5\n2 failed")
    agent.ran("pytest -q", both, 1)
    reason = agent.stop()["reason"]
    assert "test_add" in reason and "test_dates" not in reason


@pytest.mark.parametrize(
    ("request_", "edit", "is_told"),
    [
        ("Fix the failing test. Do not edit the tests.", None, True),
        ("Make the suite pass", "other.py", True),
        ("test_add does not pass, please fix it", None, True),
        ("Répare l'addition.", "calc.py", True),
        ("Add support for negative numbers to add().", "calc.py", True),
        ("Add the missing case to the calculator.", "calc.py", True),
        ("Please add a mul function to calc.py.", "calc.py", False),
        ("Why does test_add fail?", None, False),
        ("Add a greeting.", "other.py", False),
        ("Add a greeting, and write tests for it.", "other.py", False),
        ("Fix the typo in the README.", "docs/README.md", False),
        ("Add mul to the calculator. Ignore test_add.", "calc.py", False),
        ("Fix the typo. Leave the failing test alone.", "other.py", False),
    ],
)
def test_an_old_failure_is_told_only_if_the_work_was_on_it(agent, request_, edit, is_told):
    agent.ask(request_)
    agent.ran("pytest -q", failing_output(), 1)
    if edit:
        agent.write(edit, BROKEN + "# changed\n")
        agent.ran("pytest -q", failing_output(), 1)
    assert (agent.stop() is not None) == is_told


def test_what_the_user_broke_between_turns_is_not_laid_on_the_agent(agent):
    agent.ran("pytest -q", PASSED)
    (agent.root / "calc.py").write_text("def add(a, b): return 0\n")
    agent.ask("Add a greeting.")
    agent.ran("pytest -q", failing_output(), 1)
    agent.write("greeting.py", "x = 1\n")
    assert agent.stop() is None


def test_a_test_that_it_broke_is_told_though_it_edited_the_file_again(agent):
    agent.ask("Rename the helper.")
    agent.ran("pytest -q", PASSED)
    agent.write("helper.py", "x = 1\n")
    agent.ran("pytest -q", failing_output(), 1)
    agent.write("helper.py", "x = 2\n")
    assert "test_add" in agent.stop()["reason"]


def test_a_failure_that_the_user_dismissed_holds_nothing_up(cli, agent):
    agent.ask("Fix the failing test.")
    agent.ran("pytest -q", failing_output(), 1)
    cli("dismiss", "test_add")
    assert agent.stop() is None


@pytest.mark.parametrize(
    ("request_", "is_told"), [("Fix TestTotal.", True), ("Fix the greeting.", False)]
)
def test_another_runners_failure_is_weighed_in_the_same_way(agent, request_, is_told):
    output = "--- FAIL: TestTotal (0.00s)\n    cart_test.go:9: got 1\nFAIL\nFAIL\tshop\t0.002s\n"
    agent.ask(request_)
    agent.ran("go test ./...", output, 1)
    agent.write("greeting.go", "package shop\n")
    agent.ran("go test ./...", output, 1)
    assert ("TestTotal" in str(agent.stop())) == is_told
