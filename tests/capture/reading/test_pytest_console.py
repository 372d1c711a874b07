"""Real pytest runs, seen only as a tool's output."""

import pytest

from tests.capture.reading.sandbox import A, B, read_shell, run, write_two_tests

SUITE = """
    import pytest, unittest
    from lib import parse

    def test_ok(): pass
    def test_raises(): parse()
    @pytest.mark.parametrize("x", ["a - b"])
    def test_value(x): assert 1 == 2
    def test_fixture(missing): pass
    class TestCase(unittest.TestCase):
        def test_parts(self):
            with self.subTest(i=1): self.assertEqual(1, 2)
"""
LIB = "def parse():\n    raise ValueError('bad - input')\n"
FAILING = [
    "tests/test_it.py::TestCase::test_parts",
    "tests/test_it.py::test_fixture",
    "tests/test_it.py::test_raises",
    "tests/test_it.py::test_value[a - b]",
]


@pytest.mark.parametrize(
    "options",
    [
        "",
        "-q --tb=short",
        "-qq --tb=no",
        "-v --tb=line",
        "-vv --tb=long --showlocals --color=yes",
        "--tb=native -rA",
        "-rN",
        "-p xdist -n 2 -v",
    ],
)
def test_every_style_gives_the_same_failures(sandbox, options):
    sandbox.write("lib.py", LIB)
    sandbox.write("tests/test_it.py", SUITE)
    command = f"python -m pytest {options}"
    done = run(command, sandbox.root)
    sandbox.tell(command, done.stdout.replace("\n", "\r\n"), done.returncode)
    assert sandbox.open == FAILING
    raised = next(f for f in sandbox.state.open_failures if f.name == "test_raises")
    assert (raised.error_type, raised.message) == ("ValueError", "bad - input")
    if "--tb=no" not in options and "--tb=line" not in options:
        assert raised.location.endswith("lib.py:2")
    assert sandbox.errors == []


@pytest.mark.parametrize(
    ("command", "left_open"),
    [
        ("pytest -qq", []),
        ("cd tests && timeout 60 python -m pytest test_a.py 2>&1 | tail -1", [B]),
        ("pytest -q -k test_b", [A]),
        ("pytest -qq -k 'not test_b and not test_a'", [A, B]),
        ("pytest -qq -k test_b", [A, B]),
        ("pytest -q -k other", [A, B]),
        ("pytest -q -k 'not other'", [A, B]),
        ("pytest -q tests/test_a.py::test_other", [A, B]),
        ("pytest -q --ignore tests/test_b.py", [B]),
        ("pytest -q --deselect tests/test_b.py::test_b", [B]),
        ("pytest --collect-only", [A, B]),
        ("pytest --setup-only", [A, B]),
        ("pytest tests/test_a.py tests/missing.py", [A, B]),
        ("pytest | head -n 3", [A, B]),
        ("pytest -v | head -n 8", [B]),
        ("pytest > log.txt; tail -n 2 log.txt", []),
        ("pytest > log.txt", [A, B]),
        ("pytest -q tests/test_a.py; pytest -q tests/test_a.py::test_other", [B]),
        ("bash -c 'cd tests; pytest test_b.py' && echo done", [A]),
    ],
)
def test_a_run_closes_only_what_its_scope_proves(fixed, command, left_open):
    fixed.sh(command)
    assert fixed.open == left_open


def test_stopping_at_the_first_failure_closes_nothing_later(fixed):
    write_two_tests(fixed, "assert 0", "pass")
    fixed.sh("pytest -x | tail -n 3")
    assert fixed.open == [A, B]


def test_a_failure_that_is_counted_but_not_named_closes_nothing(fixed):
    write_two_tests(fixed, "pass", "assert 0")
    fixed.sh("pytest | tail -n 1")
    assert fixed.open == [A, B]
    assert fixed.state.test_runs[-1].failed == 1


@pytest.mark.parametrize("command", ["pytest", "pytest -q", "pytest -v"])
def test_skipping_is_not_fixing(fixed, command):
    write_two_tests(fixed, "pytest.skip()", "pytest.xfail()")
    fixed.sh(command)
    assert [(f.test_id, f.skipped) for f in fixed.state.open_failures] == [(A, True), (B, True)]


