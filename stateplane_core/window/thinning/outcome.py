"""What a cut did with the old steps. The log stores it, so fields are added only with defaults."""

from typing import Literal

from stateplane_core.base.models import Frozen, Text

Due = Literal["pays", "ceiling", "history"]
WhyKept = Literal[
    "provider",
    "instructions",
    "user_answer",
    "brief",
    "report",
    "running_job",
    "remark",
    "edit",
    "command",
    "evidence",
    "partner",
]
WhyListed = Literal["outranked", "repeated", "outdated", "listed_before"]


class KeptStep(Frozen):
    # Its index among the transcript's steps.
    step: int
    form: Literal["whole", "thinned"]
    reason: WhyKept
    # If thinned, the text for each of its exchanges. None is the text that a whole step has.
    results: tuple[Text | None, ...] = ()
    # If any is shortened, a JSON object for each of its calls. None leaves a call as it was.
    arguments: tuple[Text | None, ...] = ()
    # Files that it shows and that have changed since. The next cut may not see what did that.
    changed: tuple[Text, ...] = ()


class ListedSteps(Frozen):
    """The steps from `start` up to, and not including, `end`."""

    start: int
    end: int
    reason: WhyListed


class Thinning(Frozen):
    """Each step before `first_recent` is in `kept` or in `listed`.

    A final answer is in `listed`, or in no list: whether it stays is not decided here.
    """

    first_recent: int = 0
    kept: tuple[KeptStep, ...] = ()
    listed: tuple[ListedSteps, ...] = ()
    # For the state block, oldest first, each on one line and without a bullet.
    lines: tuple[Text, ...] = ()
    # What the kept steps and the lines take.
    tokens: int = 0
    # How many steps the transcript had.
    steps: int = 0
