"""The sample repository, the task, and the two real tools that both agents are given."""

import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

INSTRUCTIONS = "You are a coding agent. Run pytest, fix what fails, and run pytest again."
TASK = "Orders of exactly 10 items get no bulk discount. Fix that."

_FILES = {
    "pytest.ini": "[pytest]\n",
    "pricing.py": '''\
BULK_QUANTITY = 10


def total(unit_price, quantity):
    """In cents. Orders of BULK_QUANTITY or more get 10% off."""
    price = unit_price * quantity
    if quantity > BULK_QUANTITY:
        price -= price // 10
    return price
''',
    "test_pricing.py": """\
from pricing import total


def test_small_order():
    assert total(100, 9) == 900


def test_bulk_order():
    assert total(100, 10) == 900
""",
}
_GIT = "git -c user.name=Example -c user.email=example@example.com -c commit.gpgsign=false"
_TIMEOUT_SECONDS = 120


@dataclass(frozen=True)
class Project:
    root: Path

    @classmethod
    def create(cls, root: Path) -> "Project":
        for name, text in _FILES.items():
            (root / name).write_text(text)
        commit = f"git init -q && git add . && {_GIT} commit -q --no-verify -m Start"
        subprocess.run(commit, shell=True, cwd=root, env=_environment(), check=True)
        return cls(root)

    def shell(self, command: str) -> str:
        """Run a shell command in the repository."""
        try:
            done = self._run(command)
        except subprocess.TimeoutExpired:
            return f"Error: the command did not finish in {_TIMEOUT_SECONDS} seconds."
        return f"{done.stdout}\nExit code: {done.returncode}"

    def edit_file(self, path: str, old_string: str, new_string: str) -> str:
        """Replace the one occurrence of old_string in a file of the repository."""
        file = (self.root / path).resolve()
        if not file.is_relative_to(self.root.resolve()) or not file.is_file():
            return f"Error: {path} is not a file in the repository."
        text = file.read_text()
        if (count := text.count(old_string)) != 1:
            return f"Error: old_string occurs {count} times in {path}, and must occur once."
        file.write_text(text.replace(old_string, new_string))
        return f"Edited {path}."

    def is_fixed(self) -> bool:
        """Checked apart from the tests, which the agent could have changed."""
        check = "from pricing import total; assert total(100, 9) == total(100, 10) == 900"
        return self._run(f'python -c "{check}"').returncode == 0

    def _run(self, command: str) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            command,
            shell=True,
            cwd=self.root,
            env=_environment(),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
            timeout=_TIMEOUT_SECONDS,
        )


def _environment() -> dict[str, str]:
    """Read at each call, because StatePlane sets its variables only while a tool runs."""
    own = {k: v for k, v in os.environ.items() if not k.startswith(("OPENAI_", "GIT_"))}
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", "")])
    return {**own, "PATH": path, "PYTHONDONTWRITEBYTECODE": "1"}
