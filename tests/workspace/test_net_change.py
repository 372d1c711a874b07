"""A file's counts and summary are its net change, and each edit keeps its diff."""

import random
import subprocess

import pytest

from stateplane_core.session import engine_of
from stateplane_core.workspace.lines import Comparison
from stateplane_core.workspace.versions import LONGEST_DIFF
from tests.workspace.project import COMMIT, Project, diffs_of, shell

KEY = "sk-ant-api03-" + "Zx9Qw7Er5Ty3" * 4


@pytest.mark.parametrize("setup", ["", "echo users >> a.py", "rm -rf .git"])
def test_the_net_change_is_against_the_start_whichever_process_looks(tmp_path, setup):
    project = Project(tmp_path, setup)
    project.run("sed -i s/^2$/x/ a.py", "sed -i s/^x$/y/ a.py", "sed -i 9d a.py")
    assert project.files == {"a.py": ("modified", 1, 2)}
    assert project.state.touched_files[0].summary == "+ y | - 2 | - 9"
    assert project.diffs()[1] == ("a.py", "@@ -1,5 +1,5 @@\n 1\n-x\n+y\n 3\n 4\n 5\n")


def test_a_renamed_file_is_measured_against_its_first_name(tmp_path):
    project = Project(tmp_path).run("mv a.py b.py", "echo 21 >> b.py", "mv b.py c.py")
    assert project.files == {"a.py": ("deleted", None, None), "c.py": ("renamed", 1, 0)}
    assert project.state.touched_files[-1].old_path == "a.py"
    assert project.run("seq 2 > d.py", "mv d.py e.py").files["e.py"] == ("created", 2, 0)


def test_files_that_came_and_went_leave_no_trace(tmp_path):
    project = Project(tmp_path)
    with project.open() as session:

        def run(command):
            shell(project.root, command)
            session.record_tool_call("bash", {"command": command}, "")

        def fail():
            session.record_test_run("pytest", 1, failures=[{"test_id": "tests/t.py::a"}])

        fail()
        run("echo 21 >> a.py")
        run("mkdir tests/gen; for n in {1..3000}; do echo $n > tests/gen/$n.py; done")
        assert len(session.state().violations) == 3000
        run("echo 1 > scratch.py")
        run("rm -r tests/gen scratch.py")
        fail()
        state = session.state()
        assert len(engine_of(session).journal.ledger().workspace("default").copies) == 1
    assert [file.path for file in state.touched_files] == ["a.py"]
    assert (state.violations, state.current_file) == ([], "a.py")
    assert [edits.path for edits in state.open_failures[0].tried] == ["a.py"]


def test_diffs_are_redacted_capped_and_pruned(tmp_path):
    project = Project(tmp_path)
    (tmp_path / "key").write_text(f"key = '{KEY}'\n")
    project.run("cat ../key >> a.py", "echo 22 >> a.py", f"seq 50000 > long.txt; {COMMIT}")
    first, second, long = (diff for _, diff in project.diffs())
    assert first.endswith("+key = '[redacted]'\n") and second.endswith("]'\n+22\n")
    assert project.files["a.py"] == ("modified", 2, 0)
    assert len(long) < LONGEST_DIFF + 100 and long.endswith("more lines were too many to keep]\n")
    with project.open() as session:
        journal = engine_of(session).journal
        texts = map(journal.blob, journal.store.index(journal.session_id).blobs)
        assert KEY not in "".join([*texts, *(str(event) for event in journal.events())])
        assert "No stored" in session.recall("4242")
        journal.store.prune(journal.session_id, session.state().event + 1)
    assert {diff for _, diff in project.diffs()} == {None}
    assert project.run("echo 23 >> a.py").files["a.py"] == ("modified", 3, 0)


def edit(old, new):
    return "Edit", {"file_path": "a.py", "old_string": old, "new_string": new}


def write(text):
    return "Write", {"file_path": "a.py", "content": text}


def bash(command):
    return "Bash", {"command": command}


@pytest.mark.parametrize(
    ("calls", "net"),
    [
        ([edit("x = 1", "x = 2"), edit("2", "3")], ("modified", 1, 1, "+ x = 3 | - x = 1")),
        ([edit("1", "2"), edit("x = 2\ny", "x = 3\ny")], ("modified", 1, 1, "+ x = 3 | - x = 1")),
        ([edit("a", "a\nb"), edit("c", "d")], ("modified", 2, 1, "+ b | + d | - c")),
        ([edit("x = 1", "x = 2"), edit("x = 2", "x = 1")], ("reverted", 0, 0, "")),
        ([write("a\nb\n"), edit("b", "c\nd")], ("created", 3, 0, "")),
        ([write("a\nb\n"), write("c\n"), bash("echo d >> a.py")], ("created", 2, 0, "")),
        ([edit("a", "b"), bash("sed -i s/b/c/ a.py")], ("modified", None, None, "sed -i s/b/c/")),
        (
            [edit("a", "b"), bash("git stash"), bash("git stash pop")],
            ("modified", 1, 1, "+ b | - a"),
        ),
        (
            [edit("a", "b"), bash("git checkout a.py"), edit("c", "d")],
            ("modified", 1, 1, "+ d | - c"),
        ),
        ([write("a\n"), bash("rm a.py")], None),
        ([bash("echo 1 > s.py; python s.py; rm s.py /tmp/out.txt")], None),
    ],
)
def test_without_the_files_the_claims_add_up(open_session, calls, net):
    for call in calls:
        (session := open_session()).record_tool_call(*call, "")
    files = session.state().touched_files
    found = [(file.change, file.added_lines, file.removed_lines, file.summary) for file in files]
    assert found == ([net] if net else [])


def test_a_claimed_edit_has_a_diff_without_line_numbers(open_session):
    session = open_session()
    session.record_tool_call(*edit("a\nb", f"a\n{KEY}"), "")
    assert diffs_of(session) == [("a.py", "@@\n a\n-b\n+[redacted]\n")]


def test_git_can_apply_our_diffs(tmp_path):
    choose = random.Random(0)
    patch, wanted = b"", {}
    for name in map(str, range(200)):
        old = [choose.choice("abcdefgh") for _ in range(choose.randint(1, 40))]
        new = [choose.choice([line] * 20 + ["", "x", "a\nb"]) for line in old]
        before, after = (
            "\n".join(lines).encode() + choose.choice([b"", b"\n"]) for lines in (old, new)
        )
        (tmp_path / name).write_bytes(before)
        wanted[name] = after
        if hunks := b"".join(Comparison(before, after).unified()):
            patch += f"--- a/{name}\n+++ b/{name}\n".encode() + hunks
    subprocess.run(["git", "apply", "--whitespace=nowarn"], input=patch, cwd=tmp_path, check=True)
    assert {name: (tmp_path / name).read_bytes() for name in wanted} == wanted
