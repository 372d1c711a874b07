import copy
import itertools

import pytest

from stateplane_core.context.tokens import estimate
from stateplane_core.session import engine_of
from stateplane_core.window.explain import past_prompt
from tests.chat import Chat, assistant, bare, blocks, extends, failure, text_of, tool, unpaired

TEST = "tests/test_a.py::test_total"


def cuts_in(chat):
    return sum(not extends(now, before) for before, now in itertools.pairwise(chat.requests))


def test_a_change_is_appended_and_nothing_else_is(open_session):
    chat = Chat(open_session())
    chat.busy(2)
    assert len(blocks(chat.send())) == 1
    chat.session.record_test_run("pytest", 1, failures=[failure(TEST)])
    chat.messages += [assistant(("a", "look", {})), tool("a", "seen")]
    assert f"- {TEST} failed: assert 1 == 2" in blocks(chat.send(), "UPDATE")[-1]
    chat.busy(1)
    chat.session.record_test_run("pytest", 0)
    assert f"- Fixed: {TEST} (0 still open)" in chat.send()[-1]["content"]
    assert cuts_in(chat) == 0


def test_most_requests_only_extend_the_one_before(open_session):
    chat = Chat(open_session(history_tokens=3000))
    chat.busy(60)
    assert 2 <= cuts_in(chat) <= 7
    for request in chat.requests:
        whole = [m for m in bare(request) if m["role"] == "tool" and m in chat.messages]
        assert sum(estimate(m["content"]) for m in whole) <= 6000
        assert len(blocks(request, "CONTEXT")) == 1


def test_the_input_is_not_changed_and_its_own_objects_come_back(open_session):
    chat = Chat(open_session(history_tokens=500))
    chat.busy(10)
    before = copy.deepcopy(chat.messages)
    request = chat.send()
    assert chat.messages == before
    own = [m for m in request if m in chat.messages]
    assert len(own) > 2
    assert all(any(message is original for original in chat.messages) for message in own)


def test_an_older_task_looks_answered_and_the_newer_one_current(open_session):
    chat = Chat(open_session(history_tokens=500), task="Rename foo")
    chat.busy(3)
    chat.answer("Done", then="Now add --json")
    chat.busy(60)
    request = chat.send()
    said = [m["content"] for m in bare(request)[1:] if m["role"] != "tool" and m["content"]]
    assert said == ["Rename foo", "Done", "Now add --json"]
    assert all("not a new request" in block for block in blocks(request))


def test_a_finished_plan_does_not_come_back_as_work(open_session):
    chat = Chat(open_session(history_tokens=500))
    plan = [
        {"step": f"Step {n}", "status": "completed" if n < 4 else "pending"} for n in range(1, 6)
    ]
    chat.step(("update_plan", {"plan": plan}, "Plan updated"))
    chat.busy(10)
    assert (
        "Remaining subtasks:\n- Step 4\n- Step 5\n"
        "Finished subtasks:\n- Step 1 (done)\n- Step 2 (done)\n- Step 3 (done)"
    ) in blocks(chat.send(), "CONTEXT")[0]


def test_a_task_larger_than_every_budget_is_sent_whole_without_new_cuts(open_session):
    task = "Please keep this requirement in mind. " * 400
    chat = Chat(open_session(history_tokens=1000, token_budget=1000), task=task)
    chat.busy(8, lines=2)
    assert cuts_in(chat) == 0
    assert chat.send()[1]["content"] == task


@pytest.mark.parametrize("history", [0, 30, 100, 300, 10_000, None])
def test_pairs_are_never_split_and_strays_stay_as_they_are(open_session, history):
    messages = [
        {"role": "user", "content": "Go."},
        assistant(("a", "look", {}), ("b", "look", {})),
        *(tool("a", "one " * 40), tool("b", "two " * 40), tool("stray", "three")),
        assistant(("lost", "look", {})),
        {"role": "user", "content": "Go on."},
        assistant(("c", "look", {}), ("d", "look", {})),
        *(tool("c", "four " * 40), tool("d", "five")),
    ]
    session = open_session(history_tokens=history)
    for length in range(1, len(messages) + 1):
        session.record_goal(f"Goal {length}")
        request = session.prepare_messages(messages[:length])
        assert set(unpaired(request)) <= set(unpaired(messages[:length]))
        if messages[length - 1]["role"] != "user" and unpaired(messages[length - 2 : length]):
            assert messages[length - 1] in bare(request)
    assert "Goal 10" in text_of(request)


def test_a_revoked_rule_leaves_the_prompt(open_session):
    chat = Chat(open_session())
    chat.session.record_user_constraint("tests", text="Do not edit tests.")
    chat.busy(3)
    chat.session.revoke_constraint("tests")
    request = chat.send()
    assert "Do not edit tests." not in text_of(request)
    assert bare(request) == chat.messages


