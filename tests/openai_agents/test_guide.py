"""The guide's code blocks, run in order as one program."""

import asyncio
import os
import re
import sys
from pathlib import Path

from agents import set_default_openai_client
from agents.models import _openai_shared

from examples.fix_a_bug.scripted_server import call, say
from tests.openai_agents.rig import CONTEXT, blocks, client_at, headings, outputs

GUIDE = Path(__file__).parents[2] / "docs" / "openai-agents.md"


def test_the_guide_runs_and_does_what_it_says(play, project, monkeypatch, capsys):
    rig = play(
        *(call("shell", command="python -c 'import prices'"), say("Looked.")),
        *(call("shell", command="true"), say("Checked.")),
        *(call("write_file", path="test_pricing.py", content=""), say("I may not.")),
        *(call("review", input="Review it."), say("Fine."), say("Reviewed.")),
        *(say("Seen."), say("Summed up.")),
    )
    monkeypatch.chdir(project.root)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    # So that the default client is put back afterwards.
    monkeypatch.setattr(_openai_shared, "_default_openai_client", None)
    set_default_openai_client(client_at(rig.server.url), use_for_tracing=False)
    program = "\n".join(re.findall(r"```python\n(.*?)```", GUIDE.read_text(), re.DOTALL))
    try:
        exec(compile(program, str(GUIDE), "exec"), {"__name__": "guide"})
    finally:
        asyncio.get_event_loop().close()
        asyncio.set_event_loop(None)

    printed = capsys.readouterr().out
    assert f"Looked.\n{CONTEXT}" in printed and "ran shell" in printed and "sending 2" in printed
    assert len(rig.sent) == 11 and all(headings(items)[0] == CONTEXT for items in rig.sent)
    assert "No module named 'prices'" in blocks(rig.sent[1])[-1]
    assert "Do not edit the tests." in outputs(rig.sent[5])[0]
    assert "test_bulk_order" in (project.root / "test_pricing.py").read_text()
