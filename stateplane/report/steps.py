"""A log as steps: each is a message of the user's, or one reply of the model with its results."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from stateplane_core.events import payloads as p
from stateplane_core.events.envelope import Event


@dataclass
class Step:
    # In the log's order, and all after those of the step before.
    events: list[Event] = field(default_factory=list)
    # The event of the prompt that the model was replying to.
    prompt: int | None = None
    # What the agent said with its calls. The log has it after their results.
    remarks: list[Event] = field(default_factory=list)
    # Equal for the calls of one reply.
    reply: Hashable = None


class _Reply(NamedTuple):
    prompt: int | None
    key: Hashable


def steps_in(events: Sequence[Event]) -> list[Step]:
    return _Splitter(events).steps


def opens_turn(payload: p.Payload) -> bool:
    """Whether it is said to the model, and not by it."""
    is_task = isinstance(payload, p.AgentSaid) and payload.kind == "task"
    return is_task or isinstance(payload, (p.UserSaid, p.HostCompacted))


def _replies(events: Sequence[Event]) -> dict[int, _Reply]:
    """For each call and answer, the reply that it was part of."""
    prompts = {e.number: e.payload for e in events if isinstance(e.payload, p.PromptSent)}
    replies: dict[int, _Reply] = {}
    for number, prompt in prompts.items():
        parent = prompt.parent if prompt.parent in prompts else None
        for index, calls in enumerate(prompt.new_steps):
            if new := [call for call in calls if call and call not in replies]:
                follows = parent if parent and parent < new[0] else None
                replies |= dict.fromkeys(new, _Reply(follows, (number, index)))
                parent = None if follows else parent
    # Where the next prompt names no steps, all the calls before it are taken for one reply.
    unnamed = {prompt.parent for prompt in prompts.values() if not prompt.new_steps}
    unanswered: dict[str | None, int] = {}
    for event in events:
        payload, agent = event.payload, event.sub_agent
        is_answer = isinstance(payload, p.AgentSaid) and payload.kind == "answer"
        if isinstance(payload, p.PromptSent):
            unanswered[agent] = event.number
        elif opens_turn(payload):
            unanswered.pop(agent, None)
        elif is_answer or isinstance(payload, p.ToolCalled):
            asked = unanswered.get(agent)
            goes_on = not is_answer and asked is not None and asked in unnamed
            own = _Reply(asked, ("after", asked) if goes_on else event.number)
            if replies.setdefault(event.number, own).prompt == asked and not goes_on:
                unanswered.pop(agent, None)
    return replies


class _Splitter:
    def __init__(self, events: Sequence[Event]) -> None:
        self.steps: list[Step] = []
        self._replies = _replies(events)
        self._answered = {reply.prompt for reply in self._replies.values()}
        self._claimed = {
            run for e in events if isinstance(e.payload, p.ToolCalled) for run in e.payload.claims
        }
        # What a call did is logged before the call, and waits here for it.
        self._pending: list[Event] = []
        self._remarks: list[Event] = []
        self._awaited: set[int | None] = set()
        self._step_of_call: dict[int | None, Step] = {}
        for event in events:
            self._take(event)
        if self._pending or self._remarks:
            is_open = self.steps and not self._ends_with_run(self.steps[-1])
            self._fill(self.steps[-1] if is_open else self._new())

    def _take(self, event: Event) -> None:
        payload, last = event.payload, self.steps[-1] if self.steps else None
        if reply := self._replies.get(event.number):
            step = last if last and last.reply == reply.key else self._new(*reply)
            self._step_of_call[event.number] = self._fill(step, event)
            self._awaited.discard(reply.prompt)
        elif isinstance(payload, p.PromptSent):
            if last:
                self._fill(last)
            if event.number in self._answered:
                self._awaited.add(event.number)
            else:
                self._fill(self._new(event.number), event)
        elif opens_turn(payload) or isinstance(payload, p.BranchForked):
            self._fill(self._new(), event)
        elif isinstance(payload, p.AgentSaid):
            own = self._step_of_call.get(payload.call)
            (own.remarks if own else self._remarks).append(event)
        elif isinstance(payload, p.TestsRan) and not self._awaits_call(event, payload):
            is_open = last and isinstance(last.events[-1].payload, p.PromptSent)
            self._fill(last if last and is_open else self._new(), event)
        elif not isinstance(payload, p.UsageReported):
            self._pending.append(event)

    def _awaits_call(self, event: Event, run: p.TestsRan) -> bool:
        is_claimed = not self._claimed.isdisjoint((event.number, run.started_event))
        return run.source == "console" or is_claimed or bool(self._awaited)

    def _ends_with_run(self, step: Step) -> bool:
        """What follows a test run must not look as if it had been tested."""
        is_news = any(not isinstance(event.payload, p.DiskSeen) for event in self._pending)
        return is_news and isinstance(step.events[-1].payload, p.TestsRan)

    def _new(self, prompt: int | None = None, reply: Hashable = None) -> Step:
        self.steps.append(Step(prompt=prompt, reply=reply))
        return self.steps[-1]

    def _fill(self, step: Step, *events: Event) -> Step:
        step.events += [*self._pending, *events]
        step.remarks += self._remarks
        self._pending, self._remarks = [], []
        return step
