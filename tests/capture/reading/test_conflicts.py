"""A command that stopped at a conflict is never run again, so another must end its error."""

import subprocess

import pytest

SET_UP = """git init -qb main; git config user.name a; git config user.email a@example.com
echo 1 > a; git add a; git commit -qm first; git checkout -qb other; echo 2 > a
git commit -qam theirs; git checkout -q main; echo 3 > a; git commit -qam ours"""


@pytest.mark.parametrize(
    ("start", "end"),
    [
        ("git merge other", "git commit -m merged"),
        ("git merge other", "git commit -m merged && git log --oneline"),
        ("git pull --no-rebase . other 2>&1", "git merge --abort"),
        ("git pull --rebase . other", "GIT_EDITOR=true git rebase --continue"),
        ("git cherry-pick other", "git commit --no-edit"),
    ],
)
def test_a_conflict_is_an_error_until_it_is_settled(open_session, tmp_path, start, end):
    repository, session = tmp_path / "repository", open_session()
    repository.mkdir()

    def errors_after(command):
        done = subprocess.run(command, shell=True, cwd=repository, capture_output=True, text=True)
        output, code = done.stdout + done.stderr, done.returncode
        session.record_tool_call("bash", {"command": command}, output, exit_code=code)
        return [error.command for error in session.state().command_errors]

    assert errors_after(SET_UP) == []
    assert errors_after(start) == [start.removesuffix(" 2>&1")]
    assert errors_after("echo 4 > a && git add a") == [start.removesuffix(" 2>&1")]
    assert errors_after(end) == []
