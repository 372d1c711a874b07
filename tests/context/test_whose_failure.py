"""A failure from before the first edit says so, and gives way unless somebody has named it."""

import pytest

from tests.capture.reading.sandbox import A, B, Sandbox, write_two_tests
from tests.chat import Chat

NOTE = "pre-existing: failed before the first edit"
OLD = [f"tests/test_part{number // 3}.py::test_case_{number}" for number in range(300)]
TASK = OLD[150]


def output(tests, *, one_error=False):
    def error(test):
        return (
            "no database"
            if one_error
            else "bad " + "".join(chr(97 + int(d)) for d in filter(str.isdigit, test))
        )

    lines = [f"FAILED {test} - ValueError: {error(test)}" for test in tests]
    return "\n".join([*lines, f"{len(tests)} failed, 1 passed in 1s"])


def run(session, tests, command="pytest -q", **options):
    session.record_tool_call("bash", {"command": command}, output(tests, **options), exit_code=1)


def edit(session):
    session.record_tool_call("write_file", {"path": "shop.py", "content": "x = 1\n"}, "ok")


def whose(session):
    return {failure.test_id: failure.preexisting for failure in session.state().open_failures}


def failure_lines(text):
    return [line for line in text.splitlines() if " failed" in line and "::" in line]


def test_only_a_failure_from_before_the_first_edit_is_preexisting(open_session):
    session = open_session()
    run(session, [A])
    edit(session)
    run(session, [A, B])
    assert whose(session) == {A: True, B: False}
    new, old = failure_lines(session.context().text)
    assert B in new and NOTE not in new
    assert old.startswith(f"- {A} failed: bad [ValueError; {NOTE};")


def test_once_fixed_and_broken_again_it_is_the_agents(open_session):
    session = open_session()
    run(session, [A])
    edit(session)
    session.record_tool_call("bash", {"command": "pytest -q"}, "2 passed in 1s", exit_code=0)
    run(session, [A])
    assert whose(session) == {A: False}


def test_the_disk_shows_an_edit_and_that_it_was_undone(tmp_path, open_session):
    def with_files(root):
        (root / "test_a.py").write_text("def test_a(): assert 0\ndef test_b(): assert 2\n")
        return open_session(workspace=root)

    project = Sandbox(tmp_path / "project", with_files)
    project.sh("git add test_a.py && git -c user.name=a -c user.email=a@example.com commit -qm a")
    project.sh("perl -e 'open F, q(>>test_a.py); print F qq(def test_b(): assert 0\\n)'")
    project.sh("pytest -q")
    assert whose(project.session) == {"test_a.py::test_a": False, "test_a.py::test_b": False}
    for command in ("git checkout test_a.py", "pytest -q"):
        project.sh(command)
    assert whose(project.session) == {"test_a.py::test_a": True}


def test_a_test_that_the_agent_wrote_is_its_own(tmp_path, open_session):
    project = Sandbox(tmp_path / "project", lambda root: open_session(workspace=root))
    write_two_tests(project)
    project.sh("pytest -q")
    assert whose(project.session) == {A: False, B: False}


NAMINGS = {
    "goal": lambda session: session.record_goal("Make test_case_150 pass"),
    "goal, by file": lambda session: session.record_goal("Repair tests/test_part50.py"),
    "plan": lambda session: session.record_subtasks(
        [{"title": f"Fix {TASK}", "status": "pending"}]
    ),
    "decision": lambda session: session.record_decision("Parse early", "test_case_150 needs it"),
    "command": lambda session: run(session, [TASK], "pytest -q -k test_case_150"),
}


@pytest.mark.parametrize("one_error", [False, True])
@pytest.mark.parametrize("naming", NAMINGS)
def test_a_named_failure_comes_first_and_then_the_agents_own(open_session, naming, one_error):
    session = open_session(token_budget=400)
    run(session, OLD, one_error=one_error)
    NAMINGS[naming](session)
    edit(session)
    run(session, [*OLD[:99], A, *OLD[99:]], one_error=one_error)
    lines = failure_lines(session.context().text)
    named = OLD[150:153] if "file" in naming else [TASK]
    assert [line.split()[1] for line in lines[: len(named) + 1]] == [*named, A]


def test_the_request_names_it_in_an_update(open_session):
    chat = Chat(open_session(token_budget=300), task="Why does test_case_150 fail?")
    chat.shell("pytest -q", output(OLD))
    update = chat.send()[-1]["content"].rpartition("STATEPLANE UPDATE")[2]
    assert failure_lines(update)[0].startswith(f"- {TASK} failed")


@pytest.mark.parametrize("speaker", ["user", "model"])
def test_words_of_an_earlier_turn_still_name_it_at_a_cut(open_session, speaker):
    words = {"user": "Hello.", "model": "Hello.", speaker: "Only test_case_150 matters."}
    chat = Chat(open_session(token_budget=400), task=words["user"])
    chat.shell("pytest -q", output(OLD))
    chat.messages[-2]["content"] = words["model"]
    chat.answer("Shall I go on?", then="Yes.")
    # Another policy makes a cut.
    request = chat.fork(session=open_session(token_budget=401)).send()
    context = "\n".join(str(each["content"]) for each in request).rpartition("Open failures:")[2]
    assert failure_lines(context)[0].startswith(f"- {TASK} failed")
