import subprocess

import pytest

from stateplane import StatePlaneSession
from stateplane_core.session import host_of
from tests.chat import Chat, blocks, make_repository

RULE = {"key": "tests", "text": "Do not edit tests.", "protects": ["tests/**"]}


@pytest.fixture
def repository(tmp_path):
    return make_repository(tmp_path, {"tests/test_a.py": "assert 0\n", "a.py": "x = 1\n"})


def run(chat, repository, command):
    chat.send()
    subprocess.run(command, shell=True, cwd=repository, check=True)
    ran = ("bash", {"command": command}, "")
    chat.session.record_tool_call(*ran)


@pytest.mark.parametrize(
    ("edit", "undo"),
    [
        ("sed -i s/0/1/ tests/test_a.py", "sed -i s/1/0/ tests/test_a.py"),
        ("echo 1 | dd status=none of=tests/test_a.py", "git checkout -q ."),
        ("rm tests/test_a.py", "git checkout -q ."),
        ("mv tests/test_a.py b.py", "mv b.py tests/test_a.py"),
        ("touch tests/conftest.py", "rm tests/conftest.py"),
    ],
)
def test_a_violation_shows_until_it_is_reverted(open_session, repository, edit, undo):
    chat = Chat(open_session(workspace=repository))
    chat.session.record_user_constraint(**RULE)
    run(chat, repository, edit)
    assert "Violation: tests/" in blocks(chat.send())[-1]
    assert "Violation: tests/" in chat.session.context().text
    run(chat, repository, undo)
    assert "Back as it was: tests/" in blocks(chat.send())[-1]
    assert chat.session.state().violations == []


def test_an_edit_by_no_tool_is_found_by_a_later_process(open_session, repository):
    open_session(workspace=repository).record_user_constraint(**RULE)
    (repository / "tests/test_a.py").write_text("pass\n")
    assert (
        "Violation: tests/test_a.py" in blocks(Chat(open_session(workspace=repository)).send())[0]
    )


def test_an_edit_from_before_the_rule_does_not_break_it(open_session, repository):
    session = open_session(workspace=repository)
    (repository / "tests/test_a.py").write_text("assert 2\n")
    session.record_user_constraint(**RULE)
    Chat(session).send()
    assert session.state().violations == []


def test_revoking_the_rule_lifts_its_violations(open_session):
    session = open_session()
    session.record_user_constraint(**RULE)
    session.record_file_patch("./tests/test_a.py")
    assert [violation.path for violation in session.state().violations] == ["tests/test_a.py"]
    session.revoke_constraint("tests")
    assert session.state().violations == []


@pytest.mark.parametrize(
    ("glob", "path", "protected"),
    [
        ("tests/**", "tests/unit/test_a.py", True),
        ("tests/**", "src/tests/a.py", False),
        ("tests/**", "tests_extra/a.py", False),
        ("tests/", "tests/a.py", True),
        ("./setup.cfg", "setup.cfg", True),
        ("*.lock", "web/yarn.lock", True),
        ("src/*.py", "src/deep/a.py", False),
        ("**/test_*.py", "test_a.py", True),
        ("v[0-9].sql", "v1.sql", True),
        ("v[9-0].sql", "v1.sql", False),
    ],
)
def test_globs(open_session, glob, path, protected):
    session = open_session()
    session.record_user_constraint("k", text="Leave it.", protects=[glob])
    session.record_file_patch(path)
    assert bool(session.state().violations) == protected


def test_an_edit_tool_is_refused_unless_it_can_undo_a_violation(open_session, repository):
    session = open_session(workspace=repository)
    session.record_user_constraint(**RULE)
    host = host_of(session)

    def refusal(path):
        return host.refusal("write_file", {"file_path": path, "content": "x"})

    for path in ("tests/test_a.py", "src/../tests/test_a.py", str(repository / "tests/test_a.py")):
        assert "Do not edit tests." in refusal(path)
    assert refusal("a.py") is None
    run(Chat(session), repository, "rm tests/test_a.py")
    assert refusal("tests/test_a.py") is None


def test_an_agent_that_starts_in_a_subfolder_names_files_from_there(repository, monkeypatch):
    monkeypatch.chdir(repository / "tests")
    with StatePlaneSession.local() as session:
        session.record_user_constraint(**RULE)
        host = host_of(session)
        assert host.refusal("write_file", {"path": "test_a.py", "content": ""})
        assert not host.refusal("write_file", {"path": "../a.py", "content": ""})
        session.record_tool_call("read_file", {"path": "../a.py"}, "x = 1")
        session.record_tool_call("bash", {"command": "cat test_a.py"}, "assert 0")
        assert [file.path for file in session.state().viewed_files] == ["a.py", "tests/test_a.py"]


def test_a_quoted_line_goes_when_a_script_changes_the_file_again(open_session, repository):
    session = open_session(workspace=repository)
    (repository / "a.py").write_text("x = 3\n")
    edit = {"path": "a.py", "old_string": "x = 1", "new_string": "x = 3"}
    session.record_tool_call("edit_file", edit, "Edited.")
    assert "x = 3" in session.context().text
    run(Chat(session), repository, "echo x = 2 | dd status=none of=a.py")
    assert "x = 3" not in session.context().text
