"""Python and git processes that none of this machine's settings reach."""

import os
import subprocess
import sys
from pathlib import Path

from benchmarks.speed.bench import Bench, require

_REPOSITORY = Path(__file__).resolve().parents[2]
_NOT_INHERITED = ("STATEPLANE_", "_STATEPLANE_", "PYTEST_", "PYTHON", "GIT_")


def python(bench: Bench, folder: Path, *arguments: str, code: int = 0, **variables: str) -> str:
    """The output of a run, with cached bytecode as after an install."""
    done = subprocess.run(
        [sys.executable, *arguments],
        cwd=folder,
        env=environment() | {"PYTHONPYCACHEPREFIX": str(bench.folder("bytecode"))} | variables,
        capture_output=True,
        text=True,
    )
    said = (done.stdout + done.stderr)[-2000:]
    require(done.returncode == code, f"exit {code} from {arguments}, not {done.returncode}: {said}")
    return done.stdout


def capped(
    bench: Bench, folder: Path, megabytes: int, *arguments: str, code: int = 0
) -> tuple[str, float, float]:
    """The output, seconds and peak megabytes of `python -m ARGUMENTS` under a memory cap."""
    peak = bench.root / "peak"
    wrapper = ("-m", "benchmarks.speed.memory_cap", str(megabytes), str(peak))
    started = bench.clock()
    output = python(bench, folder, *wrapper, *arguments, code=code, PYTHONPATH=str(_REPOSITORY))
    return output, bench.clock() - started, float(peak.read_text())


def git(folder: Path, *arguments: str) -> str:
    identity = ["-c", "user.name=bench", "-c", "user.email=bench@example.invalid"]
    command = ["git", *identity, "-c", "gc.auto=0", "-c", "commit.gpgsign=false", *arguments]
    return subprocess.check_output(command, cwd=folder, env=environment(), text=True)


def repository(folder: Path, files: dict[str, str]) -> Path:
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    for command in (["init", "-q"], ["add", "."], ["commit", "-qm", "Start"]):
        git(folder, *command)
    return folder


def environment() -> dict[str, str]:
    return {name: text for name, text in os.environ.items() if not name.startswith(_NOT_INHERITED)}
