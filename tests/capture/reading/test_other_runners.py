"""Real unittest and Django runs, SymPy's runner, and runs that a caller reports."""

import pytest

from tests.capture.reading.sandbox import open_ids

CASES = """
    import unittest

    class Sums(unittest.TestCase):
        def test_add(self):
            "A docstring takes a line of its own."
            self.assertEqual(1, {add})
        def test_parts(self):
            for i in (1, 2):
                with self.subTest(i=i): {parts}
        def test_ok(self): pass

    if __name__ == "__main__":
        unittest.main()
"""
ADD, PARTS = (f"app/test_sums.py::Sums::test_{name}" for name in ("add", "parts"))
MANAGE = """
    import sys
    from django.conf import settings
    from django.core.management import execute_from_command_line
    settings.configure(INSTALLED_APPS=["app"])
    execute_from_command_line(sys.argv)
"""


def write(project, add=2, parts="{}[i]"):
    project.write("app/__init__.py", "")
    project.write("app/test_sums.py", CASES.format(add=add, parts=parts))


@pytest.mark.parametrize(
    "command",
    [
        "python -m unittest",
        "python -m unittest -v app.test_sums",
        "python -m unittest discover -s app",
        "python app/test_sums.py",
        "python -m app.test_sums",
        "python -um app.test_sums",
        "python -m unittest -k test_add -k parts",
        "python -m unittest discover -p '*_sums.py'",
        "python manage.py test app",
    ],
)
def test_failures_have_pytests_ids_and_close_when_fixed(sandbox, command):
    sandbox.write("manage.py", MANAGE)
    write(sandbox)
    sandbox.sh(command)
    assert [(f.test_id, f.error_type, f.message) for f in sandbox.state.open_failures] == [
        (PARTS, "KeyError", "1"),
        (ADD, "AssertionError", "1 != 2"),
    ]
    write(sandbox, add=1)
    sandbox.sh(command)
    assert (sandbox.open, sandbox.errors) == ([PARTS], [])


def test_a_label_closes_only_what_it_names_and_pytest_closes_the_rest(local):
    write(local)
    local.sh("python -m unittest")
    assert local.state.open_failures[-1].location == "app/test_sums.py:7"
    write(local, add=1, parts="pass")
    local.sh("python -m unittest -k test_ok")
    local.sh("python -m unittest app")
    local.sh("python -m unittest app.test_sums.Sums.test_add")
    assert local.open == [PARTS]
    local.sh("pytest -q")
    assert local.open == []


def test_a_verbose_run_names_its_failures_before_their_tracebacks(sandbox):
    write(sandbox, parts="pass")
    sandbox.sh("python -m unittest -v 2>&1 | head -n 3")
    assert sandbox.open == [ADD]


def test_unittest_does_not_close_a_test_that_only_pytest_collects(sandbox):
    write(sandbox, add=1, parts="pass")
    sandbox.write("app/test_plain.py", "def test_plain(): assert 0\n")
    sandbox.sh("pytest -q")
    sandbox.sh("python -m unittest")
    assert sandbox.open == ["app/test_plain.py::test_plain"]


def test_a_module_that_does_not_import_is_one_failure_and_a_wrong_label_is_none(local):
    write(local)
    local.sh("python -m unittest")
    local.write("app/test_sums.py", "import nowhere\n")
    local.sh("python -m unittest app.test_sums")
    local.sh("python -m unittest nothing")
    assert local.open == ["app/test_sums.py", ADD, PARTS]
    assert [message for _, message, _ in local.errors] == ["No module named 'nothing'"]
    write(local, add=1, parts="pass")
    local.sh("python -m unittest")
    assert (local.open, local.errors) == ([], [])


def test_a_failing_class_set_up_keeps_its_tests_open(sandbox):
    write(sandbox)
    sandbox.sh("python -m unittest")
    source = CASES.format(add=1, parts="pass")
    broken = "def test_ok(self): pass\n        @classmethod\n        def setUpClass(cls): 1 / 0"
    sandbox.write("app/test_sums.py", source.replace("def test_ok(self): pass", broken))
    sandbox.sh("python -m unittest")
    assert sandbox.open == ["app/test_sums.py::Sums", ADD, PARTS]


def test_sympys_runner(sandbox):
    start = "===== test process starts =====\n\nlib/test_x.py[3] "
    sandbox.tell(
        "bin/test lib",
        f"{start}.Ff   [FAIL]\n\n_____ lib/test_x.py:test_two _____\n"
        '  File "/testbed/lib/test_x.py", line 9, in test_two\n    assert 0\nAssertionError\n\n'
        " tests finished: 1 passed, 1 failed, 1 expected to fail, \nin 0.10 seconds \n",
    )
    [failure] = sandbox.state.open_failures
    assert (failure.test_id, failure.location) == ("lib/test_x.py::test_two", "lib/test_x.py:9")
    end = "=== tests finished: 2 passed, 1 expected to fail, in 0.10 seconds ==="
    sandbox.tell("bin/test lib", f"{start}..f   [OK]\n\n{end}")
    assert sandbox.open == []


PARSER, CLI = "tests/parser/test_a.py::test_parse", "tests/cli/test_b.py::test_cli"


@pytest.mark.parametrize(
    ("run", "left_open"),
    [
        ({"command": "pytest tests/parser", "exit_code": 0}, [CLI]),
        ({"command": "pytest tests/pars", "exit_code": 0}, [CLI, PARSER]),
        ({"command": "cd tests && python -m pytest cli", "exit_code": 0}, [PARSER]),
        ({"command": "pytest", "exit_code": 0}, []),
        ({"command": "pytest", "exit_code": 1, "failures": [{"test_id": CLI}]}, [CLI]),
        ({"command": "pytest -x", "exit_code": 1, "failures": [{"test_id": CLI}]}, [CLI, PARSER]),
        ({"command": "pytest", "exit_code": 2, "failures": [{"test_id": CLI}]}, [CLI, PARSER]),
        ({"command": "pytest", "exit_code": 1}, [CLI, PARSER]),
        ({"command": "pytest"}, [CLI, PARSER]),
        ({"command": "pytest -k parse", "exit_code": 0}, [CLI]),
        ({"command": "pytest -m slow", "exit_code": 0}, [CLI, PARSER]),
        ({"command": "pytest --lf", "exit_code": 0}, [CLI, PARSER]),
        ({"command": "pytest --collect-only", "exit_code": 0}, [CLI, PARSER]),
        ({"command": "npm test", "exit_code": 0}, [CLI, PARSER]),
        ({"command": "pytest", "exit_code": 0, "passed": [CLI]}, [PARSER]),
        ({"command": "pytest", "exit_code": 0, "passed": []}, [CLI, PARSER]),
    ],
)
def test_a_reported_run_resolves_what_its_command_asked_for(open_session, run, left_open):
    session = open_session()
    session.record_test_run("pytest tests", 1, failures=[{"test_id": PARSER}, {"test_id": CLI}])
    session.record_test_run(**run)
    assert open_ids(session) == left_open


def test_a_command_that_we_cannot_read_resolves_only_its_own_failures(open_session):
    session = open_session()
    session.record_test_run("npm test", 1, framework="jest", failures=[{"test_id": "adds up"}])
    session.record_test_run("npm test -- other", 0, framework="jest")
    session.record_test_run("pytest", 0)
    assert open_ids(session) == ["adds up"]
    session.record_test_run("npm test", 0, framework="jest")
    assert open_ids(session) == []
