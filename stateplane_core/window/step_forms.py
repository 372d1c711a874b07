"""The form that each step had in a past prompt, and why. `why` and the report both read this."""

from typing import Literal, NamedTuple

from stateplane_core.events.envelope import Event
from stateplane_core.log.journal import Journal
from stateplane_core.window.layout import Layout, prompt_at
from stateplane_core.window.thinning.outcome import Thinning

CUT_REASONS = {
    "start": "the conversation began",
    "pays": "sending the old steps had come to cost more than a cut",
    "ceiling": "the prompt reached its ceiling",
    "history": "the recent steps outgrew history_tokens",
    "edited": "the host changed earlier messages",
    "compacted": "the provider summarised the conversation",
    "policy": "the policy or the model's limit changed",
    "rule_revoked": "a rule was revoked",
    "released": "quarantined lines were released",
    "pruned": "the earlier blocks had been pruned",
    "upgraded": "an earlier release began the conversation",
    "unlogged": "a fault had kept some requests out of the log",
}
EXPLANATIONS = {
    "recent": "it is a recent step",
    "answer": "it is the answer to an earlier request",
    "provider": "the provider needs it in every request",
    "instructions": "it loaded a skill or an instruction file",
    "user_answer": "it holds the user's answer to a question",
    "brief": "it holds a description of the task",
    "report": "it holds a sub-agent's report",
    "running_job": "it started a job that has not ended",
    "remark": "the agent's own words in it were worth keeping",
    "edit": "it made an edit that is still in place",
    "check": "it ran tests or another check",
    "command": "its command was worth keeping",
    "evidence": "passages of its output ranked high enough",
    "partner": "it cannot be parted from a step that was kept",
    "outranked": "other steps were worth more than their tokens",
    "repeated": "a later step did the same again",
    "outdated": "what it showed has changed since",
    "listed_before": "an earlier cut left it out",
    "older": "it was older than the steps that the cut kept",
}

Form = Literal["whole", "thinned", "listed"]


class StepForm(NamedTuple):
    form: Form
    reason: str
    # For a thinned step, what was sent of each call's result. None is all of it.
    results: tuple[str | None, ...] = ()


RECENT = StepForm("whole", "recent")


class PastStep(NamedTuple):
    form: StepForm
    # The event of each call, which is 0 if it was never recorded.
    calls: tuple[int, ...]


def steps_of(journal: Journal, prompt: int, layout: Layout) -> list[PastStep]:
    """Each step of this prompt's transcript, oldest first. A prompt of 0.1.0 names none."""
    calls, forms = calls_by_step(journal, prompt), forms_before_recent(layout)
    forms += [RECENT] * (len(calls) - len(forms))
    calls += [()] * (len(forms) - len(calls))
    return list(map(PastStep, forms, calls))


def calls_by_step(journal: Journal, prompt: int) -> list[tuple[int, ...]]:
    steps: dict[int, tuple[int, ...]] = {}
    number: int | None = prompt
    while number and 0 not in steps:
        _, sent = prompt_at(journal, number)
        for index, calls in enumerate(sent.new_steps, sent.first_new_step):
            steps.setdefault(index, calls)
        number = sent.parent
    return [steps.get(index, ()) for index in range(max(steps, default=-1) + 1)]


def forms_before_recent(layout: Layout) -> list[StepForm]:
    """One for each step that the prompt's last cut dealt with. Later steps are `RECENT`."""
    thinning = layout.thinning or Thinning()
    forms = [StepForm("listed", "outranked")] * thinning.first_recent
    for run in thinning.listed:
        forms[run.start : run.end] = [StepForm("listed", run.reason)] * (run.end - run.start)
    for index in layout.cut.answers:
        forms[index] = StepForm("whole", "answer")
    for kept in thinning.kept:
        forms[kept.step] = StepForm(kept.form, kept.reason, kept.results)
    return forms


def form_beside_digest(
    journal: Journal, call: Event, number: int, layout: Layout
) -> StepForm | None:
    """For a prompt of 0.1.0, where a step was recent or gone. None if the log cannot tell."""
    event, prompt = prompt_at(journal, number)
    if not prompt.position or (call.actor, call.workspace) != (event.actor, event.workspace):
        return None
    gone = StepForm("listed", "older")
    # The call's step began where the transcript ended at the prompt before it.
    while event.number > call.number and prompt.parent:
        event, prompt = prompt_at(journal, prompt.parent)
        if event.number > call.number and prompt.position <= layout.cut.keep_from:
            return gone
    if event.number > call.number:
        return None
    return RECENT if prompt.position >= layout.cut.keep_from else gone
