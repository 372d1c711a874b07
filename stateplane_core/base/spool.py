"""Notes from a host's hooks that wait for the log: one file each, so writers need no lock.

The files are a stored format. The hook around each tool call imports this, so keep it light.
"""

import os
import time

from stateplane_core.base.hooked import hooks_folder

# A note's suffix tells what its call may have done to the files.
READS, CHECKS, RUNS, EDITS = ".reads1", ".checks1", ".runs1", ".edits1"
# It names the store, the session and the workspace that the notes are for.
OWNER = "owner"
# While it is there, a hook may decide without the store that there is nothing to say.
LOOKOUT = "lookout"

_PREFIX = "spool"
_SETTINGS = ("STATEPLANE_SESSION", "STATEPLANE_DB", "STATEPLANE_WORKSPACE_ID")


class Spool:
    def __init__(self, root: str, name: str | None = None) -> None:
        self.root = root
        self._folder = os.path.join(hooks_folder(root), name or _own_name())

    def path(self, name: str) -> str:
        return os.path.join(self._folder, name)

    def read(self, name: str) -> bytes:
        try:
            with open(self.path(name), "rb") as file:
                return file.read()
        except FileNotFoundError:
            return b""

    def write(self, name: str, data: bytes) -> None:
        write_whole(self.path(name), data)

    def remove(self, name: str) -> None:
        try:  # noqa: SIM105
            os.unlink(self.path(name))
        except FileNotFoundError:
            pass

    def age(self, name: str) -> float:
        """Seconds since it was written. Infinite if it never was."""
        try:
            return abs(time.time() - os.path.getmtime(self.path(name)))
        except FileNotFoundError:
            return float("inf")

    def add(self, note: bytes, suffix: str) -> None:
        self.write(f"{time.time_ns():020}-{os.getpid()}{suffix}", note)

    def waiting(self, *suffixes: str) -> list[str]:
        """The notes' names, oldest first."""
        wanted = suffixes or (READS, CHECKS, RUNS, EDITS)
        return sorted(name for name in self.names() if name.endswith(wanted))

    def names(self) -> list[str]:
        return _names_in(self._folder)


def spools_of(root: str) -> list[Spool]:
    return [Spool(root, name) for name in _names_in(hooks_folder(root)) if name.startswith(_PREFIX)]


def time_of(note: str) -> float:
    return int(note.partition("-")[0]) / 1e9


def write_whole(path: str, data: bytes) -> None:
    """A reader sees the old file or the new one, and no other user sees either."""
    os.makedirs(os.path.dirname(path), 0o700, exist_ok=True)
    draft = f"{path}.{os.getpid()}.draft"
    with open(draft, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(data)
    os.replace(draft, path)


def _own_name() -> str:
    """A host that was started with our variables records elsewhere, so its notes stay apart."""
    settings = [os.environ.get(name, "") for name in _SETTINGS]
    if not any(settings):
        return _PREFIX
    from zlib import crc32

    return f"{_PREFIX}-{crc32(ascii(settings).encode()):08x}"


def _names_in(folder: str) -> list[str]:
    try:
        return os.listdir(folder)
    except OSError:
        return []
