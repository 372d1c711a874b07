"""A run as training rows: each old passage's signs at some step, and what it was then worth."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from evals.passages.targets import TARGETS, Targets
from evals.real_traces.traces import Trace
from stateplane_core.context.passage_signs import SIGNS
from stateplane_core.context.tokens import estimate
from stateplane_core.recording.hook import Reader
from stateplane_core.transcript.chat import CHAT
from stateplane_core.transcript.transcript import Transcript
from stateplane_core.window.thinning.changes import Changes
from stateplane_core.window.thinning.cut import LOOK_BACK
from stateplane_core.window.thinning.inputs import Settings, Sources
from stateplane_core.window.thinning.past import PastStep
from stateplane_core.window.thinning.signs import Attention, call_signs, text_signs
from stateplane_core.window.thinning.whole import WholeSteps

# A cut is imagined at every so many steps.
_EVERY = 7


class Rows(NamedTuple):
    is_labelled: bool
    kinds: list[str]
    # A column for each of SIGNS, and for each of TARGETS.
    signs: NDArray[np.float32]
    targets: NDArray[np.float32]


def rows_of(trace: Trace) -> Rows:
    transcript = Transcript(CHAT, None, estimate)
    transcript.extend(trace.messages, lambda item: item)
    reader = Reader()
    sources = Sources(
        reading=lambda exchange: reader.read(exchange.tool_call(), None),
        event=lambda _: None,
        screened=lambda _, text: text,
        disk_changes=list,
        count=estimate,
    )
    whole = WholeSteps(sources, Settings())
    steps = [
        PastStep(transcript, at, whole.of(step), sources)
        for at, step in enumerate(transcript.steps)
    ]
    fixed = {
        passage: (*text_signs(part, at), *call_signs(part.deed))
        for step in steps
        for part in step.parts
        for at, passage in enumerate(part.passages)
    }
    known = Targets(steps, trace.messages, trace.needs)
    kinds, signs, targets = list[str](), [], []
    for now in range(_EVERY, len(steps) - 1, _EVERY):
        seen = steps[max(0, now - LOOK_BACK) : now]
        changes, worths = Changes(seen, []), known.after(now)
        attention = Attention(transcript, seen, changes)
        for step, part in ((s, p) for s in seen[:-1] if not s.step.is_answer for p in s.parts):
            since = attention.time_signs(step, part.deed)
            removed = changes.removed_since(part.deed) if part.deed else frozenset()
            for passage in part.passages:
                bearing = attention.bearing_signs(step, part, passage, removed)
                kinds.append(part.kind)
                signs.append((*fixed[passage], *since, *bearing))
                targets.append([worths[target][passage] for target in TARGETS])
    return Rows(
        bool(trace.needs),
        kinds,
        np.array(signs, np.float32).reshape(-1, len(SIGNS)),
        np.array(targets, np.float32).reshape(-1, len(TARGETS)),
    )
