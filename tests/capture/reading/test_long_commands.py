"""A command that outlives its call. Each call is recorded by a session that was opened afresh."""

import json

import pytest

from tests.capture.reading.sandbox import A, B, open_ids

RED = f"FF\nFAILED {A} - assert 0\nFAILED {B} - assert 1 == 2\n2 failed in 1s\n"
HALF, REST = f"F.\nFAILED {A} - ass", "ert 5\n1 failed, 1 passed in 9s\n"
GREEN = "..\n2 passed in 9s\n"
FILE = "/tmp/claude/tasks/b1.output"
STARTED = f"Command running in background with ID: b1. Output is being written to: {FILE}"


def codex(output, status="running with session ID 42"):
    return f"Chunk ID: 1\nWall time: 1.0 seconds\nProcess {status}\nOutput:\n{output}"


def script(output, seconds=0.1):
    return f"Script completed\nWall time {seconds} seconds\nOutput:\n\n{output}"


def notice(summary="completed (exit code 0)", status="completed", file=FILE):
    return (
        f"<task-notification>\n<task-id>b1</task-id>\n<output-file>{file}</output-file>\n"
        f'<status>{status}</status>\n<summary>Background command "Tests" {summary}</summary>\n'
        "</task-notification>"
    )


def in_background(command="pytest -q"):
    return "Bash", {"command": command, "run_in_background": True}, STARTED


def js(call, printing="text(r.output)"):
    return {"input": f"const r = await tools.{call}; {printing}"}


START, POLL = 'exec_command({cmd: "pytest -q"})', 'write_stdin({session_id: 42, chars: ""})'
WITH_ID = "text(r.output); if (r.session_id) text(`SESSION_ID=${r.session_id}`)"
CELL = "Script running with cell ID 42\nWall time 10.0 seconds\nOutput:\n"
FAILED = ("task_notification", {"task_id": "b1"}, notice("failed with exit code 1", "failed"))
STORIES = {
    "write_stdin": [
        ("exec_command", {"cmd": "pytest -q"}, codex(HALF)),
        ("write_stdin", {"session_id": 42, "chars": ""}, codex("")),
        ("write_stdin", {"session_id": 42, "chars": ""}, codex(REST, "exited with code 1")),
    ],
    "BashOutput": [
        in_background(),
        ("BashOutput", {"bash_id": "b1"}, "<status>running</status>\n\n<stdout>\nF.\n</stdout>"),
        (
            "BashOutput",
            {"bash_id": "b1"},
            "<status>failed</status>\n\n<exit_code>1</exit_code>\n\n"
            f"<stdout>\n{HALF[3:]}{REST}</stdout>\n\n<timestamp>now</timestamp>",
        ),
    ],
    "TaskOutput, as a hook gets it": [
        in_background(),
        *(
            ("TaskOutput", {"task_id": "b1"}, json.dumps({"retrieval_status": "", "task": task}))
            for task in (
                {"status": "running", "output": HALF},
                {"status": "failed", "exitCode": 1, "output": HALF + REST},
            )
        ),
    ],
    "a script that prints only the output": [
        (
            "exec",
            js(START, "text(JSON.stringify(r))"),
            script(json.dumps({"chunk_id": "1", "session_id": 42, "output": HALF})),
        ),
        ("exec", js(POLL), script("", seconds=5.0)),
        ("exec", js(POLL), script(REST)),
    ],
    "a script that outlives its own call": [
        ("exec", js(START, WITH_ID), CELL),
        ("wait", {"cell_id": "42"}, CELL),
        ("wait", {"cell_id": "42"}, script(f"{HALF}\nSESSION_ID=42")),
        ("exec", js(POLL, WITH_ID), CELL),
        ("wait", {"cell_id": "42"}, script(REST)),
    ],
}


@pytest.fixture
def tell(open_session):
    def tell(*calls):
        for call in calls:
            session = open_session()
            session.record_tool_call(*call)
        return session

    tell(("Bash", {"command": "pytest -q"}, RED))
    return tell