def test_a_test_that_is_always_skipped_does_not_hide_a_fix(sandbox):
    source = "import pytest\ndef test_a(): {}\ndef test_b(): {}\ndef test_c(): pass\n"
    sandbox.write("test_it.py", source.format("assert 0", "pytest.skip()"))
    sandbox.sh("pytest -q")
    sandbox.write("test_it.py", source.format("pytest.skip()", "pass"))
    sandbox.sh("pytest -q")
    assert sandbox.open == ["test_it.py::test_a"]
    sandbox.write("test_it.py", source.format("pass", "pytest.skip()"))
    sandbox.sh("pytest -q")
    assert sandbox.open == []


def test_a_broken_file_is_one_failure_and_its_tests_stay(fixed):
    fixed.write("tests/test_a.py", "def test_a(:\n")
    fixed.sh("pytest")
    assert fixed.open == ["tests/test_a.py", A, B]
    broken = fixed.state.open_failures[-1]
    assert (broken.error_type, broken.location) == ("SyntaxError", "tests/test_a.py:1")
    write_two_tests(fixed, "pass")
    fixed.sh(f"pytest -q {A}")
    assert fixed.open == [B]


def test_a_broken_file_has_its_own_id_when_only_its_heading_shows(sandbox):
    sandbox.write("pytest.ini", "[pytest]")
    sandbox.write("tests/test_a.py", "import nowhere\n")
    sandbox.sh("cd tests && pytest -q | head -n 4")
    assert sandbox.open == ["tests/test_a.py"]


def test_a_broken_conftest_is_open_until_it_loads(local):
    write_two_tests(local, "pass", "pass")
    local.write("tests/conftest.py", "import nowhere\n")
    local.sh("pytest tests")
    [failure] = local.state.open_failures
    assert (failure.test_id, failure.message) == ("tests/conftest.py", "No module named 'nowhere'")
    local.write("tests/conftest.py", "")
    local.sh(f"pytest -q {A}")
    assert local.open == []


def test_the_output_of_a_run_inside_a_test_is_not_ours(sandbox):
    sandbox.write("inner/test_inner.py", "def test_inner(): assert 0\n")
    sandbox.write(
        "test_outer.py", "import os\ndef test_outer(): assert not os.system('pytest inner')"
    )
    sandbox.sh("pytest test_outer.py")
    assert sandbox.open == ["test_outer.py::test_outer"]
    assert [run.failed for run in sandbox.state.test_runs] == [1]


def test_reading_a_log_is_not_a_run(fixed):
    run("pytest > passing.log", fixed.root)
    fixed.sh("cat passing.log")
    fixed.sh("grep -r passed passing.log")
    fixed.sh("python -c \"print(open('passing.log').read())\"")
    write_two_tests(fixed)
    fixed.sh(f"pytest {A}; cat passing.log")
    assert fixed.open == [A, B]
    assert len(fixed.state.test_runs) == 2


@pytest.mark.parametrize(
    "command",
    [
        "git stash && pytest -q; git stash pop",
        "git checkout -q HEAD~1 && pytest -q; git checkout -q -",
        "mv tests/test_a.py a.bak && pytest -q; mv a.bak tests/test_a.py",
    ],
)
def test_a_run_of_other_code_says_nothing_about_the_present_code(fixed, command):
    fixed.tell(command, "...   [100%]\n3 passed in 0.01s\n", 0)
    assert fixed.open == [A, B]


def test_a_test_that_was_renamed_is_gone_and_not_fixed(local):
    write_two_tests(local)
    local.sh("pytest -q")
    local.write("tests/test_a.py", "def test_renamed(): pass\n")
    local.sh("pytest -q")
    assert [failure.test_id for failure in local.state.gone_failures] == [A]


def test_the_configuration_can_keep_a_file_out_of_a_bare_run(local):
    write_two_tests(local, "pass", "pass")
    local.write("pyproject.toml", "[tool.pytest.ini_options]\ntestpaths = ['tests']\n")
    local.write("test_scratch.py", "def test_bug(): assert 0\n")
    local.sh("pytest -q test_scratch.py")
    local.sh("pytest -q")
    assert local.open == ["test_scratch.py::test_bug"]


def test_a_shell_that_stays_in_its_folder_gives_the_same_ids(local):
    write_two_tests(local)
    local.tell("cd tests", "", 0)
    local.tell("pytest -q test_a.py", run("pytest -q test_a.py", local.root / "tests").stdout, 1)
    assert local.open == [A]


