"""What a patch does to the touched files, and to the rules that protect them."""

from collections.abc import Collection
from itertools import islice

from stateplane_core.events.payloads import Change, DiskSeen, FileChanged, NetChange
from stateplane_core.state import failures
from stateplane_core.state.ledger import HISTORY, WorkspaceLedger, put
from stateplane_core.state.protection import rules_protecting
from stateplane_core.state.records import Constraint, TouchedFile, Violation

# In place of a hash: the file does not exist.
ABSENT = ""
_MOST_ORIGINALS = 4 * HISTORY
_FLOOD = 100


def change_file(
    space: WorkspaceLedger, patch: FileChanged, rules: Collection[Constraint], number: int
) -> None:
    _note_patch(space, patch, number)
    if patch.incoming and patch.net:
        _take_in(space, patch, patch.net, number)
        return
    if patch.change == "renamed" and patch.old_path:
        update: dict[str, object] = {"path": patch.old_path, "change": "deleted", "old_path": None}
        if patch.net:
            update |= {"net": NetChange()}
            patch = patch.model_copy(update={"old_path": first_name(space, patch.old_path)})
        _touch(space, patch.model_copy(update=update), rules, number)
    _touch(space, patch, rules, number)
    if patch.change != "deleted" and patch.path in space.touched_files:
        space.current_file = patch.path
    elif space.current_file == patch.path:
        space.current_file = None


def see_disk(space: WorkspaceLedger, seen: DiskSeen, number: int) -> None:
    if seen.watch and seen.head and not space.disk.event:
        # Work that was there uncommitted is not the agent's, even if it commits it.
        for path, content in islice(seen.files.items(), HISTORY):
            if content and path not in space.touched_files:
                space.originals[version_key(path, content)] = content
    space.disk.head, space.disk.event = seen.head, number
    space.disk.watch = seen.watch or space.disk.watch
    for path, content in seen.files.items():
        if content is None:
            space.disk.files.pop(path, None)
        else:
            space.disk.files[path] = content
    space.copies |= seen.copies
    if len(seen.files) > _FLOOD or (seen.copies and len(space.copies) > HISTORY):
        needed = {*space.disk.files.values(), *space.originals.values()}
        needed |= {file.original_hash or "" for file in space.touched_files.values()}
        space.copies = {hash: copy for hash, copy in space.copies.items() if hash in needed}
    # Only now, after all of one look's patches: halfway through them the tree never existed.
    failures.reopen_fixed(space, number)


def version_key(path: str, hash: str | None) -> str:
    return f"{path}\n{hash}"


def original_of(space: WorkspaceLedger, path: str, before: str) -> str:
    """What a file that holds `before` would hold without the agent's work."""
    file = space.touched_files.get(path)
    if file and file.original_hash is not None:
        return file.original_hash
    return space.originals.get(version_key(path, before), before)


def first_name(space: WorkspaceLedger, path: str) -> str | None:
    """The name under which the session found this file. None if the agent created it."""
    file = space.touched_files.get(path)
    return file.old_path if file and file.original_hash == ABSENT else path


def _note_patch(space: WorkspaceLedger, patch: FileChanged, number: int) -> None:
    """Of a flood of generated files only a few are noted, so that real edits stay known."""
    file = space.touched_files.get(patch.path)
    is_generated = file.original_hash == ABSENT if file else patch.change == "created"
    newest = list(islice(reversed(space.patches), _FLOOD + 1)) if patch.net and is_generated else []
    if len(newest) > _FLOOD and newest[0] == number - 1 and newest[1] - newest[-1] < _FLOOD:
        del space.patches[newest[0]]
    put(space.patches, number, patch.path, HISTORY)


def _touch(
    space: WorkspaceLedger, patch: FileChanged, rules: Collection[Constraint], number: int
) -> None:
    earlier, net = space.touched_files.get(patch.path), patch.net
    is_new = patch.change in ("created", "renamed") and (not earlier or earlier.hash == ABSENT)
    before = ABSENT if is_new else patch.before_hash
    after = ABSENT if patch.change == "deleted" else patch.after_hash
    original = earlier.original_hash if earlier else before
    if net and net.original_hash is not None:
        original = net.original_hash
        if patch.confirmed and (not earlier or earlier.change == "reverted"):
            # Not the markers that a merge left in it.
            before = original
    old_path = patch.old_path or (earlier.old_path if earlier else None)
    is_unchanged = earlier is not None and after is not None and after == earlier.hash
    added, removed = _line_counts(earlier, patch)
    touched = TouchedFile(
        path=patch.path,
        change=_net_change(patch, original, after, old_path),
        old_path=old_path,
        summary=_summary(space, patch, is_unchanged=is_unchanged),
        original_hash=original,
        hash=after,
        added_lines=added,
        removed_lines=removed,
        edits=earlier.edits + 1 if earlier else 1,
        confirmed=patch.confirmed,
        event=number,
    )
    put(space.touched_files, patch.path, touched)
    space.claimed.pop(patch.path, None)
    if net and net.claimed:
        space.claimed[patch.path] = net.claimed
    if patch.path in space.incoming_files:
        space.incoming_files[patch.path] = (space.incoming_files[patch.path][0], after)
    _tell_failures(space, patch, touched)
    _check_rules(space, patch, rules, (before, after), number)
    if net and after is not None and after == original and (after == ABSENT or not earlier):
        _forget(space, patch.path)


