"""The plugin, the command and `connect` on one real server, as a fleet uses them."""

import json

import pytest

from stateplane import StatePlaneError, StatePlaneSession
from tests.chat import Chat, blocks
from tests.cli.shell import cli
from tests.postgres_server import postgres
from tests.pytest_plugin.project import FAILING, PASSING, XDIST, Project, ids, our_lines

__all__ = ["cli", "postgres"]

TEST = "test_a.py::test_it"


@pytest.fixture
def url(postgres, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return postgres.new_schema()


def connect(url, workspace=None, **options):
    return StatePlaneSession.connect(url, session_id="x", workspace=workspace, **options)


def state(url, **options):
    with connect(url, **options) as session:
        return session.state()


@pytest.mark.parametrize("flags", [(), XDIST], ids=["alone", "xdist"])
def test_the_plugin_the_command_and_an_agent_share_a_session(project, cli, url, postgres, flags):
    project.write({"test_a.py": FAILING})
    assert cli("rule", "Keep the names.", "--db", url, "--session", "x").code == 0
    [line] = our_lines(project.pytest(f"--stateplane-db={url}", *flags))
    assert line.startswith("stateplane: 1 new, 0 fixed")
    assert cli("check", "--db", url).code == 1

    with connect(url) as session:
        chat = Chat(session)
        chat.shell("make", "a rare zebra")
        [context] = blocks(chat.requests[0])
        assert TEST in context and "Keep the names." in context
        project.write({"test_a.py": PASSING})
        project.pytest(*flags, env={"STATEPLANE_DB": url})
        assert TEST in blocks(chat.send())[-1]
        assert ids(session.state().resolved_failures) == [TEST]
        assert cli("state", "--json", "--db", url).json() == session.state().model_dump(mode="json")

    assert "rare zebra" in cli("recall", "zebra", "--db", url).out
    assert [cli(command, "--db", url).code for command in ("check", "verify")] == [0, 0]
    assert not project.store.parent.exists()
    # The plugin records its own command line, which held the URL.
    assert postgres.password not in cli("export", "--db", url).out


def test_every_reading_command_works_and_shows_no_password(cli, url, postgres, tmp_path):
    with connect(url) as session:
        chat = Chat(session)
        chat.shell("make", "a rare zebra")
        chat.send()
        assert postgres.password not in repr(session) + json.dumps(session.shell_env())
    for command in ("context", "receipt", "why make", "state", "log", "diff 0", "sessions"):
        done = cli(*command.split(), "--db", url)
        assert done.code == 0 and done.out and postgres.password not in done.out + done.err
    assert cli("report", "--db", url).code == 0
    page = (tmp_path / "stateplane-report.html").read_text()
    assert "zebra" in page and postgres.password not in page


def test_machines_that_run_at_once_each_keep_their_own_failures(tmp_path, url):
    names, runs = ["a", "b", "c"], []
    for name in names:
        machine = Project(tmp_path / name)
        machine.write({f"test_{name}.py": FAILING})
        runs.append(machine.start(f"--stateplane-db={url}", env={"STATEPLANE_WORKSPACE_ID": name}))
    for run in runs:
        assert "stateplane: 1 new" in run.communicate()[0]
    for name in names:
        assert ids(state(url, workspace_id=name).open_failures) == [f"test_{name}.py::test_it"]


def test_an_agents_shell_logs_in_by_the_password_file(project, url, postgres, tmp_path):
    project.write({"test_a.py": FAILING})
    passwords = tmp_path / "pgpass"
    passwords.touch(0o600)
    passwords.write_text(f"*:*:*:agent:{postgres.password}\n")
    with connect(url, project.root) as session:
        project.pytest(session=None, env={**session.shell_env(), "PGPASSFILE": str(passwords)})
        assert ids(session.state().open_failures) == [TEST]


def test_a_run_during_an_outage_stays_green_and_is_recorded_once(project, url, postgres, tmp_path):
    project.write({"test_a.py": FAILING})
    project.pytest(f"--stateplane-db={url}")
    project.write({"test_a.py": PASSING})
    postgres.stop()
    try:
        result = project.pytest("-Werror", f"--stateplane-db={url}")
    finally:
        postgres.start()
    [line] = our_lines(result)
    assert result.returncode == 0 and "kept for later" in line
    [notes] = (tmp_path / "cache").rglob("*.run1")
    assert postgres.password not in line + notes.read_text()
    for _ in range(2):
        now = state(url)
        assert (ids(now.resolved_failures), len(now.test_runs)) == ([TEST], 2)


def test_an_agent_goes_on_through_an_outage_and_its_calls_are_written_later(
    url, postgres, monkeypatch
):
    monkeypatch.setattr("stateplane_core.store.postgres_pool.RESTART_WAIT_SECONDS", 0.1)
    with connect(url) as session:
        chat = Chat(session)
        chat.shell("make one", "first")
        last, known = chat.send(), len(chat.messages)
        postgres.stop()
        try:
            with pytest.warns(Warning, match="The agent goes on") as warned:
                chat.shell("make two", "second")
                assert chat.send() == [*last, *chat.messages[known:]]
        finally:
            postgres.start()
    assert len(warned) == 1 and postgres.password not in str(warned[0].message)
    assert [action.summary for action in state(url).actions] == ["make one", "make two"]


def test_a_wrong_password_is_one_line_everywhere(project, cli, url, postgres):
    wrong = url.replace(postgres.password, "hunter2")
    project.write({"test_a.py": PASSING})
    result = project.pytest(f"--stateplane-db={wrong}")
    with pytest.raises(StatePlaneError) as raised:
        connect(wrong)
    assert result.returncode == 0 and "hunter2" not in result.stdout + result.stderr
    for line in (*our_lines(result), cli("state", "--db", wrong).refusal(), str(raised.value)):
        assert "password authentication failed" in line and "hunter2" not in line
