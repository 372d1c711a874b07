"""Real runs that select, stop or print in unusual ways."""

import pytest

from stateplane_core.capture.runs.ids import surely_matches
from tests.capture.reading.sandbox import A, B, write_two_tests


@pytest.mark.parametrize(
    ("command", "left_open"),
    [
        ("pytest -q -k 'not test_other'", []),
        ("pytest -q -k '(test_a or test_b) and not test_other'", []),
        ("pytest -q tests/test_{a,b}.py", []),
        ("pytest -q tests/test_[a].py", [B]),
        ("pytest -q $(pwd)/tests/test_a.py", [B]),
        ("pytest -q $PWD/tests/test_b.py", [A]),
        ("python -mpytest -q tests/test_a.py", [B]),
        ("PYTEST_ADDOPTS=--ignore=tests/test_b.py pytest -q", [B]),
        ("export PYTEST_ADDOPTS='--ignore tests/test_b.py'; pytest -q", [B]),
        ("pytest -q -o addopts=--ignore=tests/test_b.py", [B]),
    ],
)
def test_the_scope_follows_the_shell_and_pytests_options(fixed, command, left_open):
    fixed.sh(command)
    assert fixed.open == left_open


@pytest.mark.parametrize(
    ("expression", "is_sure"),
    [
        ("total", True),
        ("CART and (total or other)", True),
        ("not test_other", True),
        ("not slow", False),
        ("total or slow", True),
        ("total and slow", False),
        ("not total", False),
        ("total and", False),
    ],
)
def test_a_keyword_that_may_be_a_marker_proves_nothing(expression, is_sure):
    assert surely_matches(expression, "tests/test_cart.py::test_total") is is_sure


@pytest.mark.parametrize("command", ["pytest -x", "pytest -q --maxfail=2"])
def test_a_run_that_may_give_up_closes_what_it_got_past(fixed, command):
    write_two_tests(fixed, "pass", "assert 0")
    fixed.sh(command)
    assert fixed.open == [B]


def test_a_run_that_gave_up_closes_the_files_that_it_finished(fixed):
    fixed.write("tests/test_b.py", "def test_first(): assert 0\ndef test_b(): assert 0\n")
    fixed.sh("pytest -x")
    assert fixed.open == [B, "tests/test_b.py::test_first"]


def test_a_reported_run_below_its_limit_ran_to_the_end(fixed):
    fixed.session.record_test_run("pytest --maxfail=2", 1, failures=[{"test_id": B}])
    assert fixed.open == [B]


def test_a_verdict_counts_after_what_the_test_printed(fixed):
    write_two_tests(fixed, "print('hello')", "print('PASSED'); pytest.skip()")
    fixed.sh("pytest -vs -m 'not slow' -k 'not other'")
    assert [(f.test_id, f.skipped) for f in fixed.state.open_failures] == [(B, True)]


def test_a_file_that_the_configuration_now_ignores_is_not_fixed(sandbox):
    write_two_tests(sandbox)
    sandbox.sh("pytest -q")
    sandbox.write("tests/conftest.py", "collect_ignore = ['test_b.py']\n")
    sandbox.sh("pytest -q")
    assert sandbox.open == [A, B]


def test_a_test_that_ran_by_its_marker_may_be_deselected_by_default(sandbox):
    sandbox.write("pytest.ini", "[pytest]\nmarkers = slow\naddopts = -m 'not slow'\n")
    write_two_tests(sandbox, "pass")
    sandbox.write("tests/test_b.py", "import pytest\n@pytest.mark.slow\ndef test_b(): assert 0\n")
    sandbox.sh("pytest -q -m slow")
    sandbox.sh("pytest -q -k test_")
    assert sandbox.open == [B]


def test_a_fix_of_several_subtests_closes_although_the_run_looks_smaller(sandbox):
    source = """
        import unittest, lib
        class Case(unittest.TestCase):
            def test_parts(self):
                for i in range(3):
                    with self.subTest(i=i): self.assertTrue(lib.OK)
            @unittest.skip("never")
            def test_skipped(self): pass
    """
    sandbox.write("test_it.py", source)
    sandbox.write("lib.py", "OK = False")
    sandbox.sh("python -m pytest")
    assert sandbox.open == ["test_it.py::Case::test_parts"]
    sandbox.write("lib.py", "OK = True")
    sandbox.sh("python -m pytest")
    assert sandbox.open == []


def test_the_context_says_that_a_red_run_named_no_failure(sandbox):
    write_two_tests(sandbox)
    sandbox.sh("pytest | tail -n 1")
    assert "it counts 2 failures, and its output names 0" in sandbox.session.context().text


