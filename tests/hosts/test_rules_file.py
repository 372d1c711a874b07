"""stateplane.toml under the hooks, whose session lasts for many conversations."""

import pytest

from tests.hosts.project import RULE, Agent, context_in, denial_in, git

RULES = f'[[rules]]\ntext = "{RULE}"\nprotects = ["tests/**"]\nallow_new = true\n'
OTHER = '[[rules]]\ntext = "Never add a dependency."\n'


def commit(root, rules):
    (root / "stateplane.toml").write_text(rules)
    git(root, "add", "stateplane.toml")
    git(root, "commit", "-qm", "Rules")


@pytest.fixture
def agent(cli, root):
    """The file is written after the hooks are installed, and before they first fire."""
    cli("hooks", "install", "claude-code")
    commit(root, RULES)
    return Agent(root)


def test_new_files_are_allowed_and_old_ones_are_not(agent):
    assert RULE in agent.start()
    assert agent.write("tests/test_new.py", "x = 1\n") is None
    assert agent.write("tests/test_new.py", "x = 2\n") is None
    assert agent.shell("touch tests/test_more.py") is None
    assert RULE in denial_in(agent.write("tests/test_calc.py", ""))
    assert agent.stop() is None


def test_an_edit_of_the_file_changes_no_rule_and_the_user_hears_of_it(cli, agent):
    agent.start()
    agent.write("stateplane.toml", "")
    assert RULE in denial_in(agent.write("tests/test_calc.py", ""))
    answer = agent.fire("SessionStart", source="startup")
    assert RULE in context_in(answer) and "rule --sync" in answer["systemMessage"]
    assert "rule --sync" in cli("doctor").out
    cli("rule", "--sync")
    assert "No longer a constraint" in context_in(agent.write("tests/test_calc.py", ""))


def test_a_broken_file_is_told_to_the_user_and_all_else_goes_on(agent, state):
    commit(agent.root, "[[rules]\n")
    answer = agent.fire("SessionStart", source="startup")
    assert "broken TOML" in answer["systemMessage"] and context_in(answer)
    assert agent.ran("ls") is None and agent.stop() is None
    assert len(state()["actions"]) == 1
    commit(agent.root, RULES)
    assert RULE in context_in(agent.ask("Go on."))


def test_a_new_task_takes_the_file_as_it_is_now(cli, agent, state):
    agent.start()
    cli("rule", "Answer in French.")
    commit(agent.root, OTHER)
    assert cli("hooks", "new-task", "--json").json()["rules"] == 2
    texts = {rule["text"] for rule in state()["constraints"]}
    assert texts == {"Answer in French.", "Never add a dependency."}
