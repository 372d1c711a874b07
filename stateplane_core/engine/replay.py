"""Recording a finished transcript, as if each of its model calls had gone through us."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from stateplane_core.base.errors import InvalidInputError
from stateplane_core.engine import Engine
from stateplane_core.events.envelope import NOBODY
from stateplane_core.transcript.plain import PLAIN
from stateplane_core.transcript.usage import counts_in
from stateplane_core.window.prompter import Prompter


def replay(engine: Engine, messages: Sequence[Any], progress: Callable[[int, int], None]) -> None:
    """It goes on where an earlier import stopped."""
    journal = engine.settled()
    prompter = Prompter(journal, engine.recorder, engine.policy)
    whole = prompter.read(messages, PLAIN, None)
    calls = [position for position, item in enumerate(whole.items) if item.role == "assistant"]
    known = journal.find([f"prompt:{whole.anchors[position]}" for position in calls])
    done = max((at for at in calls if f"prompt:{whole.anchors[at]}" in known), default=-1)
    new = [position for position in calls if position > done]
    for count, position in enumerate(new, 1):
        source = whole.sources[position]
        prompt, reply = prompter.prepare(messages[:source], PLAIN, NOBODY), messages[source]
        if prompt.event and isinstance(reply, Mapping) and reply.get("usage"):
            # A count that cannot be read leaves the estimate, and is no reason to refuse a run.
            with suppress(InvalidInputError):
                prompter.log.write_usage(prompt.event, counts_in(reply["usage"]))
        progress(count, len(new))
    prompter.record_only(messages, PLAIN, NOBODY)
