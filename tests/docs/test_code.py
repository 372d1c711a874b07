"""The code of the README and of the pages on rules and the prompt, and the two small examples."""

import asyncio
import json
import re
import subprocess
import sys

from agents import function_tool, set_default_openai_client
from agents.models import _openai_shared
from langchain_anthropic import ChatAnthropic
from langchain_openai import ChatOpenAI

from examples.fix_a_bug.scripted_server import ScriptedServer, call, say
from stateplane import StatePlaneSession
from tests.chat import blocks
from tests.docs.pages import ROOT, code_in, run_python
from tests.openai_agents.rig import client_at
from tests.window.claude_server import Claude, words

FAILING = "test_pricing.py::test_bulk_order"
RUN_TESTS = [[call("shell", command="pytest -q")], [say("One fails.")]]


def sh(command):
    return subprocess.run(command, shell=True, capture_output=True, text=True)


def shell(command: str) -> str:
    """Run a shell command."""
    return sh(command).stdout


def open_failures():
    with StatePlaneSession.local(session_id="fix-pricing") as session:
        return [(failure.test_id, failure.source) for failure in session.state().open_failures]


def test_the_readmes_pytest_lines_print_what_it_shows(project):
    (lines,) = map(str.splitlines, code_in("README.md", "console"))
    printed = "".join(sh(line[2:]).stdout for line in lines if line.startswith("$ "))
    assert all(line in printed for line in lines if not line.startswith("$ "))
    assert open_failures() == [(FAILING, "plugin")]


def test_the_readmes_langgraph_lines(project):
    with ScriptedServer(RUN_TESTS) as server:
        model = ChatOpenAI(model="scripted", base_url=server.url)
        run_python(code_in("README.md", "python")[0], model=model, tools=[shell])
    assert FAILING in blocks(server.requests[1]["messages"])[-1]
    assert open_failures() == [(FAILING, "plugin")]


def test_the_readmes_lines_for_claude_ask_for_a_cache(project, monkeypatch):
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    with Claude([[words("Done.")]] * 2) as server:
        model = ChatAnthropic(model="claude-sonnet-4-5", base_url=server.url, api_key="unused")
        names = run_python(*code_in("README.md", "python")[:2], model=model, tools=[shell])
        names["agent"].invoke({"messages": [("user", "Go on.")]})
    assert ["cache_control" in json.dumps(request) for request in server.requests] == [False, True]


def test_the_readmes_agents_sdk_lines(project, monkeypatch):
    monkeypatch.setattr(_openai_shared, "_default_openai_client", None)
    with ScriptedServer(RUN_TESTS) as server:
        set_default_openai_client(client_at(server.url), use_for_tracing=False)
        try:
            run_python(code_in("README.md", "python")[2], tools=[function_tool(shell)])
        finally:
            asyncio.get_event_loop().close()
            asyncio.set_event_loop(None)
    assert FAILING in json.dumps(server.requests[1]["input"][-1])
    assert open_failures() == [(FAILING, "plugin")]


def test_the_readmes_way_from_the_last_run_to_a_report(project, tmp_path, monkeypatch):
    ran = {"type": "tool_use", "id": "1", "name": "Bash", "input": {"command": "pytest -q"}}
    result = {"type": "tool_result", "tool_use_id": "1", "content": sh("pytest -q").stdout}
    turns = [("user", "Run the tests."), ("assistant", [ran]), ("user", [result])]
    common = {"sessionId": "s", "cwd": str(project.root)}
    records = [
        {**common, "type": role, "uuid": str(n), "message": {"role": role, "content": content}}
        | {"parentUuid": str(n - 1) if n else None}
        for n, (role, content) in enumerate(turns)
    ]
    folder = tmp_path / "claude" / "projects" / re.sub(r"\W|_", "-", str(project.root))
    folder.mkdir(parents=True)
    (folder / "s.jsonl").write_text("".join(f"{json.dumps(record)}\n" for record in records))
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(tmp_path / "claude"))
    monkeypatch.setenv("CODEX_HOME", str(tmp_path / "codex"))
    done = sh(f"set -e\n{code_in('README.md', 'sh')[2]}")
    assert done.returncode == 0, done.stderr
    assert "test_bulk_order" in (project.root / "stateplane-report.html").read_text()


def test_the_readmes_lines_for_a_host(project):
    assert sh(f"set -e\n{code_in('README.md', 'sh')[3]}").returncode == 0
    assert "stateplane" in (project.root / ".claude" / "settings.local.json").read_text()
    assert "Do not edit the tests." in sh("stateplane context").stdout


def test_a_rule_is_checked_as_its_page_says(project):
    session = run_python(*code_in("docs/rules.md", "python"))["session"]
    assert [violation.path for violation in session.state().violations] == ["tests/test_cart.py"]


def test_the_hand_written_loop(project, monkeypatch, capsys):
    turns = [RUN_TESTS[0], [call("stateplane_recall", query="test_bulk_order")], [say("Seen.")]]
    with ScriptedServer(turns) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        run_python(*code_in("docs/prompt.md", "python"))
    _, after_tests, after_recall = (request["messages"] for request in server.requests)
    assert FAILING in blocks(after_tests)[-1]
    assert "Recalled tool output" in after_recall[-1]["content"]
    assert open_failures() == [(FAILING, "plugin")] and server.rejections == []
    assert "tokens" in capsys.readouterr().out


def example(name):
    script = ROOT / "examples" / name / "demo.py"
    return subprocess.run(
        [sys.executable, script], capture_output=True, text=True, check=True
    ).stdout


def test_the_shortest_example_prints_a_request_with_the_rule():
    request = json.loads(example("openai_context_demo"))
    assert "Add no new dependency." in json.dumps(request["input"][0])


def test_the_structured_example_carries_state_across_runs():
    printed = example("openai_structured_coding_state")
    assert "Do not edit tests." in printed and "test_cli_reports_parser_error" in printed
