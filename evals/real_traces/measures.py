"""What a run's prompts cost, and whether they still showed what the agent needed."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from evals.messages import Message, action_of, text_of, tokens_in
from evals.real_traces.needs import Need, as_read

# From the transcript so far to the messages that are sent. It may remember its earlier calls.
Shortener = Callable[[list[Message]], Sequence[Message]]

TOKENS_PER_MESSAGE = 4
_NAME = re.compile(r"[A-Za-z_][\w./-]{5,}\w")
_LOOKS_LIKE_CODE = re.compile(r"[_/.]|[a-z][A-Z]")
_SHORTEST_LINE = 30


class Prices(NamedTuple):
    """As multiples of the price of plain input."""

    read: float = 0.1
    write: float = 1.25


class Step(NamedTuple):
    position: int
    # The names, paths and lines of code that its action takes from earlier messages.
    reused: list[str]


@dataclass
class Usage:
    sent: float = 0
    # Of those, the tokens that each kind of cache would have held.
    at_breakpoint: float = 0
    in_prefix: float = 0
    # Read by another model on the side, such as a summariser, at the plain price.
    aside: float = 0
    peak: float = 0
    steps_that_reuse: int = 0
    # Steps count from 1.
    blind_steps: list[int] = field(default_factory=list)
    # By kind: at how many calls a labelled need was due, and at how many it was not shown.
    due: Counter[str] = field(default_factory=Counter)
    lost: Counter[str] = field(default_factory=Counter)

    @property
    def blind(self) -> float:
        return len(self.blind_steps) / max(1, self.steps_that_reuse)

    def billed(self, prices: Prices, *, longest_prefix: bool = False) -> float:
        cached = self.in_prefix if longest_prefix else self.at_breakpoint
        return prices.read * cached + prices.write * (self.sent - cached) + self.aside


def total(usages: Iterable[Usage]) -> Usage:
    whole = Usage()
    for usage in usages:
        whole.sent += usage.sent
        whole.at_breakpoint += usage.at_breakpoint
        whole.in_prefix += usage.in_prefix
        whole.aside += usage.aside
        whole.peak = max(whole.peak, usage.peak)
        whole.steps_that_reuse += usage.steps_that_reuse
        whole.blind_steps += usage.blind_steps
        whole.due += usage.due
        whole.lost += usage.lost
    return whole


class Run:
    """One transcript, read once for all the shorteners that replay it."""

    def __init__(self, messages: list[Message], needs: Sequence[Need] = ()) -> None:
        self._messages = messages
        self._needs = needs
        self._met: dict[str, set[Need]] = {}
        self._texts = {id(message): text_of(message) for message in messages}
        self.steps: list[Step] = []
        earlier = ""
        for position, message in enumerate(messages):
            if message["role"] == "assistant":
                facts = _facts_in(action_of(message))
                self.steps.append(Step(position, [fact for fact in facts if fact in earlier]))
            earlier += self._texts[id(message)] + "\n"

    def replay(self, shorten: Shortener) -> Usage:
        usage, cache = Usage(), _Cache(opening=self.steps[0].position)
        for number, step in enumerate(self.steps, 1):
            prompt = [
                (message["role"], self._texts.get(id(message)) or text_of(message))
                for message in shorten(self._messages[: step.position])
            ]
            cache.send(prompt, usage)
            if step.reused:
                visible = "\n".join(text for _, text in prompt)
                usage.steps_that_reuse += 1
                if not all(fact in visible for fact in step.reused):
                    usage.blind_steps.append(number)
            if due := [need for need in self._needs if need.is_due(step.position)]:
                met = set[Need]().union(*(self._met_by(text) for _, text in prompt))
                usage.due.update(need.kind for need in due)
                usage.lost.update(need.kind for need in due if need not in met)
        return usage

    def _met_by(self, text: str) -> set[Need]:
        if text not in self._met:
            read = as_read(text)
            self._met[text] = {need for need in self._needs if need.is_in(read)}
        return self._met[text]


class _Cache:
    """Breakpoints stand after the opening messages and at the end of each request."""

    def __init__(self, opening: int) -> None:
        self._opening = opening
        # Each prefix that was ever sent has a number, and is known by the one that it extends.
        self._prefixes: dict[tuple[int, str, str], int] = {}
        self._breakpoints: set[int] = set()

    def send(self, prompt: Sequence[tuple[str, str]], usage: Usage) -> None:
        known, prefix = len(self._prefixes), -1
        size = at_breakpoint = in_prefix = 0.0
        for length, (role, text) in enumerate(prompt, 1):
            prefix = self._prefixes.setdefault((prefix, role, text), len(self._prefixes))
            size += tokens_in(text) + TOKENS_PER_MESSAGE
            if prefix < known:
                in_prefix = size
            if prefix in self._breakpoints:
                at_breakpoint = size
            if length in (self._opening, len(prompt)):
                self._breakpoints.add(prefix)
        usage.sent += size
        usage.at_breakpoint += at_breakpoint
        usage.in_prefix += in_prefix
        usage.peak = max(usage.peak, size)


def _facts_in(action: str) -> set[str]:
    _, *later_lines = action.splitlines() or [""]
    lines = (line.strip(" \t\r+-") for line in later_lines)
    facts = {line for line in lines if len(line) >= _SHORTEST_LINE}
    return facts.union(filter(_LOOKS_LIKE_CODE.search, _NAME.findall(action)))
