"""Other ways to fit a transcript into a budget. Each is given the whole transcript."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from evals.messages import CHARS_PER_TOKEN, Message, arguments_of

# From the transcript, the user's request and a budget in tokens, to the text that is carried.
Baseline = Callable[[Sequence[Message], str, int], str]

_PASSAGE_LINES = 6
_WORD = re.compile(r"[a-z]+|\d+")
_FAILED = re.compile(r"\[exit code [1-9]\d*\]$")
_ERROR = re.compile(r"E   \s*[\w']|FAILED |ERROR |\w+Error: ")
_PARAMETER = re.compile(r"\[.*")
# What an agent's author would search for, whatever the request.
_STANDING_QUERY = "failed error decision plan pending edited wrote"


class Line(NamedTuple):
    message: int
    role: str
    text: str


def written_out(messages: Sequence[Message]) -> str:
    return _joined(_lines(messages))


def tail(messages: Sequence[Message], request: str, budget: int) -> str:
    """The newest lines."""
    return _fill(reversed(range(len(lines := _lines(messages)))), lines, budget)


def tail_and_user(messages: Sequence[Message], request: str, budget: int) -> str:
    """The user's messages, then the newest lines."""
    lines = _lines(messages)
    return _fill(_by_rank(lines, lambda line: line.role != "user"), lines, budget)


def masked_outputs(messages: Sequence[Message], request: str, budget: int) -> str:
    """The user's messages, then the agent's own, then the newest tool output that still fits."""
    lines = _lines(messages)
    ranks = {"user": 0, "assistant": 1, "call": 1, "tool": 2}
    return _fill(_by_rank(lines, lambda line: ranks[line.role]), lines, budget)


def pinned_errors(messages: Sequence[Message], request: str, budget: int) -> str:
    """The user's messages, the last failed command's error lines, the calls, the newest output."""
    lines = _lines(messages)
    failed = max((line.message for line in lines if _FAILED.search(line.text)), default=None)
    # Hundreds of tests may fail with one error, and one of them is enough to show.
    errors = {
        _PARAMETER.sub("", line.text): line
        for line in lines
        if line.message == failed and _ERROR.match(line.text)
    }
    pinned = set(map(id, errors.values()))
    ranks = {"user": 0, "call": 2, "tool": 3, "assistant": 3}
    order = _by_rank(lines, lambda line: 1 if id(line) in pinned else ranks[line.role])
    return _fill(order, lines, budget)


def keyword_retrieval(messages: Sequence[Message], request: str, budget: int) -> str:
    """The user's messages, then the passages that BM25 ranks best for the work at hand."""
    lines = _lines(messages)
    passages: list[list[int]] = []
    for at, line in enumerate(lines):
        last = passages[-1] if passages else []
        if last and len(last) < _PASSAGE_LINES and lines[last[0]].message == line.message:
            last.append(at)
        else:
            passages.append([at])
    newest = [line.text for line in lines if line.role in ("assistant", "call")][-2:]
    texts = [" ".join(lines[at].text for at in passage) for passage in passages]
    scores = _bm25(texts, " ".join([request, *newest, _STANDING_QUERY]))
    # Of equal passages, the newest is the one that still holds.
    unique = {text: number for number, text in enumerate(texts)}.values()
    best = sorted(unique, key=lambda n: (lines[passages[n][0]].role != "user", -scores[n], -n))
    return _fill((at for number in best for at in passages[number]), lines, budget)


BASELINES: dict[str, Baseline] = {
    baseline.__name__: baseline
    for baseline in (tail, tail_and_user, masked_outputs, keyword_retrieval, pinned_errors)
}


def _lines(messages: Sequence[Message]) -> list[Line]:
    """No budget goes on role names, call ids, JSON escapes or blank lines."""
    return [
        Line(number, role, line)
        for number, message in enumerate(messages)
        for role, text in (
            (message["role"], message["content"]),
            *(("call", _call(call)) for call in message.get("tool_calls", [])),
        )
        for line in text.splitlines()
        if line.strip()
    ]


def _call(call: Message) -> str:
    parts = [call["function"]["name"]]
    for name, value in arguments_of(call).items():
        if isinstance(value, list):
            value = "".join(f"\n{' '.join(item.values())}" for item in value)
        parts.append(f"{name}={value}")
    return " ".join(parts)


def _by_rank(lines: Sequence[Line], rank: Callable[[Line], int]) -> list[int]:
    return sorted(range(len(lines)), key=lambda at: (rank(lines[at]), -at))


def _fill(wanted: Iterable[int], lines: Sequence[Line], budget: int) -> str:
    """Take lines until the next one does not fit, and show them in the transcript's order."""
    left, chosen = budget * CHARS_PER_TOKEN, []
    for at in wanted:
        left -= len(lines[at].text) + 1
        if left < 0:
            break
        chosen.append(at)
    return _joined(lines[at] for at in sorted(chosen))


def _joined(lines: Iterable[Line]) -> str:
    return "\n".join(line.text for line in lines)


def _bm25(texts: Sequence[str], query: str, k: float = 1.2, b: float = 0.75) -> list[float]:
    counts = [Counter(_WORD.findall(text.lower())) for text in texts]
    spread = Counter(word for count in counts for word in count)
    usual = sum(count.total() for count in counts) / len(counts)
    rarity = {
        word: math.log(1 + (len(texts) - spread[word] + 0.5) / (spread[word] + 0.5))
        for word in _WORD.findall(query.lower())
    }
    return [
        sum(
            weight * count[word] * (k + 1) / (count[word] + k * (1 - b + b * count.total() / usual))
            for word, weight in rarity.items()
        )
        for count in counts
    ]
