"""A loopback stand-in for Anthropic's Messages API, as strict as the strictest Claude."""

import json
from itertools import groupby, pairwise

from examples.fix_a_bug.scripted_server import ScriptedServer
from examples.fix_a_bug.scripted_server.server import Rejected

_FIELDS = {
    "text": {"text", "citations"},
    "thinking": {"thinking", "signature"},
    "tool_use": {"id", "name", "input", "caller"},
    "tool_result": {"tool_use_id", "content", "is_error"},
}
_STREAMED = {"text": "text", "thinking": "thinking", "compaction": "content"}


def use(name, **given):
    return {"type": "tool_use", "name": name, "input": given}


def words(text):
    return {"type": "text", "text": text}


def turns_in(request):
    """As (role, parts). Neighbours with one role are one turn, and a string is one text part."""
    by_role = groupby(request["messages"], lambda message: message["role"])
    return [(role, [p for m in run for p in _parts(m["content"])]) for role, run in by_role]


def parts_in(request, kind=None):
    return [p for _, parts in turns_in(request) for p in parts if kind in (None, p["type"])]


class Claude(ScriptedServer):
    """A turn of the script is a list of content blocks. Each reply starts with signed thinking."""

    def __init__(self, script):
        super().__init__(script)
        self.url = self.url.removesuffix("/v1")
        # For each signature, what came before it: the thinking, and everything else.
        self._signed = {}

    def answer(self, path, request):
        self.requests.append(request)
        if fault := _ill_formed(turns_in(request)) or self._thinking_fault(request):
            self.rejections.append(fault)
            raise Rejected(fault)
        number = len(self._signed)
        signature = f"signed-{number}"
        earlier = [part["signature"] for part in parts_in(request, "thinking")]
        self._signed[signature] = earlier[-1:], _prefix(request, parts_in(request))
        content = [{"type": "thinking", "thinking": f"Step {number}.", "signature": signature}]
        for place, part in enumerate(self._script[number]):
            own_id = {"id": f"toolu_{number}_{place}"} if part["type"] == "tool_use" else {}
            content.append({**own_id, **part})
        has_calls = any(part["type"] == "tool_use" for part in content)
        cached = {"cache_read_input_tokens": 900, "cache_creation_input_tokens": 90}
        reply = {
            "id": f"msg_{number}",
            "type": "message",
            "role": "assistant",
            "model": request["model"],
            "content": content,
            "stop_reason": "tool_use" if has_calls else "end_turn",
            "usage": {"input_tokens": 10, "output_tokens": 5, **cached},
        }
        return _events(reply) if request.get("stream") else reply

    def _thinking_fault(self, request):
        parts, before = parts_in(request), []
        for place, part in enumerate(parts):
            if part["type"] == "thinking":
                follows, prefix = self._signed[part["signature"]]
                if prefix != _prefix(request, parts[:place]):
                    return f"{part['signature']} was signed over other messages or tools"
                if before and before != follows:
                    return f"the thinking before {part['signature']} is not what it was"
                before = [part["signature"]]
        return None


def _parts(content):
    parts = [words(content)] if isinstance(content, str) else content
    return [{k: v for k, v in p.items() if k != "cache_control" and v is not None} for p in parts]


def _prefix(request, parts):
    tools = _parts(request.get("tools") or [])
    rest = [
        {**part, "content": _parts(part["content"])} if part["type"] == "tool_result" else part
        for part in parts
        if part["type"] != "thinking"
    ]
    return json.dumps([_parts(request.get("system") or []), tools, rest], sort_keys=True)


def _ill_formed(turns):
    running = set()
    for (_, before), (role, parts) in pairwise([("assistant", []), *turns]):
        if role not in ("user", "assistant") or not parts or words("") in parts:
            return f"a {role} turn is empty or out of place"
        for part in parts:
            if extra := part.keys() - {"type"} - _FIELDS.get(part["type"], part.keys()):
                return f"a {part['type']} part has {extra}"
            if part["type"] == "server_tool_use":
                running.add(part["id"])
            elif part["type"].endswith("_tool_result"):
                if part["tool_use_id"] not in running:
                    return f"the result of {part['tool_use_id']} came without its call"
                running.remove(part["tool_use_id"])
        if role == "user" and (fault := _bad_answer(before, parts, running)):
            return fault
    return None


def _bad_answer(before, parts, running):
    asked = [part["id"] for part in before if part["type"] == "tool_use"]
    answers, rest = parts[: len(asked)], parts[len(asked) :]
    if [part.get("tool_use_id") for part in answers] != asked:
        return f"the results of {asked} do not come first"
    if any(part["type"] == "tool_result" for part in rest):
        return "a result answers no call"
    if running and rest:
        return f"only results may follow while {running} is running"
    for kinds in ({part["type"] for part in _parts(answer["content"])} for answer in answers):
        if "tool_reference" in kinds and len(kinds) > 1:
            return "a tool's reference has something beside it"
    return None


def _events(reply):
    yield {"type": "message_start", "message": {**reply, "content": [], "stop_reason": None}}
    for index, part in enumerate(reply["content"]):
        start, deltas = dict(part), []
        if field := _STREAMED.get(part["type"]):
            start[field] = ""
            deltas.append({"type": f"{part['type']}_delta", field: part[field]})
        if "signature" in part:
            start["signature"] = ""
            deltas.append({"type": "signature_delta", "signature": part["signature"]})
        if "input" in part:
            start["input"] = {}
            deltas.append({"type": "input_json_delta", "partial_json": json.dumps(part["input"])})
        yield {"type": "content_block_start", "index": index, "content_block": start}
        yield from ({"type": "content_block_delta", "index": index, "delta": d} for d in deltas)
        yield {"type": "content_block_stop", "index": index}
    stop = {"stop_reason": reply["stop_reason"]}
    yield {"type": "message_delta", "delta": stop, "usage": reply["usage"]}
    yield {"type": "message_stop"}
