"""What an agent's model had before it, as its log goes on."""

from collections import deque
from collections.abc import Sequence
from dataclasses import replace

from stateplane.importing.entries import Message, Rewound
from stateplane_core.base.text import fingerprint
from stateplane_core.safety.storable import as_text
from stateplane_core.transcript.items import Item
from stateplane_core.transcript.parts import with_reasoning

# No model takes more, so the host has dropped messages without saying so.
_MOST_CHARS, _MOST_MESSAGES = 4_000_000, 4_000
_BRANCHES_KEPT = 4
# The core names a conversation by its first request's id, and a log is one conversation.
_OPENING = Message(Item("user", id="log"))


class History:
    def __init__(self, *, is_transcript: bool) -> None:
        self.messages = [] if is_transcript else [_OPENING]
        self._is_transcript = is_transcript
        self._left: deque[list[Message]] = deque(maxlen=_BRANCHES_KEPT)
        self._reply: int | None = None
        self._chars = 0
        self._restarts = 0

    def continues(self, message: Message) -> bool:
        """Whether it is one more part of the newest reply. Results may have come between."""
        newest = None if self._reply is None else self.messages[self._reply]
        return bool(newest and message.id and message.id == newest.id)

    def add(self, message: Message) -> None:
        self._chars += _size(message)
        if self._is_transcript or self._reply is None or not self.continues(message):
            if message.item.role == "assistant":
                self._reply = len(self.messages)
            self.messages.append(message)
        else:
            self.messages[self._reply] = _joined(self.messages[self._reply], message.item)

    def start_again(self, summary: str) -> None:
        self._restarts += 1
        # Two summaries may be the same, and the second is no rewind to the first.
        mark = fingerprint(str(self._restarts), self.messages[-1].item.text)[:8]
        self._become([_OPENING, Message(Item("system", f"{mark}\n{summary}"))])

    def rewind(self, rewound: Rewound) -> None:
        for messages in (self.messages, *reversed(self._left)) if rewound.to else ():
            ids = [message.id for message in messages]
            if rewound.to in ids:
                end = ids.index(rewound.to)
                if rewound.keeps_it:
                    end = next((at for at in range(end + 1, len(ids)) if ids[at]), len(ids))
                self._become(messages[:end])
                return
        # A place that is not known is at or before the last compaction.
        self._become(self.messages[: 2 if self._restarts else 1])

    def drop_unanswered(self) -> None:
        requests = (at for at, each in enumerate(self.messages) if each.item.role == "user")
        after = (at for at in requests if at > (self._reply or 0) and self.messages[at].id)
        if end := next(after, None):
            self._become(self.messages[:end])

    def ends_in_result(self) -> bool:
        since = self.messages[self._reply :] if self._reply is not None else []
        return any(message.item.results for message in since)

    def ends_in_answer(self) -> bool:
        return self._reply is not None and not self.messages[self._reply].item.calls

    def is_at_start(self) -> bool:
        return self._reply is None and not self._restarts

    def is_past_any_window(self) -> bool:
        is_long = self._chars > _MOST_CHARS or len(self.messages) > _MOST_MESSAGES
        return is_long and not self._is_transcript

    def _become(self, messages: list[Message]) -> None:
        self._left.append(self.messages)
        self.messages, self._chars = messages, sum(map(_size, messages))
        replies = (at for at, each in enumerate(messages) if each.item.role == "assistant")
        self._reply = max(replies, default=None)


def _size(message: Message) -> int:
    item = message.item
    texts = (item.text, item.reasoning.text if item.reasoning else "")
    calls, results = (as_text(c.arguments) for c in item.calls), (r.text for r in item.results)
    return sum(map(len, (*texts, *calls, *results)))


def _joined(reply: Message, more: Item) -> Message:
    item = reply.item
    known = {call.id for call in item.calls}
    item = item._replace(
        text="\n".join(filter(None, (item.text, more.text))),
        calls=(*item.calls, *(call for call in more.calls if call.id not in known)),
        results=item.results + more.results,
        other_chars=item.other_chars + more.other_chars,
    )
    return replace(reply, item=with_reasoning(item, more.reasoning) if more.reasoning else item)


class _ReadOnly:
    """A codec for requests that are measured and never sent."""

    def plain(self, message: Message) -> Message:
        return message

    def read(self, message: Message) -> Item:
        return message.item

    def block(self, text: str) -> Message:
        return Message(Item("user", text))

    def with_results(self, message: Message, texts: Sequence[str | None]) -> Message:
        return message

    def with_arguments(self, message: Message, arguments: Sequence[str | None]) -> Message:
        return message

    def without_thinking(self, message: Message) -> Message:
        return message

    without_attachments = without_results = without_thinking


READ = _ReadOnly()
