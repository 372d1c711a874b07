"""The package as users get it: in a new environment, away from the checkout."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.chat import make_repository
from tests.shared_data import REPOSITORY

pytestmark = pytest.mark.skipif(
    not os.environ.get("STATEPLANE_TEST_INSTALLS"),
    reason="it downloads packages; set STATEPLANE_TEST_INSTALLS=1",
)


def uv(*arguments):
    subprocess.run([sys.executable, "-m", "uv", "--quiet", *map(str, arguments)], check=True)


def install(folder, source, extras, *others):
    """Gives a function that runs one of the new environment's programs in a sample project."""
    address = f"git+{REPOSITORY.as_uri()}"
    if source == "wheel":
        uv("build", "--out-dir", folder / "dist", REPOSITORY)
        address = next(folder.glob("dist/*.whl")).as_uri()
    programs = folder / "environment" / "bin"
    uv("venv", "--python", sys.executable, programs.parent)
    pins = ["--constraints", REPOSITORY / "constraints.txt"]
    requirements = [f"stateplane-agents{extras} @ {address}", "pytest", *others]
    uv("pip", "install", "--python", programs.parent, *pins, *requirements)
    project = make_repository(folder / "project", {"test_it.py": "def test_sum(): assert 1 == 2\n"})

    def run(program, *arguments):
        command = [programs / program, *arguments]
        done = subprocess.run(command, cwd=project, capture_output=True, text=True)
        return done.returncode, done.stdout + done.stderr

    return run


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_plugin_the_command_line_and_both_adapters_work(tmp_path, source):
    run = install(tmp_path, source, "[langgraph,openai-agents]", "langchain-openai")
    assert "stateplane: 1 new" in run("pytest", "--stateplane-session=x")[1]
    assert "test_it.py::test_sum failed" in run("stateplane", "context")[1]
    assert run("stateplane", "report", "--out", "run.html")[0] == 0
    assert "test_it.py::test_sum" in (tmp_path / "project" / "run.html").read_text()
    shutil.copytree(REPOSITORY / "examples", tmp_path / "project" / "examples")
    code, output = run("python", "-m", "examples.fix_a_bug")
    assert (code, output.count("The bug is fixed.")) == (0, 2), output


def test_without_extras_each_missing_part_names_its_extra(tmp_path):
    run = install(tmp_path, "wheel", "")
    assert "stateplane: 1 new" in run("pytest", "--stateplane-session=x")[1]
    for extra, command in {
        "langgraph": ["python", "-c", "import stateplane_langgraph"],
        "openai-agents": ["python", "-c", "import stateplane_openai_agents"],
        "postgres": ["stateplane", "state", "--db", "postgresql:///x"],
        "mcp": ["stateplane", "mcp"],
    }.items():
        code, output = run(*command)
        assert code and f"[{extra}]" in output, output


# 6.2.4 also brings back a pluggy that has no `wrapper` option.
@pytest.mark.parametrize("version", ["6.2.4", "6.2.5", "7.4.4"])
def test_an_old_pytest_runs_as_before_and_is_told_once_if_it_asks(tmp_path, version):
    run = install(tmp_path, "wheel", "")
    uv("pip", "install", "--python", tmp_path / "environment", f"pytest=={version}")
    code, output = run("pytest", "-q")
    assert (code, "1 failed" in output, "stateplane" in output) == (1, True, False), output
    code, output = run("pytest", "-q", "--stateplane-session=x")
    warning = f"not recorded: the plugin needs pytest 8 or later, and this is {version}"
    assert (code, "1 failed" in output, output.count(warning)) == (1, True, 1), output
