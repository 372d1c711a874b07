"""The form that each step had in a past prompt, and why. `why` and the report both read this."""

from typing import Literal, NamedTuple

from stateplane_core.log.journal import Journal
from stateplane_core.window.layout import Layout, prompt_at
from stateplane_core.window.thinning.outcome import Thinning

EXPLANATIONS = {
    "recent": "it is a recent step, and those are sent word for word",
    "answer": "it is the answer to an earlier request",
    "provider": "the provider needs it in every request",
    "instructions": "it loaded a skill or an instruction file",
    "user_answer": "it holds the user's answer to a question",
    "brief": "it holds a description of the task",
    "report": "it holds a sub-agent's report",
    "running_job": "it started a job that has not ended",
    "remark": "the agent's own words in it were worth keeping",
    "edit": "it made an edit that is still in place",
    "command": "its command was worth keeping",
    "evidence": "passages of its output ranked high enough",
    "partner": "it cannot be parted from a step that was kept",
    "outranked": "other steps were worth more than their tokens",
    "repeated": "a later step did the same again",
    "outdated": "what it showed has changed since",
    "listed_before": "an earlier cut left it out",
}


class StepForm(NamedTuple):
    form: Literal["whole", "thinned", "listed"]
    reason: str
    # For a thinned step, what was sent of each call's result. None is all of it.
    results: tuple[str | None, ...] = ()


def calls_by_step(journal: Journal, prompt: int) -> list[tuple[int, ...]]:
    """The events of the calls in each step of this prompt's transcript. Empty for 0.1.0's."""
    steps: dict[int, tuple[int, ...]] = {}
    number: int | None = prompt
    while number and 0 not in steps:
        _, sent = prompt_at(journal, number)
        steps = dict(enumerate(sent.new_steps, sent.first_new_step)) | steps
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


RECENT = StepForm("whole", "recent")
