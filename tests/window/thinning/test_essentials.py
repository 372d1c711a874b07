"""What is never forgotten, whatever the ranker says."""

import pytest

from tests.chat import Chat
from tests.window.thinning.moves import (
    after_a_cut,
    arguments_of,
    cuts_in,
    module,
    read,
    result_of,
    shell,
    view_files,
)

RULES = "\n".join(f"{n}. Migration rule {n}: leave table number {n} as it is." for n in range(1, 6))
ANSWER = "Not yet. Keep the old column until March. Leave the archive schema alone."
RUNNING = "Chunk ID: 1\nWall time: 1 seconds\nProcess running with session ID 42\nOutput:\nstarting"
EXITED = "Chunk ID: 2\nWall time: 1 seconds\nProcess exited with code 0\nOutput:\nstopped"
BACKGROUND = (
    "Bash",
    {"command": "npm run dev", "run_in_background": True},
    "Command running in background with ID: b7",
)
SCRIPT_ENDED = "Script completed\nWall time 0.1 seconds\nOutput:\n\n"
CELL_RUNS = "Script running with cell ID 7\nWall time 10.0 seconds\nOutput:\n"
# It finds nothing worth keeping, so only what must stay does.
WORTHLESS = {"version": 1, "weights": {}, "passages": {"needed": {}}}


def script(call, printed):
    return "exec", {"input": f"text(await tools.{call})"}, SCRIPT_ENDED + printed


@pytest.fixture
def chat(open_session):
    return Chat(open_session(selector=WORTHLESS, history_tokens=3000))


def test_a_skill_and_an_answer_outlast_160_file_views_by_default(open_session):
    chat = Chat(open_session())
    chat.step(("Skill", {"skill": "migrations"}, RULES))
    chat.step(("ask_user", {"question": "May I drop the old column?"}, ANSWER))
    view_files(chat, 160)
    request = chat.send()
    assert cuts_in(chat) >= 2
    assert (result_of(request, 0), result_of(request, 1)) == (RULES, ANSWER)
    assert not chat.session.state().constraints


@pytest.mark.parametrize(
    "call",
    [
        read("AGENTS.md", RULES),
        read("/skills/migrations/SKILL.md", RULES),
        read(".cursor/rules/style.mdc", RULES),
        read("TASK.md", RULES),
        shell("cd /repo && sed -n 1,200p CLAUDE.md", RULES),
        script('exec_command({cmd: "cat skills/a/SKILL.md"})', RULES),
        read("/home/me/.claude/memory/MEMORY.md", RULES),
        read("/skills/migrations/checklist.md", RULES),
        ("AskUserQuestion", {"questions": [{"question": "Drop it? " * 80}]}, ANSWER),
        ("request_user_input", {"question": "Drop it?"}, ANSWER),
        shell("dropdb shop", f"The tool use was rejected. To proceed, the user said:\n{ANSWER}"),
        ("load_skills", {"names": ["migrations"]}, RULES),
        read("agents.md", RULES),
        read(".kiro/steering/tables.md", RULES),
        ("get_user_confirmation", {"text": "Drop it?"}, ANSWER),
        shell("nohup python migrate.py > log 2>&1 & echo $!", RULES),
        ("Task", {"prompt": "Find the rules."}, RULES),
    ],
    ids=lambda call: f"{call[0]} {call[1]}"[:50],
)
def test_it_stays_word_for_word_where_a_plain_file_goes(chat, call):
    chat.step(call, read("notes.md", RULES.upper()))
    after_a_cut(chat)
    request = after_a_cut(chat)
    assert (arguments_of(request, 0), result_of(request, 0)) == call[1:]
    assert "output left out" in result_of(request, 1)


def test_a_job_of_the_shells_own_may_go_once_it_is_killed(chat):
    chat.shell("nohup python migrate.py &", RULES)
    chat.shell("pkill -f migrate.py")
    assert RULES not in (result_of(after_a_cut(chat), 0) or "")


def test_a_search_engines_long_answer_is_not_the_users(chat):
    chat.step(("mcp__wiki__ask_question", {"question": "What is it?"}, module("wiki", 10)))
    assert not result_of(after_a_cut(chat), 0)


def test_one_copy_of_a_skill_stays_unless_the_second_load_says_less(chat):
    for output in (RULES, RULES):
        chat.step(("Skill", {"skill": "migrations"}, output))
    for output in (RULES.upper(), "File unchanged since last read."):
        chat.step(read("AGENTS.md", output))
    request = after_a_cut(chat)
    assert [result_of(request, call) for call in range(3)] == ["", RULES, RULES.upper()]


def test_instructions_that_were_changed_stay_and_say_so(chat):
    chat.step(read("AGENTS.md", RULES))
    chat.shell("sed -i s/leave/drop/ AGENTS.md")
    marker, _, text = result_of(after_a_cut(chat), 0).partition("\n")
    assert "AGENTS.md changed since" in marker and text == RULES


def test_reports_stay_as_room_allows_and_the_newest_first(chat):
    reports = [module(f"report_{n}", 2) for n in range(4)]
    for number, report in enumerate(reports):
        chat.step(("Agent", {"prompt": f"Look into part {number}."}, report))
    request = after_a_cut(chat)
    assert result_of(request, 3) == reports[3] and not result_of(request, 0)


@pytest.mark.parametrize(
    ("start", "poll", "end"),
    [
        (
            ("exec_command", {"cmd": "npm run dev"}, RUNNING),
            ("write_stdin", {"session_id": 42, "chars": ""}, RUNNING),
            ("write_stdin", {"session_id": 42, "chars": ""}, EXITED),
        ),
        (
            BACKGROUND,
            ("BashOutput", {"bash_id": "b7"}, "<status>running</status>"),
            ("BashOutput", {"bash_id": "b7"}, "<status>completed</status>"),
        ),
        (
            script('exec_command({cmd: "npm run dev"})', '{"session_id":42,"output":"starting"}'),
            script("write_stdin({session_id: 42})", '{"session_id":42,"output":"listening"}'),
            script("write_stdin({session_id: 42})", '{"exit_code":0,"output":"stopped"}'),
        ),
        (
            ("exec", {"input": 'text(await tools.exec_command({cmd: "make"}))'}, CELL_RUNS),
            ("wait", {"cell_id": "7"}, CELL_RUNS),
            ("wait", {"cell_id": "7"}, f"{SCRIPT_ENDED}built"),
        ),
        (
            ("Agent", {"prompt": "Audit it."}, "Async agent launched successfully.\nagentId: a3f"),
            ("TaskOutput", {"task_id": "a3f"}, "<status>running</status>"),
            ("TaskOutput", {"task_id": "a3f"}, "<status>completed</status>"),
        ),
        (BACKGROUND, shell("sleep 1"), ("KillShell", {"shell_id": "b7"}, "Killed it.")),
    ],
)
def test_a_job_stays_until_it_has_ended(chat, start, poll, end):
    chat.step(start)
    chat.step(poll)
    after_a_cut(chat)
    request = after_a_cut(chat)
    assert (arguments_of(request, 0), result_of(request, 0)) == start[1:]
    chat.step(end)
    assert not result_of(after_a_cut(chat), 0)


def test_a_restart_with_a_long_history_finds_what_is_far_back(chat, open_session):
    chat.step(("ask_user", {"question": "May I?"}, ANSWER))
    chat.send = lambda: None
    chat.busy(200)
    request = chat.fork(session=open_session("other", history_tokens=3000)).send()
    assert result_of(request, 0) == ANSWER and not result_of(request, 1)
