"""One small run in each agent's format: a request, a failing test run, and an answer."""

import json

REQUEST, ANSWER = "Répare le total.", "One test fails."
TEST = "tests/test_cart.py::test_total"
FAILED = f"FAILED {TEST} - assert 1 == 2\n========= 1 failed in 0.01s ========="
PASSED = ".   [100%]\n========= 1 passed in 0.01s ========="
RUN = {"command": "pytest"}
# Of each model call that has usage: all input, the part from the cache, and the output.
INPUT, CACHED, OUTPUT = 1000, 600, 50


class ClaudeLog:
    def __init__(self, folder="/work/shop", session="s-1", **fields):
        self.records, self.last = [], None
        self._fields = {"sessionId": session, "cwd": str(folder), **fields}

    def add(self, kind, **fields):
        uuid = f"{self._fields.get('agentId', 'u')}-{len(self.records)}"
        time = f"2026-01-01T00:00:{len(self.records):02}Z"
        links = {"type": kind, "uuid": uuid, "parentUuid": self.last, "timestamp": time}
        self.records.append({**links, **self._fields, **fields})
        self.last = uuid
        return self

    def user(self, content, **fields):
        return self.add("user", message={"role": "user", "content": content}, **fields)

    def reply(self, *parts):
        """As the host does, it writes each part as a record, and repeats the usage."""
        usage = {"input_tokens": 400, "cache_read_input_tokens": CACHED, "output_tokens": OUTPUT}
        message = {"id": f"msg-{self.last}", "role": "assistant", "usage": usage}
        for part in parts:
            self.add("assistant", message={**message, "content": [part]})
        return self

    def say(self, text):
        return self.reply({"type": "text", "text": text})

    def call(self, name, arguments, output):
        id = f"toolu-{self.last}"
        use = {"type": "tool_use", "id": id, "name": name, "input": arguments}
        self.reply({"type": "text", "text": "Next."}, use)
        return self.user([{"type": "tool_result", "tool_use_id": id, "content": output}])


class CodexLog:
    def __init__(self, folder="/work/shop", id="c-1", **header):
        self.records, self._total = [], 0
        self.add("session_meta", id=id, cwd=str(folder), **{"source": "cli", **header})

    def add(self, kind, **payload):
        time = f"2026-01-01T00:00:{len(self.records):02}Z"
        self.records.append({"timestamp": time, "type": kind, "payload": payload})
        return self

    def user(self, text):
        content = [{"type": "input_text", "text": text}]
        return self.add("response_item", type="message", role="user", content=content)

    def say(self, text):
        content = [{"type": "output_text", "text": text}]
        return self.add("response_item", type="message", role="assistant", content=content)._usage()

    def call(self, command, output, code=1):
        id, arguments = f"call-{len(self.records)}", json.dumps({"cmd": command})
        call = {"type": "function_call", "name": "exec_command", "arguments": arguments}
        self.add("response_item", **call, call_id=id)._usage()
        output = f"Wall time: 0.1 seconds\nProcess exited with code {code}\nOutput:\n{output}"
        return self.add("response_item", type="function_call_output", call_id=id, output=output)

    def _usage(self):
        """The host writes the same counts more than once."""
        self._total += INPUT
        last = {"input_tokens": INPUT, "cached_input_tokens": CACHED, "output_tokens": OUTPUT}
        info = {"last_token_usage": last, "total_token_usage": {"input_tokens": self._total}}
        for _ in range(2):
            self.add("event_msg", type="token_count", info=info)
        return self


def claude():
    return ClaudeLog().user(REQUEST).call("Bash", RUN, FAILED).say(ANSWER).records


def codex():
    return CodexLog().user(REQUEST).call("pytest", FAILED).say(ANSWER).records


def first_codex():
    """Bare items, with no usage."""
    header = {"id": "c-0", "timestamp": "2025-05-01T00:00:00Z", "instructions": None}
    items = [record["payload"] for record in codex() if record["type"] == "response_item"]
    items[1] |= {"name": "shell", "arguments": json.dumps({"command": ["bash", "-lc", "pytest"]})}
    items[2]["output"] = json.dumps({"output": FAILED, "metadata": {"exit_code": 1}})
    return [header, {"record_type": "state"}, *items]


