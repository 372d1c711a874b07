"""What a run that passed teaches, and what it does not."""

import pytest

from tests.capture.reading.sandbox import write_two_tests

SECRET = "ghp_" + "a1B2" * 9
FAILS_AFTERWARDS = """
def pytest_sessionfinish(session):
    print("\\nFAIL Required test coverage of 90% not reached. Total coverage: 50.00%")
    session.exitstatus = 1
"""


def useful(project):
    return [procedure.command for procedure in project.state.procedures]


@pytest.mark.parametrize(
    ("command", "kept"),
    [
        ("PYTHONPATH=src pytest -q tests", "PYTHONPATH=src pytest -q tests"),
        ("cd tests && MODE='a b' pytest -q 2>&1 | tail -3", "cd tests && MODE='a b' pytest -q"),
        ("export PYTHONPATH=src && pytest -q", "export PYTHONPATH=src && pytest -q"),
        ("env PYTHONPATH=src python -m pytest -q", "env PYTHONPATH=src python -m pytest -q"),
    ],
)
def test_a_useful_command_keeps_its_variables_and_folder(sandbox, command, kept):
    write_two_tests(sandbox, "pass", "pass")
    sandbox.sh(command)
    assert useful(sandbox) == [kept]


def test_another_runners_command_keeps_the_folder_that_the_tool_was_given(sandbox):
    arguments = {"cmd": "CGO_ENABLED=0 go test ./...", "workdir": "server"}
    sandbox.session.record_tool_call("exec_command", arguments, "ok  \tshop\t0.1s", exit_code=0)
    assert useful(sandbox) == ["cd server && CGO_ENABLED=0 go test ./..."]


@pytest.mark.parametrize("variable", [f"GITHUB_TOKEN={SECRET}", "DB_PASSWORD=c0rrect-h0rse"])
def test_a_useful_command_keeps_no_secret(sandbox, variable):
    write_two_tests(sandbox, "pass", "pass")
    sandbox.sh(f"{variable} PYTHONPATH=src pytest -q")
    name, secret = variable.split("=")
    [command] = useful(sandbox)
    assert command.startswith(f"{name}=") and command.endswith(" PYTHONPATH=src pytest -q")
    assert secret not in sandbox.state.model_dump_json() + sandbox.session.context().text


@pytest.mark.parametrize("command", ["pytest -q", "pytest -q 2>&1 | tail -5"])
def test_tests_that_pass_in_a_run_that_fails_teach_nothing(fixed, command):
    fixed.write("conftest.py", FAILS_AFTERWARDS)
    fixed.sh(command)
    assert (fixed.open, useful(fixed)) == ([], [])
    assert "Required test coverage of 90% not reached" in fixed.session.context().text


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("pytest.toml", "[pytest]\ntestpaths = ['tests']"),
        (".pytest.toml", "[pytest]\ntestpaths = ['tests']"),
        ("pytest.ini", "[pytest]\ntestpaths = tests"),
        (".pytest.ini", "[pytest]\ntestpaths =\n  tests"),
        ("pyproject.toml", "[tool.pytest]\ntestpaths = ['tests']"),
        ("tox.ini", "[pytest]\ntestpaths = tests"),
        ("setup.cfg", "[tool:pytest]\ntestpaths = tests"),
    ],
)
@pytest.mark.parametrize("project", ["local", "sandbox"])
def test_a_bare_run_closes_only_what_is_under_testpaths(request, project, file, text):
    project = request.getfixturevalue(project)
    project.write(file, text)
    project.write("test_scratch.py", "def test_bug(): assert 0\n")
    write_two_tests(project)
    red = "FAILED {} - assert 0\n1 failed in 0.1s"
    for test in ("test_scratch.py::test_bug", "tests/test_a.py::test_a"):
        project.tell(f"pytest -q {test}", red.format(test), 1)
    write_two_tests(project, "pass", "pass")
    project.sh("pytest -q")
    assert project.open == ["test_scratch.py::test_bug"]
