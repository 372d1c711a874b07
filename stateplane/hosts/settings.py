"""Our entries in a host's settings file, among the user's own."""

import json
import os
import shlex
import shutil
import sys
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

from stateplane.hosts.event import AFTER_FAILURE, BEFORE, EDIT_TOOLS, EVENTS, SHELL
from stateplane.hosts.hook import HANDLER_SECONDS
from stateplane_core.base.errors import InvalidInputError
from stateplane_core.base.locations import git_folders


class Host(NamedTuple):
    title: str
    file: str
    events: tuple[str, ...]
    approval: str


HOSTS = {
    # Only the local file's hooks run when Claude Code starts in a subfolder.
    "claude-code": Host(
        "Claude Code",
        ".claude/settings.local.json",
        EVENTS,
        "Start Claude Code anew, and trust this folder if it asks. /hooks lists the hooks.",
    ),
    "codex": Host(
        "Codex",
        ".codex/hooks.json",
        tuple(event for event in EVENTS if event != AFTER_FAILURE),
        "Start Codex, trust this project, and approve each StatePlane hook in /hooks. "
        "Until then Codex skips them without a word.",
    ),
}

_LAUNCH = Path(__file__).with_name("launch.py")
_OURS = "stateplane/hosts/launch.py"
_MATCHERS = {BEFORE: "|".join([SHELL, *EDIT_TOOLS, "mcp__.*stateplane_.*"])}


def main_checkout(root: Path) -> Path:
    folders = git_folders(root)
    return folders[1].parent if folders and folders[1].name == ".git" else root


def work_trees(root: Path) -> set[Path]:
    folders = git_folders(root)
    links = folders[1].glob("worktrees/*/gitdir") if folders else ()
    linked = ((link.parent / os.fsdecode(link.read_bytes().strip())).parent for link in links)
    return {root, main_checkout(root), *linked}


class Settings:
    """Reading refuses a file that is broken, so nothing is written over it."""

    def __init__(self, host: str, root: Path) -> None:
        self.host = host
        # In a linked work tree, Codex runs the main checkout's hooks.
        self.project = main_checkout(root) if host == "codex" else root
        self.path = self.project / HOSTS[host].file
        self._old = self.path.read_bytes() if self.path.exists() else b""
        self._all = self._parsed()

    def commands(self) -> dict[str, str]:
        """Ours, by event."""
        return {
            event: hook["command"]
            for event, groups in self._all.get("hooks", {}).items()
            for group in groups
            for hook in filter(_is_ours, group.get("hooks", []))
        }

    def is_disabled(self) -> bool:
        return self._all.get("disableAllHooks") is True

    def command(self) -> str:
        words = [sys.executable, "-I", "-S", _LAUNCH.as_posix(), self.host, str(self.project)]
        # Python exits with 2 if our file is gone, and to a host that would deny every tool call.
        return f"{shlex.join(words)} || exit 1"

    def install(self) -> bool:
        """Whether the file changed. Codex knows an approved hook by its place and its text."""
        hooks = self._all.setdefault("hooks", {})
        entry = {"type": "command", "command": self.command(), "timeout": HANDLER_SECONDS + 10}
        for event in HOSTS[self.host].events:
            ours = {
                **({"matcher": _MATCHERS[event]} if event in _MATCHERS else {}),
                "hooks": [entry],
            }
            groups = hooks.get(event, [])
            place = next((at for at, g in enumerate(groups) if not _without_ours([g])), len(groups))
            hooks[event] = [*_without_ours(groups[:place]), ours, *_without_ours(groups[place:])]
        return self._save()

    def uninstall(self) -> bool:
        if not (events := self.commands()):
            return False
        hooks = self._all["hooks"]
        for event in events:
            hooks[event] = _without_ours(hooks[event])
            if not hooks[event]:
                del hooks[event]
        if not hooks:
            del self._all["hooks"]
        if self._all or self.path.is_symlink():
            return self._save()
        self.path.unlink()
        return True

    def _parsed(self) -> dict[str, Any]:
        try:
            settings = json.loads(self._old, parse_constant=_refuse) if self._old.strip() else {}
        except (ValueError, RecursionError) as error:
            raise self._broken(f"it is not valid JSON ({error})") from None
        if not isinstance(settings, dict):
            raise self._broken("it is not a JSON object")
        if not isinstance(hooks := settings.get("hooks", {}), dict):
            raise self._broken('"hooks" is not an object')
        for event, groups in hooks.items():
            if not _is_objects(groups) or not all(_is_objects(g.get("hooks", [])) for g in groups):
                raise self._broken(f'"hooks.{event}" is not a list of objects that list hooks')
        return settings

    def _broken(self, cause: str) -> InvalidInputError:
        return InvalidInputError(
            f"{self.path} was left unchanged: {cause}. Mend it, and try again."
        )

    def _save(self) -> bool:
        if self._all == self._parsed():
            return False
        text = json.dumps(self._all, indent=2, ensure_ascii=False) + "\n"
        # It may be a link into the user's dotfiles.
        target = self.path.resolve()
        target.parent.mkdir(exist_ok=True)
        draft = target.with_name(f"{target.name}.{os.getpid()}.draft")
        draft.write_text(text, "utf-8", "backslashreplace")
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
        return True


def _refuse(constant: str) -> NoReturn:
    """Python reads NaN and Infinity, and the hosts do not."""
    raise ValueError(f"it holds {constant}")


def _is_objects(value: object) -> bool:
    return isinstance(value, list) and all(isinstance(each, dict) for each in value)


def _is_ours(hook: dict[str, Any]) -> bool:
    return _OURS in str(hook.get("command"))


def _without_ours(groups: list[dict[str, Any]]) -> list[dict[str, Any]]:
    kept = []
    for group in groups:
        theirs = [hook for hook in group.get("hooks", []) if not _is_ours(hook)]
        if theirs == group.get("hooks", []):
            kept.append(group)
        elif theirs:
            kept.append({**group, "hooks": theirs})
    return kept
