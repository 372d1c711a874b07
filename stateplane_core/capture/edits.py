"""Edits as patches, from the arguments of a tool, a diff, or the text of a script."""

import re
from collections import Counter
from dataclasses import replace

from stateplane_core.base.text import one_line
from stateplane_core.capture.call import Edited
from stateplane_core.capture.paths import Paths
from stateplane_core.capture.reading import Written
from stateplane_core.events.payloads import Change, FileChanged

_LONGEST_SUMMARY = 100
_FILE = re.compile(r"^\*\*\* (Add|Update|Delete) File: ([^\n]++)(?:\n\*\*\* Move to: (.++))?", re.M)
_UNIFIED = re.compile(r"^--- ([^\t\n]++).*+\n\+\+\+ ([^\t\n]++).*+(?=\n@@)", re.M)
_CHANGES: dict[str, Change] = {"Add": "created", "Update": "modified", "Delete": "deleted"}
_NAME = r"""(["'][^"'\n]{1,300}["']|\w{1,60})"""
_WRITES = re.compile(
    rf"""\bopen\(\s*+{_NAME},\s*+(?:mode=)?["'][wa]"""
    rf"|\bPath\({_NAME}\)\.write_text|\b(\w{{1,60}})\.write_text\("
)
_OPENS = re.compile(
    rf"\bopen\(\s*+{_NAME}|\bPath\({_NAME}\)\.\w++_text|\b(\w{{1,60}})\.\w++(?<=_text)\("
)
_CONSTANT = re.compile(
    r"""(?m)(?:^ *+|; ?)(\w{1,60}) ?= ?(?:(?:pathlib\.)?Path\()?"""
    r"""["']([^"'\n]{1,300})["']\)?(?=;|$)"""
)
_MOST_FILES = 5
_LONGEST_SCRIPT = 100_000


def claim_of(edit: Edited, paths: Paths, cwd: str = ".") -> FileChanged:
    """The edit as a patch that the disk has not confirmed."""
    is_script = edit.whole and edit.path.endswith(".py")
    script_edits = _files_rewritten(edit.new or "") if is_script else []
    summary, kind = one_line(edit.summary, _LONGEST_SUMMARY), edit.summary_kind
    if script_edits:
        summary, kind = f"a script that edits {', '.join(script_edits)}", "script"
    elif not summary:
        summary, kind = one_line(_first_difference(edit), _LONGEST_SUMMARY), "line"
    return FileChanged(
        path=paths.spell(edit.path, cwd),
        change=edit.change,
        old_path=paths.spell(edit.old_path, cwd) if edit.old_path else None,
        summary=summary,
        summary_kind=kind if summary else None,
        script_edits=tuple(script_edits),
        confirmed=False,
    )


def written_by(edit: Edited, claim: FileChanged) -> list[Written]:
    return [] if edit.new is None else [Written(claim.path, edit.new, edit.old, edit.whole)]


def _first_difference(edit: Edited) -> str:
    if edit.whole or edit.new is None:
        return ""
    new, old = edit.new.split("\n", 500)[:500], edit.old.split("\n", 500)[:500]
    for sign, lines, others in (("+", new, set(old)), ("-", old, set(new))):
        if line := next((line for line in lines if line.strip() and line not in others), None):
            return f"{sign} {line.strip()}"
    return ""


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


def files_written(code: str) -> list[str]:
    """The files that Python code writes, as far as its text names them."""
    return list(_files(_WRITES, code))


def _files_rewritten(code: str) -> list[str]:
    """Those that it reads and writes back. Other writes are mostly scratch files."""
    written = _files(_WRITES, code) if len(code) < _LONGEST_SCRIPT else Counter()
    opened = _files(_OPENS, code) if written else written
    return [file for file in written if opened[file] > written[file]][:_MOST_FILES]


def _files(uses: re.Pattern[str], code: str) -> Counter[str]:
    names = ["".join(found) for found in uses.findall(code)]
    constants = dict(_CONSTANT.findall(code)) if names else {}
    files = (name[1:-1] if name[0] in "'\"" else constants.get(name) for name in names)
    return Counter(filter(None, files))
