"""The guide's code blocks, run in order as one program."""

import os
import re
import sys
from pathlib import Path

from examples.fix_a_bug.scripted_server import ScriptedServer, call, say
from stateplane import StatePlaneSession
from tests.chat import blocks, text_of
from tests.langgraph_adapter.agents import DONE, decide, sent

GUIDE = Path(__file__).parents[2] / "docs" / "langgraph.md"


def test_the_guide_runs_and_does_what_it_says(project, monkeypatch, capsys):
    turns = [
        *([call("shell", command="python -c 'import prices'")], [say("Looked.")]),
        *(decide("Round down"), DONE),
        *([call("shell", command="true")], DONE),
        *([call("execute", command="pytest -q")], DONE),
        *([call("write_file", path="test_pricing.py", content="")], DONE),
        DONE,
    ]
    program = "\n".join(re.findall(r"```python\n(.*?)```", GUIDE.read_text(), re.DOTALL))
    monkeypatch.chdir(project.root)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.setenv("OPENAI_API_KEY", "unused")
    monkeypatch.setenv("ANTHROPIC_API_KEY", "unused")
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    with ScriptedServer(turns) as server:
        monkeypatch.setenv("OPENAI_API_BASE", server.url)
        exec(compile(program, str(GUIDE), "exec"), {"__name__": "guide"})

    requests = sent(server)
    assert "Looked.\nSTATEPLANE CONTEXT" in capsys.readouterr().out
    assert len(requests) == len(turns) and all(blocks(r, "CONTEXT") for r in requests)
    assert "No module named 'prices'" in blocks(requests[1])[-1]
    assert "Round down" in blocks(requests[4])[0]
    assert "test_pricing.py was not changed" in text_of(requests[9])
    assert "Round down" not in text_of(requests[10])
    with StatePlaneSession.local(session_id="fix-pricing") as session:
        assert [failure.source for failure in session.state().open_failures] == ["plugin"]
