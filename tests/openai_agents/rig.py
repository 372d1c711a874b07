"""The real SDK and the real client, against the scripted server."""

import asyncio
import re
import ssl
import subprocess
from pathlib import Path

from agents import (
    Agent,
    ApplyPatchResult,
    OpenAIChatCompletionsModel,
    OpenAIResponsesModel,
    Runner,
    ShellCallOutcome,
    ShellCommandOutput,
    ShellResult,
    apply_diff,
    function_tool,
)
from openai import AsyncOpenAI, DefaultAsyncHttpxClient

from examples.fix_a_bug.scripted_server import call
from stateplane_core.session import engine_of
from stateplane_core.transcript.parts import text_in

TASK = "Fix the discount."
CONTEXT, UPDATE = "STATEPLANE CONTEXT", "STATEPLANE UPDATE"
FIX = "@@\n-    if quantity > BULK_QUANTITY:\n+    if quantity >= BULK_QUANTITY:\n"
_BEFORE_BLOCK = re.compile("\n\n(?=STATEPLANE )")
# Loading the system's certificates for each client would be most of a test's time.
_NO_CERTIFICATES = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


def client_at(url):
    http = DefaultAsyncHttpxClient(verify=_NO_CERTIFICATES, trust_env=False)
    return AsyncOpenAI(base_url=url, api_key="unused", http_client=http, max_retries=0)


def model_at(url, api="responses"):
    kind = OpenAIResponsesModel if api == "responses" else OpenAIChatCompletionsModel
    return kind("scripted", client_at(url))


class Rig:
    def __init__(self, server, api):
        self.server = server
        self.model = model_at(server.url, api)

    def agent(self, *tools, name="coder", **options):
        return Agent(name, instructions="Work.", model=self.model, tools=list(tools), **options)

    @property
    def sent(self):
        return [body.get("input", body.get("messages")) for body in self.server.requests]


def run(agent, hooks, task=TASK, *, how="run", with_config=True, config=None, **options):
    config = hooks.run_config(config) if hooks and with_config else config
    options = {"hooks": hooks, "run_config": config, "max_turns": 50, **options}

    async def streamed():
        result = Runner.run_streamed(agent, task, **options)
        async for _ in result.stream_events():
            pass
        return result

    if how == "run_sync":
        try:
            return Runner.run_sync(agent, task, **options)
        finally:
            asyncio.get_event_loop().close()
            asyncio.set_event_loop(None)
    return asyncio.run(streamed() if how == "run_streamed" else Runner.run(agent, task, **options))


def _texts(item):
    if item.get("type") == "shell_call_output":
        return [entry[name] for entry in item["output"] for name in ("stdout", "stderr")]
    is_ours = item.get("role") in ("user", "tool") or "output" in item
    return [text_in(item.get("content") or item.get("output"))] if is_ours else []


def blocks(items):
    """Ours, whether they are messages or follow a result."""
    parts = (part for item in items for text in _texts(item) for part in _BEFORE_BLOCK.split(text))
    return [part for part in parts if part.startswith("STATEPLANE ")]


def headings(items):
    return [text.partition("\n")[0] for text in blocks(items)]


def outputs(items):
    """Without our blocks."""
    found = [item["output"] for item in items if item.get("type", "").endswith("_call_output")]
    return [_BEFORE_BLOCK.split(each)[0] if isinstance(each, str) else each for each in found]


def events(session, kind):
    return [event for event in engine_of(session).settled().events() if event.type == kind]


def recorded(session):
    return [event.payload for event in events(session, "tool_called")]


def names(session):
    return [called.name for called in recorded(session)]


@function_tool
def look(topic: str) -> str:
    return "\n".join(f"{topic} fact {number}" for number in range(60))


def looks(count, prefix="topic"):
    return [call("look", topic=f"{prefix}{number}") for number in range(count)]


def shell_call(*commands, **action):
    return {"type": "shell_call", "status": "completed", "action": {"commands": commands, **action}}


def local_shell_call(*argv):
    action = {"type": "exec", "command": argv, "env": {}}
    return {"type": "local_shell_call", "status": "completed", "action": action}


def patch_call(path, diff=FIX):
    operation = {"type": "update_file", "path": path, "diff": diff}
    return {"type": "apply_patch_call", "status": "completed", "operation": operation}


def custom_call(name, text):
    return {"type": "custom_tool_call", "name": name, "input": text}


def executor_in(folder):
    def one(command):
        done = subprocess.run(command, shell=True, cwd=folder, capture_output=True, text=True)
        outcome = ShellCallOutcome("exit", done.returncode)
        return ShellCommandOutput(done.stdout, done.stderr, outcome, command)

    return lambda request: ShellResult([one(c) for c in request.data.action.commands])


class Editor:
    def __init__(self, folder):
        self.folder = Path(folder)

    def update_file(self, operation):
        file = self.folder / operation.path
        if not file.exists():
            return ApplyPatchResult("failed", f"Looked for {operation.path}.")
        file.write_text(apply_diff(file.read_text(), operation.diff))
        return ApplyPatchResult("completed", f"Updated {operation.path}.")
