"""Codex's `exec` tool, and the JavaScript that it takes."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stateplane_core.capture.javascript import calls_in
from tests.capture.reading.sandbox import A, changes_in, read

DONE = "Script completed\nWall time 0.1 seconds\nOutput:\n\n"
THROWN = "Script failed\nWall time 0.1 seconds\nOutput:\n\nScript error:\n"


def patch(path):
    text = json.dumps(f"*** Begin Patch\n*** Update File: {path}\n@@\n-a\n+b\n*** End Patch")
    return f"await tools.apply_patch({text});"


@pytest.mark.parametrize(
    ("script", "argument"),
    [
        (
            "tools.f({cmd: 'a \\'b\\'', \"n\": 1_000, t: true,})",
            {"cmd": "a 'b'", "n": 1000, "t": 1},
        ),
        ("const cmd = 'ls'\nconst r = await tools.f({cmd})", {"cmd": "ls"}),
        ("const d = 'src'; tools.f(`ls ${d}\\n\\${x}` + '${y}')", "ls src\n${x}${y}"),
        ("tools.f(String.raw`a\\nb`)", "a\\nb"),
        ("const p = ['a', 'b'].join('\\n'); tools.f(p)", "a\nb"),
        ("// tools.g(1)\n/* tools.g(1) */ x('tools.g(1)'); tools.f([])", []),
        ("if (x) { y(); } tools.f('after')", "after"),
        ("try { await tools.f('tried') } catch (e) {}", "tried"),
        ("tools.f(`ls ${folder()}`)", None),
        ("tools.f({cmd: 'rm a'.replace('a', 'b')})", None),
        ("let c = 'ls'; c += ' a'; tools.f(c)", None),
        ("let c = 'ls'; if (x) c = 'rm'; tools.f(c)", None),
        ("if (x) { y(); await tools.f('maybe') }", None),
        ("ok && await tools.f('maybe')", None),
        ("const later = () => tools.f('maybe')", None),
    ],
)
def test_an_argument_is_known_only_if_it_is_literal_and_the_call_is_sure(script, argument):
    assert calls_in(script) == [("f", argument)]


@given(st.text(), st.booleans())
def test_any_text_survives_being_quoted(text, is_ascii):
    assert calls_in(f"tools.f({json.dumps(text, ensure_ascii=is_ascii)})") == [("f", text)]


def test_a_script_edits_runs_and_plans_in_its_own_order():
    plan = 'await tools.update_plan({plan: [{step: "Fix", status: "completed"}]});'
    run = 'text((await tools.exec_command({cmd: "pytest -q", workdir: "."})).output)'
    reading = read(
        "exec", {"input": patch("a.py") + plan + run}, f"{DONE}FAILED {A}\n1 failed in 1s"
    )
    edit, ran = reading.facts
    assert (edit.path, list(ran.report.failures)) == ("a.py", [A])
    assert [step.status for step in reading.branch_payloads[0].subtasks] == ["done"]


def test_commands_that_are_printed_whole_each_have_their_own_result():
    script = (
        'const all = await Promise.all([tools.exec_command({cmd: "./a"}),'
        ' tools.exec_command({cmd: "./b"})]); for (const r of all) text(JSON.stringify(r))'
    )
    lines = [json.dumps({"chunk_id": "1", "exit_code": code, "output": "no"}) for code in (0, 3)]
    facts = read("exec", {"input": script}, DONE + "\n".join(lines)).facts
    assert [(fact.command, bool(fact.fault)) for fact in facts] == [("./a", False), ("./b", True)]


@pytest.mark.parametrize(
    ("output", "edited"),
    [
        (DONE, ["a.py", "b.py", "c.py"]),
        (f"{THROWN}apply_patch verification failed: Failed to find lines in b.py:", ["a.py"]),
        (f"{THROWN}SyntaxError: Unexpected token", []),
        ("aborted by user after 2.0s", []),
    ],
)
def test_nothing_happens_after_a_script_throws(output, edited):
    script = (
        patch("a.py") + patch("b.py") + 'await tools.exec_command({cmd: "touch c.py"}); text(1)'
    )
    assert [path for path, _ in changes_in(read("exec", {"input": script}, output))] == edited


PIECES = """tools.exec_command( tools.apply_patch( tools.write_stdin( tools.update_plan( await ) { }
    [ ] , : ; = + => if cmd plan session_id 1 a `${a}` ` ' " \\ \\u{ \\ud83d /* // .join( String.raw
    'pytest' text( yield_time_ms""".split()  # noqa: SIM905
OUTPUTS = [DONE, THROWN, '{"chunk_id":"1","session_id":1,"output":""}\n', "SESSION_ID=1", "x"]


@given(st.lists(st.sampled_from(PIECES), max_size=30), st.lists(st.sampled_from(OUTPUTS)))
def test_no_script_is_too_broken_to_read(pieces, lines):
    assert read("exec", {"input": "await " + "".join(pieces)}, "".join(lines)).summary


@pytest.mark.parametrize("doubling", ["a = a + a;", "a = [a, a];", "a = `${a}${a}`;"])
def test_a_value_that_doubles_with_each_line_is_given_up(doubling):
    script = f"let a = 'x'; {doubling * 200} await tools.exec_command({{cmd: a}})"
    assert read("exec", {"input": script}, DONE).facts == ()
