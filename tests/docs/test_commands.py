import re

from stateplane.cli.commands import COMMANDS, EVERYWHERE
from tests.docs.pages import ROOT


def test_the_table_of_commands_has_every_command_and_flag_and_no_other():
    page = (ROOT / "docs/cli.md").read_text("utf-8")
    table = page.partition("## Commands")[2].partition("\n## ")[0]
    listed = {}
    for cell in re.findall(r"^\| (`.*?) \|", table, re.MULTILINE):
        for usage in re.findall(r"`(.*?)`", cell):
            listed.setdefault(usage.split()[0], set()).update(re.findall(r"--[\w-]+", usage))
    shared = {flag for flag, _ in EVERYWHERE}
    assert {name: flags - shared for name, flags in listed.items()} == {
        name: {flag for flag, _ in command.arguments if flag.startswith("--")}
        for name, command in COMMANDS.items()
    }
    assert all(f"`{flag}" in page for flag in shared)
