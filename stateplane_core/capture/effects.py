"""What a tool did, in our terms. The hook answers with these."""

from dataclasses import dataclass, replace

from stateplane_core.capture.paths import Paths
from stateplane_core.events.payloads import Change, DecisionMade, PlanSet


@dataclass(frozen=True)
class Ran:
    # Empty for more output from a process that an earlier call started.
    command: str
    cwd: str | None = None


@dataclass(frozen=True)
class Viewed:
    path: str
    lines: str = ""


@dataclass(frozen=True)
class Searched:
    pattern: str
    path: str = ""


@dataclass(frozen=True)
class Edited:
    path: str
    change: Change = "modified"
    old_path: str | None = None
    # The text put in and taken out, where the arguments tell.
    new: str | None = None
    old: str = ""
    whole: bool = False
    summary: str = ""


@dataclass(frozen=True)
class Noted:
    payload: PlanSet | DecisionMade


Effect = Ran | Viewed | Searched | Edited | Noted


def started_in(folder: str, effect: Effect) -> Effect:
    """The same effect, of a tool whose relative paths start from this folder."""

    def moved(path: str) -> str:
        return Paths(remote=False).spell(path, folder)

    match effect:
        case Ran():
            return replace(effect, cwd=moved(effect.cwd or "."))
        case Edited():
            old_path = effect.old_path and moved(effect.old_path)
            return replace(effect, path=moved(effect.path), old_path=old_path)
        case Viewed() | Searched():
            return replace(effect, path=moved(effect.path))
    return effect