def _take_in(space: WorkspaceLedger, patch: FileChanged, net: NetChange, number: int) -> None:
    """Others' commits change what the agent's work is measured against."""
    path, before, after = patch.path, patch.before_hash or ABSENT, patch.after_hash or ABSENT
    earlier, original = space.touched_files.get(path), net.original_hash
    put(space.incoming_patches, number, path, HISTORY)
    found = earlier.original_hash if earlier else before
    start = space.incoming_files.pop(path, (found, None))[0]
    if earlier or start != after:
        space.incoming_files[path] = (start, after)
    is_agents = earlier is not None and earlier.change != "reverted"
    if is_agents and found is not None and before != ABSENT:
        put(space.originals, version_key(path, before), found, _MOST_ORIGINALS)
    if not is_agents and original is not None and original != after:
        put(space.originals, version_key(path, after), original, _MOST_ORIGINALS)
    is_left = is_agents and original != after
    seen = TouchedFile(
        path=path,
        change="reverted" if after == start else "modified",
        old_path=None,
        summary="",
        original_hash=original,
        hash=after,
        added_lines=net.added_lines,
        removed_lines=net.removed_lines,
        edits=earlier.edits if earlier else 0,
        confirmed=True,
        event=number,
    )
    _tell_failures(space, patch, seen)
    if earlier and is_left:
        summary = _summary(space, patch, is_unchanged=False)
        update = {"change": earlier.change, "old_path": earlier.old_path, "summary": summary}
        put(space.touched_files, path, seen.model_copy(update=update))
    elif earlier:
        del space.touched_files[path]
        space.summarized_by.pop(path, None)
    for key, broken in list(space.violations.items()) if earlier else ():
        if broken.path == path and not is_left:
            del space.violations[key]
        elif broken.path == path and broken.original_hash == found:
            space.violations[key] = broken.model_copy(update={"original_hash": original})
    # What was read of it is out of date.
    space.viewed_files.pop(path, None)
    if after == ABSENT and space.current_file == path:
        space.current_file = None


def _tell_failures(space: WorkspaceLedger, patch: FileChanged, file: TouchedFile) -> None:
    if patch.change == "deleted" and patch.before_hash:
        failures.note_deletion(space, patch.path, patch.before_hash)
    failures.reopen_removed(space, file)


def _check_rules(
    space: WorkspaceLedger,
    patch: FileChanged,
    rules: Collection[Constraint],
    hashes: tuple[str | None, str | None],
    number: int,
) -> None:
    before, after = hashes
    is_new = space.touched_files[patch.path].original_hash == ABSENT
    for rule in rules_protecting(patch.path, rules, space.disk.watch.links, is_new=is_new):
        key = f"{rule.key}\n{patch.path}"
        broken = space.violations.pop(key, None)
        allowed = broken.original_hash if broken else before
        # The user has accepted a change, and undoing that is no new one.
        accepted = space.dismissed_violations.get(key)
        is_undone = accepted and _is_back(patch, accepted.original_hash, after)
        if not is_undone and not _is_back(patch, allowed, after):
            space.violations[key] = Violation(
                key=rule.key,
                path=patch.path,
                original_hash=allowed,
                confirmed=patch.confirmed,
                event=number,
            )


def _forget(space: WorkspaceLedger, path: str) -> None:
    """A file that came and went."""
    del space.touched_files[path]
    space.summarized_by.pop(path, None)
    space.viewed_files.pop(path, None)
    # While it was there, a conftest.py may have changed which tests ran.
    if not path.endswith("conftest.py"):
        space.patches = {at: name for at, name in space.patches.items() if name != path}
    if space.current_file == path:
        files = reversed(space.touched_files.values())
        space.current_file = next((file.path for file in files if file.change != "deleted"), None)


def _summary(space: WorkspaceLedger, patch: FileChanged, *, is_unchanged: bool) -> str:
    """A description outlasts a further change, but a quoted line may be gone."""
    earlier = space.summarized_by.pop(patch.path, None)
    if not patch.summary and (not earlier or (earlier.summary_kind == "line" and not is_unchanged)):
        return patch.net.summary if patch.net else ""
    source = space.summarized_by[patch.path] = earlier if earlier and not patch.summary else patch
    is_description = source.summary_kind == "script" or (source.confirmed and not source.net)
    return patch.net.summary if patch.net and not is_description else source.summary


def _line_counts(earlier: TouchedFile | None, patch: FileChanged) -> tuple[int | None, int | None]:
    if patch.net:
        return patch.net.added_lines, patch.net.removed_lines
    added, removed = (earlier.added_lines, earlier.removed_lines) if earlier else (None, None)
    return _sum(added, patch.added_lines), _sum(removed, patch.removed_lines)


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
