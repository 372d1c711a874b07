"""A hand-written agent loop with a scripted model, and checks on the requests that it sends."""

import copy
import json
import re
import subprocess

from stateplane_core.session import engine_of
from stateplane_core.transcript.parts import text_in

_BEFORE_BLOCK = re.compile("\n\n(?=STATEPLANE )")


class Chat:
    def __init__(self, session, task="Fix the parser.", system="You are a coding agent."):
        self.session = session
        self.messages = [{"role": "system", "content": system}, {"role": "user", "content": task}]
        self.requests = []
        self.calls = 0

    def send(self):
        self.requests.append(self.session.prepare_messages(self.messages))
        return self.requests[-1]

    def step(self, *calls):
        """One model call, answered with these (name, arguments, output) calls."""
        self.send()
        ids = [f"call_{self.calls + offset}" for offset in range(len(calls))]
        self.calls += len(calls)
        self.messages.append(
            assistant(*((id, *call[:2]) for id, call in zip(ids, calls, strict=True)))
        )
        self.messages += [tool(id, call[2]) for id, call in zip(ids, calls, strict=True)]

    def shell(self, command, output=""):
        self.step(("bash", {"command": command}, output))

    def busy(self, steps, lines=20):
        for _ in range(steps):
            number = self.calls
            output = "\n".join(f"entry {number}-{line} of the listing" for line in range(lines))
            self.shell(f"ls folder{number}", output)

    def answer(self, text, then=None):
        self.send()
        self.messages.append({"role": "assistant", "content": text})
        if then:
            self.messages.append({"role": "user", "content": then})

    def fork(self, length=None, session=None):
        other = Chat(session or self.session)
        other.messages, other.calls = copy.deepcopy(self.messages[:length]), self.calls
        return other


def assistant(*calls, content=None):
    tool_calls = [
        {"id": id, "type": "function", "function": {"name": name, "arguments": json.dumps(given)}}
        for id, name, given in calls
    ]
    return {"role": "assistant", "content": content, "tool_calls": tool_calls}


def tool(id, content):
    return {"role": "tool", "tool_call_id": id, "content": content}


def text_of(request):
    return "\n".join(m["content"] for m in request if isinstance(m.get("content"), str))


def blocks(request, kind=""):
    """Ours, whether they are messages or follow a result."""
    texts = (m["content"] for m in request if m["role"] in ("user", "tool"))
    parts = (part for text in texts for part in _BEFORE_BLOCK.split(text_in(text)))
    return [part for part in parts if part.startswith(f"STATEPLANE {kind}")]


def is_ours(message):
    return message["role"] == "user" and bool(blocks([message]))


def bare(request):
    """Without our blocks."""
    return [
        {**m, "content": _BEFORE_BLOCK.split(m["content"])[0]} if blocks([m]) else m
        for m in request
        if not is_ours(m)
    ]


def extends(request, earlier):
    return request[: len(earlier)] == earlier


def logged(session, kind):
    return [event for event in engine_of(session).journal.events() if event.type == kind]


def unpaired(messages):
    """Calls with no result right after their message, and results with no call right before."""
    faults, waiting = [], []
    for message in [*messages, {"role": "user"}]:
        if message["role"] != "tool":
            faults += waiting
            waiting = [call["id"] for call in message.get("tool_calls") or []]
        elif message["tool_call_id"] in waiting:
            waiting.remove(message["tool_call_id"])
        else:
            faults.append(message["tool_call_id"])
    return faults


def failure(test_id, message="assert 1 == 2", **more):
    return {"test_id": test_id, "error_type": "AssertionError", "message": message, **more}


def make_repository(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for command in (["init", "-q"], ["add", "."], [*identity, "commit", "-qm", "Start"]):
        subprocess.run(["git", *command], cwd=folder, check=True)
    return folder
