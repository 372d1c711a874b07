"""What Claude does with the tools that Anthropic runs, and what must then hold of our requests."""

import json
from itertools import pairwise

from tests.window.claude_server import parts_in, turns_in, use, words

RULE = "Do not edit the tests."
DONE = [words("Done.")]
SEARCH = {"type": "server_tool_use", "id": "srv_search", "name": "web_search", "input": {"q": "a"}}
PAGE = {"type": "web_search_result", "url": "u", "title": "A page", "encrypted_content": "e"}
FOUND = {"type": "web_search_tool_result", "tool_use_id": "srv_search", "content": [PAGE]}
PROGRAM = {**SEARCH, "id": "srv_code", "name": "code_execution", "input": {"code": "go()"}}
BY_PROGRAM = {"caller": {"type": "code_execution_20260120", "tool_id": "srv_code"}}
RAN = {"type": "code_execution_result", "stdout": "ok", "stderr": "", "return_code": 0}
ENDED = {
    "type": "code_execution_tool_result",
    "tool_use_id": "srv_code",
    "content": {**RAN, "content": []},
}
LOOK_UP = {**SEARCH, "id": "srv_tools", "name": "tool_search_tool_regex"}
REFERENCE = {"type": "tool_reference", "tool_name": "deploy"}
LOADED = {
    "type": "tool_search_tool_result",
    "tool_use_id": "srv_tools",
    "content": {"type": "tool_search_tool_search_result", "tool_references": [REFERENCE]},
}
SUMMARY = {"type": "compaction", "content": "So far: some folders were listed."}


def ls(name):
    return use("shell", command=f"ls {name}")


def busy(steps, name="folder"):
    return [[ls(f"{name}{step}")] for step in range(steps)]


def listing(command):
    return "\n".join(f"line {number} from {command}" for number in range(40))


def cuts(requests):
    parts = [[p for p in parts_in(request) if p["type"] != "thinking"] for request in requests]
    return sum(now[: len(before)] != before for before, now in pairwise(parts))


def users_words(request):
    return [
        part["text"]
        for role, parts in turns_in(request)
        for part in parts
        if role == "user" and part["type"] == "text"
    ]


def _nothing_more(requests):
    """The server has checked that the call and its result stay together."""


def _program_reads_its_own_results(requests):
    results = [part["content"] for part in parts_in(requests[4], "tool_result")]
    assert results[-2:] == [listing("ls first"), listing("ls second")]


def _tool_stays_loaded(requests):
    assert all('"tool_name": "deploy"' in json.dumps(request) for request in requests[3:])


def _all_is_restated(requests):
    for request in requests[3:]:
        _, summary, after = json.dumps(request["messages"]).partition(SUMMARY["content"])
        assert summary and RULE in after and "Decision 0" in after


# In each, the third turn starts the provider's own work.
CASES = {
    "server tool": ([[SEARCH, ls("beside")], [FOUND, ls("after")]], _nothing_more),
    "program": (
        [[PROGRAM, ls("first") | BY_PROGRAM], [ls("second") | BY_PROGRAM], [ENDED, ls("after")]],
        _program_reads_its_own_results,
    ),
    "tool search": ([[LOOK_UP, LOADED, ls("after")]], _tool_stays_loaded),
    "compaction": ([[SUMMARY, ls("after")]], _all_is_restated),
}


def script_of(case):
    return [*busy(2), *CASES[case][0], *busy(8, "later"), DONE]


def check(case, requests):
    assert cuts(requests) >= 2
    assert any(RULE in text for text in users_words(requests[-1]))
    CASES[case][1](requests)


def tell_news(session, step):
    """Something to add at every step, and a new rule while the provider is at work."""
    session.record_decision(f"Decision {step}")
    if step == 2:
        session.record_user_constraint("tests", text=RULE)
