"""A small repository in which real pytest processes run."""

import os
import shutil
import subprocess
import sys
from textwrap import dedent

from stateplane import StatePlaneSession

# Another interpreter must have StatePlane, xdist, rerunfailures and timeout installed.
PYTHON = os.environ.get("STATEPLANE_TEST_PYTHON", sys.executable)
FAILING = "def test_it(): assert 1 == 2\n"
PASSING = "def test_it(): pass\n"
XDIST = ("-p", "xdist", "-n", "2")


class Project:
    def __init__(self, root, *, git=True):
        self.root = root
        self.store = root / ".stateplane" / "state.db"
        root.mkdir()
        if git:
            subprocess.run(["git", "init", "-q", root], check=True)

    def write(self, files):
        for name, text in files.items():
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            (self.root / name).write_text(dedent(text).lstrip("\n"))

    def start(self, *arguments, session="x", cwd=".", env=None):
        inherited = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(("STATEPLANE_", "_STATEPLANE_", "PYTEST_"))
        }
        flag = [f"--stateplane-session={session}"] if session else []
        settings = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTEST_ADDOPTS": "-p stateplane"}
        # All projects share the libraries' bytecode. Their own would hide a quick edit.
        bytecode = self.root.parents[1] / "bytecode"
        settings |= {"PYTHONPYCACHEPREFIX": str(bytecode), "PYTHONDONTWRITEBYTECODE": ""}
        shutil.rmtree(bytecode / self.root.relative_to(self.root.anchor), ignore_errors=True)
        return subprocess.Popen(
            [PYTHON, "-m", "pytest", *flag, *arguments],
            cwd=self.root / cwd,
            env=inherited | settings | (env or {}),
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            errors="replace",
        )

    def pytest(self, *arguments, **options):
        with self.start(*arguments, **options) as process:
            stdout, stderr = process.communicate()
        print(stdout, stderr)
        return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)

    def state(self, session="x", workspace="default", store=None):
        with StatePlaneSession.local(
            store or self.store, session_id=session, workspace=None, workspace_id=workspace
        ) as opened:
            return opened.state()

    def open_failures(self, **options):
        return ids(self.state(**options).open_failures)

    def causes(self):
        return {
            failure.test_id: (failure.error_type, failure.message, failure.location)
            for failure in self.state().open_failures
        }

    def last_run(self):
        return self.state().test_runs[-1]


def ids(failures):
    return sorted(failure.test_id for failure in failures)


def our_lines(result):
    return [line for line in result.stdout.splitlines() if line.startswith("stateplane: ")]
