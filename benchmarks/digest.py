"""Fit the digest's weights on real runs, and check them on agents that the fit never saw.

    python -m benchmarks.digest ../shared/data/trajectories

Runs are grouped into agents by the part of the file name before its first hyphen.
"""

import json
import math
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import patch

from sklearn.linear_model import LogisticRegression

from stateplane import StatePlaneSession
from stateplane_core.window import digest, excerpts
from stateplane_core.window.passages import names_in

Run = list[dict[str, Any]]
HORIZON_STEPS = 25


class Example(NamedTuple):
    signs: list[float]
    needed: bool
    weight: float


def actions_of(message: dict[str, Any]) -> str:
    arguments = [call["function"]["arguments"] for call in message.get("tool_calls") or []]
    return "\n".join(value for text in arguments for value in _strings(json.loads(text)))


def _strings(value: Any) -> list[str]:
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        return [text for item in value for text in _strings(item)]
    return [value] if isinstance(value, str) else []


def first_uses(future: Run) -> dict[str, int]:
    """Names and lines that a later action uses before any later message shows them again."""
    shown: set[str] = set()
    uses: dict[str, int] = {}
    steps = 0
    for message in future:
        steps += message["role"] == "assistant"
        if steps > HORIZON_STEPS:
            break
        action, content = actions_of(message), str(message.get("content") or "")
        for fact in names_in(action) | {line.strip(" \t+-") for line in action.splitlines()}:
            if fact not in shown:
                uses.setdefault(fact, steps)
        shown |= names_in(content) | {line.split("\t")[-1].strip() for line in content.splitlines()}
    return uses


def examples_at_cut(pool: excerpts.Pool, visible: str, future: Run) -> list[Example]:
    uses, rows = first_uses(future), []
    for offer in pool.offers:
        for part in offer.passages:
            facts = {name: pool.signs_of_name(name) for name in sorted(part.names)}
            facts |= dict.fromkeys(sorted(part.long_lines), pool.signs_of_line(offer))
            shared = pool.signs_of_offer(offer)
            rows += [(fact, shared | signs) for fact, signs in facts.items() if fact not in visible]
    # One step that repeats forty lines should not count as forty steps.
    per_step = Counter(uses[fact] for fact, _ in rows if fact in uses)
    return [
        Example(
            [float(signs.get(sign, 0)) for sign in excerpts.WEIGHTS],
            fact in uses,
            1 / math.sqrt(per_step[uses[fact]]) if fact in uses else 1,
        )
        for fact, signs in rows
    ]


def examples_in(run: Run) -> list[Example]:
    examples: list[Example] = []
    position = 0

    def watch(pool: excerpts.Pool, visible: str, budget: int) -> Any:
        examples.extend(examples_at_cut(pool, visible, run[position:]))
        return excerpts.choose(pool, visible, budget)

    with (
        tempfile.TemporaryDirectory() as folder,
        StatePlaneSession.local(Path(folder, "state.db"), workspace=None) as session,
        patch.object(digest, "choose", watch),
    ):
        for position, message in enumerate(run):
            if message["role"] == "assistant":
                session.prepare_messages(run[:position])
    return examples


def fit(examples: list[Example]) -> dict[str, float]:
    signs, needed, weights = zip(*examples, strict=True)
    model = LogisticRegression(C=0.1, max_iter=1000).fit(signs, needed, sample_weight=weights)
    return {s: round(float(w), 1) for s, w in zip(excerpts.WEIGHTS, model.coef_[0], strict=True)}
