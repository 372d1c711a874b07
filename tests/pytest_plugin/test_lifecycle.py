import re

import pytest

from tests.pytest_plugin.project import FAILING, PASSING, XDIST, ids

BROKEN = "import no_such_module\n"


def test_a_failure_opens_and_a_later_pass_resolves_it(project):
    project.write({"test_a.py": FAILING, "test_b.py": FAILING})
    first = project.pytest()
    assert first.returncode == 1
    assert first.stdout.splitlines()[-1] == (
        "stateplane: 2 new, 0 fixed, 0 still open (session x, event 3)"
    )
    project.write({"test_a.py": PASSING, "test_c.py": FAILING})
    last_line = project.pytest("-q").stdout.splitlines()[-1]
    state = project.state()
    assert last_line == f"stateplane: 1 new, 1 fixed, 1 still open (session x, event {state.event})"
    assert ids(state.open_failures) == ["test_b.py::test_it", "test_c.py::test_it"]
    assert ids(state.resolved_failures) == ["test_a.py::test_it"]
    # The edits came before the run, and are in the log before it.
    assert [file.path for file in state.touched_files] == ["test_a.py", "test_c.py"]
    assert all(file.event < state.test_runs[-1].started_event for file in state.touched_files)


def test_silencing_a_failure_leaves_it_open(project):
    silenced = {
        "test_skip.py": "import pytest\ndef test_it(): pytest.skip()",
        "test_mark.py": "import pytest\n@pytest.mark.skip\n" + PASSING,
        "test_xfail.py": "import pytest\n@pytest.mark.xfail\n" + FAILING,
        "test_module.py": "import pytest\npytest.importorskip('no_such_module')\n" + PASSING,
    }
    project.write(dict.fromkeys(silenced, FAILING))
    project.pytest()
    project.write(silenced)
    assert project.pytest().returncode == 0
    assert {failure.file: failure.skipped for failure in project.state().open_failures} == (
        dict.fromkeys(silenced, True)
    )


@pytest.mark.parametrize("rerun", [("test_a.py::test_other",), (*XDIST, "-k", "other")])
def test_a_broken_file_is_one_failure_until_it_loads(project, rerun):
    tests = FAILING + "def test_other(): pass"
    project.write({"test_a.py": tests})
    project.pytest()
    project.write({"test_a.py": BROKEN + tests})
    project.pytest()
    assert project.open_failures() == ["test_a.py", "test_a.py::test_it"]
    project.write({"test_a.py": tests})
    project.pytest(*rerun)
    assert project.open_failures() == ["test_a.py::test_it"]


def test_a_broken_conftest_is_open_until_it_loads(project):
    project.write({"conftest.py": BROKEN, "sub/conftest.py": BROKEN, "sub/test_a.py": PASSING})
    result = project.pytest()
    assert result.returncode == 4
    assert re.fullmatch(r"stateplane: 1 new, 0 fixed, 0 still open \(.*\)\n", result.stdout)
    assert project.causes() == {
        "conftest.py": ("ModuleNotFoundError", "No module named 'no_such_module'", "conftest.py:1")
    }
    project.write({"conftest.py": ""})
    project.pytest("sub")
    assert project.open_failures() == ["sub/conftest.py"]
    project.write({"sub/conftest.py": ""})
    project.pytest()
    assert ids(project.state().resolved_failures) == ["conftest.py", "sub/conftest.py"]


def test_a_narrowed_run_leaves_other_tests_as_they_were(project):
    project.write({"test_a.py": FAILING + "def test_next(): assert 0", "test_b.py": FAILING})
    project.pytest()
    before = project.open_failures()
    project.write({"test_a.py": FAILING + "def test_next(): pass", "test_b.py": PASSING})
    for narrowing in (
        ["-x"],
        ["--sw"],
        ["-k", "test_a and test_it"],
        ["-m", "nothing"],
        ["--ignore=test_b.py", "--deselect=test_a.py::test_next"],
        ["test_a.py::test_it"],
    ):
        project.pytest(*narrowing)
        assert project.open_failures() == before, narrowing


