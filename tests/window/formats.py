"""One scripted conversation, written in each of the three formats and read back from it."""

import json

from tests.chat import assistant, tool


class ChatFormat:
    def step(self, calls, thought):
        message = {**assistant(*(call[:3] for call in calls)), "reasoning_content": thought}
        return [message, *(tool(id, output) for id, _, _, output in calls)]

    def tokens(self, message):
        """What a message holds, in order: ("call", id), ("result", id) and (role, text)."""
        if message["role"] == "tool":
            return [("result", message["tool_call_id"])]
        calls = message.get("tool_calls") or []
        for call in calls:
            assert isinstance(json.loads(call["function"]["arguments"]), dict)
        return [("call", call["id"]) for call in calls] or [(message["role"], message["content"])]


class ResponsesFormat:
    def step(self, calls, thought):
        summary = [{"type": "summary_text", "text": thought}]
        return [
            {"type": "reasoning", "id": f"rs_{calls[0][0]}", "summary": summary},
            *(
                {
                    "type": "function_call",
                    "call_id": id,
                    "name": name,
                    "arguments": json.dumps(given),
                }
                for id, name, given, _ in calls
            ),
            *({"type": "function_call_output", "call_id": c[0], "output": c[3]} for c in calls),
        ]

    def tokens(self, message):
        if "role" in message:
            return [(message["role"], message["content"])]
        if message["type"] == "reasoning":
            return [("reasoning", message["id"].removeprefix("rs_"))]
        return [("call" if message["type"] == "function_call" else "result", message["call_id"])]


class AnthropicFormat:
    def step(self, calls, thought):
        uses = [{"type": "tool_use", "id": c[0], "name": c[1], "input": c[2]} for c in calls]
        results = [{"type": "tool_result", "tool_use_id": c[0], "content": c[3]} for c in calls]
        thinking = {"type": "thinking", "thinking": thought, "signature": "sealed"}
        return [
            {"role": "assistant", "content": [thinking, *uses]},
            {"role": "user", "content": results},
        ]

    def tokens(self, message):
        if isinstance(message["content"], str):
            return [(message["role"], message["content"])]
        return [
            ("call", part["id"]) if part["type"] == "tool_use" else ("result", part["tool_use_id"])
            for part in message["content"]
            if part["type"] != "thinking"
        ]


FORMATS = {"chat": ChatFormat(), "responses": ResponsesFormat(), "anthropic": AnthropicFormat()}


def check_pairs(tokens):
    """Each call has its result before anything else is said, and each reasoning item its call."""
    waiting = []
    for (kind, value), following in zip(tokens, [*tokens[1:], None], strict=True):
        if kind == "call":
            waiting.append(value)
        elif kind == "result":
            waiting.remove(value)
        else:
            assert not waiting
            assert kind != "reasoning" or following == ("call", value)
    assert not waiting
