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
from tests.capture.runners.stories import STORIES

OUTPUTS = Path(__file__).parent / "outputs"


MODULES = os.environ.get("NODE_MODULES", "/node_modules")


def write(root, files):
    for path, text in files.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(text)
    if "package.json" in files and not (root / "node_modules").is_symlink():
        (root / "node_modules").symlink_to(MODULES)


def run(command, root):
    environment = {key: os.environ[key] for key in ("PATH", "HOME")} | {"LC_ALL": "C.UTF-8"}
    done = subprocess.run(
        ["bash", "-c", f"exec 2>&1; {command}"],
        cwd=root,
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        encoding="utf-8",
        timeout=120,
    )
    output = re.sub(
        r"(\.\./)++" + re.escape(os.path.relpath(MODULES, root.parent)), MODULES, done.stdout
    )
    output = output.replace(MODULES, "/repo/node_modules").replace(str(root), "/repo")
    output = re.sub(r"/\S+/go/src/", "/usr/local/go/src/", output)
    output = output.replace(os.environ["HOME"] + "/", "/home/user/")
    return [command, done.returncode, re.sub(r"https?://[\w.-]+", "https://example.com", output)]


def runs_of(project, root):
    for state in ("red", "half", "green", *["broken"] * bool(project.broken)):
        write(root, {path: source(project, path, state) for path in project.files})
        for command in list(project.commands)[: None if state in ("half", "green") else 1]:
            yield [state, *run(command, root)]


def record(name):
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        if story := STORIES.get(name):
            write(root, story.files)
            runs = [run(command, root) for command, _ in story.steps]
        else:
            runs = list(runs_of((RUNNERS | CHECKERS)[name], root))
    lines = ",\n".join(json.dumps(each, ensure_ascii=False) for each in runs)
    (OUTPUTS / f"{name}.json").write_text(f"[\n{lines}\n]\n", encoding="utf-8")


if __name__ == "__main__":
    for each in sys.argv[1:]:
        record(each)
