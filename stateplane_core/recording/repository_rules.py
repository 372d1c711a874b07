"""Taking a repository's rules into a session.

An agent can edit the file. So it is read once, when the session is new, and after that only at the
user's word.
"""

import posixpath
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from stateplane_core.base.errors import CorruptLogError
from stateplane_core.events.payloads import ConstraintRevoked, ConstraintSet, Payload, RulesRead
from stateplane_core.events.stored import NewerEventError
from stateplane_core.log.journal import Journal
from stateplane_core.recording.disk_changes import sync_disk
from stateplane_core.state.ledger import Ledger, WorkspaceLedger
from stateplane_core.workspace.contents import blob_hash
from stateplane_core.workspace.git import Git, WorkspaceError
from stateplane_core.workspace.rules_file import (
    KEY_PREFIX,
    RULES_FILE,
    RulesFileError,
    hash_of,
    in_commit,
    on_disk,
    rules_in,
    rules_root,
)
from stateplane_core.workspace.watcher import Workspace

_SYNC = "`stateplane rule --sync` takes it up as it is."
_DIFFERS = f"{RULES_FILE} differs from this session's rules. {_SYNC}"
_EDITED = f"{RULES_FILE} has an uncommitted change from an earlier session, which is ignored."
_UNSURE = f"{RULES_FILE} has an uncommitted change. The committed rules hold too."


class Chosen(NamedTuple):
    rules: list[ConstraintSet]
    note: str | None = None


def take_up_rules(journal: Journal, folder: Path, watched: Workspace | None = None) -> str | None:
    """Call it whenever a session is opened. It gives a line for the user, if there is one.

    A new session whose file is broken raises `RulesFileError`, and reads it again next time.
    """
    with journal.lock:
        if not _awaits_rules(journal.ledger()):
            return rules_note(journal, folder)
    try:
        rules, note = _chosen(journal, rules_root(folder))
    except RulesFileError:
        journal.write(lambda ledger: [] if ledger.event else [RulesRead(failed=True)])
        raise
    with journal.lock:
        ledger = journal.ledger()
        if _awaits_rules(ledger) and (rules or ledger.rules_unread):
            _replace_rules(journal, rules, folder, watched, RulesRead(hash=hash_of(rules)))
    return note


def rules_note(journal: Journal, folder: Path) -> str | None:
    try:
        rules = stated_rules(rules_root(folder))
    except RulesFileError as error:
        return f"{error} The session's rules are unchanged."
    with journal.lock:
        return None if hash_of(rules) == journal.ledger().rules_hash else _DIFFERS


def sync_rules(journal: Journal, folder: Path, watched: Workspace | None) -> int:
    rules, committed = stated_rules(root := rules_root(folder)), None
    with suppress(RulesFileError):
        committed = _committed(root, "HEAD")
    read = RulesRead(hash=hash_of(rules), is_synced=True, committed=_hash(committed))
    return _replace_rules(journal, rules, folder, watched, read)


def _hash(content: bytes | None) -> str:
    return blob_hash(content, "sha256") if content else ""


def _awaits_rules(ledger: Ledger) -> bool:
    return not ledger.event or ledger.rules_unread


def stated_rules(root: Path) -> list[ConstraintSet]:
    return rules_in(on_disk(root) or b"", str(root / RULES_FILE))


