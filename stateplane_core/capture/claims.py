"""Turning an edit that a call describes into a patch that nobody has confirmed."""

from stateplane_core.base.text import one_line
from stateplane_core.capture.effects import Edited
from stateplane_core.capture.paths import Paths
from stateplane_core.capture.reading import Written
from stateplane_core.capture.scripts import describe_script
from stateplane_core.events.payloads import FileChanged

_LONGEST_SUMMARY = 100


def claim_of(edit: Edited, paths: Paths, cwd: str = ".") -> FileChanged:
    is_script = edit.whole and edit.path.endswith(".py")
    purpose = describe_script(edit.new or "") if is_script else ""
    return FileChanged(
        path=paths.spell(edit.path, cwd),
        change=edit.change,
        old_path=paths.spell(edit.old_path, cwd) if edit.old_path else None,
        summary=purpose or one_line(edit.summary or _first_difference(edit), _LONGEST_SUMMARY),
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
