"""Earlier requests and their answers, fitted to a part of the token budget.

Old answers give way first and the user's words last, because those hold rules.
"""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import cache
from itertools import chain
from typing import NamedTuple

from stateplane_core.base.models import Frozen
from stateplane_core.base.text import counted, one_line, shorten
from stateplane_core.context.policy import StatePlaneContextPolicy, shows
from stateplane_core.context.precedence import names_in
from stateplane_core.context.tokens import counter
from stateplane_core.context.wording import Wording
from stateplane_core.log.journal import Journal
from stateplane_core.log.recall import ALL_REQUESTS
from stateplane_core.state.conversations import standing_requests
from stateplane_core.state.ledger import Request
from stateplane_core.state.records import State, recall_id

# Fixed, and not what the facts leave, so that the block stays the same from cut to cut.
_SHARE_OF_BUDGET = 0.6
# The block's first lines, our heading, and the line that counts what is left out.
_FRAME_TOKENS = 70
_BRIEF_CHARS = 400
_ANSWER_CHARS = 1_600
_LEAST_CHARS = 60
_CHARS_PER_TOKEN = 4
_NAMING_REQUESTS = 20
_GAP = " […] "
_SENTENCE_END = re.compile(r"(?<=[.!?。])\s+|\s*\n\s*")
# It only decides what gives way last.
_RULE = re.compile(
    r"\b(?:never|always|don['\u2019]?t|do not|must|only|avoid|no new|not allowed|from now on)\b",
    re.IGNORECASE,
)


class Line(Frozen):
    id: str
    text: str
    event: int


class Earlier(Frozen):
    lines: tuple[Line, ...] = ()
    requests_left_out: int = 0
    answers_left_out: int = 0
    # The open failures that the user or the agent has named, in sight or not.
    named: tuple[str, ...] = ()

    def note(self) -> str | None:
        counts = ((self.requests_left_out, "request"), (self.answers_left_out, "answer"))
        left_out = " and ".join(counted(count, noun) for count, noun in counts if count)
        return f'{left_out} not shown here (recall "{ALL_REQUESTS}")' if left_out else None


class InSight(NamedTuple):
    """What the prompt's own transcript shows."""

    conversation: str | None = None
    # The stored hashes of its requests and answers. Asked for only if there is something to hide.
    hashes: Callable[[], Collection[str]] = frozenset
    # All that the user and the model say in it.
    words: Callable[[], Iterable[str]] = tuple


def earlier_requests(
    journal: Journal, state: State, policy: StatePlaneContextPolicy, sight: InSight | None = None
) -> Earlier:
    if not policy.remember_words or not shows(policy, "active_goals"):
        return Earlier()
    with journal.lock:
        requests = list(standing_requests(journal.ledger()))
    answered_until = {each.conversation: each.event for each in requests if each.answer}
    blob = cache(journal.blob)
    newest = (text for each in requests[-_NAMING_REQUESTS:] for text in (each.text, each.answer))
    stored = (blob(text) or "" for text in newest if text)
    named = names_in(state, chain(stored, sight.words() if sight else ()))
    if sight and requests:
        shown = sight.hashes()
        requests = [each for each in requests if not _is_in_sight(each, sight.conversation, shown)]
    if not requests:
        return Earlier(named=named)
    count, words = counter(policy.tokenizer), Wording(state, policy)
    rules = sum(count(words.rule(rule)) + 3 for rule in state.constraints)
    room = min(int(policy.token_budget * _SHARE_OF_BUDGET), policy.token_budget - rules)
    page = _Page(blob, words, state.workspace, answered_until, count)
    return page.filled(requests, room - _FRAME_TOKENS).model_copy(update={"named": named})


def _is_in_sight(request: Request, conversation: str | None, shown: Collection[str]) -> bool:
    # Another conversation may have opened with the same words, and been answered.
    is_same = request.conversation == conversation or not request.answer or request.answer in shown
    return is_same and request.text in shown


