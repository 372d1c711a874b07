"""Compactions, sub-agents, rewinds, and whose words are whose."""

import pytest

from tests.importing import own_logs
from tests.importing.own_logs import FAILED, REQUEST, RUN, TEST, ClaudeLog, CodexLog, pi_entry, save

SUMMARY = "So far: the walrus test fails."
TAKEN_BACK, INSTEAD = "Delete the tests.", "Keep the tests."


def claude_compacted():
    log = ClaudeLog().user(REQUEST).call("Bash", RUN, FAILED)
    log.add("system", subtype="compact_boundary", parentUuid=None, logicalParentUuid=log.last)
    return log.user(SUMMARY, isCompactSummary=True).say("On.").records


def codex_compacted():
    log = CodexLog().user(REQUEST).call("pytest", FAILED)
    return log.add("compacted", message=SUMMARY).say("On.").records


def pi_compacted():
    *start, last = own_logs.pi()
    compaction = {"type": "compaction", "id": "c", "parentId": last["parentId"], "summary": SUMMARY}
    return [*start, compaction, {**last, "parentId": "c"}]


def gemini_compacted():
    *start, last = own_logs.gemini_lines()
    snapshot = f"<state_snapshot>{SUMMARY}</state_snapshot>"
    return [*start, {"id": "c", "type": "user", "content": snapshot}, last]


def opencode_compacted():
    export, info = own_logs.opencode(), {"id": "c", "role": "assistant", "summary": True}
    export["messages"].insert(2, {"info": info, "parts": [{"type": "text", "text": SUMMARY}]})
    return export


def atif_compacted():
    run, extra = own_logs.atif(), {"context_management": {"boundary": "replace"}}
    run["steps"].insert(2, {"source": "system", "message": SUMMARY, "extra": extra})
    return run


@pytest.mark.parametrize(
    "make",
    [
        *(claude_compacted, codex_compacted, pi_compacted),
        *(gemini_compacted, opencode_compacted, atif_compacted),
    ],
)
def test_a_compaction_forgets_nothing_and_its_summary_is_nobodys_request(imported, make):
    result = imported(make())
    assert (result.compactions, result.rewinds, result.requests) == (1, 0, 1)
    assert result.types.count("host_compacted") == 1
    context = result.read("context").out
    assert TEST in context and REQUEST in context and SUMMARY not in context
    assert SUMMARY in result.read("recall", "walrus").out
    assert imported(make()).added_events == 0


def claude_rewound():
    log = ClaudeLog().user(REQUEST).say("Well.")
    fork = log.last
    log.user(TAKEN_BACK).call("Bash", RUN, FAILED).say("No.").last = fork
    return log.user(INSTEAD).say("Yes.").records


def codex_rewound():
    log = CodexLog().user(REQUEST).say("Well.").user(TAKEN_BACK).call("pytest", FAILED).say("No.")
    log.add("event_msg", type="thread_rolled_back", num_turns=1)
    return log.user(INSTEAD).say("Yes.").records


def pi_rewound():
    def turn(name, text):
        reply = {"role": "assistant", "content": [{"type": "text", "text": name}]}
        request = pi_entry(name, "e4", {"role": "user", "content": text})
        return request, pi_entry(f"{name}-reply", name, reply)

    return [*own_logs.pi(), *turn("a", TAKEN_BACK), *turn("b", INSTEAD)]


def gemini_rewound():
    def turn(name, text):
        reply = {"id": f"{name}-reply", "type": "gemini", "content": name}
        return {"id": name, "type": "user", "content": text}, reply

    rewind = {"$rewindTo": "a"}
    return [*own_logs.gemini_lines(), *turn("a", TAKEN_BACK), rewind, *turn("b", INSTEAD)]


@pytest.mark.parametrize("make", [claude_rewound, codex_rewound, pi_rewound, gemini_rewound])
def test_a_rewind_takes_back_the_request_and_not_what_the_tests_showed(imported, make):
    result = imported(make())
    context = result.read("context").out
    assert result.rewinds == 1 and TAKEN_BACK not in context
    assert REQUEST in context and INSTEAD in context and TEST in context
    assert imported(make()).added_events == 0


def claude_with_sub_agent(folder):
    own = ClaudeLog(isSidechain=True, agentId="a1").user("Run the tests.")
    save(folder / "s-1/subagents/agent-a1.jsonl", own.call("Bash", RUN, FAILED).say("Red.").records)
    log = ClaudeLog().user(REQUEST).call("Agent", {"prompt": "Run the tests."}, "Red.")
    return save(folder / "s-1.jsonl", log.say("Done.").records)


def codex_with_sub_agent(folder):
    source = {"subagent": {"thread_spawn": {"parent_thread_id": "c-1"}}}
    own = CodexLog(id="c-2", source=source).user("Run the tests.").call("pytest", FAILED)
    save(folder / "rollout-2-c-2.jsonl", own.say("Red.").records)
    log = CodexLog().user(REQUEST).call("ls", "cart.py", 0).say("Done.")
    return save(folder / "rollout-1-c-1.jsonl", log.records)