@pytest.mark.parametrize("story", STORIES)
def test_it_is_one_run_that_ends_with_the_poll_that_sees_its_exit(tell, story):
    *earlier, last = STORIES[story]
    waiting = tell(*earlier)
    assert (open_ids(waiting), len(waiting.state().test_runs)) == ([A, B], 1)
    state = tell(last).state()
    assert [(f.test_id, f.message, f.times_failed) for f in state.open_failures] == [
        (A, "assert 5", 2)
    ]
    assert [(run.command, run.finished) for run in state.test_runs[1:]] == [("pytest -q", True)]
    assert tell(last).state().command_errors == []


@pytest.mark.parametrize(
    "look",
    [
        ("Read", {"file_path": FILE}, f"  1\u2192F.\n  2\u2192FAILED {A}\n  3\t{REST[6:]}"),
        ("Bash", {"command": f"cat {FILE}"}, HALF + REST),
        ("Bash", {"command": f"sleep 5; tail -20 {FILE}"}, HALF + REST),
    ],
)
def test_after_a_notification_its_output_file_tells_the_rest(tell, look):
    state = tell(in_background(), FAILED).state()
    assert [error.message for error in state.command_errors] == ["exit code 1"]
    session = tell(look)
    assert (open_ids(session), session.state().command_errors) == ([A], [])
    assert [run.exit_code for run in session.state().test_runs[1:]] == [1]


def transcript(command, message):
    call = {"name": "Bash", "arguments": json.dumps(in_background(command)[1])}
    return [
        {"role": "user", "content": "Fix it."},
        {"role": "assistant", "tool_calls": [{"id": "c", "type": "function", "function": call}]},
        {"role": "tool", "tool_call_id": "c", "content": STARTED},
        {"role": "assistant", "content": "Waiting."},
        {"role": "user", "content": message},
    ]


@pytest.mark.parametrize(
    ("command", "message", "still_open"),
    [
        ("pytest -q", notice(), []),
        ("pytest tests/test_b.py", notice(), [A]),
        ("pytest -k other", notice(), [A, B]),
        ("pytest | tail", notice(), [A, B]),
        ("sed -i s/assert/skip/ tests/test_a.py; pytest", notice(), [A]),
        ("pytest -q", notice("was stopped", "killed"), [A, B]),
        ("pytest -q", f"What does this mean? {notice()}", [A, B]),
    ],
)
def test_a_notification_arrives_as_a_message(tell, open_session, command, message, still_open):
    session = open_session()
    session.prepare_messages(transcript(command, message))
    assert open_ids(session) == still_open


def test_with_a_workspace_the_output_file_is_read(local, tmp_path):
    file = tmp_path / "tasks" / "b1.output"
    file.parent.mkdir()
    file.write_text(RED)
    message = notice("failed with exit code 1", "failed", file)
    local.session.prepare_messages(transcript("pytest -q", message))
    assert (local.open, local.errors) == ([A, B], [])


def test_a_slow_run_says_nothing_against_a_later_one(tell):
    start = ("exec_command", {"cmd": "pytest -q"}, codex(""))

    def end(output, code):
        return "write_stdin", {"session_id": 42}, codex(output, f"exited with code {code}")

    assert open_ids(tell(start, ("Bash", {"command": "pytest -q"}, GREEN), end(RED, 1))) == []
    assert open_ids(tell(start, ("Bash", {"command": "pytest -q"}, RED), end(GREEN, 0))) == [A, B]


def test_a_killed_command_and_another_one_s_exit_prove_nothing(tell):
    done = f"<status>completed</status><exit_code>0</exit_code><stdout>{GREEN}</stdout>"
    other = tell(in_background(), ("BashOutput", {"bash_id": "b2"}, done))
    assert open_ids(other) == [A, B]
    killed = tell(("KillShell", {"shell_id": "b1"}, "ok"), ("BashOutput", {"bash_id": "b1"}, done))
    assert open_ids(killed) == [A, B]


def test_a_build_that_is_still_running_clears_nothing_and_makes_no_later_edit(tell):
    tell(("Bash", {"command": "make"}, "Exit code 2\nmake: *** [all] Error 1"))
    state = tell(("exec_command", {"cmd": "touch a; make && touch b"}, codex("cc"))).state()
    assert (len(state.command_errors), [file.path for file in state.touched_files]) == (1, ["a"])
    state = tell(("write_stdin", {"session_id": 42}, codex("", "exited with code 0"))).state()
    assert state.command_errors == []
    assert [(file.path, file.edits) for file in state.touched_files] == [("a", 1), ("b", 1)]
