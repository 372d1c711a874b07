"""A transcript read into steps. It grows with its conversation, so each message is read once."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from typing import Any

from stateplane_core.base.errors import InvalidInputError
from stateplane_core.base.text import fingerprint
from stateplane_core.capture.call import call_key
from stateplane_core.events.envelope import DEFAULT_WORKSPACE
from stateplane_core.safety.storable import MAX_NESTING, MAX_TEXT_CHARS, as_text
from stateplane_core.transcript.items import Call, Codec, Item, Result
from stateplane_core.transcript.steps import Exchange, Step

MESSAGE_TOKENS = 4
ATTACHMENT_TOKENS = 1_000

_CHARS_PER_TOKEN = 4
# Ciphertext is Base64 of about the text's own length.
_SEALED_CHARS_PER_TOKEN = 5
_GATHER_EVERY = 400

# Gives an item without the blocks of ours that a host has fed back in, or None if it is one.
Unblock = Callable[[Item], Item | None]


class Transcript:
    def __init__(
        self,
        codec: Codec[Any],
        actor: str | None,
        count: Callable[[str], int],
        workspace: str = DEFAULT_WORKSPACE,
    ) -> None:
        self.codec = codec
        self.actor = actor
        self.items: list[Item] = []
        # Where each item is in the host's list, which may also hold our own blocks.
        self.sources: list[int] = []
        # anchors[n] is the hash of the first n items. Agents in two workspaces may say the same.
        apart = [] if workspace == DEFAULT_WORKSPACE else [workspace]
        self.anchors = [fingerprint(actor or "", *apart)]
        self.steps: list[Step] = []
        self.exchanges: list[Exchange] = []
        # Items that belong to no step.
        self.pinned: list[int] = []
        # The newest item in which the provider summarised all that came before.
        self.compaction: int | None = None
        self.tokens = 0
        self.item_tokens: list[int] = []
        # Of the system's and the user's words, and of the answers to them.
        self.words_tokens = 0
        self.answer_tokens = 0
        self._count = count
        self._copies: list[object] = []
        self._given: list[Any] = []
        self._watched: tuple[Collection[int], int] = (), 0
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
        older, start = self._watched
        if start and self._adds_to_given(messages):
            first = self.sources[start]
            sources = list(map(self.sources.__getitem__, older))
            copies = [*map(self._copies.__getitem__, sources), *self._copies[first:]]
            given = [*map(messages.__getitem__, sources), *messages[first:length]]
            if self._is_plain and copies == given:
                return True
            return copies == list(map(self.codec.plain, given))
        # Most hosts' messages are plain already, which spares a pass over all of them.
        if self._is_plain and self._copies == messages[:length]:
            return True
        return self._copies == plain()[:length]

    def watch_only(self, older: Collection[int], start: int) -> None:
        """No prompt will show the other items again, so an edit in place to one does not matter."""
        self._watched = older, start

    def extend(self, messages: Sequence[Any], unblock: Unblock) -> None:
        if self._adds_to_given(messages):
            self._given += messages[len(self._given) :]
        else:
            self._given = list(messages)
        for source in range(len(self._copies), len(messages)):
            try:
                read = self.codec.read(messages[source])
            except InvalidInputError as error:
                raise InvalidInputError(f"message {source}: {error}") from None
            if item := unblock(read):
                self.sources.append(source)
                self._add(item, read.results)
            plain = self.codec.plain(messages[source])
            self._is_plain &= plain is messages[source]
            self._copies.append(_copied(plain))
        # Copies made one by one lie far apart in memory, and take twice as long to compare.
        if len(self._copies) >= self._gather_at:
            self._copies = list(map(_copied, self._copies))
            self._gather_at = len(self._copies) * 5 // 4 + _GATHER_EVERY

    def request(self) -> str:
        """The user's latest words."""
        items = (self.items[position] for position in reversed(self.pinned))
        own = (item for item in items if item.role == "user" and not item.by_host)
        return next((item.text for item in own if item.text), "")

    def tip(self) -> str | None:
        return next((step.hash for step in reversed(self.steps) if step.has_calls), None)

    def first_step_from(self, position: int) -> int:
        index = len(self.steps)
        while index and self.steps[index - 1].start >= position:
            index -= 1
        return index

    def is_mid_turn(self) -> bool:
        """Whether it ends where nothing may be added: a call, or the provider, is still at work."""
        if not self.steps or self.steps[-1].positions[-1] != len(self.items) - 1:
            return False
        last = self.items[-1]
        # Claude may pause a turn in which it ran tools itself, even with none of them open.
        is_paused = last.role == "reasoning" or any(call.by_provider for call in last.calls)
        return is_paused or bool(self._open_calls()) or self._runs_program()

    def is_in_tool_loop(self) -> bool:
        """Whether the model is to go on from its own calls, with no word from the user since."""
        if not self.steps or not self.steps[-1].exchanges:
            return False
        end = self.steps[-1].positions[-1]
        has_spoken = any(item.role == "user" for item in self.items[end + 1 :])
        return not has_spoken and not (self.items[end].role == "assistant" and self.items[end].text)

    def count_reasoning(self, step: Step, tokens: int) -> None:
        """Take the provider's count in place of our guess, if the reasoning goes back at all."""
        if step.reasoning_tokens or step.is_signed:
            self.tokens += tokens - step.reasoning_tokens
            step.own_tokens += tokens - step.reasoning_tokens
            step.reasoning_tokens = tokens
            step.signed_thinking_tokens = tokens if step.signed_thinking_tokens else 0

    def _adds_to_given(self, messages: Sequence[Any]) -> bool:
        """Whether the host has only appended to the objects that it gave, or to equal ones."""
        given, length = self._given, len(self._given)
        if not given or given[-1] is not messages[length - 1]:
            return False
        # Whole lists compare by address, while a slice or a loop would visit every old message.
        given += messages[length:]
        try:
            return given == messages
        finally:
            del given[length:]

    def _add(self, item: Item, as_given: Sequence[Result]) -> None:
        position = len(self.items)
        said = [item.text, *(f"{c.id} {c.name} {as_text(c.arguments)}" for c in item.calls)]
        heard = [f"{result.call_id} {_or_its_hash(result.text)}" for result in item.results]
        self.anchors.append(fingerprint(self.anchors[-1], item.role, *said, *heard))
        step = self._step_for(item)
        self.items.append(item)
        if step is None:
            self.pinned.append(position)
        else:
            step.positions.append(position)
            step.has_calls |= bool(item.calls)
            step.must_stay |= item.loads_tools
            if item.role in ("assistant", "reasoning"):
                step.hash = fingerprint(step.hash, *said)
        if item.compacts:
            self.compaction = position
            if step:
                step.must_stay = True
        for call in item.calls:
            self._waiting.setdefault(call.id, []).append((call, len(self.steps) - 1))
        exchanges = [self._pair(result, position) for result in item.results]
        for exchange, given in zip(exchanges, as_given, strict=True):
            exchange.had_block = given is not exchange.result and given.text != exchange.result.text
        self.exchanges += exchanges
        if step is not None:
            step.exchanges += exchanges
        self.item_tokens.append(self._weigh(item, step) + sum(each.tokens for each in exchanges))
        self.tokens += self.item_tokens[-1]

    def _weigh(self, item: Item, step: Step | None) -> int:
        """The item's tokens apart from its results, which it also adds to the totals."""
        words = MESSAGE_TOKENS + self._count(item.text) + item.other_chars // _CHARS_PER_TOKEN
        attachments = ATTACHMENT_TOKENS * item.attachments
        if step is None:
            self.words_tokens += words
            if self.steps:
                # A user's picture grows old with the step before it.
                self.steps[-1].own_tokens += attachments
                self.steps[-1].attachment_tokens += attachments
            else:
                self.words_tokens += attachments
            return words + attachments
        tokens = words + attachments
        tokens += sum(self._count(f"{c.name} {as_text(c.arguments)}") for c in item.calls)
        if item.reasoning:
            text, sealed_chars, bound_to = item.reasoning
            thought = max(1, self._count(text), sealed_chars // _SEALED_CHARS_PER_TOKEN)
            tokens += thought
            step.reasoning_tokens += thought
            step.signed_thinking_tokens += thought if bound_to == "history" else 0
            step.is_signed |= bound_to == "calls"
        step.own_tokens += tokens
        step.attachment_tokens += attachments
        return tokens

    def _step_for(self, item: Item) -> Step | None:
        newest = self.steps[-1] if self.steps else None
        follows_model = bool(self.items) and self.items[-1].role in ("assistant", "reasoning")
        if item.role == "user" and newest:
            is_adjacent = newest.positions[-1] == len(self.items) - 1
            if item.attachments and not item.text.strip() and is_adjacent and not follows_model:
                # Most formats let a tool show a picture only in the user's name.
                return newest
            # Hosted tools run inside the turn that answers.
            ends_in_words = follows_model and self.items[-1].text and not self._open_calls()
            if ends_in_words or not (newest.has_calls or newest.exchanges):
                self._mark_answer(newest)
        if item.role in ("system", "user"):
            return None
        if item.role != "tool" and not follows_model:
            is_adjacent = newest is not None and self.items[-1].role == "tool"
            goes_on = self._runs_program() or any(call.by_provider for call in self._open_calls())
            self.steps.append(
                Step([], self.anchors[0], can_start_window=not (is_adjacent and goes_on))
            )
        return self.steps[-1] if self.steps else None

    def _mark_answer(self, step: Step) -> None:
        if not step.is_answer:
            step.is_answer = True
            # Answers are kept, and this one cannot be without the step before.
            step.must_stay |= not step.can_start_window
            self.answer_tokens += sum(self.item_tokens[position] for position in step.positions)

    def _newest_calls(self) -> list[Call]:
        positions = self.steps[-1].positions if self.steps else []
        return [call for position in positions for call in self.items[position].calls]

    def _open_calls(self) -> list[Call]:
        newest = len(self.steps) - 1
        return [
            call
            for call in self._newest_calls()
            if any(step == newest for _, step in self._waiting.get(call.id, ()))
        ]

    def _runs_program(self) -> bool:
        return any(call.by_program for call in self._newest_calls())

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
            if call.by_program:
                result = result._replace(is_fixed=True)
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
