"""Recording a finished chat transcript, as if each of its model calls had gone through us."""

from collections.abc import Callable, Sequence
from typing import Any

from stateplane_core.engine import Engine
from stateplane_core.events.envelope import NOBODY
from stateplane_core.transcript.chat import CHAT
from stateplane_core.window.prompter import Prompter


def replay(engine: Engine, messages: Sequence[Any], progress: Callable[[int, int], None]) -> None:
    """It goes on where an earlier import stopped."""
    journal = engine.settled()
    prompter = Prompter(journal, engine.recorder, engine.policy)
    whole = prompter.read(messages, CHAT, None)
    calls = [position for position, item in enumerate(whole.items) if item.role == "assistant"]
    known = journal.find([f"prompt:{whole.anchors[position]}" for position in calls])
    done = max((at for at in calls if f"prompt:{whole.anchors[at]}" in known), default=-1)
    new = [position for position in calls if position > done]
    for count, position in enumerate(new, 1):
        prompter.prepare(messages[: whole.sources[position]], CHAT, NOBODY)
        progress(count, len(new))
    prompter.record_only(messages, CHAT, NOBODY)
