"""One reader for each agent's log."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from stateplane.importing.entries import Record, Threaded
from stateplane.importing.formats import atif, claude_code, codex, gemini, mini, opencode, pi


class Format(NamedTuple):
    name: str
    title: str
    # Given one record, or the whole document.
    recognises: Callable[[Any], bool]
    # The path leads to the files of sub-agents.
    read: Callable[[Callable[[], Iterable[Record]], Path], Iterator[Threaded]]


FORMATS = (
    Format("claudecode", "a Claude Code log", claude_code.recognises, claude_code.read),
    Format("codex", "a Codex log", codex.recognises, codex.read),
    Format("gemini", "a Gemini CLI log", gemini.recognises, gemini.read),
    Format("opencode", "an opencode export", opencode.recognises, opencode.read),
    Format("pi", "a pi log", pi.recognises, pi.read),
    Format("mini", "a mini-swe-agent trajectory", mini.recognises, mini.read),
    Format("atif", "an ATIF trajectory", atif.recognises, atif.read),
)


def format_of(values: Iterable[Any]) -> Format | None:
    """None for plain messages, whatever other fields they were saved with."""
    for value in values:
        match value:
            case {"role": _}:
                break
            case {"messages": [{"role": _}, *_]} if not mini.recognises(value):
                break
        if known := next((each for each in FORMATS if each.recognises(value)), None):
            return known
    return None
