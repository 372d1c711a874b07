"""Each host's own words for a refusal, a result and a plan."""

import pytest

from tests.capture.reading.sandbox import changes_in, read, read_shell

REFUSALS = [
    "The user doesn't want to proceed with this tool use.",
    "[Request interrupted by user for tool use]",
    "Permission to use Bash has been denied.",
    "Claude requested permissions to write to a.py, but you haven't granted it yet.",
    "PreToolUse:Write hook error: [check]: the file has been updated too often",
    "[Operation Cancelled] Reason: User denied execution.",
    "Tool execution denied by policy.",
    "Error: The user rejected permission to use this specific tool call.",
    "exec command rejected by user",
    "`rm a.py` rejected: blocked by policy",
    "Skipped due to queued user message.",
    "Tool execution was not approved.",
]
EDIT = ("Edit", {"file_path": "a.py", "old_string": "a", "new_string": "b"})


@pytest.mark.parametrize("output", REFUSALS)
def test_a_refused_call_did_nothing(output):
    plan = read("TodoWrite", {"todos": [{"content": "Fix"}]}, output)
    shell, view = read_shell("rm a.py && make > log", output), read("Read", EDIT[1], output)
    for reading in (read(*EDIT, output), shell, view, plan):
        assert reading.failed
        assert (reading.facts, reading.viewed, reading.branch_payloads) == ((), (), ())


@pytest.mark.parametrize(
    ("output", "worked"),
    [
        ("File has not been read yet. Read it first before writing to it.", False),
        ("File has been modified since read, either by the user or by a linter.", False),
        ("Failed to edit, 0 occurrences found for old_string in a.py.", False),
        ("oldString not found in content", False),
        ("Found multiple matches for oldString. Provide more surrounding lines.", False),
        ("Tests are frozen until Friday.", False),
        ("Edit applied successfully.\n\nLSP errors detected in this file, please fix:", True),
        ("Applied 3 edits to a.py:", True),
        ("Updated a.py with no lint errors", True),
        ("Wrote 12 bytes to a.py", True),
        ("Updated cell 3 with print('not found')", True),
        ("saved", True),
    ],
)
def test_a_sentence_must_say_that_the_edit_was_made(output, worked):
    assert changes_in(read(*EDIT, output)) == [("a.py", "modified")] * worked


@pytest.mark.parametrize(
    ("output", "exit_code"),
    [
        ("Output: hello\nProcess Group PGID: 7", 0),
        ("Output: hello\nExit Code: 2\nProcess Group PGID: 7", 2),
        ("<untrusted_context>\nOutput: hello\nExit Code: 2\n</untrusted_context>", 2),
        ("Output: hello\nSignal: 9\nProcess Group PGID: 7", None),
        ("hello\n\nCommand exited with code 2", 2),
        ('{"returncode": 2, "output": "hello"}', 2),
    ],
)
def test_a_wrapper_comes_off(output, exit_code):
    reading = read("run_shell_command", {"command": "make"}, output)
    assert (reading.output, reading.exit_code) == ("hello", exit_code)


@pytest.mark.parametrize(
    "output",
    [
        "cc\n<bash_metadata>\nbash tool terminated command after timeout\n</bash_metadata>",
        "Command was automatically cancelled because it exceeded the timeout of 5.0 minutes.",
        "Command moved to background (PID: 7). Output hidden.",
        "Command did not complete within its 120s timeout and was moved to the background (ID: b).",
        "<exception>timed out</exception>\n<returncode>-1</returncode>\n<output>\ncc</output>",
        "aborted by user after 3.1s",
    ],
)
def test_a_command_that_did_not_end_neither_passed_nor_failed(output):
    assert read_shell("./build", output).facts == ()


def test_numbered_tasks_make_a_plan_across_restarts(open_session):
    def plan_after(name, arguments, output="Updated task"):
        session = open_session()
        session.record_tool_call(name, arguments, output)
        return [(step.title, step.status) for step in session.state().subtasks]

    for number, title in enumerate(["Test", "Fix", "Test"], 1):
        plan_after("TaskCreate", {"subject": title}, f"Task #{number} created successfully: Other")
    plan_after("TaskUpdate", {"taskId": "3", "status": "completed"})
    plan_after("TaskUpdate", {"taskId": "2", "status": "completed"}, "Task not found")
    plan_after("TaskUpdate", {"taskId": "2", "subject": "Fix it"})
    left = plan_after("TaskUpdate", {"taskId": "1", "status": "deleted"})
    assert left == [("Fix it", "pending"), ("Test", "done")]
    assert plan_after("TaskCreate", {"subject": "New"}, '{"task": {"id": "1"}}') == [
        ("New", "pending")
    ]


@pytest.mark.parametrize(
    ("commit", "undo", "change"),
    [
        ("git add a.py && git commit -m x", "git checkout -- a.py", "modified"),
        ("git commit -am x", "git reset --hard", "modified"),
        ("git add -A; git commit -m x; echo 3 >> a.py", "git stash", "modified"),
        ("git add b.py && git commit -m a.py", "git restore a.py", "reverted"),
        ("git commit -am x", "git reset --hard HEAD~1", "reverted"),
    ],
)
def test_a_committed_edit_outlasts_a_checkout(sandbox, commit, undo, change):
    for command in ("echo 2 >> a.py", commit, undo):
        sandbox.tell(command, "", 0)
    assert sandbox.files == {"a.py": change}


@pytest.mark.parametrize(
    ("command", "output"),
    [
        ("rm -rf *.tmp build", "(eval):1: no matches found: *.tmp"),
        ("cd sub && rm a.py", "zsh:cd:1: no such file or directory: sub"),
        ("curl -o a.zip $URL", "curl: (6) Could not resolve host"),
    ],
)
def test_a_step_that_the_shell_gave_up_changed_nothing(command, output):
    assert changes_in(read_shell(command, output)) == []


@pytest.mark.parametrize(
    ("wrong", "output", "then", "is_cleared"),
    [
        ("cargo doc --lib", "error: no library targets found", "cargo doc", True),
        ("cargo doc --release", "error: out of space", "cargo doc", False),
        ("./deploy --prod", "error: prod is down", "./deploy", False),
        ("hk install", "bash: hk: command not found", "mise exec -- hk install", True),
        ("hk install", "bash: hk: command not found", "mise trust", False),
    ],
)
def test_a_corrected_command_clears_the_wrong_one(sandbox, wrong, output, then, is_cleared):
    sandbox.tell(wrong, output, 1)
    sandbox.tell(then, "", 0)
    assert len(sandbox.errors) == (not is_cleared)
