"""Running git so that it starts no program that the repository configures.

An agent can write the repository's settings, and we run outside its sandbox.
"""

import os
import re
import subprocess
from collections.abc import Sequence
from pathlib import Path

from stateplane_core.base.errors import StatePlaneError
from stateplane_core.base.text import one_line

Word = str | bytes

_TIMEOUT_SECONDS = 120
_NOTHING = "_STATEPLANE_NOTHING"
_ENVIRONMENT = {
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_NO_LAZY_FETCH": "1",
    # For a git that is too old to know the line above.
    "GIT_ALLOW_PROTOCOL": "",
    "GIT_NO_REPLACE_OBJECTS": "1",
    "GIT_TERMINAL_PROMPT": "0",
    _NOTHING: "",
}
_SETTINGS = (
    *("core.fsmonitor=", f"core.hooksPath={os.devnull}", "log.showSignature=false"),
    # Or else an edit hides behind the file's old size and time.
    *("core.trustctime=true", "core.checkStat=default"),
)
# A git hook that runs the tests sets these for its own repository and index.
_INHERITED = re.compile(r"GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|CONFIG|PREFIX|\w+_PATHSPECS)")
_FILTER = re.compile(r"filter\.(.*)\.(?:clean|process)", re.DOTALL)
# These read no file of the work tree, so no filter can start.
_WITHOUT_FILTERS = frozenset(
    {"cat-file", "check-attr", "check-ignore", "config", "diff-tree", "log", "ls-tree"}
    | {"merge-base", "rev-parse"}
)


class WorkspaceError(StatePlaneError):
    """The workspace could not be looked at."""


class GitCommand:
    """For commands that only read. Ask for no patch text, which may start a diff driver."""

    def __init__(self, root: Path, repository: Path) -> None:
        self.root, self.repository = root, repository
        self._settings: tuple[list[bytes], dict[str, str]] = ([], {})

    def ask(
        self, command: str, *arguments: Word, input: bytes = b"", literal: bool = True
    ) -> bytes:
        result = self.run(command, *arguments, input=input, literal=literal)
        if result.returncode:
            cause = one_line(result.stderr.decode(errors="replace"), 400)
            raise WorkspaceError(f"git cannot read the workspace {self.root}: {cause}")
        return result.stdout

    def run(
        self, command: str, *arguments: Word, input: bytes = b"", literal: bool = False
    ) -> subprocess.CompletedProcess[bytes]:
        options = ["--no-pager", f"--work-tree={self.repository}"]
        options += ["--literal-pathspecs"] if literal else []
        options += [word for setting in _SETTINGS for word in ("-c", setting)]
        options += [] if command in _WITHOUT_FILTERS else _turning_off(self.filters())
        inherited = {key: text for key, text in os.environ.items() if not _INHERITED.fullmatch(key)}
        try:
            return subprocess.run(
                ["git", "-C", self.root, *options, command, *arguments],
                input=input,
                capture_output=True,
                env=inherited | _ENVIRONMENT,
                timeout=_TIMEOUT_SECONDS,
                check=False,
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise WorkspaceError(
                f"cannot run git in the workspace {self.root}: {error}. "
                "Check that `git status` works there."
            ) from None

    def filters(self) -> list[str]:
        return sorted({match[1] for key in self.settings() if (match := _FILTER.fullmatch(key))})

    def settings(self) -> dict[str, str]:
        """Git is asked again whenever the repository's own settings may have changed."""
        own = self.own_folder()
        files = [_read(self.shared_folder() / "config"), _read(own / "config.worktree")]
        known_for, settings = self._settings
        if known_for != files or any(b"[include" in text.lower() for text in files):
            entries = os.fsdecode(self.ask("config", "-z", "--list")).split("\0")
            settings = {key: text for key, _, text in (each.partition("\n") for each in entries)}
            self._settings = (files, settings)
        return settings

    def own_folder(self) -> Path:
        """Where git keeps this work tree's index and HEAD."""
        pointer = _read(self.repository / ".git").removeprefix(b"gitdir: ").rstrip(b"\r\n")
        return self.repository / os.fsdecode(pointer or b".git")

    def shared_folder(self) -> Path:
        own = self.own_folder()
        return own / os.fsdecode(_read(own / "commondir").rstrip(b"\r\n"))


def _turning_off(filters: Sequence[str]) -> list[str]:
    options = []
    for name in filters:
        for key in (f"filter.{name}.{part}" for part in ("clean", "process", "required")):
            # `-c` ends the key at its first "=". The other option needs git 2.31.
            options += [f"--config-env={key}={_NOTHING}"] if "=" in name else ["-c", f"{key}="]
    return options


def _read(file: Path) -> bytes:
    return file.read_bytes() if os.path.isfile(file) else b""
