"""What thinning is told."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from stateplane_core.capture.reading import Reading
from stateplane_core.context.learned import Selector
from stateplane_core.transcript.steps import Exchange


class Sources(NamedTuple):
    """The first three are asked once for an exchange, and their answers are kept."""

    reading: Callable[[Exchange], Reading]
    # Its event in the log, which gives its recall id.
    event: Callable[[Exchange], int | None]
    # Given its result's text or a part of it, what a model may be shown of that.
    screened: Callable[[Exchange, str], str]
    # Each change that the log knows of, as its event and its path, oldest first.
    disk_changes: Callable[[], Sequence[tuple[int, str]]]
    count: Callable[[str], int]


class Settings(NamedTuple):
    # As multiples of the price of plain input.
    read_price: float = 0.1
    write_price: float = 1.25
    # The most that a whole prompt may take.
    ceiling: int = 100_000
    # The most that the word-for-word steps may take, if the caller has set that.
    history_tokens: int | None = None
    # Whether the policy shows `episodes`, and `tool_evidence`.
    lists_steps: bool = True
    keeps_evidence: bool = True
    selector: Selector | None = None


class Room(NamedTuple):
    """How the rest of the prompt stands, in tokens."""

    # What the ceiling leaves for steps, after the user's messages, the answers and our blocks.
    for_steps: int
    # Of those, what follows the opening messages. A cut pays to cache it again.
    rewritten: int = 0
