import subprocess

from stateplane import StatePlaneSession
from tests.cli.shell import failure
from tests.pytest_plugin.project import FAILING, PASSING, Project


def commit(project):
    script = "git add . && git -c user.name=t -c user.email=t@example.com commit -qm Start"
    subprocess.run(script, shell=True, cwd=project.root, check=True)


def test_it_follows_real_test_runs(cli, project):
    project.write({"test_it.py": FAILING})
    project.pytest()
    done = cli("check")
    assert (done.code, done.err) == (1, "stateplane: check failed: 1 open failure\n")
    assert "test_it.py::test_it" in done.out
    project.write({"test_it.py": PASSING})
    project.pytest()
    assert cli("check").code == 0
    project.write({"test_it.py": FAILING})
    assert "Files have changed since the last run" in cli("check").out


def test_it_says_when_the_last_run_died(cli, project):
    project.write({"test_it.py": "import os\ndef test_it(): os._exit(3)"})
    project.pytest()
    assert "The last run is unfinished" in cli("check").out
    assert cli("check", "--json").json()["last_run"]["finished"] is False


def test_an_unrecorded_edit_to_a_protected_path_is_caught(cli, project, monkeypatch):
    project.write({"tests/test_it.py": FAILING, "src/a.py": ""})
    commit(project)
    monkeypatch.chdir("src")
    cli("rule", "Leave the tests alone", "--protects", "tests/**")
    log = cli("log", "--json").out
    assert cli("check").code == 0
    project.write({"tests/test_it.py": PASSING})
    commit(project)
    done = cli("check", "--json")
    assert done.code == 1
    assert [violation["path"] for violation in done.json()["violations"]] == ["tests/test_it.py"]
    project.write({"tests/test_it.py": FAILING})
    assert cli("check").code == 0
    assert cli("log", "--json").out == log


def test_outside_git_the_project_is_where_pytests_settings_are(cli, tmp_path):
    (tmp_path / "pytest.ini").write_text("[pytest]\n")
    cli("rule", "Leave it alone", "--protects", "pytest.ini")
    (tmp_path / "pytest.ini").write_text("[pytest]\naddopts = -k nothing\n")
    assert cli("check").code == 1


def test_another_repositorys_files_are_not_taken_for_edits(cli, project, tmp_path, monkeypatch):
    project.write({"tests/test_it.py": FAILING})
    commit(project)
    cli("rule", "Leave the tests alone", "--protects", "tests/**")
    other = Project(tmp_path / "other")
    other.write({"tests/test_other.py": PASSING})
    monkeypatch.chdir(other.root)
    done = cli("check", "--db", project.store)
    assert done.code == 0 and "only recorded edits were checked" in done.out


def test_a_mistyped_workspace_does_not_pass(cli):
    with StatePlaneSession.local(workspace=None, workspace_id="ci") as session:
        session.record_test_run("pytest", 1, failures=[failure("t.py::a")])
    assert "(it has: ci)" in cli("check", "--workspace-id", "cj").refusal()
    assert cli("check", "--workspace-id", "ci").code == 1
    assert "Pass --workspace-id" in cli("state").err
