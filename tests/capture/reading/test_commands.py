"""Shell commands: their edits, their views and their errors."""

from pathlib import Path

import pytest

from tests.capture.reading.sandbox import changes_in, read_shell

PATCH = "--- a/a.py\n+++ b/a.py\n@@ -1 +1 @@\n-x\n+y\n"


@pytest.mark.parametrize(
    ("command", "changes"),
    [
        ("cat <<'EOF' > a.py\nrm b.py\nit's\nEOF", [("a.py", "created")]),
        ("cat >> a.py <<-EOF\n\tx\n\tEOF\nrm b.py", [("a.py", "modified"), ("b.py", "deleted")]),
        ("echo x | tee -a a.py > /dev/null", [("a.py", "modified")]),
        ("sed -i 's/a > b/c; rm d/' a.py b.py", [("a.py", "modified"), ("b.py", "modified")]),
        ("sed -i '' -e 's/a/b/' -e 1d 'my file.py'", [("my file.py", "modified")]),
        ("sed -Ei.bak s/a/b/ a.py", [("a.py", "modified")]),
        ("perl -pi -e 's/a/b/' a.py", [("a.py", "modified")]),
        ("(cd src && rm a.py); rm b.py", [("src/a.py", "deleted"), ("b.py", "deleted")]),
        ("rm -f a.{py,txt} # rm c.py", [("a.py", "deleted"), ("a.txt", "deleted")]),
        ("for f in a b; do rm $f.py; done", [("a.py", "deleted"), ("b.py", "deleted")]),
        ("mv a.py src/", [("src/a.py", "renamed")]),
        ("git -C repo checkout -- a.py", [("repo/a.py", "reverted")]),
        (f"git apply <<EOF\n{PATCH}EOF", [("a.py", "modified")]),
        ("python - <<EOF\np = 'a.py'\nopen(p, 'w').write('')\nEOF", [("a.py", "modified")]),
        ("bash -lc 'touch a.py'", [("a.py", "created")]),
        ("cd /testbed/src && sed -i 1d ../a.py", [("a.py", "modified")]),
        ("sed -i 1d /testbed/a.py", [("a.py", "modified")]),
        ("git checkout v1.2 && git checkout -b fix", []),
        ("echo 'rm a.py > b.py' 2>&1", []),
        ("rm $UNKNOWN; cd $ELSEWHERE && rm a.py", []),
        ("git rm --cached a.py", []),
    ],
)
def test_edits_are_read_from_the_command(command, changes):
    reading = read_shell(command)
    assert changes_in(reading) == changes
    assert not any(edit.confirmed for edit in reading.edits)


def test_paths_are_relative_only_under_the_root():
    reading = read_shell("rm /w/p/a.py /w/p2/b.py ../p/c.py", root=Path("/w/p"))
    assert [edit.path for edit in reading.edits] == ["a.py", "/w/p2/b.py", "c.py"]


def test_a_here_document_is_written_text_and_stays_out_of_the_summary():
    reading = read_shell("cat > a.py <<'EOF'\nx = 1\nEOF\npython a.py")
    assert reading.summary == "cat > a.py <<'EOF'; python a.py"
    assert [(w.path, w.new, w.whole) for w in reading.written] == [("a.py", "x = 1\n", True)]


@pytest.mark.parametrize(
    ("command", "files", "attempts"),
    [
        ("sed -i 's/x/' a.py", {}, ("a.py",)),
        ("sed -i 1d missing.py; echo done", {}, ("missing.py",)),
        ("rm a.py missing.py", {"a.py": "deleted"}, ("missing.py",)),
        ("echo x > no/folder.py", {}, ("no/folder.py",)),
        ("cd nowhere && rm a.py", {}, ()),
        ("python -c 'exit(3)' && rm a.py", {}, ()),
        ("python -c '1/0'; rm a.py", {"a.py": "deleted"}, ()),
        ("sed -i 1d a.py && python -c '1/0'", {"a.py": "modified"}, ()),
    ],
)
def test_an_edit_that_failed_or_never_ran_is_no_patch(sandbox, command, files, attempts):
    (sandbox.root / "a.py").write_text("x\n")
    sandbox.sh(command)
    assert (sandbox.files, sandbox.state.actions[-1].failed_edits) == (files, attempts)


def test_a_call_that_the_harness_refused_changed_nothing():
    reading = read_shell("echo x > a.py && rm b.py", "The user said no.", failed=True)
    assert (reading.edits, reading.failed_edits) == ((), ("a.py", "b.py"))


@pytest.mark.parametrize("ending", ["exit 1", "return 1", "exit_code = 1"])
def test_a_files_last_line_is_no_exit_code(ending):
    reading = read_shell("cat run.sh", f"make\n{ending}\n")
    assert (reading.output, reading.exit_code) == (f"make\n{ending}\n", None)


def test_patterns_folders_and_git_reach_the_files_that_we_know(sandbox):
    for command in ("touch t_1.py t_2.py d/t_3.py e/f.py", "sed -i 1d a.py", "rm t_*.py", "mv d g"):
        sandbox.tell(command, "", 0)
    sandbox.tell("rm -r e __pycache__ && git stash", "", 0)
    assert {path: change for path, change in sandbox.files.items() if change != "deleted"} == {
        "g/t_3.py": "created",
        "a.py": "reverted",
    }
    sandbox.tell("git stash pop", "", 0)
    assert sandbox.files["a.py"] == "modified"


