"""A transcript read into steps. It grows with its conversation, so each message is read once."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from stateplane_core.base.errors import InvalidInputError
from stateplane_core.base.text import fingerprint
from stateplane_core.capture.call import ToolCall, call_key, tool_call
from stateplane_core.safety.storable import MAX_NESTING, MAX_TEXT_CHARS, as_text
from stateplane_core.transcript.items import Call, Codec, Item, Result

MESSAGE_TOKENS = 4
ATTACHMENT_TOKENS = 1_000

_GATHER_EVERY = 400


@dataclass(eq=False)
class Exchange:
    """A call with its result. The call is None for a stray result."""

    call: Call | None
    result: Result
    # Which item holds the result, and how many tokens its text has.
    position: int
    tokens: int
    key: str
    # Its event in the log, once that is known.
    event: int | None = None
    # False once a later result has the same call id.
    owns_id: bool = True

    def tool_call(self) -> ToolCall:
        return (self.call or Call("", "unknown", None)).answered(self.result, self.key)

    def arguments(self) -> Mapping[str, Any]:
        return tool_call("", self.call.arguments if self.call else None, "").arguments


@dataclass(eq=False)
class Step:
    """A model's turn with its reasoning, calls and results. It is kept or dropped whole."""

    positions: list[int]
    # Of what the model produced alone, so it holds even when a host rewrites the results.
    hash: str
    own_tokens: int = 0
    has_calls: bool = False
    exchanges: list[Exchange] = field(default_factory=list)
    # False if an earlier step's result comes after this step's start.
    can_start_window: bool = True
    # The agent's last word before the user spoke again.
    is_answer: bool = False

    @property
    def start(self) -> int:
        return self.positions[0]


