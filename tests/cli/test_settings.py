import pytest

from tests.pytest_plugin.project import FAILING, Project

INI = "stateplane_session = ini\nstateplane_db = var/50%.db\n"
TOML = 'stateplane_session = "ini"\nstateplane_db = "var/50%.db"\n'
CONFIGS = [
    ("pytest.ini", f"[pytest]\n{INI}"),
    ("tox.ini", f"[pytest]\n{INI}"),
    ("setup.cfg", f"[tool:pytest]\n{INI}"),
    ("pytest.toml", f"[pytest]\n{TOML}"),
    ("pyproject.toml", f"[tool.pytest]\n{TOML}"),
    ("pyproject.toml", f"[tool.pytest.ini_options]\n{TOML}"),
]


def session_of(cli, *argv):
    return cli(*argv, "--json").json()["session"]


@pytest.mark.parametrize(("name", "text"), CONFIGS)
def test_pytests_ini_keys_hold_from_a_subfolder(cli, project, monkeypatch, name, text):
    project.write({name: text, "sub/pyproject.toml": "[project]\n"})
    monkeypatch.chdir("sub")
    assert session_of(cli, "goal", "g") == "ini"
    assert (project.root / "var" / "50%.db").exists()


@pytest.mark.parametrize("git", [True, False])
def test_it_and_the_plugin_find_one_store(cli, tmp_path, monkeypatch, git):
    project = Project(tmp_path / "p", git=git)
    project.write({"pytest.ini": "[pytest]\n", "deep/er/test_it.py": FAILING})
    monkeypatch.chdir(project.root / "deep" / "er")
    cli("goal", "g", "--session", "x")
    project.pytest()
    state = cli("state", "--json").json()
    assert (len(state["goals"]), len(state["open_failures"])) == (1, 1)


def test_a_flag_outranks_the_environment_which_outranks_ini(cli, project, monkeypatch):
    project.write({"pytest.ini": f"[pytest]\n{INI}"})
    monkeypatch.setenv("STATEPLANE_SESSION", "env")
    monkeypatch.setenv("STATEPLANE_DB", "env.db")
    monkeypatch.setenv("STATEPLANE_WORKSPACE_ID", "tree")
    assert session_of(cli, "goal", "g") == "env"
    assert cli("log", "--json").json()[0]["workspace"] == "tree"
    assert session_of(cli, "goal", "g", "--session", "flag", "--db", "flag.db") == "flag"
    assert sorted(path.name for path in project.root.rglob("*.db")) == ["env.db", "flag.db"]


def test_shared_flags_go_before_or_after_the_command(cli):
    flags = ["--db", "a.db", "--session", "s", "--workspace-id", "w", "--json"]
    cli(*flags, "goal", "g")
    assert cli(*flags, "state").json() == cli("state", *flags).json()
    assert cli(*flags[:4], "state", *flags[4:]).json()["workspace"] == "w"


def test_the_session_is_optional_only_while_there_is_one(cli):
    cli("goal", "g", "--session", "first")
    assert session_of(cli, "goal", "h") == "first"
    cli("goal", "g", "--session", "second")
    for argv in (["state"], ["goal", "i"], ["state", "--session", "third"]):
        assert "(it has: first, second). Pass --session." in cli(*argv).refusal()
    assert [session["id"] for session in cli("sessions", "--json").json()] == ["first", "second"]


def test_broken_settings_matter_only_if_they_are_ours(cli, project):
    project.write({"pyproject.toml": "[broken"})
    assert cli("goal", "g").code == 0
    project.write({"pyproject.toml": f"[tool.pytest\n{TOML}"})
    assert "pyproject.toml" in cli("state").refusal()