@pytest.mark.parametrize("draft", ["a.tmp", "a.py.new", "/tmp/a.py"])
def test_a_draft_that_is_moved_over_a_file_is_an_edit_of_that_file(sandbox, draft):
    sandbox.tell(f"sed s/a/b/ a.py > {draft} && mv {draft} a.py", "", 0)
    assert sandbox.files["a.py"] == "modified"


EDITOR = "path = 'src/a.py'\ntext = open(path).read()\nopen(path, 'w').write(text + '#')\n"


def test_a_script_that_the_agent_wrote_edits_the_files_that_it_names(sandbox):
    (sandbox.root / "src").mkdir()
    (sandbox.root / "src/a.py").write_text("")
    sandbox.sh(f"cat > fix.py <<'EOF'\n{EDITOR}open('scratch.txt', 'w')\nEOF")
    sandbox.sh("cd src && python ../fix.py")
    assert sandbox.files == {"fix.py": "created"}
    sandbox.sh("python fix.py")
    assert sandbox.files == {"fix.py": "created", "src/a.py": "modified"}
    sandbox.write("fix.py", "print('nothing')")
    sandbox.sh("python fix.py")
    assert [(f.edits, f.confirmed) for f in sandbox.state.touched_files if f.path != "fix.py"] == [
        (1, False)
    ]


def test_a_folder_that_was_moved_is_not_the_current_file():
    assert read_shell("mv old new_name").current_file is None


def test_a_scripts_traceback_counts_beside_a_viewed_file(sandbox):
    sandbox.write("main.py", "1 / 0\n")
    sandbox.sh("python main.py; cat main.py")
    assert [error[0] for error in sandbox.errors] == ["ZeroDivisionError"]


def test_a_remote_file_keeps_one_name(sandbox):
    sandbox.tell("cd /home/me/project && sed -i 1d src/a.py", "", 0)
    sandbox.tell("sed -i 1d /home/me/project/src/a.py /tmp/src/a.py", "", 0)
    assert list(sandbox.files) == ["src/a.py", "/tmp/src/a.py"]


def test_with_a_workspace_the_disk_decides(local):
    local.write("a.py", "x\n")
    local.write(".gitignore", "out/\n")
    local.sh("sed -i s/nothing/y/ a.py; mkdir out; echo x > out/b.py")
    local.sh("sed -i s/x/z/ a.py")
    assert [(f.path, f.edits, f.confirmed, f.summary) for f in local.state.touched_files[1:]] == [
        ("out/b.py", 1, False, ""),
        ("a.py", 2, True, ""),
    ]


@pytest.mark.parametrize(
    ("command", "output", "kind", "viewed", "shows_source", "may_write"),
    [
        ("nl -ba a.py | sed -n '1,9p'", "x", "view", ("a.py",), True, False),
        ("cd src && head -n 5 a.py b.md", "x", "view", ("src/a.py", "src/b.md"), False, False),
        ("cat a.py | grep x", "x", "search", (), True, False),
        ("cat a.py", "cat: a.py: No such file or directory", "view", (), True, False),
        ("grep -rn x .", "./a.py:1:x\n./b.py:2:x", "search", (), True, False),
        ("grep -rn x .", "./a.py:1:x\n./notes.txt:2:x", "search", (), False, False),
        ("find . -name '*.pyc' -delete", "", "search", (), False, True),
        ("cat a.py > b.py", "", "shell", (), True, True),
        ("cat a.py; curl example.test", "x", "shell", ("a.py",), False, True),
        ("cat $(make a.py)", "x", "view", (), False, True),
        ("sed -n 'w b.py' a.py", "", "view", ("a.py",), True, True),
        ("git status", "clean", "shell", (), False, False),
        ("python a.py", "x", "shell", (), False, True),
    ],
)
def test_what_a_command_shows(command, output, kind, viewed, shows_source, may_write):
    reading = read_shell(command, output)
    assert (reading.kind, reading.viewed) == (kind, viewed)
    assert (reading.shows_source, reading.may_write) == (shows_source, may_write)


