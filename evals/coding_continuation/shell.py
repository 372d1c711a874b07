"""Real commands in an episode's repository, with what differs between runs taken out."""

import contextlib
import gc
import io
import os
import re
import shlex
import subprocess
import sys
import sysconfig
import tempfile
import traceback
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import NamedTuple
from unittest import mock

from evals.errors import EvalError

_ENVIRONMENT = {
    "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", "")]),
    "LC_ALL": "C",
    "COLUMNS": "80",
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_AUTHOR_DATE": "2000-01-01T00:00:00Z",
    "GIT_COMMITTER_DATE": "2000-01-01T00:00:00Z",
    "PYTHONDONTWRITEBYTECODE": "1",
    "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
}
_COMMIT = "git init -q --template= -b main && git add . && "
_COMMIT += "git -c user.name=lab -c user.email=lab@example.com commit -qm Start"
_VARYING = (
    (re.compile(r"(?m)^=+ (.* in )\d+\.\d\ds(?: \(.*\))? =+$"), r"===== \g<1>0.10s ====="),
    (re.compile(r"(?m) in \d+\.\d\ds(?: \(.*\))?$"), " in 0.10s"),
    (re.compile(r"(?m)^-+ generated xml file: .*\n"), ""),
    (re.compile(r"0x[0-9a-f]{8,}"), "0x7f0000000000"),
)


class Ran(NamedTuple):
    output: str
    exit_code: int


def put_files(root: Path, files: Mapping[str, str | None]) -> None:
    """None deletes a file."""
    for name, text in files.items():
        if text is None:
            (root / name).unlink()
        else:
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(text, encoding="utf-8")


def files_in(root: Path) -> dict[str, str]:
    paths = (path for path in root.glob("[!.]*/**/*") if path.is_file())
    return {path.relative_to(root).as_posix(): path.read_text("utf-8") for path in sorted(paths)}


def start_repository(root: Path, files: Mapping[str, str]) -> None:
    put_files(root, files)
    if (ran := run_bash(root, _COMMIT)).exit_code:
        raise EvalError(f"episodes need git, which failed: {ran.output.strip()}")


def run_bash(root: Path, command: str) -> Ran:
    done = subprocess.run(
        ["bash", "-c", f"exec 2>&1; {command}"],
        cwd=root,
        env=_ENVIRONMENT,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        text=True,
        check=False,
    )
    return Ran(_steady(done.stdout, root), done.returncode)


def run_pytest(root: Path, command: str) -> tuple[Ran, str]:
    """Run `[NAME=value ...] pytest ...`, and give its JUnit XML too."""
    _warm_up()
    words = shlex.split(command)
    at = words.index("pytest")
    settings = dict(word.split("=", 1) for word in words[:at])
    with tempfile.TemporaryDirectory() as scratch:
        output, report = Path(scratch, "output"), Path(scratch, "report.xml")
        arguments = [*words[at + 1 :], f"--junitxml={report}", "-o", "junit_family=xunit1"]
        # Starting Python and importing pytest takes several times as long as these tests do.
        if not (child := os.fork()):
            _be_pytest(root, arguments, settings, output)
        code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        text = _steady(output.read_text("utf-8"), root)
        if not report.exists():
            raise EvalError(f"`{command}` wrote no report. It ended with: {text[-500:]}")
        return Ran(text, code), _steady(report.read_text("utf-8"), root)


def _be_pytest(root: Path, arguments: list[str], settings: dict[str, str], output: Path) -> None:
    code = 3
    try:
        os.chdir(root)
        os.environ.clear()
        os.environ.update(_ENVIRONMENT | settings)
        sys.dont_write_bytecode = True
        with output.open("w", encoding="utf-8") as file:
            os.dup2(file.fileno(), 1)
            os.dup2(file.fileno(), 2)
        import pytest

        code = pytest.main([*arguments, "-p", "no:cacheprovider"])
        sys.stdout.flush()
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(code)


@cache
def _warm_up() -> None:
    """One run in this process, so that each fork finds pytest's lazy imports and caches filled."""
    import pytest

    with tempfile.TemporaryDirectory() as scratch, mock.patch.dict(os.environ, _ENVIRONMENT):
        Path(scratch, "test_warm_up.py").write_text("def test_fails():\n    assert 'a' == 'b'\n")
        options = ["--import-mode=importlib", "-p", "no:cacheprovider", "--capture=sys"]
        with contextlib.redirect_stdout(io.StringIO()):
            pytest.main([scratch, f"--junitxml={scratch}/report.xml", *options])
    gc.freeze()


def _steady(text: str, root: Path) -> str:
    places = {sysconfig.get_path("purelib"): "/site-packages", sysconfig.get_path("stdlib"): "/lib"}
    for path, name in places.items():
        # Pytest shortens a path by making it relative.
        text = text.replace(os.path.relpath(path, root), name).replace(path, name)
    text = text.replace(str(root), "/repo")
    for pattern, fixed in _VARYING:
        text = pattern.sub(fixed, text)
    return text