def _chosen(journal: Journal, root: Path) -> Chosen:
    """The file's rules, unless an agent may have had a hand in what is not committed."""
    committed = _committed(root, "HEAD")
    base_content = committed or b""
    with suppress(RulesFileError):
        is_as_committed = (on_disk(root) or b"").splitlines() == base_content.splitlines()
        if is_as_committed and (committed is not None or not _had_rules(journal)):
            return Chosen(rules_in(base_content, str(root / RULES_FILE)))
    earlier = list(_ledgers(journal))
    with suppress(RulesFileError):
        rules = stated_rules(root)
        synced = (hash_of(rules), _hash(committed))
        if not earlier or any(each.rules_synced == synced for each in earlier):
            return Chosen(rules)
    spaces = ((each, each.workspace(journal.workspace_id)) for each in earlier)
    if editors := [each for each, space in spaces if _edited(space, root, committed)]:
        known = rules_in(base_content, f"{RULES_FILE} in HEAD") if committed else _held(editors[-1])
        return Chosen(known, f"{_EDITED} {_SYNC}")
    # No session saw who changed it, so at least no rule is lost.
    rules, known = stated_rules(root), []
    with suppress(RulesFileError):
        known = rules_in(base_content, RULES_FILE)
    merged = {rule.key: rule for rule in (*rules, *known)}
    differs = known and hash_of(known) != hash_of(rules)
    return Chosen(list(merged.values()), f"{_UNSURE} {_SYNC}" if differs else None)


def _had_rules(journal: Journal) -> bool:
    """Whether a file that was never committed may have gone. A server serves many repositories."""
    return "://" not in journal.store.label and journal.store.has_key("rules")


def _ledgers(journal: Journal) -> Iterator[Ledger]:
    for name, events in journal.store.sessions():
        if events:
            with suppress(CorruptLogError, NewerEventError):
                yield Journal(journal.store, name, journal.workspace_id).ledger()


def _committed(root: Path, commit: str | None) -> bytes | None:
    if commit and (root / ".git").exists():
        with suppress(WorkspaceError):
            return in_commit(Git(root, root), commit)
    return None


def _edited(space: WorkspaceLedger, root: Path, committed: bytes | None) -> bool:
    """Whether it saw an edit that no commit has replaced since."""
    file, disk = space.touched_files.get(RULES_FILE), space.disk
    if file is None or file.change == "reverted":
        return False
    if not disk.head:
        return True
    is_uncommitted = RULES_FILE in disk.files or (committed is None and file.change == "deleted")
    return is_uncommitted and _committed(root, disk.head) == committed


def _held(ledger: Ledger) -> list[ConstraintSet]:
    rules = (rule for key, rule in ledger.constraints.items() if key.startswith(KEY_PREFIX))
    return [ConstraintSet(**rule.model_dump(exclude={"event"})) for rule in rules]


def _replace_rules(
    journal: Journal,
    rules: list[ConstraintSet],
    folder: Path,
    watched: Workspace | None,
    read: RulesRead,
) -> int:
    below = (watched.root if watched else folder.resolve()).relative_to(rules_root(folder)).parts
    wanted = [
        rule.model_copy(update={"protects": tuple(_seen_from(below, g) for g in rule.protects)})
        for rule in rules
    ]
    with journal.lock:
        ledger = journal.ledger()
        held, keys = _held(ledger), {rule.key for rule in wanted}
        payloads: list[Payload] = [
            *(ConstraintRevoked(key=rule.key) for rule in held if rule.key not in keys),
            *(rule for rule in wanted if rule not in held),
            read,
        ]
        if any(rule.protects for rule in wanted):
            # Earlier edits do not break a rule, and later ones need something to differ from.
            with suppress(WorkspaceError):
                ignore = [Path(journal.store.label)]
                return sync_disk(
                    journal, watched or Workspace(folder, ignore=ignore), then=payloads
                )
        return journal.write(lambda _: payloads)


def _seen_from(below: tuple[str, ...], glob: str) -> str:
    """The file's patterns start from the repository's root, and a session's from its workspace."""
    parts = glob.removeprefix("./").strip("/").split("/")
    if not below or "/" not in glob.rstrip("/"):
        return "**" if any(fnmatchcase(name, parts[0]) for name in below) else glob
    for depth, name in enumerate(below):
        if depth == len(parts) or parts[depth] == "**":
            return "/".join(parts[depth:]) or "**"
        if not fnmatchcase(name, parts[depth]):
            return posixpath.join(*[".."] * len(below), *parts)
    return "/" + "/".join(parts[len(below) :]) if parts[len(below) :] else "**"
