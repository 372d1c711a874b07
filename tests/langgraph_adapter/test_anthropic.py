"""The real ChatAnthropic, against a loopback server."""

from itertools import pairwise

import pytest
from langchain_anthropic import ChatAnthropic

from examples.fix_a_bug.scripted_server import ScriptedServer
from tests.langgraph_adapter.agents import shell, task, with_middleware

STEPS = 9


class ScriptedClaude(ScriptedServer):
    def answer(self, path, request):
        self.requests.append(request)
        step = len(self.requests)
        thinking = {"type": "thinking", "thinking": f"Step {step}.", "signature": f"signed-{step}"}
        use = {"type": "tool_use", "id": f"toolu_{step}", "name": "shell"}
        action = {**use, "input": {"command": f"ls folder{step}"}}
        return {
            "id": f"msg_{step}",
            "type": "message",
            "role": "assistant",
            "model": request["model"],
            "content": [thinking, action if step <= STEPS else {"type": "text", "text": "Done."}],
            "stop_reason": "tool_use" if step <= STEPS else "end_turn",
            "usage": {"input_tokens": 1, "output_tokens": 1},
        }


def parts(request):
    """A string is the short form of one text part."""
    for message in request["messages"]:
        content = message["content"]
        for part in [{"type": "text", "text": content}] if isinstance(content, str) else content:
            yield message["role"], part


@pytest.mark.parametrize("output_version", ["v0", "v1"])
def test_claude_gets_well_formed_requests_and_no_thinking_whose_history_has_changed(
    open_session, monkeypatch, output_version
):
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    with ScriptedClaude([]) as server:
        model = ChatAnthropic(
            model="claude-sonnet-4-5",
            base_url=server.url,
            api_key="unused",
            max_tokens=4_000,
            thinking={"type": "enabled", "budget_tokens": 1_024},
            output_version=output_version,
        )
        session = open_session(history_tokens=900)
        agent = with_middleware(model, [shell], session, system_prompt="Be careful.")
        result = agent.invoke(task())

    histories = [list(parts(request)) for request in server.requests]
    signatures_sent = 0
    for request, history in zip(server.requests, histories, strict=True):
        assert request["system"] == "Be careful."
        roles = [message["role"] for message in request["messages"]]
        assert roles == ["user", "assistant"] * (len(roles) // 2) + ["user"]
        for (_, part), (_, following) in pairwise(history):
            if part["type"] == "tool_use":
                assert following["tool_use_id"] == part["id"]
        for place, (_, part) in enumerate(history):
            if part["type"] == "thinking":
                signatures_sent += 1
                assert history[:place] == histories[int(part["signature"].split("-")[1]) - 1]
    assert signatures_sent > STEPS / 2
    assert "STATEPLANE DIGEST" in repr(histories[-1])
    assert all(f"signed-{step}" in repr(result) for step in range(1, STEPS + 2))