class _Page:
    def __init__(
        self,
        blob: Callable[[str], str | None],
        words: Wording,
        workspace: str,
        answered_until: dict[str, int],
        count: Callable[[str], int],
    ) -> None:
        self._blob = blob
        self._words = words
        self._workspace = workspace
        self._answered_until = answered_until
        self._count = count
        self._room = 0
        self._lines: dict[int, Line] = {}
        self._costs: Counter[int] = Counter()

    def filled(self, requests: Sequence[Request], room: int) -> Earlier:
        self._room = room
        offered = [each for each in requests if self._is_offered(each)]
        # This workspace's first, and the newest first.
        offered.sort(key=lambda each: (each.workspace != self._workspace, -each.event))
        newest = {each.text: each for each in reversed(offered)}
        distinct = [each for each in offered if newest[each.text] is each]
        answered = [each for each in offered if each.answer and self._blob(each.answer)]
        if not all(self._ask(each) for each in distinct):
            self._lines, self._costs, self._room = {}, Counter(), room
            self._ration(distinct, answered[:1])
        for each in answered:
            if not self._answer(each, self._room if each is answered[0] else None):
                break
        texts = {each.text for each in offered if each.event in self._lines}
        return Earlier(
            lines=tuple(self._in_order(requests)),
            requests_left_out=sum(each.text not in texts for each in distinct),
            answers_left_out=sum(each.answer_event not in self._lines for each in answered),
        )

    def _ration(self, requests: list[Request], newest_answered: list[Request]) -> None:
        """Not all of the user's words fit. The newest answer stays: it says what is left to do."""
        newest, room = requests[0], self._room
        self._ask_within(newest, room // 2)
        for each in newest_answered:
            self._answer(each, room // 5)
        for each in sorted(requests[1:], key=lambda each: not self._has_rule(each)):
            if each.event not in self._lines:
                self._ask(each, _BRIEF_CHARS)
        for each in requests:
            if each.event in self._lines:
                self._ask(each)
        if all(each.event in self._lines for each in requests):
            self._ask_within(newest, self._room + self._costs[newest.event])

    def _is_offered(self, request: Request) -> bool:
        """Another workspace's open request is another agent's work, but a rule in it holds."""
        if not self._blob(request.text):
            return False
        is_own = request.workspace == self._workspace
        return is_own or self._is_answered(request) or self._has_rule(request)

    def _is_answered(self, request: Request) -> bool:
        return request.event <= self._answered_until.get(request.conversation, 0)

    def _has_rule(self, request: Request) -> bool:
        return bool(_RULE.search(self._blob(request.text) or ""))

    def _ask(self, request: Request, chars: int | None = None) -> bool:
        text = self._blob(request.text) or ""
        # It may have been broken off, or answered together with the next.
        unanswered = "the user went on" if self._is_answered(request) else "no answer recorded"
        notes = ["answered" if request.answer else unanswered]
        if request.workspace != self._workspace:
            notes.append(f"in another workspace, {one_line(request.workspace, 60)}")
        if chars is not None and len(text) > chars:
            text = _excerpt(text, chars)
            notes.append(f"shortened, recall {recall_id(request.event)}")
        line = f'The user said ({"; ".join(notes)}): "{text}"'
        return self._put(Line(id=f"request:{request.event}", text=line, event=request.event))

    def _ask_within(self, request: Request, tokens: int) -> None:
        any(self._ask(request, chars) for chars in _lengths(tokens * _CHARS_PER_TOKEN))

    def _answer(self, request: Request, tokens: int | None) -> bool:
        """With `tokens`, it is shortened until it fits. It never stands without its request."""
        had_request = request.event in self._lines
        if not had_request and not self._ask(request, _BRIEF_CHARS):
            return False
        most = _ANSWER_CHARS if tokens is None else min(_ANSWER_CHARS, tokens * _CHARS_PER_TOKEN)
        lengths = [most] if tokens is None else _lengths(most)
        if any(self._put(self._answer_line(request, chars)) for chars in lengths):
            return True
        if not had_request:
            del self._lines[request.event]
            self._room += self._costs.pop(request.event)
        return request.answer_event in self._lines

    def _answer_line(self, request: Request, chars: int) -> Line:
        text, note = self._blob(request.answer or "") or "", ""
        if len(text) > chars:
            # What is left to do is usually said last.
            text = f"{text[: chars // 3]}{_GAP}{text[-chars * 2 // 3 :]}"
            note = f" (shortened, recall {recall_id(request.answer_event)})"
        # An answer may repeat what a tool said, so it is screened like one.
        line = f"The agent answered{note}: {self._words.quoted(text, 2 * _ANSWER_CHARS)}"
        return Line(id=f"answer:{request.answer_event}", text=line, event=request.answer_event)

    def _put(self, line: Line) -> bool:
        """Add the line, or replace another form of it, if it fits."""
        room = self._room + self._costs[line.event]
        if len(line.text) > 4 * _CHARS_PER_TOKEN * room:
            return False
        if (cost := self._count(f"- {line.text}") + 1) > room:
            return False
        self._lines[line.event], self._costs[line.event], self._room = line, cost, room - cost
        return True

    def _in_order(self, requests: Sequence[Request]) -> Iterator[Line]:
        for request in requests:
            yield from filter(None, map(self._lines.get, (request.event, request.answer_event)))


def _lengths(most: int) -> Iterator[int]:
    while most >= _LEAST_CHARS:
        yield most
        most = most * 3 // 4


def _excerpt(text: str, chars: int) -> str:
    """Whole sentences, word for word: the first, those that read as rules, the last, then more."""
    sentences = [each for each in _SENTENCE_END.split(text) if each]
    rules = (at for at, sentence in enumerate(sentences) if _RULE.search(sentence))
    kept: dict[int, str] = {0: shorten(sentences[0], chars // 2)}
    left = chars - len(kept[0])
    for at in (*rules, len(sentences) - 1):
        if at not in kept and len(sentences[at]) + len(_GAP) <= left:
            kept[at] = sentences[at]
            left -= len(sentences[at]) + len(_GAP)
    for at in (at for at in range(len(sentences)) if at not in kept):
        if (left := left - len(sentences[at]) - 1) < 0:
            break
        kept[at] = sentences[at]
    parts = (f"{' ' if at - 1 in kept else _GAP}{kept[at]}" for at in sorted(kept)[1:])
    return "".join([kept[0], *parts, "" if len(sentences) - 1 in kept else _GAP.rstrip()])
