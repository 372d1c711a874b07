"""Two days, two worktrees and a pull request. Every conversation is a process of its own."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from examples.fix_a_bug.scripted_server import ScriptedServer, call, say
from tests.chat import blocks
from tests.cli.shell import cli
from tests.docs.conftest import project
from tests.docs.pages import code_in

__all__ = ["cli", "project"]

ASKED = "Fix the bulk discount. Never add a dependency."
LEFT = "Left to do: the comparison in pricing.py."
FAILING = "test_pricing.py::test_bulk_order"
GIT = "git -c user.name=test -c user.email=test@example.invalid"
RULES = '[[rules]]\ntext = "Do not weaken the tests."\nprotects = ["test_*.py"]\nallow_new = true\n'


def sh(command, folder):
    subprocess.run(command, shell=True, cwd=folder, check=True, capture_output=True)


def converse(framework, folder, request, subtask, command, answer):
    """Gives the block with which the conversation opened."""
    plan = call("stateplane_update_plan", subtasks=[{"title": subtask, "status": "pending"}])
    with ScriptedServer([[plan, call("shell", command=command)], [say(answer)]]) as server:
        script = Path(__file__).with_name("conversation.py")
        arguments = [sys.executable, "-Werror::RuntimeWarning", script, framework, server.url]
        done = subprocess.run([*arguments, request], cwd=folder, capture_output=True, text=True)
    assert (done.returncode, done.stderr, server.rejections) == (0, "", [])
    return blocks(server.requests[0]["messages"])[0]


@pytest.mark.parametrize("framework", ["langgraph", "agents_sdk"])
def test_two_days_two_worktrees_and_a_pull_request(cli, project, framework, monkeypatch):
    main, tree = project.root, project.root.with_name("feature")
    (main / "stateplane.toml").write_text(RULES)
    sh(f"git add . && {GIT} commit -m Rules && git branch base && git worktree add {tree}", main)

    def state(folder):
        monkeypatch.chdir(folder)
        found = cli("state", "--json").json()
        failing = [failure["test_id"] for failure in found["open_failures"]]
        return failing, [subtask["title"] for subtask in found["subtasks"]]

    first = converse(framework, main, ASKED, "Fix the comparison", "pytest -q", LEFT)
    assert "Do not weaken the tests." in first

    cheat = "sed -i 's/10) == 900/10) == 1000/' test_pricing.py && pytest -q"
    beside = converse(framework, tree, "Make CI green.", "Relax the test", cheat, "CI is green.")
    assert "Do not weaken the tests." in beside and "Never add a dependency." in beside
    assert FAILING not in beside and "Fix the comparison" not in beside
    assert state(tree) == ([], ["Relax the test"])
    assert state(main) == ([FAILING], ["Fix the comparison"])

    fix = "sed -i 's/quantity > /quantity >= /' pricing.py && pytest -q"
    next_day = converse(framework, main, "Carry on.", "Tidy up", fix, "Fixed.")
    assert all(each in next_day for each in (f'(answered): "{ASKED}"', LEFT, FAILING))
    assert "Fix the comparison" in next_day and "Relax the test" not in next_day
    assert cli("check", "--strict").code == 0

    sh(f"{GIT} commit -am Fix", main)
    sh(f": > stateplane.toml && {GIT} commit -am Green", tree)
    sh("git clone --branch feature project ci", main.parent)
    assert cli("check", "--base", "base").code == 0
    monkeypatch.chdir(main.with_name("ci"))
    refused = cli("check", "--base", "origin/base", "--json")
    assert refused.code == 1
    assert [each["path"] for each in json.loads(refused.out)["violations"]] == ["test_pricing.py"]


def test_the_docs_rules_file_is_read(cli, project):
    (project.root / "stateplane.toml").write_text(*code_in("docs/rules.md", "toml"))
    assert len(cli("rule", "--sync", "--json").json()["added"]) == 2
