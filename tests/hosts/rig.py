"""The real hosts, through the rig in ../shared: a scripted model, and no network but loopback.

This adds three things to its scripts: any tool call, a sub-agent, and a resumed conversation. The
rig starts this file in its namespace in place of its own, and its own check of that still runs.
"""

import importlib.util
import json
import shlex
import sys
from pathlib import Path

import pytest

RIG = Path(__file__).resolve().parents[3] / "shared" / "host_rig.py"


def _rig():
    spec = importlib.util.spec_from_file_location("host_rig", RIG)
    rig = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(rig)
    return rig


def tool(name, namespace=None, **arguments):
    return "shell", {"name": name, "namespace": namespace, "arguments": arguments}


def drive(host, root, prompts, script, compact_after=None, sub_agent=()):
    """Each further prompt resumes the conversation. `sub_agent` is its task and then its steps."""
    if not RIG.is_file():
        pytest.skip("the rig that runs the real hosts is not at ../shared/host_rig.py")
    rig = _rig()
    rig.__file__ = __file__
    try:
        return rig.drive(host, root, [prompts, sub_agent], script, compact_after)
    except rig.Unavailable as reason:
        cannot_run(str(reason))


def cannot_run(reason):
    """They were asked for, so only the rig's absence is an excuse."""
    if RIG.is_file():
        pytest.fail(reason)
    pytest.skip(reason)


def _extend(rig):
    plain = {name: getattr(rig, name) for name in dir(rig)}

    def command(job, url):
        prompts, job["sub_agent"] = job["prompt"]
        (binary, *flags, _, _), env = plain["_command"](job, url)
        again = ["resume", "--last"] if job["host"] == "codex" else ["--continue"]
        runs = [[binary, *flags, *again * bool(at), "--", text] for at, text in enumerate(prompts)]
        return ["sh", "-c", " && ".join(map(shlex.join, runs))], env

    def next_step(job, body):
        # The parent's requests hold the task too, but only in a tool call.
        given = [
            item for item in body.get("messages") or body["input"] if item.get("role") == "user"
        ]
        if job["sub_agent"] and job["sub_agent"][0] in json.dumps(given):
            steps = job["sub_agent"]
            return steps.pop(1) if len(steps) > 1 else ("say", "The sub-agent is done."), 100
        return plain["_next_step"](job, body)

    def stream(name):
        def events(step, n, tokens):
            for event in plain[name](step, n, tokens):
                if isinstance(call := step[1], dict):
                    arguments = json.dumps(call["arguments"])
                    if "content_block" in event:
                        event["content_block"]["name"] = call["name"]
                    elif "partial_json" in event.get("delta", {}):
                        event["delta"]["partial_json"] = arguments
                    elif "item" in event:
                        event["item"] |= {**call, "arguments": arguments}
                yield event

        return events

    rig._command, rig._next_step = command, next_step
    rig._claude_stream, rig._codex_stream = stream("_claude_stream"), stream("_codex_stream")
    return rig


if __name__ == "__main__":
    _extend(_rig())._inside(Path(sys.argv[1]))
