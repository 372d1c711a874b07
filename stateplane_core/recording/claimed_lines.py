"""A file's diff and net change where only the calls' own words tell of them."""

from collections.abc import Sequence

from stateplane_core.base.models import Frozen
from stateplane_core.base.text import shorten
from stateplane_core.capture.paths import is_temporary
from stateplane_core.capture.reading import Reading, Written
from stateplane_core.events.payloads import FileChanged, NetChange, Payload
from stateplane_core.safety.storable import storable
from stateplane_core.state.files import ABSENT, change_file
from stateplane_core.state.ledger import WorkspaceLedger
from stateplane_core.workspace.lines import Comparison, summary_of, without_common
from stateplane_core.workspace.names import holds_secrets
from stateplane_core.workspace.versions import Texts

_MOST_CHARS = 200_000
_MOST_STEPS = 3
_LONGEST_SUMMARY = 240


class _Claimed(Frozen):
    """All that is known of one file's change."""

    # Passages as they were when the work began, and as they are now.
    passages: tuple[tuple[str, str], ...] = ()
    # Edits whose lines are unknown, as a command tells them.
    steps: tuple[str, ...] = ()
    is_complete: bool = True

    def after(self, edit: Written) -> "_Claimed":
        passages, old, new = list(self.passages), edit.old, edit.new
        for at, (was, now) in enumerate(passages):
            if old.strip() and old in now:
                passages[at] = (was, now.replace(old, new, 1))
                return self.model_copy(update={"passages": tuple(passages)})
        for was, now in self.passages:
            if now.strip() and now in old:
                old = old.replace(now, was, 1)
                passages.remove((was, now))
        return self.model_copy(update={"passages": (*passages, (old, new))})

    def after_unknown(self, step: str) -> "_Claimed":
        steps = (*(each for each in self.steps if each != step), step)[-_MOST_STEPS:]
        # It may have changed those very lines again.
        return _Claimed(steps=tuple(filter(None, steps)), is_complete=False)

    def lines(self) -> tuple[list[bytes], list[bytes]]:
        """Removed and added. A line that one edit added and a later one removed is in neither."""
        removed: list[bytes] = []
        added: list[bytes] = []
        for old, new in self.passages:
            change = _compared(old, new)
            gone, added = without_common(change.removed, added)
            removed, come = without_common(removed, change.added)
            removed, added = removed + gone, added + come
        return removed, added


def with_net_changes(
    payloads: Sequence[Payload], reading: Reading, space: WorkspaceLedger, texts: Texts
) -> list[Payload]:
    """The payloads, with a diff and a net change for each patch that the disk did not show."""
    payloads, unused, draft = list(payloads), list(reading.written), None
    claims = [(at, p) for at, p in enumerate(payloads) if isinstance(p, FileChanged) and not p.net]
    for place, (at, patch) in enumerate(claims, 1):
        edits = [edit for edit in unused if _is_about(edit, patch)]
        if any(later.path == patch.path for _, later in claims[place:]):
            edits = edits[:1]
        for edit in edits:
            unused.remove(edit)
        payloads[at] = patch = _described(patch, edits, draft or space, texts)
        if place < len(claims):
            draft = draft or space.draft()
            change_file(draft, patch, (), 0)
    return payloads


def _is_about(edit: Written, patch: FileChanged) -> bool:
    # The ledger may know the file by a longer or a shorter name.
    return f"/{edit.path}".endswith(f"/{patch.path}") or patch.path.endswith(f"/{edit.path}")


def _described(
    patch: FileChanged, edits: Sequence[Written], space: WorkspaceLedger, texts: Texts
) -> FileChanged:
    source = patch.old_path or patch.path
    earlier = space.touched_files.get(source)
    if patch.change == "deleted":
        is_scratch = not earlier and is_temporary(source) and source not in space.viewed_files
        return patch.model_copy(
            update={"net": NetChange(original_hash=ABSENT if is_scratch else None)}
        )
    stored = texts.get(space.claimed[source]) if source in space.claimed else None
    is_untouched = not earlier or (earlier.change == "reverted" and not stored)
    known = _Claimed.model_validate_json(stored) if stored else _Claimed(is_complete=is_untouched)
    if patch.change == "reverted":
        kept = space.claimed.get(source) if patch.summary_kind == "stash" else None
        net = NetChange(added_lines=0, removed_lines=0, claimed=kept, summary=patch.summary)
        return patch.model_copy(update={"net": net})
    if earlier and earlier.change == "reverted" and patch.summary_kind != "unstash":
        known = _Claimed()
    is_own = earlier.original_hash == ABSENT and not earlier.old_path if earlier else False
    is_own = is_own or (not earlier and patch.change == "created")
    if holds_secrets(patch.path):
        edits, patch = [], patch.model_copy(update={"summary": "", "summary_kind": None})
    diff = b""
    for edit in edits:
        edit = Written(edit.path, storable(edit.new), storable(edit.old), edit.whole)
        is_held = is_own and known.is_complete
        old = "".join(now for _, now in known.passages) if edit.whole and is_held else edit.old
        diff += _unplaced(_compared(old, edit.new))
        if not edit.whole:
            known = known.after(edit)
        elif is_own:
            known = _Claimed(passages=(("", edit.new),))
        else:
            known = _Claimed(steps=("rewritten",), is_complete=False)
    if not edits and patch.change != "renamed" and patch.summary_kind != "unstash":
        known = known.after_unknown(patch.summary)
    if sum(len(old) + len(new) for old, new in known.passages) > _MOST_CHARS:
        known = known.after_unknown("")
    net = _net(known, texts, is_own=is_own)
    update = {"net": net, "diff": texts.add_diff(diff.decode()) if diff else None}
    is_undone = known.is_complete and known.passages and all(a == b for a, b in known.passages)
    if is_undone and not is_own and patch.change == "modified":
        update |= {"change": "reverted"}
    return patch.model_copy(update=update)


def _net(known: _Claimed, texts: Texts, *, is_own: bool) -> NetChange:
    removed, added = known.lines()
    quoted = "" if is_own and known.is_complete else summary_of(removed, added)
    return NetChange(
        added_lines=len(added) if known.is_complete else None,
        removed_lines=len(removed) if known.is_complete else None,
        summary=shorten("; ".join(filter(None, (*known.steps, quoted))), _LONGEST_SUMMARY),
        claimed=texts.add(known.model_dump_json(exclude_defaults=True)),
    )


def _compared(old: str, new: str) -> Comparison:
    before, after = (text.encode() + b"\n" * (text[-1:] not in ("", "\n")) for text in (old, new))
    return Comparison(before, after)


def _unplaced(change: Comparison) -> bytes:
    """A passage's hunks, whose line numbers in the file are unknown."""
    return b"".join(b"@@\n" if line.startswith(b"@@") else line for line in change.unified())
