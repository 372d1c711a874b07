"""Commands that write a file: `export` and `report`."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TextIO

from stateplane.cli.commands import REPORT_FILE
from stateplane.cli.history import usage_lines
from stateplane.cli.invocation import Invocation
from stateplane.cli.terminal import Result, note, standard_output
from stateplane.hosts import ignoring
from stateplane_core.base.errors import InvalidInputError
from stateplane_core.base.locations import repository_root
from stateplane_core.base.text import counted
from stateplane_core.log.journal import Journal
from stateplane_core.log.transfer import export_session

_MB = 1_000_000
_SQLITE_HEADER = b"SQLite format 3\0"


def export(call: Invocation) -> Result:
    journal, name = call.existing().settled(), call.arguments.out
    session = journal.session_id
    with standard_output() if name is None else _replacing(name, journal.store.label) as out:
        events = export_session(journal.store, session, out)
    if name is None:
        return Result(None, [])
    line = f'Wrote the {counted(events, "event")} of session "{session}" to {name}.'
    return Result({"session": session, "events": events, "out": name}, [line])


def report(call: Invocation) -> Result:
    from stateplane.report.page import render_page

    if not call.named_session:
        call.named_session = call.default_session(prefers_import=True)
    if call.arguments.workspace_id is None:
        call.workspace_id = _workspace_with_events(call.existing().settled())
    journal, name = call.journal(), call.arguments.out
    most_mb, outputs = call.arguments.max_mb, not call.arguments.no_outputs
    with _replacing(name, journal.store.label) as out:
        page = render_page(journal, most_mb * _MB, outputs=outputs)
        out.write(page.html)
    usage = journal.state().usage
    lines = list(usage_lines(journal, usage))
    if page.shortened:
        lines.append(
            f"Left out the middle of {counted(page.shortened, 'long text')}, for the limit of "
            f"{most_mb:,} MB. The page says how to recall each, and --max-mb raises the limit."
        )
    if (size := len(page.html.encode())) > most_mb * _MB:
        note(f"the steps alone take {size / _MB:,.1f} MB, so the page is over {most_mb:,} MB.")
    if name == REPORT_FILE and (exclude := _keep_from_git(Path.cwd() / name)):
        lines.append(f"Added {name} to {exclude}, so that it is not taken for an edit.")
    lines.append(f"Wrote {name}. Open it in a browser.")
    return Result({"session": journal.session_id, "out": name, "usage": usage}, lines)


def _keep_from_git(page: Path) -> Path | None:
    """Only for our own name: a file that the user named may be meant for a commit."""
    # A sandbox may keep `.git` read-only.
    with suppress(OSError):
        if root := repository_root(page.parent):
            return ignoring.add(root, str(page), f"# StatePlane's report.\n{page.name}\n".encode())
    return None


def _workspace_with_events(journal: Journal) -> str:
    """The page of an empty workspace would say that nothing went wrong."""
    ledger = journal.ledger()
    last = None if journal.workspace_id in ledger.workspaces else journal.event(ledger.event)
    return last.workspace if last else journal.workspace_id


@contextmanager
def _replacing(name: str, store: str) -> Iterator[TextIO]:
    """A file that appears whole or not at all, and that is its owner's alone, like the store."""
    try:
        if os.path.exists(name) and not os.path.isfile(name):
            # A device or a pipe is written to, and never replaced.
            with open(name, "w", encoding="utf-8") as out:
                yield out
            return
        path = Path(name).expanduser().resolve()
        if _is_database(path, store):
            raise InvalidInputError(f"{name} is a database, and was left alone. Use another --out.")
        descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=".stateplane-")
        try:
            with open(descriptor, "w", encoding="utf-8", newline="\n") as out:
                yield out
            os.replace(draft, path)
        finally:
            with suppress(FileNotFoundError):
                os.unlink(draft)
    except OSError as error:
        raise InvalidInputError(
            f'cannot write "{name}": {error.strerror}. Use another --out.'
        ) from None


def _is_database(path: Path, store: str) -> bool:
    # Reading the open store's own files would drop SQLite's locks on them.
    if str(path) in (os.path.realpath(store) + suffix for suffix in ("", "-wal", "-shm")):
        return True
    with suppress(OSError), path.open("rb") as file:
        return file.read(len(_SQLITE_HEADER)) == _SQLITE_HEADER
    return False
