"""What a patch does to the touched files, and to the rules that protect them."""

import re
from collections.abc import Collection, Iterable
from functools import lru_cache

from stateplane_core.events.payloads import Change, DiskSeen, FileChanged
from stateplane_core.state import failures
from stateplane_core.state.ledger import HISTORY, WorkspaceLedger, put
from stateplane_core.state.records import Constraint, TouchedFile, Violation

# In place of a hash: the file does not exist.
ABSENT = ""
_GLOB_PART = re.compile(r"\*\*/|\*\*|\*|\?|\[!?\w[\w.-]*\]|.", re.DOTALL)
_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}


def change_file(
    space: WorkspaceLedger, patch: FileChanged, rules: Collection[Constraint], number: int
) -> None:
    put(space.patches, number, patch.path, HISTORY)
    if patch.change == "renamed" and patch.old_path:
        update = {"path": patch.old_path, "change": "deleted", "old_path": None}
        _touch(space, patch.model_copy(update=update), rules, number)
    _touch(space, patch, rules, number)
    if patch.change != "deleted":
        space.current_file = patch.path
    elif space.current_file == patch.path:
        space.current_file = None


def see_disk(space: WorkspaceLedger, seen: DiskSeen, number: int) -> None:
    space.disk.head, space.disk.event = seen.head, number
    for path, content in seen.files.items():
        if content is None:
            space.disk.files.pop(path, None)
        else:
            space.disk.files[path] = content
    # Only now, after all of one look's patches: halfway through them the tree never existed.
    failures.reopen_fixed(space, number)


def _touch(
    space: WorkspaceLedger, patch: FileChanged, rules: Collection[Constraint], number: int
) -> None:
    earlier = space.touched_files.get(patch.path)
    is_new = patch.change in ("created", "renamed") and (not earlier or earlier.hash == ABSENT)
    before = ABSENT if is_new else patch.before_hash
    after = ABSENT if patch.change == "deleted" else patch.after_hash
    original = earlier.original_hash if earlier else before
    old_path = patch.old_path or (earlier.old_path if earlier else None)
    is_unchanged = earlier is not None and after is not None and after == earlier.hash
    touched = TouchedFile(
        path=patch.path,
        change=_net_change(patch, original, after, old_path),
        old_path=old_path,
        summary=_summary(space, patch, is_unchanged=is_unchanged),
        original_hash=original,
        hash=after,
        added_lines=_sum(earlier.added_lines if earlier else None, patch.added_lines),
        removed_lines=_sum(earlier.removed_lines if earlier else None, patch.removed_lines),
        edits=earlier.edits + 1 if earlier else 1,
        confirmed=patch.confirmed,
        event=number,
    )
    put(space.touched_files, patch.path, touched)
    if patch.change == "deleted" and patch.before_hash:
        failures.note_deletion(space, patch.path, patch.before_hash)
    failures.reopen_removed(space, touched)
    for rule in rules_protecting(patch.path, rules):
        key = f"{rule.key}\n{patch.path}"
        broken = space.violations.pop(key, None)
        allowed = broken.original_hash if broken else before
        if not _is_back(patch, allowed, after):
            space.violations[key] = Violation(
                key=rule.key,
                path=patch.path,
                original_hash=allowed,
                confirmed=patch.confirmed,
                event=number,
            )


def _summary(space: WorkspaceLedger, patch: FileChanged, *, is_unchanged: bool) -> str:
    """A description outlasts a further change, but a quoted line may be gone."""
    earlier = space.summarized_by.pop(patch.path, None)
    if not patch.summary and (not earlier or (earlier.summary_kind == "line" and not is_unchanged)):
        return ""
    source = space.summarized_by[patch.path] = earlier if earlier and not patch.summary else patch
    return source.summary


def _is_back(patch: FileChanged, original: str | None, now: str | None) -> bool:
    if original is None or now is None:
        return patch.change == "reverted"
    return original == now


def _net_change(
    patch: FileChanged, original: str | None, now: str | None, old_path: str | None
) -> Change:
    if now == ABSENT:
        return "deleted"
    if _is_back(patch, original, now):
        return "reverted"
    if original == ABSENT:
        return "renamed" if old_path else "created"
    return "modified"


def _sum(earlier: int | None, lines: int | None) -> int | None:
    return earlier if lines is None else (earlier or 0) + lines


def rules_protecting(path: str, rules: Iterable[Constraint]) -> list[Constraint]:
    return [rule for rule in rules if any(matches(glob, path) for glob in rule.protects)]


def matches(glob: str, path: str) -> bool:
    return bool(_glob(glob).fullmatch(path))


@lru_cache(maxsize=1024)
def _glob(pattern: str) -> re.Pattern[str]:
    """As in .gitignore: a name without a slash matches at any depth, and a folder covers its files.

    Ours and not a library's, because replay must not change with what is installed.
    """
    pattern = pattern.rstrip("/")
    anywhere = "" if "/" in pattern else "(?:.*/)?"
    parts = _GLOB_PART.findall(pattern.removeprefix("./").removeprefix("/"))
    try:
        return re.compile(f"/?{anywhere}{''.join(map(_translate, parts))}(?:/.*)?", re.DOTALL)
    except re.error:
        return re.compile(re.escape(pattern))


def _translate(part: str) -> str:
    if len(part) > 1 and part.startswith("["):
        return part.replace("[!", "[^")
    return _WILDCARDS.get(part) or re.escape(part)