def test_a_target_in_full_shows_which_folder_the_shell_is_in(sandbox):
    write_two_tests(sandbox)
    sandbox.write("pytest.ini", "")
    sandbox.sh("pytest tests/test_a.py")
    command = f"pytest -v {sandbox.root}/tests/test_a.py"
    sandbox.tell(command, run(command, sandbox.root / "tests").stdout, 1)
    assert (sandbox.open, sandbox.state.gone_failures) == ([A], [])


def test_ids_start_at_the_repository_when_the_workspace_is_a_subfolder(sandbox, open_session):
    write_two_tests(sandbox)
    sandbox.root /= "tests"
    sandbox.session = open_session("inner", workspace=sandbox.root)
    sandbox.sh("pytest -q")
    assert sandbox.open == [A, B]
    sandbox.sh("rm test_a.py")
    assert sandbox.open == [B]


def test_a_wrapper_closes_what_it_had_seen_fail(sandbox):
    write_two_tests(sandbox)
    sandbox.write("check.sh", "pytest -q tests/test_a.py\n")
    sandbox.sh(f"pytest -q {B}")
    sandbox.sh("bash check.sh")
    write_two_tests(sandbox, "pass")
    sandbox.sh("bash check.sh")
    assert sandbox.open == [B]
    assert [procedure.command for procedure in sandbox.state.procedures] == ["bash check.sh"]


def test_a_test_that_passes_when_tried_again_is_flaky(fixed):
    fixed.write("tests/test_b.py", "tries = []\ndef test_b(): tries.append(1); assert tries[1:]\n")
    fixed.sh("pytest -v -p pytest_rerunfailures --reruns 1")
    assert (fixed.open, fixed.state.flaky_tests) == ([], [B])


def test_a_run_that_dies_is_unfinished_and_names_its_test(fixed):
    write_two_tests(fixed, "import os; os._exit(0)", "pass")
    fixed.sh("pytest -v")
    last = fixed.state.test_runs[-1]
    assert (last.finished, last.running, fixed.open) == (False, A, [A, B])
    assert fixed.state.procedures == []


def test_a_scratch_test_that_is_written_run_and_deleted_leaves_nothing(local):
    local.sh("echo 'def test_x(): assert 0' > test_x.py; pytest -q test_x.py; rm test_x.py")
    assert (local.open, local.files) == ([], {})
    assert len(local.state.gone_failures) == 1


@pytest.mark.parametrize("folder", ["/testbed", "/home/me/project"])
def test_a_remote_project_has_the_same_ids_however_it_is_reached(sandbox, folder):
    output = f"F\nFAILED {A} - assert 0\n1 failed in 0.01s"
    sandbox.tell(f"cd {folder} && pytest -q {folder}/tests/test_a.py", output, 1)
    sandbox.tell("pytest -q", output, 1)
    assert sandbox.open == [A]
    sandbox.tell(f"rm {folder}/tests/test_a.py", "")
    assert sandbox.open == []


def test_half_an_id_before_a_cut_is_no_failure(sandbox):
    output = f"== short test summary info ==\nFAILED {A}\nFAILED {B[:-2]}"
    sandbox.tell("pytest -q", f"{output}\n\n... Output truncated at 100 bytes.", 1)
    assert sandbox.open == [A]


def test_the_outcome_is_the_summary_line():
    reading = read_shell("pytest -q", "..F\nFAILED a.py::t\n1 failed, 2 passed in 0.10s\n")
    assert (reading.outcome, reading.failed) == ("1 failed, 2 passed in 0.10s", True)


class TestWithThePlugin:
    @pytest.fixture
    def plugged(self, local):
        write_two_tests(local)
        return {"PYTEST_ADDOPTS": "-p stateplane_pytest", **local.session.shell_env()}

    @pytest.mark.parametrize("pipe", ["", " | tail -n 1", " | grep FAILED"])
    def test_a_run_that_both_saw_counts_once(self, local, plugged, pipe):
        local.sh(f"cd tests && pytest -q test_a.py{pipe}", **plugged)
        assert [(run.source, run.claimed) for run in local.state.test_runs] == [("plugin", True)]
        assert [failure.times_failed for failure in local.state.open_failures] == [1]

    def test_someone_elses_run_does_not_swallow_the_agents(self, local, plugged):
        run("pytest -q", local.root, **plugged)
        local.sh("pytest -q")
        local.sh("pytest -q | grep FAILED")
        assert [run.source for run in local.state.test_runs] == ["plugin", "console", "console"]