def test_last_failed_closes_nothing_by_absence(project):
    project.write({"test_a.py": FAILING + "def test_two(): assert 0", "test_b.py": BROKEN})
    project.pytest("--continue-on-collection-errors")
    before = project.open_failures()
    project.write({".pytest_cache/v/cache/lastfailed": '{"test_a.py::test_it": true}'})
    assert project.pytest("--lf").returncode == 1
    assert project.open_failures() == before


@pytest.mark.parametrize("flag", ["--collect-only", "--setup-only", "--setup-plan", "--help"])
def test_a_run_without_tests_writes_nothing(project, flag):
    project.write({"test_a.py": PASSING})
    assert project.pytest(flag).returncode == 0
    assert not project.store.parent.exists()


@pytest.mark.parametrize("flags", [(), XDIST])
def test_a_test_that_no_longer_exists_is_gone(project, flags):
    tests = """
        import pytest
        def test_{0}(): assert 0
        @pytest.mark.parametrize("n", ["{0}::x", "same"])
        def test_many(n): assert 0
        class Test{0}:
            def test_it(self): assert 0
        class TestKept:
            def test_{0}(self): assert 0
            def test_same(self): assert 0
    """
    project.write({"test_a.py": tests.format("old"), "test_b.py": FAILING})
    project.pytest()
    project.write({"test_a.py": tests.format("new")})
    (project.root / "test_b.py").unlink()
    project.pytest("-k", "nothing", *flags)
    state = project.state()
    assert ids(state.open_failures) == [
        "test_a.py::TestKept::test_same",
        "test_a.py::test_many[same]",
    ]
    assert (len(state.gone_failures), state.resolved_failures) == (5, [])


def test_a_doctest_is_not_gone_for_want_of_the_flag(project):
    project.write({"test_a.py": '"""\n>>> 1\n2\n"""\n' + PASSING})
    project.pytest("--doctest-modules")
    project.pytest()
    assert project.open_failures() == ["test_a.py::test_a"]
    project.write({"test_a.py": PASSING})
    project.pytest("--doctest-modules")
    assert ids(project.state().gone_failures) == ["test_a.py::test_a"]


@pytest.mark.parametrize("flags", [(), XDIST])
def test_only_the_last_attempt_counts(project, flags):
    tests = """
        import itertools, pytest
        calls, teardowns = itertools.count(), itertools.count()
        @pytest.fixture
        def shaky():
            yield
            assert next(teardowns)
        def test_flaky(): assert next(calls)
        def test_flaky_teardown(shaky): pass
        def test_broken(): assert 0
    """
    project.write({"test_a.py": tests})
    project.pytest("-p", "rerunfailures", "--reruns=2", *flags)
    state = project.state()
    assert ids(state.open_failures) == ["test_a.py::test_broken"]
    assert state.flaky_tests == ["test_a.py::test_flaky", "test_a.py::test_flaky_teardown"]


def test_workers_that_collect_different_tests_are_an_error_of_that_run(project):
    test = """
        import os, pytest
        @pytest.mark.parametrize("n", [os.environ.get("PYTEST_XDIST_WORKER")])
        def test_it(n): assert 0
    """
    project.write({"test_a.py": test})
    project.pytest()
    project.pytest(*XDIST)
    assert project.open_failures() == ["test_a.py::test_it[None]"]
    assert project.last_run().error.startswith("Different tests were collected")


def test_a_pass_in_another_workspace_closes_nothing(project):
    project.write({"test_a.py": FAILING})
    project.pytest()
    project.write({"test_a.py": PASSING})
    project.pytest(env={"STATEPLANE_WORKSPACE_ID": "other"})
    assert project.open_failures() == ["test_a.py::test_it"]
    assert project.state(workspace="other").test_runs[-1].passed == 1
