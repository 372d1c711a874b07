"""Undoing a prompt in a node's output, so that the graph stores what it would have without us.

A node may return the messages that it was given: `state["messages"] + [reply]`.
"""

import operator
from collections.abc import Hashable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from langchain_core.messages import BaseMessage, RemoveMessage

from stateplane_core.adapter_api import as_text, is_block, parts
from stateplane_langgraph.messages import BLOCK_ID_START, MESSAGES, is_message
from stateplane_langgraph.state_messages import DEEPEST, fields_of, with_fields


class _Sent(NamedTuple):
    message: Any
    # The transcript's message that it is, or is a copy of. None for a block.
    original: Any
    # The messages that a cut dropped just before it.
    dropped: Sequence[Any]


class HistoryRestorer:
    def __init__(self, transcript: Sequence[Any], prompt: Sequence[Any]) -> None:
        # The node may append to the lists that it can reach.
        self._transcript, self._prompt = tuple(transcript), tuple(prompt)
        self._identities = set(map(id, prompt))

    def restored(self, value: Any, depth: int = 0) -> Any:
        """Whatever holds no changed message is returned as the same object."""
        if is_message(value):
            return self._lone(value)
        if depth == DEEPEST:
            return value
        if type(value) in (list, tuple):
            if any(map(is_message, value)):
                parts = self._list(value)
            else:
                parts = [self.restored(part, depth + 1) for part in value]
            is_same = len(parts) == len(value) and all(map(operator.is_, parts, value))
            return value if is_same else type(value)(parts)
        changes = {
            name: restored
            for name, part in fields_of(value).items()
            if (restored := self.restored(part, depth + 1)) is not part
        }
        return with_fields(value, changes) if changes else value

    def _lone(self, message: Any) -> Any:
        if self._is_block(message):
            # The node meant the newest message.
            return self._transcript[-1] if self._transcript else []
        return next(iter(self._list([message])), [])

    def _list(self, given: Sequence[Any]) -> list[Any]:
        messages = [message for message in given if not _removes_block(message)]
        if not self._is_echo(messages):
            return [self._original_of(message) for message in messages]
        restored: list[Any] = []
        start = 0
        for message in messages:
            places = self._places.get(_outline(message), ()) if is_message(message) else ()
            place = next((place for place in places if place >= start), None)
            if place is not None:
                start, sent = place + 1, self._sent[place]
                restored += sent.dropped
                if sent.original is not None:
                    restored.append(_unedited(message, sent))
            elif not self._is_block(message):
                restored.append(self._original_of(message))
        return restored

    def _is_echo(self, messages: Sequence[Any]) -> bool:
        """One message that reads like an earlier one is a new reply, and no echo."""
        if sum(id(message) in self._identities for message in messages) > 1:
            return True
        has_our_change = len(messages) > 1 and any(map(self._changed_as, messages))
        return has_our_change or any(map(self._is_block, messages))

    def _is_block(self, message: Any) -> bool:
        return is_block(text := _users_text(message)) and text in self._blocks

    @cached_property
    def _blocks(self) -> set[str]:
        """Only those that we added: a user may have pasted a context into a message."""
        return {_users_text(m) for m in self._prompt if id(m) not in self._untouched}

    @cached_property
    def _untouched(self) -> set[int]:
        return set(map(id, self._transcript))

    def _original_of(self, message: Any) -> Any:
        sent = self._changed_as(message)
        return _unedited(message, sent) if sent else message

    def _changed_as(self, message: Any) -> _Sent | None:
        """Our changed copy that this is, or was made from."""
        if id(message) in self._untouched or not is_message(message):
            return None
        if id(message) in self._identities:
            return next(sent for sent in self._sent if sent.message is message)
        like = (self._sent[place] for place in self._places.get(_outline(message), ()))
        return next((sent for sent in like if _shows_change(message, sent)), None)

    @cached_property
    def _places(self) -> dict[Hashable, list[int]]:
        places: dict[Hashable, list[int]] = {}
        for place, sent in enumerate(self._sent):
            places.setdefault(_outline(sent.message), []).append(place)
        return places

    @cached_property
    def _sent(self) -> list[_Sent]:
        """The prompt lined up with the transcript. A cut keeps the end, so start from there."""
        sources: dict[int, int] = {}
        source = len(self._transcript)
        for place, message in reversed(list(enumerate(self._prompt))):
            if not self._is_block(message):
                is_copy = id(message) not in self._untouched
                source = sources[place] = next(
                    at
                    for at in reversed(range(source))
                    if self._transcript[at] is message
                    or (is_copy and _may_be_copy(message, self._transcript[at]))
                )
        sent: list[_Sent] = []
        done = 0
        for place, message in enumerate(self._prompt):
            following = (sources[at] for at in range(place, len(self._prompt)) if at in sources)
            source = next(following, len(self._transcript))
            original = self._transcript[source] if place in sources else None
            sent.append(_Sent(message, original, self._transcript[done:source]))
            done = source + (place in sources)
        return sent