def gemini_with_sub_agent(folder):
    header, task, *rest = own_logs.gemini_lines()
    own = save(folder / "g-1/a1.jsonl", [header, {**task, "content": "Run the tests."}, *rest])
    replacing(own, '"t1"', '"t2"')
    return replacing(save(folder / "g-1.jsonl", own_logs.gemini_lines()), "pytest", "cat old.log")


def atif_with_sub_agent(folder):
    own, run = own_logs.atif(), own_logs.atif()
    own["steps"][0]["message"] = "Run the tests."
    save(folder / "own.json", own)
    [result] = run["steps"][1]["observation"]["results"]
    result["subagent_trajectory_ref"] = [{"trajectory_path": "own.json"}]
    return replacing(save(folder / "run.json", run), "pytest", "cat old.log")


def replacing(path, old, new):
    path.write_bytes(path.read_bytes().replace(old.encode(), new.encode()))
    return path


@pytest.mark.parametrize(
    "make",
    [claude_with_sub_agent, codex_with_sub_agent, gemini_with_sub_agent, atif_with_sub_agent],
)
def test_a_sub_agents_file_is_read_too_and_its_task_is_not_the_users(imported, make, tmp_path):
    result = imported(make(tmp_path))
    assert (result.tool_calls, result.sub_agents, result.sub_agent_tool_calls) == (1, 1, 1)
    [run] = [event for event in result.events if event["type"] == "tests_ran"]
    assert run["sub_agent"] and result.usage["input_tokens"] == 4 * own_logs.INPUT
    context = result.read("context").out
    assert TEST in context and 'Run the tests."' not in context.partition("Open failures")[0]
    assert result.types.count("user_said") == 1


def test_what_claude_code_added_is_not_the_users_words(imported):
    log = ClaudeLog().user("<command-name>/clear</command-name>")
    log.user("<local-command-stdout>walrus</local-command-stdout>").user("walrus", isMeta=True)
    log.user("<bash-input>echo walrus</bash-input>").user("<bash-stdout>walrus</bash-stdout>")
    log.user(f"<system-reminder>walrus</system-reminder>\n{REQUEST}").say("Well.")
    log.user("Stop hook feedback:\nwalrus").say("Still.").user("[Request interrupted by user]")
    log.user("<task-notification><result>walrus</result></task-notification>").say("Seen.")
    result = imported(log.records)
    assert (result.first_request, result.requests) == (REQUEST, 1)
    said = [line for line in result.read("context").out.splitlines() if "The user said" in line]
    assert said == [f'- The user said (answered): "{REQUEST}"']


def test_what_codex_added_is_not_the_users_words(imported):
    log = CodexLog().user("# AGENTS.md instructions for /work/shop\n\nwalrus")
    log.user("<environment_context>walrus</environment_context>")
    log.user(f"# Context from my IDE setup:\nwalrus\n## My request for Codex:\n{REQUEST}")
    result = imported(log.say("Well.").user("<hook_prompt>walrus</hook_prompt>").say("So.").records)
    assert (result.first_request, result.requests) == (REQUEST, 1)
    assert "walrus" not in result.read("context").out


def test_paths_are_spelt_from_the_folder_that_the_agent_worked_in(imported):
    edit = {"file_path": "/work/shop/src/cart.py", "old_string": "a", "new_string": "b"}
    result = imported(ClaudeLog().user(REQUEST).call("Edit", edit, "It is updated.").records)
    assert [file["path"] for file in result.state["touched_files"]] == ["src/cart.py"]


def test_an_undo_in_opencode_takes_back_the_request(imported):
    export = own_logs.opencode()
    for id, role, text in (("u", "user", TAKEN_BACK), ("a", "assistant", "No.")):
        parts = [{"type": "text", "text": text}]
        export["messages"].append({"info": {"id": id, "role": role}, "parts": parts})
    export["info"]["revert"] = {"messageID": "u"}
    result = imported(export)
    context = result.read("context").out
    assert result.rewinds == 1 and REQUEST in context and TAKEN_BACK not in context
    assert imported(export).added_events == 0


@pytest.mark.parametrize("turns", [1, 2])
def test_a_log_that_ends_with_a_rewind_may_go_on_later(imported, turns):
    log = CodexLog().user(REQUEST).say("Well.").user(TAKEN_BACK).call("pytest", FAILED).say("No.")
    log.add("event_msg", type="thread_rolled_back", num_turns=turns)
    context = imported(log.records).read("context").out
    assert TAKEN_BACK not in context and (REQUEST in context) == (turns == 1)
    context = imported(log.user(INSTEAD).say("Yes.").records).read("context").out
    assert TAKEN_BACK not in context and (REQUEST in context) == (turns == 1)
    assert INSTEAD in context and TEST in context


def test_what_claude_code_prints_as_a_stream_is_read_too(imported):
    printed = [
        {"type": record["type"], "message": record["message"], "session_id": "s-1"}
        for record in own_logs.claude()[1:]
    ]
    start = {"type": "system", "subtype": "init", "session_id": "s-1", "cwd": "/work/shop"}
    result = imported([start, *printed, {"type": "result"}])
    assert (result.format, result.tool_calls, result.skipped_records) == ("claudecode", 1, 0)
    assert [failure["test_id"] for failure in result.state["open_failures"]] == [TEST]