def pi():
    usage = {"input": INPUT - CACHED, "cacheRead": CACHED, "output": OUTPUT}
    use = {"type": "toolCall", "id": "t1", "name": "bash", "arguments": RUN}
    result = {"toolCallId": "t1", "toolName": "bash", "isError": True}
    messages = [
        {"role": "user", "content": REQUEST},
        {"role": "assistant", "content": [use], "usage": usage},
        {"role": "toolResult", "content": [{"type": "text", "text": FAILED}], **result},
        {"role": "assistant", "content": [{"type": "text", "text": ANSWER}], "usage": usage},
    ]
    entries = [pi_entry(f"e{at + 1}", at and f"e{at}", each) for at, each in enumerate(messages)]
    return [{"type": "session", "id": "p-1", "cwd": "/work/shop"}, *entries]


def pi_entry(id, parent, message):
    return {"type": "message", "id": id, "parentId": parent or None, "message": message}


def gemini_lines():
    tokens = {"input": INPUT, "cached": CACHED, "output": OUTPUT}
    use = {"id": "t1", "name": "run_shell_command", "args": RUN}
    result = [{"functionResponse": {"id": "t1", "response": {"output": FAILED}}}]
    reply = {"id": "m2", "type": "gemini", "content": "", "tokens": tokens}
    return [
        {"sessionId": "g-1", "projectHash": "0"},
        {"id": "m1", "type": "user", "content": [{"text": REQUEST}]},
        {**reply, "toolCalls": [use]},
        {**reply, "toolCalls": [{**use, "status": "success", "result": result}]},
        {"id": "m3", "type": "gemini", "content": ANSWER, "tokens": tokens},
    ]


def gemini():
    header, request, _, *replies = gemini_lines()
    return {**header, "messages": [request, *replies]}


def opencode():
    tokens = {"input": INPUT - CACHED, "output": OUTPUT, "cache": {"read": CACHED}}
    state = {"status": "completed", "input": RUN, "output": FAILED, "metadata": {"exit": 1}}
    parts = [
        ("user", {"type": "text", "text": REQUEST}),
        ("assistant", {"type": "tool", "callID": "t1", "tool": "bash", "state": state}),
        ("assistant", {"type": "text", "text": ANSWER}),
    ]
    messages = [
        {"info": {"id": f"m{at}", "role": role, "tokens": tokens}, "parts": [part]}
        for at, (role, part) in enumerate(parts)
    ]
    return {"info": {"id": "o-1", "directory": "/work/shop"}, "messages": messages}


def mini():
    usage = {"prompt_tokens": INPUT, "completion_tokens": OUTPUT}
    extra = {"response": {"usage": {**usage, "prompt_tokens_details": {"cached_tokens": CACHED}}}}
    messages = [
        {"role": "system", "content": "You can use a shell."},
        {"role": "user", "content": REQUEST},
        {"role": "assistant", "content": "First.\n```bash\npytest\n```", "extra": extra},
        {"role": "user", "content": f"<returncode>1</returncode>\n<output>\n{FAILED}\n</output>"},
        {"role": "assistant", "content": ANSWER, "extra": extra},
    ]
    return {"trajectory_format": "mini-swe-agent-1", "messages": messages}


def atif():
    metrics = {"prompt_tokens": INPUT, "cached_tokens": CACHED, "completion_tokens": OUTPUT}
    call = {
        "tool_calls": [{"tool_call_id": "t1", "function_name": "bash", "arguments": RUN}],
        "observation": {"results": [{"source_call_id": "t1", "content": FAILED}]},
    }
    steps = [
        {"source": "user", "message": REQUEST},
        {"source": "agent", "message": "", "metrics": metrics, **call},
        {"source": "agent", "message": ANSWER, "metrics": metrics},
    ]
    return {"schema_version": "ATIF-v1.5", "session_id": "a-1", "steps": steps}


def anthropic():
    use = {"type": "tool_use", "id": "t1", "name": "Bash", "input": RUN}
    result = {"type": "tool_result", "tool_use_id": "t1", "content": FAILED}
    texts = ["<system-reminder>Be brief.</system-reminder>", REQUEST]
    messages = [
        {"role": "user", "content": [{"type": "text", "text": text} for text in texts]},
        {"role": "assistant", "content": [use]},
        {"role": "user", "content": [result]},
        {"role": "assistant", "content": ANSWER},
    ]
    return {"model": "m", "messages": messages}


BY_LINE = [claude, codex, first_codex, pi, gemini_lines]
DOCUMENTS = [gemini, opencode, mini, atif, anthropic]


def text_of(log):
    if isinstance(log, dict):
        return json.dumps(log, indent=2, ensure_ascii=False)
    return "".join(f"{json.dumps(record, ensure_ascii=False)}\n" for record in log)


def save(path, log):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text_of(log), "utf-8")
    return path
