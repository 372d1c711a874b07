"""Running the command: in this process for speed, or as a process of its own."""

import json
import os
import subprocess
import sys
from typing import NamedTuple

import pytest

from stateplane.cli import main


class Done(NamedTuple):
    code: int
    out: str
    err: str

    def json(self):
        return json.loads(self.out)

    def refusal(self):
        """The one line with which bad input must end."""
        assert (self.code, self.out) == (2, "")
        [line] = self.err.splitlines()
        assert line.startswith("stateplane: ") and "a fault in StatePlane" not in line
        return line


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """Runs `main` in an empty folder."""
    for name in [name for name in os.environ if "STATEPLANE_" in name and "REQUIRE" not in name]:
        monkeypatch.delenv(name)
    monkeypatch.chdir(tmp_path)

    def run(*argv):
        capsys.readouterr()
        code = main(list(map(str, argv)))
        return Done(code, *capsys.readouterr())

    return run


def start(*argv, env=None, **streams):
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **streams}
    command = [sys.executable, "-m", "stateplane", *argv]
    return subprocess.Popen(command, env={**os.environ, **(env or {})}, **streams)


def failure(test_id, message="assert 1 == 2"):
    return {"test_id": test_id, "error_type": "AssertionError", "message": message}
