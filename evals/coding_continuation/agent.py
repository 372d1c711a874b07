"""A scripted agent whose tools are real. It keeps the transcript that they produce."""

import json
from pathlib import Path
from typing import Any

from evals.coding_continuation import shell
from evals.coding_continuation.episode import ApiCall, Turn
from evals.coding_continuation.junit import Case, cases_in


class Agent:
    def __init__(self, root: Path, files: dict[str, str]) -> None:
        shell.start_repository(root, files)
        self.root = root
        self.turns: list[Turn] = []
        self.runs: list[list[Case]] = []
        self._files = shell.files_in(root)

    def hear(self, text: str) -> None:
        self.turns.append(Turn(messages=[{"role": "user", "content": text}]))

    def answer(self, text: str) -> None:
        self.turns.append(Turn(messages=[{"role": "assistant", "content": text}]))

    def tell_host(self, method: str, **arguments: Any) -> None:
        self.turns[-1].api_calls.append(ApiCall(method, arguments))

    def restart(self) -> None:
        self.turns.append(Turn(restarts=True))

    def read(self, path: str, thought: str = "") -> None:
        self.call("read_file", {"path": path}, self._files[path], thought)

    def edit(self, path: str, old: str, new: str, thought: str = "") -> None:
        if self._files[path].count(old) != 1:
            raise ValueError(f"the script edits {old!r}, which {path} does not hold exactly once")
        shell.put_files(self.root, {path: self._files[path].replace(old, new)})
        arguments = {"path": path, "old_string": old, "new_string": new}
        self.call("edit_file", arguments, f"Edited {path}", thought)
        self._note_changes()

    def write(self, path: str, content: str, thought: str = "") -> None:
        shell.put_files(self.root, {path: content})
        self.call("write_file", {"path": path, "content": content}, f"Wrote {path}", thought)
        self._note_changes()

    def bash(self, command: str, thought: str = "") -> str:
        ran = shell.run_bash(self.root, command)
        self._ran(command, ran, thought)
        self._note_changes()
        return ran.output

    def pytest(self, command: str, thought: str = "") -> None:
        ran, report = shell.run_pytest(self.root, command)
        self.runs.append(cases_in(report))
        self._ran(command, ran, thought)

    def call(self, name: str, arguments: dict[str, Any], output: str, thought: str = "") -> None:
        id = f"call_{len(self.turns)}"
        function = {"name": name, "arguments": json.dumps(arguments)}
        calls = [{"id": id, "type": "function", "function": function}]
        asked = {"role": "assistant", "content": thought, "tool_calls": calls}
        result = {"role": "tool", "tool_call_id": id, "content": output}
        self.turns.append(Turn(messages=[asked, result]))

    def _ran(self, command: str, ran: shell.Ran, thought: str) -> None:
        self.call("bash", {"command": command}, f"{ran.output}[exit code {ran.exit_code}]", thought)

    def _note_changes(self) -> None:
        before, self._files = self._files, shell.files_in(self.root)
        for path in sorted(before.keys() | self._files.keys()):
            if before.get(path) != self._files.get(path):
                self.turns[-1].changes[path] = self._files.get(path)
