"""Runs the real tools and keeps what they print: `python -m tests.capture.runners.record jest`.

The tool must be on PATH. JavaScript's are taken from the folder that NODE_MODULES names.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.capture.runners.projects import CHECKERS, RUNNERS, source

OUTPUTS = Path(__file__).parent / "outputs"


def record(name):
    project = (RUNNERS | CHECKERS)[name]
    modules = os.environ.get("NODE_MODULES", "/node_modules")
    environment = {key: os.environ[key] for key in ("PATH", "HOME")} | {"LC_ALL": "C.UTF-8"}
    runs = []
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        if "package.json" in project.files:
            (root / "node_modules").symlink_to(modules)
        for state in ("red", "half", "green", *["broken"] * bool(project.broken)):
            for path in project.files:
                (root / path).parent.mkdir(parents=True, exist_ok=True)
                (root / path).write_text(source(project, path, state))
            for command in list(project.commands)[: None if state in ("half", "green") else 1]:
                done = subprocess.run(
                    ["bash", "-c", f"exec 2>&1; {command}"],
                    cwd=root,
                    env=environment,
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.PIPE,
                    encoding="utf-8",
                )
                output = done.stdout.replace(os.path.relpath(modules, root), "node_modules")
                output = output.replace(modules, "/repo/node_modules").replace(folder, "/repo")
                output = re.sub(r"https?://[\w.-]+", "https://example.com", output)
                runs.append([state, command, done.returncode, output])
    lines = ",\n".join(json.dumps(run, ensure_ascii=False) for run in runs)
    (OUTPUTS / f"{name}.json").write_text(f"[\n{lines}\n]\n", encoding="utf-8")


if __name__ == "__main__":
    for each in sys.argv[1:]:
        record(each)
