"""All that the page shows, step by step, from one fold of the log."""

import shlex
from collections.abc import Sequence

from stateplane.report.evidence import Evidence, marks_of
from stateplane.report.histories import Histories
from stateplane.report.labels import Labels
from stateplane.report.prompts import Prompts
from stateplane.report.rows import CHANGE_PARTS, STATE_PARTS
from stateplane.report.steps import Step, steps_in
from stateplane.report.tables import Json, Lifetimes, Rows, filled
from stateplane.report.texts import Texts, size_of
from stateplane_core.base.text import one_line
from stateplane_core.context.receipt import EXPLANATIONS
from stateplane_core.events import payloads as p
from stateplane_core.events.envelope import Event
from stateplane_core.log.journal import Journal
from stateplane_core.state.diff import diff
from stateplane_core.state.ledger import Ledger
from stateplane_core.state.reducer import apply
from stateplane_core.state.view import view
from stateplane_core.window import step_forms

# The other changes of state say again what a step's own events do.
_OUTCOMES = [part for part in CHANGE_PARTS if part.field.startswith(("violations_", "failures_"))]
_FOR_ALL_WORKSPACES = (
    p.GoalSet,
    p.GoalCompleted,
    p.ConstraintSet,
    p.ConstraintRevoked,
    p.RiskReleased,
    p.RulesRead,
)


def page_data(journal: Journal, room: int, *, outputs: bool) -> Json:
    """Long texts are shortened until it takes at most `room` bytes, if that is enough."""
    # Catching up checks the hash chain, and fixes where the page ends while others write on.
    events = list(journal.events(until=journal.state().event))
    texts = Texts(journal)
    data: Json = _Fold(journal, events, texts, outputs=outputs).data() | {"texts": []}
    return data | {"texts": texts.within(room - size_of(data))}


class _Fold:
    def __init__(
        self, journal: Journal, events: Sequence[Event], texts: Texts, *, outputs: bool
    ) -> None:
        self._journal = journal
        self._workspace = journal.workspace_id
        self._events = events
        self._outputs = outputs
        self._shown = [
            event
            for event in events
            if event.workspace == self._workspace or isinstance(event.payload, _FOR_ALL_WORKSPACES)
        ]
        self._ledger = Ledger()
        self._state = view(self._ledger, self._workspace)
        self._rows = Rows()
        self._labels = Labels(self._ledger, outputs=outputs)
        self._evidence = Evidence(self._labels, self._rows, texts, outputs=outputs)
        self._prompts = Prompts(journal, self._shown, self._rows, texts, outputs=outputs)
        self._lifetimes = Lifetimes(self._labels, self._rows)
        self._histories = Histories(self._rows)
        self._steps: list[Json] = []
        self._conversations: dict[str, int] = {}
        self._sub_agents: dict[str, int] = {}
        self._conversation: int | None = None
        self._replied_to: set[int] = set()

    def data(self) -> Json:
        self._fold()
        prompts, next_context = self._prompts.by_event(), self._prompts.next_context(self._ledger)
        return {
            "session": one_line(self._journal.session_id),
            "sessionFlag": f"--session {shlex.quote(self._journal.session_id)}",
            "workspace": self._workspace,
            "otherWorkspaces": [
                one_line(name) for name in self._ledger.workspaces if name != self._workspace
            ],
            "hasOutputs": self._outputs,
            "usage": self._prompts.totals(),
            "parts": STATE_PARTS,
            "itemReasons": EXPLANATIONS,
            "formReasons": step_forms.EXPLANATIONS,
            "steps": self._steps,
            "prompts": prompts,
            "nextContext": next_context,
            "spans": self._lifetimes.spans,
            "runs": self._histories.runs,
            "edits": self._histories.edits,
            "failures": self._histories.failures(),
            "rows": list(self._rows.numbers),
            "lines": list(self._prompts.lines),
        }

    def _fold(self) -> None:
        steps = [step for step in steps_in(self._shown) if step.events]
        ends = {step.events[-1].number: step for step in steps}
        for event in self._events:
            self._prompts.follow(self._ledger)
            apply(self._ledger, event)
            if event.workspace == self._workspace:
                self._histories.follow(event, self._ledger.workspace(self._workspace))
            if step := ends.get(event.number):
                self._steps.append(filled(self._step(step)))

    def _step(self, step: Step) -> Json:
        before, self._state = self._state, view(self._ledger, self._workspace)
        self._lifetimes.advance(len(self._steps), self._state)
        last, change = step.events[-1], diff(before, self._state)
        marks = [*marks_of(step), *(["violation"] if change.violations_added else [])]
        return {
            "event": last.number,
            "time": round(last.time),
            "prompt": step.prompt,
            **self._place(step),
            "marks": [*marks, *self._prompt_marks(step.prompt)],
            "entries": self._evidence.entries(step),
            "outcomes": [
                self._rows.add(part.heading, part.tone, self._labels.record(record), record)
                for part in _OUTCOMES
                for record in getattr(change, part.field)
            ],
        }

    def _place(self, step: Step) -> Json:
        """Conversations and sub-agents are numbered from 1, since their own names are hashes."""
        if name := step.events[-1].sub_agent:
            agent = self._sub_agents.setdefault(name, len(self._sub_agents) + 1)
            return {"conversation": self._conversation, "subAgent": agent}
        payloads = [self._prompts.sent.get(step.prompt or 0), *(e.payload for e in step.events)]
        for said in payloads:
            if isinstance(said, (p.PromptSent, p.Spoken)) and said.conversation:
                known = self._conversations
                self._conversation = known.setdefault(said.conversation, len(known) + 1)
        return {"conversation": self._conversation}

    def _prompt_marks(self, number: int | None) -> list[str]:
        if number is None or number in self._replied_to:
            return []
        self._replied_to.add(number)
        cut = self._prompts.sent[number].cut
        return ["cut"] if cut and cut.reason != "start" else []
