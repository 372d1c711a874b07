"""A small repository with hooks, and a stand-in for a host that fires them."""

import io
import itertools
import json
import os
import subprocess
import sys
from contextlib import chdir
from unittest import mock

from stateplane.hosts import handler, hook
from stateplane.hosts.settings import HOSTS

BROKEN, FIXED = "def add(a, b):\n    return a - b\n", "def add(a, b):\n    return a + b\n"
TEST = "from calc import add\n\n\ndef test_add():\n    assert add(2, 3) == 5\n"
RULE = "Do not edit the tests."
# These leave files, open a socket that Codex's sandbox forbids, or are slow to load.
UNWANTED = ("cacheprovider", "rerunfailures", "langsmith_plugin", "anyio", "hypothesispytest")


def git(root, *arguments):
    command = ["git", "-c", "user.name=t", "-c", "user.email=t@example.com", *map(str, arguments)]
    return subprocess.run(command, cwd=root, check=True, capture_output=True, text=True).stdout


def make_repository(root):
    files = {
        "calc.py": BROKEN,
        "tests/test_calc.py": TEST,
        "pytest.ini": f"[pytest]\npythonpath = .\naddopts = -p no:{' -p no:'.join(UNWANTED)}\n",
        "docs/README.md": "A calculator.\n",
        ".gitignore": "__pycache__/\n",
    }
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    git(root, "init", "-q")
    git(root, "add", "-A")
    git(root, "commit", "-qm", "Start")
    return root.resolve()


def failing_output(test="tests/test_calc.py::test_add", message="assert -1 == 5"):
    summary = "=" * 20 + " short test summary info " + "=" * 20
    return f"F{' ' * 20}[100%]\n{summary}\nFAILED {test} - {message}\n1 failed in 0.05s\n"


def context_in(answer):
    return answer["hookSpecificOutput"]["additionalContext"]


def denial_in(answer):
    assert list(answer) == ["hookSpecificOutput"]
    assert answer["hookSpecificOutput"]["permissionDecision"] == "deny"
    return answer["hookSpecificOutput"]["permissionDecisionReason"]


class Agent:
    """Fires hooks in this process. `slow` lists the events for which the core was needed."""

    _ids = itertools.count(1)

    def __init__(self, root, host="claude-code", **fields):
        self.root, self.host, self.slow = root, host, []
        self.fields = {"session_id": "one", "cwd": str(root), **fields}

    def fire(self, name, **fields):
        event = {**self.fields, "hook_event_name": name, **fields}
        return json.loads(self.feed(json.dumps(event).encode()) or "null")

    def feed(self, data):
        streams = {"stdin": io.TextIOWrapper(io.BytesIO(data)), "stdout": mock.Mock()}
        streams["stdout"].buffer = out = io.BytesIO()
        with (
            mock.patch.multiple(sys, **streams),
            mock.patch.object(hook, "_handled", self._handled),
        ):
            hook.main(self.host, str(self.root))
        return out.getvalue()

    def _handled(self, spool, data):
        self.slow.append(json.loads(data)["hook_event_name"])
        with chdir(spool.root):
            answer, fault = handler.handle(data)
        return json.dumps(answer).encode() if answer else b"", str(fault or "")

    def start(self, source="startup"):
        return context_in(self.fire("SessionStart", source=source))

    def ask(self, prompt):
        return self.fire("UserPromptSubmit", prompt=prompt)

    def stop(self, said="Done.", again=False):
        return self.fire("Stop", stop_hook_active=again, last_assistant_message=said)

    def call(self, tool, arguments, act=dict):
        """The denial, or else the answer after the call. `act` gives the result's fields."""
        call = {"tool_name": tool, "tool_input": arguments, "tool_use_id": f"t{next(self._ids)}"}
        if denial := self.fire("PreToolUse", **call):
            return denial
        result = act()
        return self.fire(
            "PostToolUseFailure" if "error" in result else "PostToolUse", **call, **result
        )

    def write(self, path, text):
        def act():
            (self.root / path).write_text(text)
            return {"tool_response": {"structuredPatch": []}}

        return self.call("Write", {"file_path": str(self.root / path), "content": text}, act)

    def ran(self, command, output="", code=0):
        """Reports a command that is not really run."""
        return self.call("Bash", {"command": command}, lambda: _result(output, code))

    def shell(self, command):
        def act():
            path = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
            env = {**os.environ, "PATH": path, "PYTHONDONTWRITEBYTECODE": "1"}
            env |= {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTEST_ADDOPTS": "-p stateplane"}
            done = subprocess.run(
                command, shell=True, cwd=self.fields["cwd"], env=env, capture_output=True, text=True
            )
            return _result(done.stdout + done.stderr, done.returncode)

        return self.call("Bash", {"command": command}, act)


class InstalledAgent(Agent):
    """Runs the command that `install` wrote, as a host does."""

    def feed(self, data):
        hooks = json.loads((self.root / HOSTS[self.host].file).read_text())["hooks"]
        [command] = {each["command"] for groups in hooks.values() for each in groups[0]["hooks"]}
        done = subprocess.run(command, shell=True, input=data, capture_output=True, timeout=60)
        assert (done.returncode, done.stderr) == (0, b"")
        return done.stdout


def _result(output, code):
    if code:
        return {"error": f"Exit code {code}\n{output}"}
    return {"tool_response": {"stdout": output, "stderr": "", "interrupted": False}}