def test_a_huge_output_keeps_its_head_tail_and_errors(open_session):
    lines = [f"compiling unit {number}" for number in range(50_000)]
    lines[25_000] = "src/a.c:9: error: expected a semicolon"
    chat = Chat(open_session())
    chat.shell("make", "\n".join(lines))
    [shown] = [m["content"] for m in bare(chat.send()) if m["role"] == "tool"]
    assert estimate(shown) < 12_000
    assert {lines[0], lines[25_000], lines[-1]} <= set(shown.splitlines())
    id = shown.split('stateplane_recall("')[1].split('"')[0]
    assert "\n".join(lines) in chat.session.recall(id)


def test_a_batch_of_large_outputs_shares_one_allowance(open_session):
    chat = Chat(open_session())
    large = [("fetch", {"n": n}, f"word{n} and more\n" * 1500) for n in range(20)]
    chat.step(*large, ("fetch", {}, "small"))
    results = [m["content"] for m in bare(chat.send()) if m["role"] == "tool"]
    assert len(results) == 21
    assert results[-1] == "small"
    assert sum(map(estimate, results)) < 46_000


def test_an_image_passes_whole_beside_text_that_is_cut_or_mended(open_session):
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64," + "A" * 200_000}}
    chat = Chat(open_session())
    chat.step(("screenshot", {}, [{"type": "text", "text": "bad \udc80\n" * 20_000}, image]))
    text, shown = next(m["content"] for m in chat.send() if m["role"] == "tool")
    assert shown == image
    assert "stateplane: cut" in text["text"]
    assert "\udc80" not in text["text"]


def test_thinking_blocks_go_at_a_cut_and_not_before(open_session):
    thinking = [{"type": "thinking", "thinking": "Hm.", "signature": "abc"}]
    chat = Chat(open_session(history_tokens=1000))
    for _ in range(12):
        chat.busy(1)
        chat.messages[-2]["content"] = [*thinking, {"type": "text", "text": "Looking."}]
    request = chat.send()
    context_at = next(i for i, m in enumerate(request) if blocks([m], "CONTEXT"))
    assert "signature" not in str(request[:context_at])
    assert "Looking." in str(request[:context_at])
    assert "signature" in str(chat.requests[1])


def test_without_a_history_limit_nothing_is_dropped_or_cut(open_session):
    chat = Chat(open_session(history_tokens=None))
    chat.busy(3, lines=20_000)
    assert bare(chat.send()) == chat.messages


def test_observe_only_changes_no_request_and_counts_the_saving(open_session):
    watched = Chat(open_session("watched", history_tokens=500, observe_only=True))
    live = Chat(open_session("live", history_tokens=500))
    watched.busy(40)
    live.busy(40)
    assert all(request == watched.messages[: len(request)] for request in watched.requests)
    usage = watched.session.state().usage
    assert usage == live.session.state().usage
    assert usage.sent_tokens < usage.full_tokens / 2


def test_the_prompt_says_when_an_action_is_repeated_to_no_effect(open_session):
    chat = Chat(open_session())
    chat.shell("make check", "nothing to do")
    chat.shell("make check", "nothing to do")
    assert "`make check` has given the same result 2 times" in blocks(chat.send())[-1]
    chat.session.record_file_patch("Makefile")
    chat.shell("make check", "nothing to do")
    assert "same result" not in blocks(chat.send())[-1]


def test_any_past_prompt_can_be_explained(open_session):
    chat, events = Chat(open_session(history_tokens=800)), []
    for number in range(15):
        chat.session.record_decision(f"Decision {number}")
        chat.busy(1)
        events.append(chat.session.state().usage.last_prompt_event)
    journal = engine_of(open_session()).journal
    for event, request in zip(events, chat.requests, strict=True):
        _, layout, receipt = past_prompt(journal, event)
        texts = [block.text for block in layout.blocks]
        assert [*filter(None, [layout.opening]), *texts] == blocks(request)
        assert receipt.warnings == []


def test_a_pasted_update_with_the_users_own_lines_is_the_users(open_session):
    chat = Chat(open_session())
    chat.shell("pytest -q", "F\nFAILED test_a.py::test_a - assert 0\n1 failed in 0.1s")
    pasted = f"{blocks(chat.send(), 'UPDATE')[0]}\n- Leave that one alone."
    chat.answer("Done.", then=pasted)
    assert {"role": "user", "content": pasted} in chat.send()


def test_a_file_that_came_and_went_is_withdrawn(open_session):
    chat = Chat(open_session())
    chat.shell("echo 1 > scratch.py")
    chat.shell("rm scratch.py")
    created, withdrawn = blocks(chat.send(), "UPDATE")
    assert "scratch.py" in created
    assert withdrawn.endswith("No longer among the changed files: scratch.py")
