"""An agent's shell: commands really run, and the session is told only what a harness would tell."""

import os
import subprocess
import sys
from pathlib import Path
from textwrap import dedent

from stateplane import ToolCall
from stateplane_core.recording.hook import Reader

A, B = "tests/test_a.py::test_a", "tests/test_b.py::test_b"


def run(command, cwd, **variables):
    environment = {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        "PYTHONDONTWRITEBYTECODE": "1",
        "LC_ALL": "C.UTF-8",
        **variables,
    }
    return subprocess.run(
        ["bash", "-c", command],
        cwd=cwd,
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=120,
    )


def read(name, arguments, output="", *, root=None, **result):
    return Reader().read(ToolCall(name, arguments, output, **result), root)


def read_shell(command, output="", **options):
    return read("bash", {"command": command}, output, **options)


def changes_in(reading):
    return [(edit.path, edit.change) for edit in reading.edits]


def open_ids(session):
    return sorted(failure.test_id for failure in session.state().open_failures)


def write_two_tests(project, a="assert 0", b="assert 0"):
    project.write("tests/test_a.py", f"import pytest\ndef test_a(): {a}\ndef test_other(): pass\n")
    project.write("tests/test_b.py", f"import pytest\ndef test_b(): {b}\n")


class Sandbox:
    def __init__(self, root, open_session):
        root.mkdir(exist_ok=True)
        subprocess.run(["git", "init", "-q"], cwd=root, check=True)
        self.root = root
        self.session = open_session(root)

    def write(self, path, text):
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).write_text(dedent(text))
        self.session.record_tool_call("write_file", {"path": path, "content": dedent(text)}, "ok")

    def sh(self, command, **variables):
        done = run(command, self.root, **variables)
        self.tell(command, done.stdout, done.returncode)
        return done.stdout

    def tell(self, command, output, exit_code=None):
        self.session.record_tool_call("bash", {"command": command}, output, exit_code=exit_code)

    @property
    def state(self):
        return self.session.state()

    @property
    def open(self):
        return open_ids(self.session)

    @property
    def errors(self):
        return [(e.error_type, e.message, e.location) for e in self.state.command_errors]

    @property
    def files(self):
        return {file.path: file.change for file in self.state.touched_files}
