"""The files and lines of a patch: a unified diff, or OpenAI's `*** Begin Patch` form."""

import re
from dataclasses import replace

from stateplane_core.capture.effects import Edited
from stateplane_core.events.payloads import Change

_FILE = re.compile(r"^\*\*\* (Add|Update|Delete) File: ([^\n]++)(?:\n\*\*\* Move to: (.++))?", re.M)
_UNIFIED = re.compile(r"^--- ([^\t\n]++).*+\n\+\+\+ ([^\t\n]++).*+(?=\n@@)", re.M)
_CHANGES: dict[str, Change] = {"Add": "created", "Update": "modified", "Delete": "deleted"}


def edits_in_patch(patch: str) -> list[Edited]:
    edits = []
    parts = _FILE.split(patch)
    for at in range(1, len(parts), 4):
        verb, path, moved_to, body = parts[at : at + 4]
        edit = edit_from_diff(path.strip(), _CHANGES[verb], body)
        edits.append(moved(edit, moved_to.strip()) if moved_to else edit)
    parts = [] if edits else _UNIFIED.split(patch)
    for at in range(1, len(parts), 3):
        old, new, body = parts[at].strip(), parts[at + 1].strip(), parts[at + 2]
        if new == "/dev/null":
            edits.append(Edited(old.removeprefix("a/"), "deleted"))
        else:
            change: Change = "created" if old == "/dev/null" else "modified"
            edits.append(edit_from_diff(new.removeprefix("b/"), change, body))
    return edits


def edit_from_diff(path: str, change: Change, diff: str) -> Edited:
    if change == "deleted":
        return Edited(path, change)
    lines = diff.split("\n")
    new = "".join(line[1:] + "\n" for line in lines if line.startswith("+"))
    old = "".join(line[1:] + "\n" for line in lines if line.startswith("-"))
    return Edited(path, change, new=new, old=old, whole=change == "created")


def moved(edit: Edited, new_path: str) -> Edited:
    return replace(edit, path=new_path, change="renamed", old_path=edit.path)
