"""Restarts, rewinds, host edits, and several conversations on one session."""

import pytest

from stateplane_core.session import engine_of
from tests.chat import Chat, assistant, bare, blocks, extends, failure, text_of, tool


def decide(chat, title):
    chat.step(("stateplane_record_decision", {"title": title}, "Decision recorded."))


def titles(session):
    return [decision.title for decision in session.state().decisions]


def test_a_restart_at_every_step_sends_the_same_prompts(open_session):
    steady = Chat(open_session("steady", history_tokens=900))
    restarted = Chat(None)
    for number in range(20):
        restarted.session = open_session("restarted", history_tokens=900)
        for chat in (steady, restarted):
            chat.session.record_decision(f"Decision {number // 2}")
            chat.busy(1)
    assert restarted.requests == steady.requests


def test_asking_again_gives_the_same_prompt_and_writes_nothing(open_session):
    chat = Chat(open_session(history_tokens=500))
    chat.busy(9)
    request, event = chat.send(), chat.session.state().event
    assert open_session(history_tokens=500).prepare_messages(chat.messages) == request
    assert chat.session.state().event == event


def test_a_rewind_forgets_later_decisions_but_not_the_disk(open_session):
    chat = Chat(open_session())
    decide(chat, "Early")
    checkpoint, sent_then = len(chat.messages), chat.send()
    decide(chat, "Late")
    chat.session.record_file_patch("a.py", "Tried the late idea.")
    chat.send()
    request = chat.fork(checkpoint).send()
    assert request[:-1] == sent_then[:-1]
    assert request[-1]["content"].startswith(sent_then[-1]["content"])
    assert "Late" not in text_of(request)
    assert "still on disk: a.py" in blocks(request)[-1]
    assert titles(chat.session) == ["Early"]
    chat.busy(1)
    chat.send()
    assert titles(chat.session) == ["Early", "Late"]


def test_parallel_lines_both_keep_the_decision_that_they_share(open_session):
    trunk = Chat(open_session())
    decide(trunk, "Shared")
    for name in ("left", "right"):
        line = trunk.fork()
        line.messages.append({"role": "user", "content": f"Take the {name} half."})
        decide(line, name)
        line.send()
        assert titles(trunk.session) == ["Shared", name]


def test_a_call_run_again_from_a_checkpoint_counts_again(open_session):
    chat = Chat(open_session())
    chat.shell("date", "Monday")
    chat.send()
    chat.messages[-1] = tool("call_0", "Tuesday")
    chat.send()
    assert [action.outcome for action in chat.session.state().actions] == ["Monday", "Tuesday"]


def test_a_provider_that_reuses_call_ids_loses_no_call(open_session):
    chat = Chat(open_session())
    for _ in range(3):
        chat.messages += [assistant(("call_0", "poll", {})), tool("call_0", "waiting")]
        chat.send()
    assert len(chat.session.state().actions) == 3


def test_a_host_that_clears_old_results_is_not_taken_for_a_rewind(open_session):
    chat = Chat(open_session())
    chat.busy(2)
    decide(chat, "Keep me")
    for _ in range(3):
        chat.busy(1)
        for message in chat.messages[:-1]:
            if message["role"] == "tool":
                message["content"] = "[cleared]"
    request = chat.send()
    assert bare(request) == chat.messages
    assert "Keep me" in blocks(request, "CONTEXT")[0]
    assert len(chat.session.state().actions) == 6


def test_a_transcript_that_the_host_summarised_gets_the_whole_state(open_session):
    chat = Chat(open_session(history_tokens=800))
    decide(chat, "Keep me")
    chat.busy(12)
    chat.messages[1:-2] = [{"role": "user", "content": "Summary: we listed folders."}]
    request = chat.send()
    assert bare(request) == chat.messages
    assert "Keep me" in request[-1]["content"]
    chat.busy(1)
    assert extends(chat.send(), request)


def test_a_system_prompt_that_changes_each_call_does_not_shrink_the_window(open_session):
    steady, ticking = (Chat(open_session(name, history_tokens=2000)) for name in "ab")
    for number in range(30):
        ticking.messages[0] = {"role": "system", "content": f"It is minute {number}."}
        steady.busy(1)
        ticking.busy(1)
    for ticked, plain in zip(ticking.requests, steady.requests, strict=True):
        assert len(bare(ticked)) >= len(bare(plain)) - 2


def test_a_new_conversation_starts_with_the_sessions_rules_and_failures(open_session):
    old = Chat(open_session())
    old.busy(2)
    old.session.record_user_constraint("tests", text="Do not edit tests.")
    old.session.record_test_run("pytest", 1, failures=[failure("t.py::test_open")])
    for task in ("Fix the parser.", "Something else."):
        [context] = blocks(Chat(open_session(), task=task).send())
        assert (
            "Hard constraints:\n- Do not edit tests.\nOpen failures:\n- t.py::test_open" in context
        )


def test_a_run_that_retraces_an_older_one_is_append_only(open_session):
    Chat(open_session()).busy(4)
    again = Chat(open_session())
    again.session.record_goal("New this time")
    again.busy(4)
    assert all(extends(again.requests[-1], request) for request in again.requests)


def test_two_agents_keep_separate_windows(open_session):
    session = open_session(history_tokens=1500)
    busy, quiet = Chat(session, system="You write."), Chat(session, system="You review.")
    quiet.calls = 1000
    for _ in range(10):
        busy.busy(3)
        quiet.busy(1, lines=1)
    assert bare(busy.send()) != busy.messages
    assert all(extends(quiet.send(), request) for request in list(quiet.requests))


def test_feeding_a_prepared_request_back_in_piles_nothing_up(open_session):
    chat = Chat(open_session(history_tokens=800))
    for _ in range(20):
        chat.busy(1)
        chat.messages = chat.send()
    assert len(blocks(chat.messages, "CONTEXT")) == 1
    assert len(chat.session.state().actions) == 20


def test_pruned_blocks_are_made_again(open_session):
    chat = Chat(open_session(history_tokens=800))
    chat.session.record_goal("Still here")
    chat.busy(12)
    engine_of(chat.session).journal.store.prune("s", chat.session.state().event + 1)
    assert "Still here" in text_of(chat.fork(session=open_session(history_tokens=800)).send())


@pytest.mark.parametrize("own_words", ["\n\nNow fix the discount.", "\n- and fix the discount"])
def test_a_users_words_under_a_pasted_context_are_sent(open_session, own_words):
    session = open_session()
    session.record_goal("Ship it")
    task = session.context().text + own_words
    assert Chat(session, task=task).send()[1]["content"] == task


def test_a_users_words_under_a_pasted_update_are_sent(open_session):
    chat = Chat(open_session())
    chat.busy(1)
    chat.session.record_goal("Ship it")
    chat.answer("Done.", then=f"{blocks(chat.send(), 'UPDATE')[0]}\nDo not touch prod.py.")
    assert "Do not touch prod.py." in text_of(chat.send())
