"""A command that was wrong in itself is never run again, so its own success cannot clear it."""

import re

from stateplane_core.capture.shell.identity import identity_of, was_mistyped
from stateplane_core.state.records import CommandError

_NOT_FOUND = re.compile(r"command not found|: not found$")
_CONFLICT = re.compile(r"Automatic merge failed|could not (?:apply|revert) [0-9a-f]{7}", re.I)
# Git refuses these while a conflict stands, unless they are what ends it.
_AFTER_A_CONFLICT = ("commit", "merge", "rebase", "cherry-pick", "revert", "pull")


def is_corrected_by(error: CommandError, command: str, root: str | None) -> bool:
    """`command` has just succeeded."""
    if error.location:
        return False
    old, new = identity_of(error.command, root), identity_of(command, root)
    if _NOT_FOUND.search(error.message):
        # The same words, now behind a launcher that has the program.
        words = (old.program, *old.arguments)
        return new.arguments[-len(words) :] == words
    if old.program != new.program:
        return False
    if old.program == "git" and _CONFLICT.search(error.message):
        return new.arguments[0] in _AFTER_A_CONFLICT
    if was_mistyped(error):
        return True
    # The same without an option that the program objected to.
    dropped = [word for word in old.arguments if word not in new.arguments]
    kept = tuple(word for word in old.arguments if word not in dropped)
    is_named = all(re.match("--..", word) and word[2:] in error.message for word in dropped)
    return bool(dropped) and is_named and not old.script and old._replace(arguments=kept) == new
