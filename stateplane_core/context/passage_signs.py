"""The signs that a passage of an old step will be needed again.

Stored selectors name these, so none may be renamed or removed. A count is given as its logarithm,
and a share lies between 0 and 1.
"""

from typing import Literal, NamedTuple

# What the passage is part of: the agent's words; its call; a long argument that it wrote to a file,
# replaced there, or gave to another tool; or the result of a view, a search, a command or the rest.
TextKind = Literal["said", "called", "wrote", "replaced", "noted", "read", "found", "ran", "told"]
# Someone taking over would need it; the agent will write or speak from it.
Use = Literal["needed", "reused"]


class TextSigns(NamedTuple):
    """Of the passage's own text."""

    bias: float
    size: float
    # How many passages its text has, and where it stands among them.
    passages: float
    first: bool
    last: bool
    depth: float
    defines: bool
    names: float
    errors: bool
    demands: bool
    branches: float
    long_lines: bool
    # Shares of its lines, and of its characters.
    imports: float
    hits: float
    code: float


class CallSigns(NamedTuple):
    """Of the call that it belongs to."""

    failed: bool = False
    writes: bool = False
    creates: bool = False
    looks: bool = False
    checks: bool = False
    version_control: bool = False
    fetches: bool = False
    briefs: bool = False
    document: bool = False
    test_file: bool = False
    dependency: bool = False


class TimeSigns(NamedTuple):
    """Of what has happened since its step."""

    age: float
    fresh: bool
    opening: bool
    requests_since: float
    this_request: bool
    edits_since: float
    no_edit_since: bool
    # Steps since its file last came up, and how often that has.
    idle: float = 0
    file_uses: float = 0
    file_edited: bool = False
    file_asked: bool = False
    changed: bool = False
    repeated: bool = False
    habit: float = 0


class BearingSigns(NamedTuple):
    """Of its names and lines that the agent, or the user, has used too. Rare names count more."""

    names_known: float
    names_since: float
    names_lately: float
    names_said: float
    names_sought: float
    names_asked: float
    defines_known: bool
    defines_said: bool
    replaced: float
    typed: float
    seen_often: float


Signs = TextSigns | CallSigns | TimeSigns | BearingSigns
SIGN_SETS = (TextSigns, CallSigns, TimeSigns, BearingSigns)
SIGNS = tuple(name for signs in SIGN_SETS for name in signs._fields)