class Transcript:
    def __init__(self, codec: Codec[Any], actor: str | None, count: Callable[[str], int]) -> None:
        self.codec = codec
        self.actor = actor
        self.items: list[Item] = []
        # Where each item is in the host's list, which may also hold our own blocks.
        self.sources: list[int] = []
        # anchors[n] is the hash of the first n items.
        self.anchors = [fingerprint(actor or "")]
        self.steps: list[Step] = []
        self.exchanges: list[Exchange] = []
        # Items that belong to no step.
        self.pinned: list[int] = []
        self.tokens = 0
        self.item_tokens: list[int] = []
        self._count = count
        self._copies: list[object] = []
        self._gather_at = _GATHER_EVERY
        self._is_plain = True
        self._waiting: dict[str, list[tuple[Call, int]]] = {}
        self._repeats: Counter[str] = Counter()
        self._id_owners: dict[str, Exchange] = {}

    @property
    def messages_read(self) -> int:
        return len(self._copies)

    def leads_to(self, messages: Sequence[Any], plain: Callable[[], list[object]]) -> bool:
        length = len(self._copies)
        if length > len(messages):
            return False
        # Most hosts' messages are plain already, which spares a pass over all of them.
        if self._is_plain and self._copies == messages[:length]:
            return True
        return self._copies == plain()[:length]

    def extend(self, messages: Sequence[Any], is_ours: Callable[[str], bool]) -> None:
        for source in range(len(self._copies), len(messages)):
            try:
                item = self.codec.read(messages[source])
            except InvalidInputError as error:
                raise InvalidInputError(f"message {source}: {error}") from None
            # A host that feeds a prepared request back in would pile our blocks up for good.
            if item.role != "user" or not is_ours(item.text):
                self.sources.append(source)
                self._add(item)
            plain = self.codec.plain(messages[source])
            self._is_plain &= plain is messages[source]
            self._copies.append(_copied(plain))
        # Copies made one by one lie far apart in memory, and take twice as long to compare.
        if len(self._copies) >= self._gather_at:
            self._copies = list(map(_copied, self._copies))
            self._gather_at = len(self._copies) + _GATHER_EVERY

    def request(self) -> str:
        """The user's latest words."""
        items = (self.items[position] for position in reversed(self.pinned))
        return next((item.text for item in items if item.role == "user" and item.text), "")

    def tip(self) -> str | None:
        return next((step.hash for step in reversed(self.steps) if step.has_calls), None)

    def place_for_block(self) -> int:
        """The end, unless that would part a call from its result or reasoning from its partner."""
        if self.steps and self.steps[-1].positions[-1] == len(self.items) - 1:
            newest = len(self.steps) - 1
            waiting = any(step == newest for calls in self._waiting.values() for _, step in calls)
            if waiting or self.items[-1].role == "reasoning":
                return next(step.start for step in reversed(self.steps) if step.can_start_window)
        return len(self.items)

    def _add(self, item: Item) -> None:
        position = len(self.items)
        said = [item.text, *(f"{c.id} {c.name} {as_text(c.arguments)}" for c in item.calls)]
        heard = [f"{result.call_id} {_or_its_hash(result.text)}" for result in item.results]
        self.anchors.append(fingerprint(self.anchors[-1], item.role, *said, *heard))
        own_tokens = MESSAGE_TOKENS + ATTACHMENT_TOKENS * item.attachments + self._count(item.text)
        own_tokens += sum(self._count(f"{c.name} {as_text(c.arguments)}") for c in item.calls)
        step = self._step_for(item)
        self.items.append(item)
        if step is None:
            self.pinned.append(position)
        else:
            step.positions.append(position)
            step.own_tokens += own_tokens
            step.has_calls |= bool(item.calls)
            if item.role != "tool":
                step.hash = fingerprint(step.hash, *said)
        for call in item.calls:
            self._waiting.setdefault(call.id, []).append((call, len(self.steps) - 1))
        exchanges = [self._pair(result, position) for result in item.results]
        self.exchanges += exchanges
        if step is not None:
            step.exchanges += exchanges
        self.item_tokens.append(own_tokens + sum(exchange.tokens for exchange in exchanges))
        self.tokens += self.item_tokens[-1]

    def _step_for(self, item: Item) -> Step | None:
        newest = self.steps[-1] if self.steps else None
        follows_model = bool(self.items) and self.items[-1].role in ("assistant", "reasoning")
        if item.role in ("system", "user"):
            if newest and item.role == "user" and not newest.exchanges and not newest.has_calls:
                newest.is_answer = True
            elif newest and item.role == "user" and follows_model and self.items[-1].text:
                # Hosted tools run inside the turn that answers.
                newest.is_answer = len(newest.exchanges) > 0 and not self.items[-1].calls
            return None
        if item.role != "tool" and not follows_model:
            self.steps.append(Step([], self.anchors[0]))
        return self.steps[-1] if self.steps else None

    def _pair(self, result: Result, position: int) -> Exchange:
        call = None
        if waiting := self._waiting.get(result.call_id):
            # An id may be reused: the result answers the first such call of the latest turn.
            place = next(i for i, (_, step) in enumerate(waiting) if step == waiting[-1][1])
            call, step = waiting.pop(place)
            if not waiting:
                del self._waiting[result.call_id]
            for later in self.steps[step + 1 :]:
                later.can_start_window = False
        identity = result.call_id or self.anchors[-1]
        key = call_key(identity, result.text)
        repeat = self._repeats[key]
        self._repeats[key] += 1
        key = call_key(identity, result.text, repeat) if repeat else key
        exchange = Exchange(call, result, position, self._count(result.text), key)
        if earlier := self._id_owners.get(result.call_id):
            earlier.owns_id = False
        self._id_owners[result.call_id] = exchange
        return exchange


def _or_its_hash(text: str) -> str:
    """Spares a huge output the copy that joining it to its id would make."""
    return text if len(text) <= MAX_TEXT_CHARS else fingerprint(text)


def _copied(value: object, depth: int = 0) -> object:
    """Hosts edit messages in place. Strings are shared, which keeps later comparisons quick."""
    if depth < MAX_NESTING:
        if isinstance(value, dict):
            return {key: _copied(item, depth + 1) for key, item in value.items()}
        if isinstance(value, list):
            return [_copied(item, depth + 1) for item in value]
        if isinstance(value, tuple):
            return tuple(_copied(item, depth + 1) for item in value)
    return value
