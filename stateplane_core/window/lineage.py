"""Finding the earlier prompt that a transcript continues.

Hosts tell us nothing of restarts, rewinds or their own edits, so the transcript's hashes do.
"""

from typing import NamedTuple

from stateplane_core.log.journal import Journal
from stateplane_core.transcript.transcript import Transcript

_NEAR = 16


class Lineage(NamedTuple):
    # The event of the prompt that this one follows, if any.
    parent: int | None = None
    # The items before this position were dealt with by then.
    known_items: int = 0
    # Another prompt has followed the parent already.
    forks: bool = False
    # The host has changed or removed messages that the parent sent.
    edited: bool = False


def trace(journal: Journal, transcript: Transcript) -> Lineage:
    length = len(transcript.items)
    matches = _prompts(journal, transcript, range(max(0, length - _NEAR), length + 1))
    matches = matches or _prompts(journal, transcript, range(length - _NEAR))
    if len(matches) > 1 and matches[-1][0] == length and matches[-2][1] > matches[-1][1]:
        # A run is retracing an older one: stay on the new run's line.
        matches.pop()
    position, parent = matches[-1] if matches else (0, None)
    if parent and not has_child(journal, parent):
        return Lineage(parent, position)
    return _edited(journal, transcript, position, parent or 0) or Lineage(
        parent, position, forks=parent is not None
    )


def has_child(journal: Journal, prompt: int) -> bool:
    return bool(journal.find([f"child:{prompt}"]))


def _prompts(journal: Journal, transcript: Transcript, positions: range) -> list[tuple[int, int]]:
    keys = {f"prompt:{transcript.anchors[position]}": position for position in positions}
    return sorted((keys[key], event) for key, event in journal.find(list(keys)).items())


def _edited(journal: Journal, transcript: Transcript, position: int, after: int) -> Lineage | None:
    """A rewind loses the later steps. An edit keeps them, with other text before them."""
    steps = [step for step in transcript.steps if step.start >= position and step.has_calls]
    tips = journal.find([f"tip:{step.hash}" for step in steps])
    for step in reversed(steps):
        if (parent := tips.get(f"tip:{step.hash}", 0)) > after:
            is_newest = step is transcript.steps[-1]
            if is_newest and step.start == position:
                # The same calls were run again from a checkpoint.
                return None
            known = step.start if is_newest else step.positions[-1] + 1
            return Lineage(parent, known, forks=has_child(journal, parent), edited=True)
    return None
