"""Finding a repository's newest Claude Code or Codex log."""

import os
import re
import subprocess
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from stateplane.importing.entries import MAIN, Message
from stateplane.importing.formats import claude_code, codex
from stateplane.importing.lines import first_field, records_in
from stateplane_core.base.errors import InvalidInputError
from stateplane_core.base.locations import repository_root


def latest_log(start: Path) -> Path:
    root = repository_root(start) or start.resolve()
    trees = _work_trees(root)
    claude = _home("CLAUDE_CONFIG_DIR", ".claude") / "projects"
    rollouts = _home("CODEX_HOME", ".codex") / "sessions"
    logs = [*claude.glob("*/*.jsonl"), *rollouts.rglob("rollout-*.jsonl")]
    for log in sorted(logs, key=_changed_at, reverse=True):
        with suppress(OSError, ValueError):
            is_claudes = log.is_relative_to(claude) and not log.is_relative_to(rollouts)
            if _is_claudes_in(log, trees) if is_claudes else _is_codex_in(log, trees):
                reader = claude_code if is_claudes else codex
                if _has_reply(reader.read(lambda: records_in(log), log)):  # noqa: B023
                    return log
    raise InvalidInputError(
        f"no Claude Code or Codex log of {root} in {claude} or {rollouts}. Run this in the folder "
        "where the agent worked, set CLAUDE_CONFIG_DIR or CODEX_HOME, or name the file."
    )


def _home(variable: str, default: str) -> Path:
    return Path(os.environ.get(variable) or f"~/{default}").expanduser()


def _changed_at(log: Path) -> tuple[float, str]:
    with suppress(OSError):
        return log.stat().st_mtime, log.name
    return 0, log.name


def _work_trees(root: Path) -> list[Path]:
    """Git still lists one whose folder is gone."""
    with suppress(OSError, subprocess.SubprocessError):
        command = ["git", "-C", str(root), "worktree", "list", "--porcelain"]
        listing = subprocess.run(command, capture_output=True, timeout=10, check=True).stdout
        lines = (line for line in os.fsdecode(listing).splitlines() if line.startswith("worktree "))
        return [root, *(Path(line.removeprefix("worktree ")).resolve() for line in lines)]
    return [root]


def _is_claudes_in(log: Path, trees: list[Path]) -> bool:
    if log.name.startswith("agent-") or first_field(log, "isSidechain", within=1):
        return False
    # The folder's name alone would take shop-old for shop/old, but it outlives a move.
    names = (re.sub("[^a-zA-Z0-9]", "-", str(tree)) for tree in trees)
    folder = first_field(log, "cwd", within=1_000)
    is_moved = log.parent.name in names and not os.path.exists(str(folder))
    return is_moved or _is_in(folder, trees)


def _is_codex_in(log: Path, trees: list[Path]) -> bool:
    header = codex.header_of(log)
    is_users = isinstance(header.get("source", ""), str) and not codex.parent_of(header)
    return is_users and _is_in(header.get("cwd"), trees)


def _is_in(folder: object, trees: list[Path]) -> bool:
    if not isinstance(folder, str) or not os.path.isabs(folder):
        return False
    path = Path(folder).resolve()
    # A repository inside this one is another project.
    if (own := repository_root(path)) and any(own.is_relative_to(tree) for tree in trees):
        return own in trees
    return any(path.is_relative_to(tree) for tree in trees)


def _has_reply(entries: Iterable[tuple[str, object]]) -> bool:
    """Opening the agent, or `/clear`, leaves a log with no work in it."""
    messages = (entry for thread, entry in entries if thread == MAIN and isinstance(entry, Message))
    return any(message.item.role == "assistant" for message in messages)