@pytest.mark.parametrize(
    ("wrapped", "exit_code"),
    [
        ("<returncode>2</returncode>\n<output>\nhello\n</output>", 2),
        ("Chunk ID: 1\nWall time: 0.1 seconds\nProcess exited with code 2\nOutput:\nhello", 2),
        (
            "Chunk ID: 1\nWall time: 1 seconds\nProcess running with session ID 7\nOutput:\nhello",
            None,
        ),
        (
            "OBSERVATION:\nmake\r\nhello[Python Interpreter: /bin/python]\nroot@box:/w # \n"
            "[Command finished with exit code 2]",
            2,
        ),
        ("OBSERVATION:\n\x1b[31mhello\x1b[0m\r\n", None),
        ("hello\n\nCommand exited with code 2", 2),
        ("Exit code 2\nhello", 2),
        ("exit=2\nhello", 2),
        ("[stderr] hello\n\nExit code: 2\n[Command failed with exit code 2]", 2),
        ("$ make\nhello\nexit code: 2", 2),
        ('{"stdout": "hello", "stderr": "", "returncode": 2}', 2),
        ('{\n  "output": "hello",\n  "exit_code": 2\n}', 2),
        ("{'stdout': 'hello\\n', 'stderr': '', 'returncode': 2}", 2),
        ("CompletedProcess(args=['make'], returncode=2, stdout='hello\\n', stderr='')", 2),
        ('[{"type": "text", "text": "hello\\nexit code: 2"}]', 2),
        ("<stdout>hello</stdout>\n<stderr></stderr>\n<exit_code>2</exit_code>", 2),
        ("stdout: hello\nstderr: \nexit code: 2", 2),
        ("exit code: 2\nstdout:\n\nstderr: hello", 2),
        (
            "Command: make\nDirectory: (root)\nStdout: hello\nStderr: (empty)\nError: (none)\n"
            "Exit Code: 2\nSignal: (none)",
            2,
        ),
    ],
)
def test_each_harness_spells_the_exit_code_its_own_way(wrapped, exit_code):
    reading = read_shell("make", wrapped)
    assert (reading.output.strip(), reading.exit_code) == ("hello", exit_code)


@pytest.mark.parametrize(
    "output", ["{'name': 'hello', 'exit_code': 2}", "output='a' returncode=2\nmore", "[{}]"]
)
def test_a_programs_own_data_is_no_wrapper(output):
    reading = read_shell("python a.py", output)
    assert (reading.output, reading.exit_code) == (output, None)


@pytest.mark.parametrize(
    ("name", "code"),
    [("python_repl", "import pytest; pytest.main()"), ("execute_ipython_cell", "!pytest -q")],
)
def test_tests_that_run_in_an_interpreter(sandbox, name, code):
    sandbox.session.record_tool_call(name, {"code": code}, "FAILED a.py::t\n1 failed in 0.1s")
    assert sandbox.open == ["a.py::t"]


def test_a_scripts_error_is_current_until_that_command_succeeds(local):
    local.write("lib.py", "import json\ndef load():\n    json.loads('{')\n")
    local.write("main.py", "import lib\nlib.load()\n")
    local.write("other.py", "")
    local.sh("python main.py 2>&1 | tail -n 20")
    for command in (
        "python other.py",
        "cat missing",
        "grep nothing lib.py",
        "python main.py || true",
    ):
        local.sh(command)
    [(error_type, _, location)] = local.errors
    assert (error_type, location) == ("JSONDecodeError", "lib.py:3")
    local.write("lib.py", "def load(): pass\n")
    local.sh(f"python3 -u {local.root}/main.py")
    assert local.state.current_error is None


def test_the_error_of_a_deleted_script_is_gone(sandbox):
    sandbox.write("good.py", "")
    sandbox.write("bad.py", "def (\n")
    sandbox.sh("python good.py && python bad.py && python good.py")
    assert sandbox.state.current_error.command == "python bad.py"
    sandbox.sh("rm bad.py")
    assert sandbox.errors == []


@pytest.mark.parametrize(
    ("output", "error"),
    [
        ('a.py:3: error: Name "x" is not defined', ("", 'Name "x" is not defined', "a.py:3")),
        ("a.c:3:9: error: expected ';'", ("", "expected ';'", "a.c:3")),
        ("a.ts(3,1): error TS2304: No name.", ("TS2304", "No name.", "a.ts:3")),
        ("error[E0425]: no value\n --> a.rs:3:5", ("E0425", "no value", "a.rs:3")),
        ("invalid-syntax: No colon\n --> a.py:3:5", ("invalid-syntax", "No colon", "a.py:3")),
        ("./a.go:3:2: undefined: x", ("", "undefined: x", "a.go:3")),
        ("TypeError: x is null\n    at f (a.js:3:1)", ("TypeError", "x is null", "a.js:3")),
        ("working\nsomething went wrong", ("", "something went wrong", None)),
    ],
)
def test_a_compilers_error_keeps_its_words_and_its_place(sandbox, output, error):
    sandbox.tell("make check", output, 2)
    assert sandbox.errors == [error]


def test_an_error_stays_when_its_absence_proves_nothing(sandbox):
    sandbox.tell("make check", "a.c:3:9: error: expected ';'", 2)
    sandbox.tell("make check 2>&1 | grep warning", "", 1)
    sandbox.tell("make check > log 2>&1; echo done", "done", 0)
    sandbox.tell("make check &", "", 0)
    sandbox.tell("make check", "building\n\nCommand timed out after 30 seconds")
    assert len(sandbox.errors) == 1
    sandbox.tell("make check 2>&1 | tail -n 5", "all good", 0)
    assert sandbox.errors == []


def test_any_test_command_that_worked_becomes_useful(sandbox):
    sandbox.tell("cd web && npm test", "1 passing", 0)
    sandbox.tell("npm run build", "built", 0)
    assert [procedure.command for procedure in sandbox.state.procedures] == ["cd web && npm test"]
