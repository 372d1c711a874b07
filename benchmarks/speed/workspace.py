"""Looking for changed files in a large repository."""

import time

from benchmarks.speed.bench import Bench, Row, require
from benchmarks.speed.processes import git, repository
from stateplane import StatePlaneSession
from stateplane_core.session import engine_of

_FILES, _CHANGED = 20_000, 20


def measure(bench: Bench) -> list[Row]:
    files = {f"package_{n // 100}/module_{n}.py": f"NUMBER = {n}\n" for n in range(_FILES)}
    root = repository(bench.folder("workspace"), files)
    # Git reads every file that is as new as its index, which would slow both sides alike.
    time.sleep(1.1)
    git(root, "status")
    with StatePlaneSession.local(root / ".stateplane" / "state.db", workspace=root) as session:
        for name in list(files)[:: _FILES // _CHANGED]:
            (root / name).write_text("CHANGED = True\n")
        sides = bench.paired(
            engine_of(session).recorder.sync_disk,
            lambda: git(root, "status", "--porcelain"),
            rounds=9,
            calls=5,
        )
        require(len(session.state().touched_files) == _CHANGED, "every change to be seen")
    work = "Checking a workspace of 20,000 files, 20 of them changed"
    return [Row(work, "`git status --porcelain`", *sides, at_most=1.5)]
