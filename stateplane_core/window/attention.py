"""What an agent has had on its mind, judged by its own words and calls."""

from collections.abc import Sequence
from typing import NamedTuple

from stateplane_core.window.passages import names_in
from stateplane_core.window.past_calls import PastCall


class PastStep(NamedTuple):
    said: str
    # In what the agent said and in its calls.
    names: frozenset[str]
    calls: Sequence[PastCall]
    # Steps from the transcript's end; the newest is 1.
    age: int = 0
    dropped: bool = False


class Attention:
    def __init__(self, steps: Sequence[PastStep], request: str) -> None:
        # The names that the agent or the user has used.
        self.names = set(names_in(request))
        # For each file: the steps since it last came up.
        self.idle: dict[str, int] = {}
        self.edited: set[str] = set()
        by_name: dict[str, list[str]] = {}
        for step in steps:
            self.names |= step.names
            for call in step.calls:
                self.edited.update(e.path for e in call.reading.edits if e.change == "modified")
                for path in call.paths:
                    if path not in self.idle:
                        by_name.setdefault(_file_name(path), []).append(path)
                    self.idle[path] = step.age
            for name in step.names:
                for path in by_name.get(_file_name(name), ()):
                    if path.endswith(name) or name.endswith(path):
                        self.idle[path] = step.age


def _file_name(path: str) -> str:
    return path.rpartition("/")[2]