def _unedited(message: Any, sent: _Sent) -> Any:
    """The node's version of a message, without the changes that we made to it."""
    ours, original = sent.message, sent.original
    if original is ours:
        return message
    if not isinstance(message, BaseMessage) or type(message) is not type(original):
        return original
    restored = {
        name: value
        for name, value in original
        if value is not getattr(ours, name) and getattr(message, name) == getattr(ours, name)
    }
    if "content" not in restored and ours.content is not original.content:
        restored["content"] = _edited_content(message, ours, original)
    return message.model_copy(update=restored)


def _edited_content(message: BaseMessage, ours: BaseMessage, original: BaseMessage) -> Any:
    """A node's edit holds if it can be told from ours: beside a block, or in place of it all."""
    edited, sent, whole = (parts.text_in(each.content) for each in (message, ours, original))
    added = sent.removeprefix(whole) if sent.startswith(whole) else ""
    if added and edited.endswith(added):
        return parts.with_text(message.content, edited.removesuffix(added))
    return (
        original.content if _shows_change(message, _Sent(ours, original, ())) else message.content
    )


def _shows_change(message: Any, sent: _Sent) -> bool:
    if sent.original is None or sent.original is sent.message:
        return False
    return not (_lines(sent.message) - _lines(sent.original)).isdisjoint(_lines(message))


def _lines(message: Any) -> set[str]:
    item = MESSAGES.read(message)
    texts = [
        item.text,
        *(as_text(c.arguments) for c in item.calls),
        *(r.text for r in item.results),
    ]
    return {line for text in texts for line in text.splitlines() if line}


def _may_be_copy(message: Any, original: Any) -> bool:
    """We may change any text, and take results away, but no id."""
    # A node may give ids to the messages that had none.
    if getattr(original, "id", None) not in (None, getattr(message, "id", None)):
        return False
    ours, item = MESSAGES.read(message), MESSAGES.read(original)
    if item.role == "tool" and ours.role == "user":
        return bool(item.text)
    ids = [[c.id for c in one.calls] + [r.call_id for r in one.results] for one in (ours, item)]
    return ours.role == item.role and ids[0] == ids[1]


def _outline(message: Any) -> Hashable:
    """Equal for a message, our copy of it, and a node's copy in any form."""
    item = MESSAGES.read(message)
    calls = tuple(call.id for call in item.calls)
    return item.role, item.text, calls, tuple(result.call_id for result in item.results)


def _users_text(message: Any) -> str:
    if isinstance(message, BaseMessage):
        return message.text if message.type == "human" else ""
    is_users = is_message(message) and (item := MESSAGES.read(message)).role == "user"
    return item.text if is_users else ""


def _removes_block(message: Any) -> bool:
    return isinstance(message, RemoveMessage) and str(message.id).startswith(BLOCK_ID_START)
