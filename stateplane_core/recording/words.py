"""Writing down what the user and the agent said, with the authority of whoever said it."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from stateplane_core.base.text import fingerprint
from stateplane_core.capture.host_text import own_words
from stateplane_core.events.envelope import Origin
from stateplane_core.events.payloads import AgentSaid, HostCompacted, Payload, UserSaid
from stateplane_core.log.journal import Journal
from stateplane_core.safety.storable import storable
from stateplane_core.state.ledger import Ledger

Said = UserSaid | AgentSaid | HostCompacted


class Words(NamedTuple):
    # "request" is whatever came in the user's role. An "answer" ends a turn, and a "remark" goes
    # with tool calls. "summary" is a host's compaction, whose text may be empty.
    kind: Literal["request", "answer", "remark", "summary"]
    text: str
    conversation: str
    # Tells equal words in one conversation apart. With the same mark they count once.
    mark: str
    # For a remark: the event of the first call that it went with, if that is logged already.
    call: int | None = None


class Unwritten:
    """Words made ready for a write, which may hold other events too."""

    def __init__(self, words: Iterable[Words], origin: Origin, *, keep: bool) -> None:
        self.texts: dict[str, str] = {}
        self.said: dict[str, Said] = {}
        for each in words:
            text = own_words(each.text) if each.kind == "request" else each.text.strip()
            text = storable(text) if keep else ""
            if text or each.kind == "summary":
                hash = fingerprint(text) if text else ""
                self.texts[hash] = text
                said = _payload(each, hash, origin)
                self.said[said.lookup_keys()[0]] = said

    def payloads(self, journal: Journal) -> list[Payload]:
        known = journal.find(list(self.said))
        return [said for key, said in self.said.items() if key not in known]


def record_words(journal: Journal, words: Iterable[Words], origin: Origin, *, keep: bool) -> None:
    """`keep` is the policy's `remember_words`. Without it only a compaction is noted."""
    unwritten = Unwritten(words, origin, keep=keep)

    def build(_: Ledger) -> list[Payload]:
        return unwritten.payloads(journal)

    if unwritten.said:
        journal.write(build, origin, unwritten.texts)


def _payload(words: Words, text: str, origin: Origin) -> Said:
    kind, _, conversation, mark, call = words
    key = fingerprint(conversation, kind, text, mark)
    if kind == "summary":
        return HostCompacted(conversation=conversation, key=key, text=text or None)
    if kind != "request":
        return AgentSaid(conversation=conversation, key=key, text=text, kind=kind, call=call)
    if origin.sub_agent:
        return AgentSaid(conversation=conversation, key=key, text=text, kind="task")
    return UserSaid(conversation=conversation, key=key, text=text)
