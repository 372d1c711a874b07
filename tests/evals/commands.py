"""Running the evals as a user does, and reading what they write."""

import json
import os
import subprocess
import sys

from tests.shared_data import REPOSITORY

SMOKE = (
    *("--suite", "smoke", "--backend", "coding_continuation", "--interventions", "all"),
    *("--json", "--markdown", "--csv", "--export-training-rows"),
)


def run(module, *arguments, hash_seed=1):
    done = subprocess.run(
        [sys.executable, "-m", module, *map(str, arguments)],
        cwd=REPOSITORY,
        env={**os.environ, "PYTHONHASHSEED": str(hash_seed)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return done


def refusal(main, capsys, *arguments):
    assert main(list(map(str, arguments))) == 2
    [line] = capsys.readouterr().err.splitlines()
    return line


def bytes_in(folder):
    paths = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def json_in(path):
    return json.loads(path.read_text(encoding="utf-8"))


def rows_in(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def scores_in(folder):
    return {row["name"]: row for row in json_in(folder / "intervention_scores.json")}