def test_a_failure_keeps_its_error_when_a_later_run_shows_none(sandbox):
    write_two_tests(sandbox, "{}['key']", "pass")
    sandbox.sh("pytest")
    sandbox.sh("pytest -v --tb=no -rN")
    [failure] = sandbox.state.open_failures
    assert (failure.times_failed, failure.error_type, failure.message) == (2, "KeyError", "'key'")


def test_one_line_tracebacks_are_placed_beside_a_set_up_error(sandbox):
    sandbox.write("test_it.py", "def test_a(missing): pass\ndef test_b(): 1 / 0\n")
    sandbox.sh("pytest --tb=line")
    failure = next(f for f in sandbox.state.open_failures if f.name == "test_b")
    assert failure.location.endswith("test_it.py:2")


@pytest.mark.parametrize("command", ["pytest", "pytest --tb=native", "python test_it.py"])
@pytest.mark.parametrize(
    ("raised", "message"),
    [
        ("ValueError('these differ:\\n 1 and 2')", "these differ: 1 and 2"),
        ("ValueError('\\nnot equal')", "not equal"),
        (
            "ExceptionGroup('two', [KeyError(1), OSError(2)])",
            "two (2 sub-exceptions): KeyError: 1; OSError: 2",
        ),
    ],
)
def test_a_message_goes_on_where_its_first_line_says_nothing(sandbox, command, raised, message):
    source = f"def test_a():\n    raise {raised}\nif __name__ == '__main__': test_a()\n"
    sandbox.write("test_it.py", source)
    sandbox.sh(command)
    [fault] = [*sandbox.state.open_failures, *sandbox.state.command_errors]
    assert fault.message == message


def test_a_password_among_the_parameters_does_not_part_a_test_from_its_error(sandbox):
    source = "@pytest.mark.parametrize('x', ['db://a:hunter2@b'])\ndef test_a(x): 1 / 0\n"
    sandbox.write("test_it.py", f"import pytest\n{source}")
    sandbox.sh("pytest")
    [failure] = sandbox.state.open_failures
    assert (failure.name, failure.location) == ("test_a[db://a:hunter2@b]", "test_it.py:3")


def test_a_wrong_option_is_shown_by_its_cause_and_not_by_the_usage_line(sandbox):
    sandbox.sh("pytest --no-such-option")
    [(_, message, _)] = sandbox.errors
    assert message.endswith("unrecognized arguments: --no-such-option")


def test_a_fix_that_edits_nothing_closes_beside_a_test_that_is_always_skipped(sandbox):
    write_two_tests(sandbox, "import os; os.environ['READY']", "pytest.skip()")
    sandbox.sh("pytest -q")
    sandbox.sh("pytest -q | tail -n 1", READY="yes")
    assert sandbox.open == []


SUGAR = """Test session starts (platform: linux, Python 3.13.0, pytest 9.2.0, pytest-sugar 1.1.1)
collected 3 items

 tests/test_a.py ✓✓         67% ██████▋

―――――――――― test_b ――――――――――

>   def test_b(): assert 0
E   assert 0

tests/test_b.py:2: AssertionError

 tests/test_b.py \u2a2f         100% ██████████
========== short test summary info ==========
FAILED tests/test_b.py::test_b - assert 0

Results (0.17s):
       2 passed
       1 failed
         - tests/test_b.py:2 test_b
"""
PRETTY = """========== test session starts ==========
collected 3 items

tests/test_a.py ..        [ 66%]
tests/test_b.py F
tests/test_b.py:1 test_b - assert 0        [100%]
========== FAILURES ==========
__________ test_b __________

E   assert 0

tests/test_b.py:2: AssertionError
Results (0.08s):
         1 failed
         2 passed
"""


@pytest.mark.parametrize("output", [SUGAR, PRETTY], ids=["sugar", "pretty"])
def test_plugins_that_restyle_the_output(fixed, output):
    fixed.tell("pytest", output, 1)
    assert [(f.test_id, f.location) for f in fixed.state.open_failures] == [
        (B, "tests/test_b.py:2")
    ]
    fixed.tell("pytest | tail -n 2", "Results (0.12s):\n       3 passed\n", 0)
    assert fixed.open == []


def test_a_heading_that_a_test_prints_is_no_failure(sandbox):
    sandbox.write("test_it.py", "def test_a(): print('\\n___ results ___\\nfine')")
    sandbox.sh("pytest -s test_it.py | head -n -1")
    assert sandbox.open == []
