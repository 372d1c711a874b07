"""A past call with its result: what it asked for, which files it concerned, and what it changed."""

import re
from collections.abc import Iterator, Mapping
from functools import cached_property

from stateplane_core.base.text import fingerprint
from stateplane_core.state.records import recall_id
from stateplane_core.transcript.steps import Exchange
from stateplane_core.window.thinning.inputs import Sources
from stateplane_core.window.thinning.passages import lines_in
from stateplane_core.window.thinning.roles import job_news, role_of

# The keys and indexes that lead to a text inside a call's arguments.
Place = tuple[str | int, ...]
# The most that is read of one text.
MOST_CHARS = 120_000

_MOST_FILES = 20
_PATH = re.compile(r"(?<![\w./-])[\w./-]{1,200}\.[A-Za-z]\w{0,5}\b(?![(.\w])")
_PATCHED = re.compile(r"\*\*\* (?:Update|Add|Delete) File: ([^\n\\]{1,300})")
_WRITES_FILES = re.compile(r"""open\([^\n]{0,200}['"][wa]\+?['"]|write_text|writeFile""")
_QUOTED_PATH = re.compile(r"""['"]([\w./-]{1,200}\.\w{1,8})['"]""")
_MOVES_THE_TREE = re.compile(
    r"\bgit (?:-C \S+ )?(?:stash(?! list| show)|reset|checkout(?! -b)|switch(?! -c)|restore|apply"
    r"|revert|pull|merge(?!-)|rebase)\b|(?:^|[;&|] ?)patch\b"
)


class Deed:
    def __init__(self, exchange: Exchange, sources: Sources) -> None:
        self.exchange = exchange
        self.reading = reading = sources.reading(exchange)
        self.event = sources.event(exchange)
        self.recall_id = recall_id(self.event) if self.event else None
        # Without secrets, so they may be stored.
        self.arguments = exchange.arguments()
        self.command = "\n".join(text for _, text in texts_in(self.arguments))[:MOST_CHARS]
        tool = exchange.call.name if exchange.call else ""
        # The same for calls that ask for the same thing.
        self.identity = fingerprint(tool, reading.summary, self.command)
        self.role = role_of(tool, self.command, reading)
        self.job = job_news(self.command, reading, exchange.result.text)
        self._runs_code = reading.kind in ("shell", "other")
        # A patch inside a script, which no reader understands.
        self._patched = _PATCHED.findall(self.command) if self._runs_code else []
        self.writes = bool(reading.edits or self._patched)

    @cached_property
    def files(self) -> tuple[str, ...]:
        """Those that it is about."""
        known = [*self.reading.viewed, *(each.path for each in self.reading.edits), *self._patched]
        return tuple(dict.fromkeys(known or paths_in(self.command[:2_000])))[:_MOST_FILES]

    @cached_property
    def changes(self) -> tuple[str, ...]:
        """Without a workspace, nothing else tells of a script that rewrites a file."""
        reading = self.reading
        paths = [path for edit in reading.edits for path in (edit.path, edit.old_path) if path]
        scripts = [written.new for written in reading.written if written.whole]
        for script in filter(_WRITES_FILES.search, [*scripts, self.command * self._runs_code]):
            paths += _QUOTED_PATH.findall(script)
        return (*paths, *self._patched)

    @cached_property
    def moves_the_tree(self) -> bool:
        return self._runs_code and bool(_MOVES_THE_TREE.search(self.command))

    @cached_property
    def removed(self) -> list[tuple[str, frozenset[str]]]:
        """For each of its edits, the file and the lines that it took out."""
        edits = (each for each in self.reading.written if each.old)
        return [(each.path, lines_in(each.old) - lines_in(each.new)) for each in edits]


def texts_in(value: object, place: Place = ()) -> Iterator[tuple[Place, str]]:
    if isinstance(value, str):
        yield place, value
    elif isinstance(value, Mapping | list):
        for key, inner in value.items() if isinstance(value, Mapping) else enumerate(value):
            yield from texts_in(inner, (*place, key))


def paths_in(text: str) -> list[str]:
    return _PATH.findall(text)


def file_name(path: str) -> str:
    return path.rpartition("/")[2]
