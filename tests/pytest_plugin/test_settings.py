import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.pytest_plugin.project import FAILING, PASSING, Project, our_lines


def test_without_a_session_nothing_more_is_imported(project):
    test = """
        import sys
        def test_it():
            heavy = ("pydantic", "sqlite3", "stateplane")
            loaded = {name.rpartition(".")[2] for name in sys.modules if name.startswith(heavy)}
            assert loaded == {"stateplane_pytest", "stateplane_core", "base", "hooked"}
    """
    project.write({"test_a.py": test})
    result = project.pytest(session=None)
    assert (result.returncode, our_lines(result)) == (0, [])
    assert not project.store.parent.exists()


def test_the_flag_beats_the_environment_which_beats_the_ini_file(project):
    ini = "[pytest]\nstateplane_session = ini\nstateplane_db = ini.db"
    project.write({"pytest.ini": ini, "sub/test_a.py": FAILING})
    env = {"STATEPLANE_SESSION": "env", "STATEPLANE_DB": "env.db"}
    project.pytest(session=None, cwd="sub")
    project.pytest(session=None, cwd="sub", env=env)
    project.pytest("--stateplane-db=flag.db", session="flag", cwd="sub", env=env)
    for session, store in {"ini": "ini.db", "env": "sub/env.db", "flag": "sub/flag.db"}.items():
        state = project.state(session, store=project.root / store)
        assert (len(state.test_runs), len(state.open_failures)) == (1, 1)


def test_a_test_has_one_id_and_a_command_that_runs_from_the_root(project):
    project.write({"a/test_it.py": FAILING, "b/test_it.py": PASSING})
    project.pytest("-k", "not other", "--ignore=data", cwd="a")
    project.pytest("--rootdir=.", "test_it.py::test_it", cwd="b")
    assert project.open_failures() == ["a/test_it.py::test_it"]
    commands = [run.command for run in project.state().test_runs]
    assert commands == [
        "cd a && python -m pytest -k 'not other' --ignore=data",
        "cd b && python -m pytest --rootdir=. test_it.py::test_it",
    ]


def test_a_plain_pytest_command_keeps_its_folder_and_its_import_path(project):
    project.write({"a/test_it.py": FAILING})
    program = Path(sys.executable).with_name("pytest")
    arguments = ["--stateplane-session=x", "-k", "not other", "--ignore=data"]
    variables = os.environ | {"PYTHONPATH": "my src"}
    subprocess.run(
        [program, *arguments], cwd=project.root / "a", env=variables, capture_output=True
    )
    expected = "cd a && PYTHONPATH='my src' pytest -k 'not other' --ignore=data"
    assert project.last_run().command == expected


@pytest.mark.parametrize("git", [True, False])
def test_a_space_before_the_store_changes_no_id(tmp_path, git):
    project = Project(tmp_path / "project", git=git)
    project.write({"tests/test_a.py": FAILING})
    project.store = tmp_path / "elsewhere" / "state.db"
    project.pytest(f"--stateplane-db={project.store}", "tests")
    project.pytest("--stateplane-db", str(project.store), "tests")
    assert project.open_failures() == ["tests/test_a.py::test_it"]
    assert project.last_run().command == "python -m pytest tests"


def test_outside_git_a_subfolder_finds_the_same_store_and_ids(folder):
    folder.write({"tests/test_a.py": FAILING})
    folder.pytest()
    folder.write({"tests/test_a.py": PASSING})
    assert "0 new, 1 fixed, 0 still open" in folder.pytest(cwd="tests").stdout
    assert [file.path for file in folder.state().touched_files] == ["tests/test_a.py"]


def test_outside_git_a_run_from_above_keeps_to_the_recorded_folder(folder):
    folder.write({"test_a.py": FAILING})
    folder.pytest()
    folder.pytest(f"--stateplane-db={folder.store}", "folder", cwd="..")
    assert (folder.open_failures(), folder.state().touched_files) == (["test_a.py::test_it"], [])


def test_pytest_inside_a_test_is_not_recorded(project):
    test = """
        import subprocess, sys, pytest
        def test_it():
            assert subprocess.run([sys.executable, "-m", "pytest", "inner.py"]).returncode == 1
            assert pytest.main(["inner.py"]) == 1
    """
    project.write({"test_a.py": test, "inner.py": FAILING})
    assert project.pytest(session=None, env={"STATEPLANE_SESSION": "x"}).returncode == 0
    state = project.state()
    assert (state.open_failures, len(state.test_runs)) == ([], 1)


def test_a_wired_shell_records_only_in_its_workspace(project, folder):
    project.write({"app/test_a.py": FAILING})
    folder.write({"test_b.py": FAILING})
    env = {
        "STATEPLANE_SESSION": "x",
        "STATEPLANE_DB": str(project.store),
        "_STATEPLANE_ROOT": str(project.root / "app"),
    }
    project.pytest(session=None, cwd="app", env=env)
    assert our_lines(folder.pytest(session=None, env=env)) == []
    assert project.open_failures() == ["app/test_a.py::test_it"]
    # A run by hand keeps to the workspace that the session has.
    project.write({"app/new.py": "", "outside.py": ""})
    project.pytest()
    assert [file.path for file in project.state().touched_files] == ["new.py"]


def test_without_git_installed_results_are_still_recorded(project):
    project.write({"test_a.py": FAILING})
    warning, summary = our_lines(project.pytest(env={"PATH": ""}))
    assert warning.startswith("stateplane: file changes were not recorded: cannot run git")
    assert summary.startswith("stateplane: 1 new")


def test_a_wrong_path_is_an_error_of_the_run(project):
    assert project.pytest("nowhere.py").returncode == 4
    assert project.last_run().error == "file or directory not found: nowhere.py"
